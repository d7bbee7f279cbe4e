#pragma once

#include "ir/loops.h"
#include "ir/machine.h"

namespace kc {

/// Expands the math functions for which a processor has a shorter way than that of `expand_math`: Exp, which relies on
/// rounding to nearest, and the Erf of f32 from tables that lie in registers. Both keep the errors that
/// docs/language.md states.
[[nodiscard]] Function take_math_shortcuts(Function function, const Machine& machine);

}  // namespace kc
