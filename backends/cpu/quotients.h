#pragma once

#include "backends/cpu/emitter.h"

// LLVM moves no division out of a loop, since the divisor might be 0. A size is not. So until loops are tidied, a
// quotient by a size is a call that may run anywhere.
namespace kc::cpu {

/// Null unless it is the quotient or the remainder of a position by a size.
[[nodiscard]] Value emit_division_by_size(Emitter& emitter, const Expr& e, Values args);
/// Makes those calls divisions.
void expand_divisions(llvm::Module& module);

}  // namespace kc::cpu
