#pragma once

#include <vector>

#include "ir/expr.h"

// Vector code computes both arms of a choice. Where each calls the same dear function, one call serves both, on the
// argument that the condition picks. Every result is kept.
//
//   c ? 1 / exp(a) : exp(b)     becomes     (let e = exp(c ? a : b); c ? 1 / e : e)
namespace kc::terms {

[[nodiscard]] std::vector<Expr> with_calls_shared_by_arms(const std::vector<Expr>& roots);

}  // namespace kc::terms
