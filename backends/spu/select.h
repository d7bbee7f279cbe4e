#pragma once

#include "backends/spu/value.h"
#include "ir/expr.h"

namespace kc::spu {

/// The value of an operation that only moves bytes, on these operands; otherwise nothing.
[[nodiscard]] std::optional<Value> rearrange(Builder& builder, const Expr& e, const std::vector<Value>& args);

/// Instructions for a lanewise operation that `expand` leaves as it is.
[[nodiscard]] Value select_instructions(Builder& builder, const Expr& e, const std::vector<Value>& args);

/// The words of a register times a constant. `small` promises that they fit 16 unsigned bits.
Reg multiply(Builder& builder, Reg words, int32_t factor, bool small);

}  // namespace kc::spu
