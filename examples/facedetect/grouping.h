#pragma once

#include "examples/facedetect/cascade.h"

namespace facedetect {

/// The mean of each cluster of more than `neighbours` similar boxes, unless it lies inside a stronger one. This is the
/// rule of OpenCV's groupRectangles, which also keeps every box if `neighbours` is 0.
[[nodiscard]] std::vector<Box> group_boxes(std::vector<Box> boxes, int neighbours);

}  // namespace facedetect
