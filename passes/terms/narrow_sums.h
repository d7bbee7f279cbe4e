#pragma once

#include <vector>

#include "ir/expr.h"

// A sum of 64-bit integers over a picture often has rows that 32 bits hold, once the factors that a row shares are
// taken out of it. So do the extremes of positions. Twice as many terms then fit a vector. Every result is kept.
//
//   sum[y](sum[x](y * i64(p[y, x])))     becomes     sum[y](y * i64(sum[x](i32(p[y, x]))))
namespace kc::terms {

[[nodiscard]] std::vector<Expr> with_narrow_sums(const std::vector<Expr>& roots);

}  // namespace kc::terms
