#pragma once

#include "ir/graph.h"

// Each step of a recursive filter reads samples that the steps before it have read. They are kept in carries, and so
// are loaded and transposed once.
//
//   scan[t](y = 0; x[t] + x[max(t - 1, 0)] + y)     becomes     scan[t](y = 0, d = x[0]; x[t] + d + y, x[t])
namespace kc::simd {

[[nodiscard]] Node with_reads_carried(const Node& tile);

}  // namespace kc::simd
