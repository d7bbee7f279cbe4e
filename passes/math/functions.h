#pragma once

#include "ir/expr.h"

// The math functions as ordinary operations on f32 or f64, of any number of lanes. None needs Fma to round once.
namespace kc::math {

[[nodiscard]] Expr exp(const Expr& x);
/// The same from fewer operations, for a machine that rounds to nearest. An Op::Scale saves more, and changes no bit.
[[nodiscard]] Expr exp_by_shifting(const Expr& x, bool has_scale);
[[nodiscard]] Expr exp2(const Expr& x);
[[nodiscard]] Expr expm1(const Expr& x);
[[nodiscard]] Expr log(const Expr& x);
[[nodiscard]] Expr log2(const Expr& x);
[[nodiscard]] Expr log10(const Expr& x);
/// Whether x is no positive normal number.
[[nodiscard]] Expr is_unusual_for_log(const Expr& x);
/// The bits of Log, Log2 or Log10 from fewer operations, unless `is_unusual_for_log`.
[[nodiscard]] Expr usual_log(Op op, const Expr& x);
[[nodiscard]] Expr log1p(const Expr& x);
[[nodiscard]] Expr sinh(const Expr& x);
[[nodiscard]] Expr cosh(const Expr& x);
[[nodiscard]] Expr tanh(const Expr& x);
[[nodiscard]] Expr erf(const Expr& x);
[[nodiscard]] Expr asin(const Expr& x);
[[nodiscard]] Expr acos(const Expr& x);
[[nodiscard]] Expr atan(const Expr& x);
[[nodiscard]] Expr hypot(const Expr& x, const Expr& y);
[[nodiscard]] Expr atan2(const Expr& y, const Expr& x);
/// With `may_widen`, f32 takes a shorter way through f64.
[[nodiscard]] Expr pow(const Expr& x, const Expr& y, bool may_widen);

/// |x| = (quadrant + 4n) * pi / 2 + rest, with the rest within pi / 4 or so. The quadrant is in the low bits of an
/// unsigned integer as wide as x.
struct Angle {
  Expr quadrant;
  Expr rest;
};

/// Right unless `is_large_angle`.
[[nodiscard]] Angle reduce_small_angle(const Expr& x);
[[nodiscard]] Expr is_large_angle(const Expr& x);
/// The reduction of any x, given the above. It takes several times as long.
[[nodiscard]] Angle reduce_any_angle(const Expr& x, const Angle& small);
[[nodiscard]] Expr sin(const Expr& x, const Angle& angle);
[[nodiscard]] Expr cos(const Angle& angle);
[[nodiscard]] Expr tan(const Expr& x, const Angle& angle);

/// `a % b` is found by long division of |a| by |b|, of which each step is exact. `rest` starts as |a|, and is replaced
/// by `shorten_remainder` for as long as `is_long_remainder` holds in any lane; most quotients need no such step.
[[nodiscard]] Expr is_long_remainder(const Expr& rest, const Expr& b);
[[nodiscard]] Expr shorten_remainder(const Expr& rest, const Expr& b);
[[nodiscard]] Expr finish_remainder(const Expr& rest, const Expr& a, const Expr& b);
/// More steps than any numbers of this type need.
[[nodiscard]] int most_remainder_steps(const Expr& a);

}  // namespace kc::math
