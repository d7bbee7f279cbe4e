#pragma once

#include "passes/vector/nest.h"

namespace kc::simd {

/// Chooses the unrolling of a flat tile that spends its time in reductions, given its vector axis: the block of
/// accumulators that shares most loads and still fits the registers.
[[nodiscard]] Tiling with_register_tile(const Node& tile, const Tiling& tiling, const Machine& machine);

}  // namespace kc::simd
