#pragma once

#include <vector>

#include "ir/expr.h"

namespace kc::simd {

/// Computes integer vectors in the narrowest type that holds their ranges, though never narrower than their operands
/// already are. The roots keep their types and values.
[[nodiscard]] std::vector<Expr> narrow(const std::vector<Expr>& roots);

}  // namespace kc::simd
