#pragma once

#include <optional>

#include "passes/terms/scope.h"

// An f32 filter of hundreds of taps, `y[i] = sum[k < K](w(k) * x(i + k))`, takes fewer operations as transforms of
// overlapping blocks. But a transform spreads its rounding errors, and any NaN, over results that have no such term.
// So it is done in f64, and a result is kept only if the bound on those errors is under half of its last place as an
// f32. It is then one of the two f32s beside the exact sum, and the exact sum itself where that is an f32. Any other
// result is summed directly, with a few neighbours.
namespace kc::terms {

/// The Reduce as a read of what the steps that this appends compute, if it is such a filter along the node's last axis
/// and that pays. Needs: it lies in no other Reduce.
[[nodiscard]] std::optional<Expr> by_transforms(const Expr& reduction, const Node& node, std::vector<Step>& steps);

}  // namespace kc::terms
