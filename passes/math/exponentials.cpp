// Exponentials, logarithms, and the functions that are made of them.
#include <cmath>
#include <numbers>

#include "passes/math/build.h"
#include "passes/math/functions.h"

namespace kc::math {
namespace {

/// (exp(r) - 1 - r) / r^2, for |r| up to log(2) / 2.
Polynomial exp_tail(int degree) {
  return economize([](int k) { return inverse_factorial(k + 2); }, -0.347L, 0.347L, degree);
}
/// The series of 2 atanh(s) from the power `first` on, divided by that power, in s^2.
template <int first>
Polynomial log_tail(int degree) {
  return economize([](int k) { return 2.0L / (2 * k + first); }, 0, 0.0295L, degree);
}
/// (2^r - 1) / r, for |r| up to 1 / 2.
Polynomial exp2_tail(int degree) {
  const auto series = [](int k) {
    return std::pow(std::numbers::ln2_v<long double>, k + 1) * inverse_factorial(k + 1);
  };
  return economize(series, -0.5L, 0.5L, degree);
}
/// The series of cosh (from the power 2) or sinh (from 3), divided by that power, in r^2 for |r| up to log(2) / 2.
template <int first>
Polynomial hyperbolic_tail(int degree) {
  return economize([](int k) { return inverse_factorial(2 * k + first); }, 0, 0.1205L, degree);
}

/// From here on erf rounds to 1, even in f64.
constexpr double erf_limit = 6.125;

/// -log(1 - erf(x)) / x - 1. An error counts as much as it would change erf, and so hardly at all for a large x.
Polynomial erf_exponent(int degree) {
  const auto exponent = [](long double x) {
    return -(x < 1 ? std::log1p(-std::erf(x)) : std::log(std::erfc(x))) / x - 1;
  };
  const auto weight = [](long double x) { return x * std::erfc(x) / std::erf(x) + 0x1p-52L; };
  return fit(exponent, weight, 0, erf_limit, degree);
}

/// exp(x) = 2^n * (1 + rest).
struct Exponential {
  Expr n;
  Expr rest;
};

/// x = n log(2) + r.
std::pair<Expr, Expr> reduce(const Extended& x) {
  const Format& format = format_of(x.hi);
  const Expr n = make(Op::Round, {scaled(x.lo ? x.hi + x.lo : x.hi, std::numbers::log2e)});
  const Expr rough = fma(n, -format.log2[0], x.hi);
  const Expr r = x.lo ? rough + fma(n, -format.log2[1], x.lo) : fma(n, -format.log2[1], rough);
  return {n, r};
}

template <int double_degree = 10>
Exponential exponential(const Extended& x) {
  const auto [n, r] = reduce(x);
  return {n, fma(r * r, evaluate<exp_tail, 4, double_degree>(r), r)};
}

/// exp(x) - 1, where exp(x) is a normal number.
Expr less_one(const Expr& x) {
  const auto [n, rest] = exponential({x});
  const Expr scale = power_of_two(n);
  return fma(rest, scale, scale - like(x, 1));
}

/// With `sign` 1 or -1, exp(|x|) / 2 + sign * exp(-|x|) / 2. It needs no division, and overflows only where that does.
Expr hyperbolic(const Expr& x, double sign) {
  constexpr double negligible = 60;  // A power of two so large that its inverse does not count beside it.
  const auto [n, r] = reduce({at_most(abs(x), (format_of(x).bias + 2.25) * std::numbers::ln2)});
  const Expr rising = power_of_two(n, -2), falling = scaled(power_of_two(-at_most(n, negligible), -2), sign);
  const Expr z = r * r;
  const Expr cosh_less_one = z * evaluate<hyperbolic_tail<2>, 2, 5>(z);
  const Expr sinh = fma(r * z, evaluate<hyperbolic_tail<3>, 2, 4>(z), r);
  const Expr half = (rising + falling) + fma(rising - falling, sinh, (rising + falling) * cosh_less_one);
  return half + half;
}

/// Past this, either way, exp is 0 or infinite.
double exp_limit(const Expr& x) { return (format_of(x).bias + format_of(x).fraction_bits + 2) * std::numbers::ln2; }

Exponential exponential_of_any(const Expr& x) {
  return exponential({at_least(at_most(x, exp_limit(x)), -exp_limit(x))});
}

/// The power of two is applied in halves, so that the result overflows and underflows as it should.
Expr assembled(const Exponential& e) {
  const Format& format = format_of(e.n);
  const Expr both = whole_to_bits(e.n, 2 * format.bias);
  const Expr half = both >> 1;
  const Expr first = from_bits(half << format.fraction_bits);
  return (e.rest + like(e.n, 1)) * first * from_bits((both - half) << format.fraction_bits);
}

/// x = 2^exponent * mantissa, with the mantissa between sqrt(1/2) and sqrt(2). For positive finite x.
struct Decomposed {
  Expr exponent;
  Expr mantissa;
};

Decomposed decompose(const Expr& x, bool may_be_subnormal = true) {
  const Format& format = format_of(x);
  const Expr subnormal = below(x, std::ldexp(1, 1 - format.bias));
  const Expr normal = may_be_subnormal ? select(subnormal, scaled(x, 0x1p64), x) : x;
  const uint64_t lowest = bits_of_number(x, std::numbers::sqrt2 / 2);
  const Expr bits = to_bits(normal) + static_cast<int64_t>(bits_of_number(x, 1) - lowest);
  const Expr exponent = bits_to_whole(bits >> format.fraction_bits, format.bias);
  return {may_be_subnormal ? select(subnormal, exponent - like(x, 64), exponent) : exponent,
          from_bits((bits & ((uint64_t{1} << format.fraction_bits) - 1)) + static_cast<int64_t>(lowest))};
}

/// log(1 + f) - f + addend. The logarithm is 2 atanh(s) for s = f / (2 + f), whose error falls only on this part.
template <int double_degree = 7>
Expr log_excess(const Expr& f, const Expr& addend) {
  const Expr s = f / (f + like(f, 2));
  const Expr z = s * s;
  return fma(s, fma(z, evaluate<log_tail<3>, 2, double_degree>(z), -f), addend);
}

/// log(2^exponent * (1 + f)).
template <int double_degree = 7>
Expr logarithm(const Expr& exponent, const Expr& f) {
  const Format& format = format_of(f);
  return fma(exponent, format.log2[0], f + log_excess<double_degree>(f, scaled(exponent, format.log2[1])));
}

/// A logarithm of x, given what it is for a positive finite x.
Expr with_poles(const Expr& x, const Expr& usual) {
  const Expr special = select(is(x, 0), like(x, -infinity), select(below(x, 0), like(x, not_a_number), x));
  return select(above(x, 0) & below(x, infinity), usual, special);
}

/// The exponent's share is added last and exactly, so that whole powers of 2 and of 10 give whole numbers.
Expr log_to_base(long double base, const Expr& x, bool may_be_subnormal) {
  const auto [exponent, mantissa] = decompose(x, may_be_subnormal);
  const long double of_two = 1 / std::log2(base);
  const int short_bits = format_of(x).fraction_bits - 11;
  const long double short_of_two = std::ldexp(std::round(std::ldexp(of_two, short_bits)), -short_bits);
  const auto of_e = static_cast<double>(1 / std::log(base));
  const Expr f = mantissa - like(x, 1), excess = log_excess(f, like(x, 0));
  const Expr small = base == 2 ? scaled(excess, of_e) : fma(excess, of_e, scaled(exponent, of_two - short_of_two));
  return fma(exponent, short_of_two, fma(f, of_e, small));
}

Expr natural_log(const Expr& x, bool may_be_subnormal) {
  const auto [exponent, mantissa] = decompose(x, may_be_subnormal);
  return logarithm(exponent, mantissa - like(x, 1));
}

Extended extended_logarithm(const Expr& x) {
  const Format& format = format_of(x);
  const auto [exponent, mantissa] = decompose(x);
  const Expr one = like(x, 1);
  const Expr f = mantissa - one;
  const Expr inverse = one / (mantissa + one);
  const Expr divisor = shortened({mantissa + one}).hi;
  const Expr head = shortened({f * inverse}).hi;
  const Extended s{head, fma(-head, mantissa - (divisor - one), fma(-head, divisor, f)) * inverse};
  const Extended square = product(s, s);
  const Expr z = square.hi + square.lo;
  constexpr double short_two_thirds = 2731.0 / 4096;
  const Extended factor{like(x, short_two_thirds), fma(z, evaluate<log_tail<5>, 2, 7>(z), like(x, -1.0 / (3 * 4096)))};
  const Extended tail = product(shortened(product(shortened(square), s)), factor);
  const Extended whole{scaled(exponent, format.log2[0]), scaled(exponent, format.log2[1])};
  return sum(sum(whole, {s.hi + s.hi, s.lo + s.lo}), tail);
}

/// x^y for positive finite x, and any y but NaN.
Expr positive_power(const Expr& x, const Expr& y, bool may_widen) {
  // Any larger y overflows or underflows just as this does, unless x is 1.
  const double huge = std::ldexp(1, format_of(x).fraction_bits + 14);
  const Expr bounded = at_least(at_most(y, huge), -huge);
  const double limit = exp_limit(x);
  if (may_widen && x->type.scalar == Scalar::F32) {
    const auto [exponent, mantissa] = decompose(cast(Scalar::F64, x), false);
    const Expr w = cast(Scalar::F64, bounded) * logarithm<3>(exponent, mantissa - like(mantissa, 1));
    const auto [n, rest] = exponential<5>({at_least(at_most(w, limit), -limit)});
    const Expr scale = power_of_two(n);
    return cast(Scalar::F32, fma(rest, scale, scale));
  }
  const Extended w = product(shortened({bounded}), shortened(extended_logarithm(x)));
  const Expr total = w.hi + w.lo;
  const Expr finite = assembled(exponential(w));
  return select(above(total, limit), like(x, infinity), select(below(total, -limit), like(x, 0), finite));
}

}  // namespace

Expr exp(const Expr& x) { return assembled(exponential_of_any(x)); }

Expr exp_by_shifting(const Expr& x, bool has_scale) {
  const Format& format = format_of(x);
  const Expr raised = at_least(x, -exp_limit(x));
  // Only the power of two needs an upper limit, since a larger rest overflows all the same. x86 has more pipes
  // for the minimum of 32-bit integers.
  const double origin = shifter(x) + 2 * format.bias;
  const Expr whole = to_bits(fma(raised, std::numbers::log2e, like(x, origin)));
  const double highest = origin + format.bias + 2;
  const Expr both = x->type.scalar == Scalar::F32 ? minimum(whole, bits_like(whole, bits_of_number(x, highest)))
                                                  : to_bits(at_most(from_bits(whole), highest));
  const Expr n = from_bits(both) - like(x, origin);
  const Expr r = fma(n, -format.log2[1], fma(n, -format.log2[0], raised));
  const Expr one = like(x, 1);
  const Expr mantissa = fma(fma(evaluate<exp_tail, 4, 10>(r), r, one), r, one);
  if (has_scale) return make(Op::Scale, {mantissa, n});
  const Expr first = both << (format.fraction_bits - 1) & bits_of_number(x, infinity);
  return mantissa * from_bits(first) * from_bits((both << format.fraction_bits) - first);
}

Expr exp2(const Expr& x) {
  const double limit = std::round(exp_limit(x) * std::numbers::log2e);
  const Expr bounded = at_least(at_most(x, limit), -limit);
  const Expr n = make(Op::Round, {bounded}), r = bounded - n;
  return assembled({n, r * evaluate<exp2_tail, 5, 11>(r)});
}

Expr expm1(const Expr& x) {
  const Format& format = format_of(x);
  // Half of the result is computed, since the power of two may overflow where the result does not.
  const double lowest = -(format.fraction_bits + 3) * std::numbers::ln2;
  const auto [n, rest] = exponential({at_least(at_most(x, (format.bias + 1.25) * std::numbers::ln2), lowest)});
  const Expr scale = power_of_two(n, -1);
  const Expr half = fma(rest, scale, scale - like(x, 0.5));
  return select(is_tiny(x), x, half + half);
}

Expr log(const Expr& x) { return with_poles(x, natural_log(x, true)); }
Expr log2(const Expr& x) { return with_poles(x, log_to_base(2, x, true)); }
Expr log10(const Expr& x) { return with_poles(x, log_to_base(10, x, true)); }

Expr is_unusual_for_log(const Expr& x) {
  // One signed comparison, after a sum that puts the positive normal numbers at the bottom.
  const Type type{integer_type(bytes_of(x->type.scalar), true), x->type.lanes};
  const uint64_t least_normal = uint64_t{1} << format_of(x).fraction_bits;
  const uint64_t shift = (uint64_t{1} << (width_of(x) - 1)) - least_normal;
  return less(constant(type, bits_of_number(x, infinity) - 1 + shift),
              bitcast(type, to_bits(x) + bits_like(to_bits(x), shift)));
}

Expr usual_log(Op op, const Expr& x) {
  return op == Op::Log ? natural_log(x, false) : log_to_base(op == Op::Log2 ? 2 : 10, x, false);
}

Expr log1p(const Expr& x) {
  const Expr one = like(x, 1), rounded = x + one;
  const auto [exponent, mantissa] = decompose(rounded, false);
  // What the sum lost, on the scale of the mantissa.
  const Expr lost = x - (rounded - one), scale = power_of_two(-at_most(exponent, format_of(x).bias - 1));
  return select(is_tiny(x), x, with_poles(rounded, logarithm(exponent, fma(lost, scale, mantissa - one))));
}

Expr sinh(const Expr& x) { return select(is_tiny(x), x, with_sign_flipped(hyperbolic(x, -1), sign_bit(x))); }
Expr cosh(const Expr& x) { return hyperbolic(x, 1); }

Expr tanh(const Expr& x) {
  constexpr double saturated = 20;
  const Expr grown = less_one(scaled(at_most(abs(x), saturated), 2));
  return with_sign_flipped(grown / (grown + like(x, 2)), sign_bit(x));
}

Expr erf(const Expr& x) {
  const Expr size = at_most(abs(x), erf_limit);
  const Expr exponent = fma(size, evaluate<erf_exponent, 9, 22>(size), size);
  return with_sign_flipped(abs(less_one(-exponent)), sign_bit(x));
}

Expr pow(const Expr& x, const Expr& y, bool may_widen) {
  const std::optional<double> exponent = as_real(y->op == Op::Broadcast ? y[0] : y);
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == -1) return like(x, 1) / x;
  if (exponent == 0.5) {
    return select(is(x, -infinity), like(x, infinity), make(Op::Sqrt, {select(is(x, 0), abs(x), x)}));
  }

  const Expr size = abs(x);
  const Expr extreme = select(is(x, 0) ^ below(y, 0), like(x, 0), like(x, infinity));
  const Expr magnitude = select(is(x, 0) | is(size, infinity), extreme, positive_power(size, y, may_widen));
  const auto is_fraction = [](const Expr& value) { return differ(make(Op::Floor, {value}), value); };
  const Expr odd = make(Op::Not, {is_fraction(y)}) & is_fraction(scaled(y, 0.5));
  const Expr undefined = differ(x, x) | differ(y, y) | (below(x, 0) & above(x, -infinity) & is_fraction(y));
  const Expr result = select(odd, with_sign_flipped(magnitude, sign_bit(x)), magnitude);
  return select(is(x, 1) | is(y, 0), like(x, 1), select(undefined, like(x, not_a_number), result));
}

}  // namespace kc::math
