#pragma once

#include "ir/graph.h"

namespace kc::cell {

/// The node with each index that floats compute from the axes, as in `i32(1.42 * f32(i))`, clamped between two linear
/// bounds that hold however the floats round. That changes no value, but it gives a tile a small footprint.
[[nodiscard]] Node outline_of(const Node& node);

}  // namespace kc::cell
