#pragma once

#include "backends/cpu/emitter.h"

// The instructions of AVX2 for bytes and halves that LLVM does not find by itself, or only with needless work around.
// Each function gives null for any other operation or processor.
namespace kc::cpu {

/// A Cast of whole registers to narrower integers, with the clamp or the rounding before it.
[[nodiscard]] Value emit_packing(Emitter& emitter, const Expr& e, Value wide);

/// An Add of the low and the high bytes of one value, each times a constant.
[[nodiscard]] Value emit_byte_products(Emitter& emitter, const Expr& e, Value a, Value b);

/// A Shr of halves to which half of the last place was added, or a Div of small numbers by a constant.
[[nodiscard]] Value emit_scaling(Emitter& emitter, const Expr& e, Value a);

/// A Select between shuffled bytes by a constant, which LLVM would turn into more shuffles.
[[nodiscard]] Value emit_fixed_blend(Emitter& emitter, const Expr& e, Values args);

/// The same integer or vector, of which LLVM then knows nothing. Needs: a vector fills one register of x86.
[[nodiscard]] Value opaque(llvm::IRBuilder<>& ir, Value value);

/// Floats as 32-bit integers, rounded if they come from a rounding and otherwise toward zero. NaN, and all that do not
/// fit, give the least integer. Needs: whole registers of AVX.
[[nodiscard]] Value converted_by_avx(Emitter& emitter, Value singles, std::optional<double> most = std::nullopt);

}  // namespace kc::cpu
