#include "frontend/kernel/complex.h"

namespace kc::lang {
namespace {

Expr plus(const Expr& a, const Expr& b) { return compute(Op::Add, {a, b}); }
Expr minus(const Expr& a, const Expr& b) { return compute(Op::Sub, {a, b}); }
Expr times(const Expr& a, const Expr& b) { return compute(Op::Mul, {a, b}); }
Expr over(const Expr& a, const Expr& b) { return compute(Op::Div, {a, b}); }
Expr negated(const Expr& a) { return compute(Op::Neg, {a}); }
Expr larger_part(const Value& z) { return compute(Op::Max, {compute(Op::Abs, {z.re}), compute(Op::Abs, {z.im})}); }

/// At least one of the operands is complex.
std::vector<Expr> complex_product(const Value& a, const Value& b) {
  if (!a.im) return {times(a.re, b.re), times(a.re, b.im)};
  if (!b.im) return {times(a.re, b.re), times(a.im, b.re)};
  return {minus(times(a.re, b.re), times(a.im, b.im)), plus(times(a.re, b.im), times(a.im, b.re))};
}

std::vector<Expr> complex_quotient(const Value& a, const Value& b) {
  if (!b.im) return {over(a.re, b.re), over(a.im, b.re)};
  // The divisor is scaled first, so that its square neither overflows nor vanishes.
  const Expr scale = larger_part(b);
  const Value conjugate{{}, over(b.re, scale), negated(over(b.im, scale))};
  const Expr norm = minus(times(b.re, conjugate.re), times(b.im, conjugate.im));
  const std::vector<Expr> product = complex_product(a, conjugate);
  return {over(product[0], norm), over(product[1], norm)};
}

Expr complex_magnitude(const Value& z) {
  const Type type = z.re->type;
  const bool single = type == Scalar::F32;
  const Expr larger = larger_part(z);
  const Expr huge = compute(Op::Lt, {real(type, single ? 0x1p50 : 0x1p400), larger});
  const Expr tiny = compute(Op::Lt, {larger, real(type, single ? 0x1p-50 : 0x1p-400)});
  // Powers of two keep the squares in range, and round nothing.
  const Expr up = real(type, single ? 0x1p90 : 0x1p700);
  const Expr down = real(type, single ? 0x1p-90 : 0x1p-700);
  const auto factor = [&](const Expr& if_huge, const Expr& if_tiny) {
    return compute(Op::Select, {huge, if_huge, compute(Op::Select, {tiny, if_tiny, real(type, 1)})});
  };
  const Expr re = times(z.re, factor(down, up));
  const Expr im = times(z.im, factor(down, up));
  return times(compute(Op::Sqrt, {plus(times(re, re), times(im, im))}), factor(up, down));
}

}  // namespace

Expr imaginary_part(const Value& z) { return z.im ? z.im : real(z.re->type, 0); }

std::optional<std::vector<Expr>> on_complex(Op op, const Value& a, const Value& b) {
  switch (op) {
    case Op::Add: return {{plus(a.re, b.re), a.im && b.im ? plus(a.im, b.im) : a.im ? a.im : b.im}};
    case Op::Sub: return {{minus(a.re, b.re), a.im && b.im ? minus(a.im, b.im) : a.im ? a.im : negated(b.im)}};
    case Op::Mul: return complex_product(a, b);
    case Op::Div: return complex_quotient(a, b);
    case Op::Neg: return {{negated(a.re), negated(a.im)}};
    case Op::Abs: return {{complex_magnitude(a)}};
    case Op::Exp: {
      const Expr size = compute(Op::Exp, {a.re});
      return {{times(size, compute(Op::Cos, {a.im})), times(size, compute(Op::Sin, {a.im}))}};
    }
    case Op::Eq:
    case Op::Ne:
      return {{compute(op == Op::Eq ? Op::And : Op::Or,
                       {compute(op, {a.re, b.re}), compute(op, {imaginary_part(a), imaginary_part(b)})})}};
    default: return std::nullopt;
  }
}

}  // namespace kc::lang
