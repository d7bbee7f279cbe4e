#pragma once

#include <string>
#include <vector>

namespace facedetect {

struct Box {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;

  auto operator<=>(const Box&) const = default;
};

/// Votes `below` if the weighted sum of its rectangles is under the threshold times the window's contrast.
struct Stump {
  std::vector<Box> rectangles;  ///< One to three, inside the window.
  std::vector<float> weights;
  float threshold = 0;
  float below = 0;
  float above = 0;
};

/// A window passes if the votes add up to `needed`.
struct Stage {
  std::vector<Stump> stumps;
  float needed = 0;
};

struct Cascade {
  int width = 0;
  int height = 0;
  std::vector<Stage> stages;
};

/// Reads either of OpenCV's XML formats. Throws std::runtime_error, with the cause, unless the file is a cascade of
/// upright Haar features and stumps.
[[nodiscard]] Cascade read_cascade(const std::string& path);

}  // namespace facedetect
