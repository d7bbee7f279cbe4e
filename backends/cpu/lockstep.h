#pragma once

#include <optional>
#include <vector>

#include "ir/expr.h"

namespace kc::cpu {

/// Where most of the operations are long chains of one shape, as the math functions of an unrolled loop are: the same
/// expressions, with each followed by its likes in a few other chains. Those then share their constants, and each holds
/// no more registers than it would alone. Needs and keeps: operands come first.
[[nodiscard]] std::optional<std::vector<Expr>> in_lockstep(const std::vector<Expr>& order);

}  // namespace kc::cpu
