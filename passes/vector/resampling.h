#pragma once

#include "ir/expr.h"
#include "ir/machine.h"

namespace kc::simd {

/// Whether the neighbouring lanes of a gather are likely to name nearby elements, so that a few loads and permutes do.
/// They are no warp in two axes, and follow no data but for positions in a long signal. Those are all near or all far,
/// where the entries that a picture picks are both.
[[nodiscard]] bool is_resampling(const Expr& gather, const Machine& machine);

/// Whether its positions are in an array that the call has made, so that nothing says how far apart they are.
[[nodiscard]] bool has_stored_positions(const Expr& gather);

}  // namespace kc::simd
