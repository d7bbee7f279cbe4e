#pragma once

#include "passes/vector/nest.h"

namespace kc::simd {

/// Chooses the unrolling of a flat tile that spends its time in reductions, given its vector axis.
///
/// A register tile is a block of results whose sums all stay in registers through one run of the reduction, so that
/// each loaded operand serves several of them. In c[i, j] = sum[k](a[i, k] * b[k, j]), with vectors along j:
///
///     unrolled by     loads for each k     FMAs     accumulators
///     1 x 1           1 of a, 1 of b       1        1
///     6 x 2           6 of a, 2 of b       12       12
///
/// Every unrolling of the innermost parallel axes that fits the registers is tried, and the quickest is taken. But
/// where each lane would reduce a short row of its own, those rows are the tile, and their terms fill the vectors.
[[nodiscard]] Tiling with_register_tile(const Node& tile, const Tiling& tiling, const Machine& machine);

/// The independent additions that keep the pipes busy.
[[nodiscard]] double sums_in_flight(const Machine& machine);

}  // namespace kc::simd
