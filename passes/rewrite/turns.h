#pragma once

#include "ir/expr.h"

// A `var` that takes turns between two halves of one buffer seems to be read where it is written. These two tell the
// vectoriser that it is not, so that it may compute a point twice.
namespace kc {

/// A new Var, 0 or 1, for the half that an iteration only reads.
[[nodiscard]] Expr last_turn_variable();
[[nodiscard]] bool reads_last_turn(const Expr& load);

}  // namespace kc
