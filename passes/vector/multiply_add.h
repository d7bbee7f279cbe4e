#pragma once

#include <vector>

#include "ir/expr.h"

namespace kc::simd {

/// Fuses float multiplications into the additions that use them. A value on its way to a comparison, a rounding or an
/// integer is left alone, since one last bit would there become a different pixel.
[[nodiscard]] std::vector<Expr> contract_multiplies(const std::vector<Expr>& roots);

}  // namespace kc::simd
