#pragma once

#include "ir/expr.h"

// The SPU has no division, no 64-bit integer arithmetic, little for bytes and, in double precision, only sums and
// products. What it lacks is rewritten here in terms of simpler operations, which may need rewriting in turn.
namespace kc::spu {

/// An equal expression that is nearer to the instruction set, or nothing if `e`'s own operation is in it.
[[nodiscard]] Expr expand(const Expr& e);

/// The part of `expand` for floats, conversions from and to them included.
[[nodiscard]] Expr expand_float(const Expr& e);

/// Builds a lanewise operation, or its value if the operands are constants.
[[nodiscard]] Expr fold(Op op, std::vector<Expr> args);
[[nodiscard]] Expr convert(Scalar type, const Expr& value);
[[nodiscard]] inline Expr like(const Expr& e, Wide value) { return constant(e->type, value); }
[[nodiscard]] inline Expr reinterpreted(Scalar type, const Expr& e) { return bitcast({type, e->type.lanes}, e); }
[[nodiscard]] Expr low_word(const Expr& e);
[[nodiscard]] Expr high_word(const Expr& e);
/// The 64-bit integer with these u32 halves.
[[nodiscard]] Expr from_words(Scalar type, const Expr& high, const Expr& low);

inline Expr operator&(const Expr& a, const Expr& b) { return fold(Op::And, {a, b}); }
inline Expr operator|(const Expr& a, const Expr& b) { return fold(Op::Or, {a, b}); }
inline Expr operator^(const Expr& a, const Expr& b) { return fold(Op::Xor, {a, b}); }
inline Expr operator~(const Expr& a) { return fold(Op::Not, {a}); }
inline Expr operator<<(const Expr& a, const Expr& b) { return fold(Op::Shl, {a, b}); }
inline Expr operator>>(const Expr& a, const Expr& b) { return fold(Op::Shr, {a, b}); }
inline Expr operator&(const Expr& a, Wide b) { return a & like(a, b); }
inline Expr operator<<(const Expr& a, int b) { return a << like(a, b); }
inline Expr operator>>(const Expr& a, int b) { return a >> like(a, b); }

}  // namespace kc::spu
