#pragma once

#include <vector>

#include "ir/graph.h"

namespace kc::simd {

/// Cuts an axis, taken in groups of `group_size` points, where a clamp, a comparison or a wrap-around of its index
/// changes sides. Between two cuts the simplifier can drop them all, and a group that straddles one stands alone, so
/// that it is resolved lane by lane. Returns group numbers in rising order, from 0 to the number of groups.
[[nodiscard]] std::vector<int64_t> border_cuts(const Node& node, const Axis& axis, int64_t group_size);

}  // namespace kc::simd
