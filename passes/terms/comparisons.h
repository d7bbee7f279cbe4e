#pragma once

#include <vector>

#include "ir/expr.h"

// To compare a point with each of its neighbours is to compare it with their extreme, and neighbouring points share
// the terms of that.
//
//   all[k < 5](a[i + k] <= a[i + 2])     becomes     max[k < 5](a[i + k]) <= a[i + 2]
namespace kc::terms {

/// Only for short reductions, which gain nothing by stopping early. Keeps every result.
[[nodiscard]] std::vector<Expr> with_comparisons_outside(const std::vector<Expr>& roots);

}  // namespace kc::terms
