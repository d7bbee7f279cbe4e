#include "backends/spu/expand.h"

#include <algorithm>
#include <bit>

namespace kc::spu {
namespace {

using enum Scalar;

Expr fold_constants(const Expr& e) {
  if (!std::all_of(e->args.begin(), e->args.end(), [](const Expr& arg) { return arg->op == Op::Const; })) return e;
  std::vector<Bits> lanes(e->type.lanes);
  for (size_t i = 0; i < lanes.size(); ++i) {
    std::vector<Bits> operands;
    for (const Expr& arg : e->args) operands.push_back(arg->data[i]);
    lanes[i] = apply(e->op, e->type.scalar, e->args.back()->type.scalar, operands);
  }
  return constant_lanes(e->type.scalar, lanes);
}

Scalar unsigned_type(const Expr& e) { return integer_type(bytes_of(e->type.scalar), false); }
int bits_in(Wide magnitude) { return std::bit_width(static_cast<uint64_t>(magnitude)); }
Expr is_negative(const Expr& e) { return fold(Op::Lt, {e, like(e, 0)}); }
Expr is_zero(const Expr& e) { return fold(Op::Eq, {e, like(e, 0)}); }

/// The same operation, computed in another type that holds its operands.
Expr computed_in(Scalar type, const Expr& e) {
  std::vector<Expr> args;
  for (const Expr& arg : e->args) args.push_back(arg->type.scalar == Bool ? arg : convert(type, arg));
  return convert(e->type.scalar, make(e->op, std::move(args)));
}

Expr in_32_bits(const Expr& e) {
  const bool counts_bits = e->op == Op::Popcount || e->op == Op::Bitrev;
  for (const Scalar type : {I32, U32}) {
    const auto fits = [&](const Expr& x) { return x->range.within(full_range(type)); };
    if (counts_bits && (type == I32 || (e->op == Op::Bitrev && e[1]->range.hi > 32))) continue;
    if (fits(e) && std::all_of(e->args.begin(), e->args.end(), fits)) return computed_in(type, e);
  }
  return {};
}

/// A shift count from 0 to the width, which gives the same result.
Expr bounded_count(const Expr& count) {
  const Expr plain = convert(unsigned_type(count), count);
  return fold(Op::Min, {plain, like(plain, bits_of(count->type.scalar))});
}

Expr high_product(const Expr& a, const Expr& b) {
  const Expr a0 = a & 0xffff, a1 = a >> 16, b0 = b & 0xffff, b1 = b >> 16;
  const Expr first = a1 * b0 + (a0 * b0 >> 16), second = a0 * b1 + (first & 0xffff);
  return a1 * b1 + (first >> 16) + (second >> 16);
}

Expr shift_words(const Expr& e) {
  const Expr low = low_word(e[0]), high = high_word(e[0]), n = low_word(bounded_count(e[1]));
  // A count that wraps below zero is out of range, and so gives zero.
  const Expr rest = fold(Op::Sub, {like(n, 32), n}), beyond = fold(Op::Sub, {n, like(n, 32)});
  if (e->op == Op::Shl) return from_words(e->type.scalar, high << n | low >> rest | low << beyond, low << n);
  if (e[0]->range.lo >= 0) return from_words(e->type.scalar, high >> n, low >> n | high << rest | high >> beyond);
  const Expr sign = convert(U32, convert(I32, high) >> 31), x = high ^ sign;
  return from_words(I64, (x >> n) ^ sign, ((low ^ sign) >> n | x << rest | x >> beyond) ^ sign);
}

Expr less_by_words(const Expr& a, const Expr& b) {
  const Scalar top = is_signed(a->type.scalar) ? I32 : U32;
  return select(equal(high_word(a), high_word(b)), less(low_word(a), low_word(b)),
                less(convert(top, high_word(a)), convert(top, high_word(b))));
}

Expr by_words(const Expr& e) {
  const Scalar type = e->type.scalar;
  const Expr &a = e->args[e->op == Op::Select ? 1 : 0], &b = e->args.back();
  const Expr a0 = low_word(a), a1 = high_word(a), b0 = low_word(b), b1 = high_word(b);
  switch (e->op) {
    case Op::Add: return from_words(type, a1 + b1 + convert(U32, less(a0 + b0, a0)), a0 + b0);
    case Op::Sub: return from_words(type, a1 - b1 - convert(U32, less(a0, b0)), a0 - b0);
    case Op::Mul: return from_words(type, high_product(a0, b0) + a1 * b0 + a0 * b1, a0 * b0);
    case Op::Neg: return like(a, 0) - a;
    case Op::Abs: return select(is_negative(a), -a, a);
    case Op::Min: return select(less(b, a), b, a);
    case Op::Max: return select(less(a, b), b, a);
    case Op::And:
    case Op::Or:
    case Op::Xor: return from_words(type, fold(e->op, {a1, b1}), fold(e->op, {a0, b0}));
    case Op::Not: return from_words(type, ~a1, ~a0);
    case Op::Select: return from_words(type, select(e[0], a1, b1), select(e[0], a0, b0));
    case Op::Shl:
    case Op::Shr: return shift_words(e);
    case Op::Eq: return equal(a0, b0) & equal(a1, b1);
    case Op::Ne: return ~equal(a, b);
    case Op::Lt: return less_by_words(a, b);
    case Op::Le: return ~less(b, a);
    case Op::Popcount: return convert(type, make(Op::Popcount, {a1}) + make(Op::Popcount, {a0}));
    case Op::Ilog2: {
      const Expr log = select(is_zero(a1), make(Op::Ilog2, {a0}), make(Op::Ilog2, {a1}) + 32);
      return convert(type, select(is_negative(a), like(log, 0), log));
    }
    default: return {};
  }
}

Expr reverse_word(Expr x) {
  x = x << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | x >> 24;
  for (const auto& [step, mask] : {std::pair{4, 0x0f0f0f0f}, {2, 0x33333333}, {1, 0x55555555}}) {
    x = (x & mask) << step | (x >> step & mask);
  }
  return x;
}

Expr reverse_bits(const Expr& e) {
  const int width = bits_of(e->type.scalar);
  const Expr reversed = width == 64 ? from_words(U64, reverse_word(low_word(e[0])), reverse_word(high_word(e[0])))
                                    : reverse_word(convert(U32, e[0]));
  const Expr count = fold(Op::Min, {fold(Op::Max, {e[1], like(e[1], 0)}), like(e[1], width)});
  const Expr unused = fold(Op::Sub, {like(reversed, std::max(width, 32)), convert(reversed->type.scalar, count)});
  return convert(e->type.scalar, reversed >> unused);
}

/// For unsigned operands; anything if the divisor is 0.
Expr unsigned_quotient(const Expr& a, const Expr& b) {
  if (const auto divisor = as_integer(b); divisor && *divisor > 0 && a->type.scalar == U32) {
    for (int shift = 0; shift < 32; ++shift) {
      const Wide scale = Wide{1} << shift, factor = (scale + *divisor - 1) / *divisor;
      const bool exact = (factor * *divisor - scale) * a->range.hi < scale;
      if (exact && factor * a->range.hi <= UINT32_MAX) return a * like(a, factor) >> shift;
    }
  }
  // Each step takes a little too little, and gains 19 bits.
  const Expr inverse = fold(Op::Div, {real({F32, a->type.lanes}, 1 - 0x1p-20), convert(F32, b)});
  Expr quotient, rest = a;
  for (int step = 0; step <= bits_in(a->range.hi) / 19; ++step) {
    const Expr part = convert(a->type.scalar, convert(F32, rest) * inverse);
    quotient = quotient ? quotient + part : part;
    rest = rest - part * b;
  }
  return select(less(rest, b), quotient, quotient + 1);
}

Expr floor_quotient(const Expr& a, const Expr& b) {
  const Scalar type = a->type.scalar, plain = unsigned_type(a);
  if (b->range.lo >= 0 && a->range.lo >= 0) {
    return convert(type, unsigned_quotient(convert(plain, a), convert(plain, b)));
  }
  if (b->range.lo >= 0) {
    const Expr sign = a >> (bits_of(type) - 1);
    return convert(type, unsigned_quotient(convert(plain, maximum(a, ~a)), convert(plain, b))) ^ sign;
  }
  const Expr x = convert(plain, make(Op::Abs, {a})), y = convert(plain, make(Op::Abs, {b}));
  const Expr opposite = is_negative(a ^ b);
  const Expr quotient = convert(type, unsigned_quotient(select(opposite, x + y - 1, x), y));
  return select(opposite, -quotient, quotient);
}

Expr divide(const Expr& e) {
  const Expr &a = e[0], &b = e[1];
  if (const auto divisor = as_integer(b); divisor > 0 && std::has_single_bit(static_cast<uint64_t>(*divisor))) {
    return e->op == Op::Div ? a >> (bits_in(*divisor) - 1) : a & (*divisor - 1);
  }
  if (bytes_of(e->type.scalar) < 4) return computed_in(I32, e);
  const Expr quotient = floor_quotient(a, b), result = e->op == Op::Div ? quotient : a - quotient * b;
  return b->range.lo > 0 ? result : select(is_zero(b), like(a, 0), result);
}

Expr expand_bool(const Expr& e) {
  switch (e->op) {
    case Op::Eq: return ~(e[0] ^ e[1]);
    case Op::Ne: return e[0] ^ e[1];
    case Op::Lt: return ~e[0] & e[1];
    case Op::Le: return ~e[0] | e[1];
    case Op::Min: return e[0] & e[1];
    case Op::Max: return e[0] | e[1];
    default: return {};
  }
}

Expr expand_narrow(const Expr& e) {
  const Scalar type = e->args.back()->type.scalar;
  const int width = bytes_of(type);
  const Scalar wider = integer_type(2, is_signed(type));
  switch (e->op) {
    case Op::Mul:
      for (const int i : {0, 1}) {
        const auto factor = as_integer(e[i]);
        if (width == 4 || !(factor > 0) || !std::has_single_bit(static_cast<uint64_t>(*factor))) continue;
        return e[1 - i] << (bits_in(*factor) - 1);
      }
      return width == 1 ? computed_in(wider, e) : Expr();
    case Op::Shl:
    case Op::Shr:
      if (!e[1]->range.within({0, bits_of(type)})) return make(e->op, {e[0], convert(type, bounded_count(e[1]))});
      return width == 1 ? computed_in(wider, e) : Expr();
    case Op::Popcount: return width == 2 ? convert(type, make(e->op, {convert(U32, convert(U16, e[0]))})) : Expr();
    case Op::Ilog2: return width < 4 ? computed_in(I32, e) : Expr();
    default: return {};
  }
}

}  // namespace

Expr fold(Op op, std::vector<Expr> args) { return fold_constants(make(op, std::move(args))); }
Expr convert(Scalar type, const Expr& value) {
  return value->type.scalar == type ? value : fold_constants(cast(type, value));
}
Expr low_word(const Expr& e) { return convert(U32, e); }
Expr high_word(const Expr& e) { return convert(U32, convert(U64, e) >> 32); }
Expr from_words(Scalar type, const Expr& high, const Expr& low) {
  return convert(type, convert(U64, high) << 32 | convert(U64, low));
}

Expr expand(const Expr& e) {
  if (const Expr known = fold_constants(e); known != e) return known;
  const Scalar type = e->type.scalar, operand = e->args.back()->type.scalar;
  if (e->op == Op::Cast && type == Bool) return make(Op::Ne, {e[0], like(e[0], 0)});
  if (e->op == Op::Cast && operand == Bool) {
    if (is_integer(type) && bytes_of(type) == 8) return convert(type, convert(U32, e[0]));
    return select(e[0], like(e, 1), like(e, 0));
  }
  if (is_float(type) || is_float(operand)) return expand_float(e);
  if (operand == Bool) return expand_bool(e);
  if (e->op == Op::Cast) return {};
  if (e->op == Op::Fma) return e[0] * e[1] + e[2];
  if (bytes_of(operand) == 8) {
    if (Expr narrow = in_32_bits(e)) return narrow;
  }
  if (e->op == Op::Div || e->op == Op::Mod) return divide(e);
  if (e->op == Op::Bitrev) return reverse_bits(e);
  return bytes_of(operand) == 8 ? by_words(e) : expand_narrow(e);
}

}  // namespace kc::spu
