#pragma once

#include "frontend/kernel/value.h"

// Complex arithmetic as real arithmetic on the parts, which is all that the IR has.
namespace kc::lang {

/// Of any typed float value: 0 for a real one.
[[nodiscard]] Expr imaginary_part(const Value& z);

/// The parts of the result, where at least one operand is complex. An operation with one operand gets it twice.
/// Nothing if complex values lack the operation.
[[nodiscard]] std::optional<std::vector<Expr>> on_complex(Op op, const Value& a, const Value& b);

}  // namespace kc::lang
