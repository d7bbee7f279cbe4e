#pragma once

#include "ir/loops.h"
#include "passes/vector/widen.h"

namespace kc::simd {

/// How the innermost loop of a reduction is spread out.
struct Spread {
  bool across_lanes = false;  ///< Consecutive terms go to the lanes of a vector.
  int ways = 1;               ///< Accumulators that take turns, so that none waits for its last addition.
  bool keeps_lanes = false;   ///< The result is the vector itself, so even a single term goes into that.
};

/// Appends loops to `block` that compute every Reduce below the roots, and returns the roots in terms of their
/// registers. Reductions over one index share a loop. Long float sums are added in blocks. If the terms go across lanes
/// where the points do too, each point gets a vector of its own, and those are then combined into one.
[[nodiscard]] std::vector<Expr> lower_reductions(std::vector<Expr> roots, Spread spread, Widener& widener,
                                                 const Machine& machine, Location location, Block& block);

}  // namespace kc::simd
