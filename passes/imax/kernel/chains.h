#pragma once

#include "passes/imax/kernel/nest.h"

namespace kc::imax::kernel {

/// The most terms of a reduction that the inner loop could run along; 0 if there is none.
[[nodiscard]] int64_t longest_reduction(const FlatNode& node);

/// Leaves no Reduce: each becomes a chain down the rows, which a long one runs `trips` times, into a self-loop or a
/// conditional store. Throws Unmappable.
[[nodiscard]] FlatNode chain_reductions(const FlatNode& node, int64_t trips, int depth);

}  // namespace kc::imax::kernel
