#pragma once

#include <cstdint>
#include <string_view>

namespace kc {

/// Complex values are pairs of these: the IR has no complex type.
enum class Scalar : uint8_t { Bool, U8, U16, U32, U64, I8, I16, I32, I64, F32, F64 };

constexpr bool is_float(Scalar s) { return s >= Scalar::F32; }
constexpr bool is_signed(Scalar s) { return s >= Scalar::I8 && s <= Scalar::I64; }
constexpr bool is_unsigned(Scalar s) { return s >= Scalar::U8 && s <= Scalar::U64; }
constexpr bool is_integer(Scalar s) { return is_signed(s) || is_unsigned(s); }

/// Bytes in memory. A bool takes one, which is written as 0 or 1 and read as true unless it is 0.
constexpr int bytes_of(Scalar s) {
  constexpr int bytes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8};
  return bytes[static_cast<int>(s)];
}
constexpr int bits_of(Scalar s) { return s == Scalar::Bool ? 1 : 8 * bytes_of(s); }

constexpr Scalar integer_type(int bytes, bool with_sign) {
  const int step = bytes == 8 ? 3 : bytes / 2;
  return static_cast<Scalar>(static_cast<int>(with_sign ? Scalar::I8 : Scalar::U8) + step);
}

constexpr std::string_view name_of(Scalar s) {
  constexpr std::string_view names[] = {"bool", "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f32", "f64"};
  return names[static_cast<int>(s)];
}

/// The language's name for an element, which may be a pair of floats.
constexpr std::string_view name_of(Scalar s, bool complex) {
  return !complex ? name_of(s) : s == Scalar::F32 ? "c64" : "c128";
}

struct Type {
  Scalar scalar = Scalar::I64;
  int lanes = 1;  ///< A power of two up to 64.

  constexpr Type(Scalar element = Scalar::I64, int count = 1) : scalar(element), lanes(count) {}
  bool operator==(const Type&) const = default;
};

/// A value of any Scalar: integers extended to 64 bits by their sign, floats as their own bit pattern.
using Bits = uint64_t;

/// Holds every value of every integer type, and their sums.
using Wide = __int128;

/// Inclusive bounds of an integer or bool.
struct Range {
  Wide lo = 0;
  Wide hi = 0;

  [[nodiscard]] constexpr bool within(Range other) const { return lo >= other.lo && hi <= other.hi; }
  bool operator==(const Range&) const = default;
};

/// The least range that holds both.
constexpr Range hull(Range a, Range b) { return {a.lo < b.lo ? a.lo : b.lo, a.hi > b.hi ? a.hi : b.hi}; }

/// Every value of the type. Floats have no meaningful range, and get that of a signed integer.
constexpr Range full_range(Scalar s) {
  const Wide count = Wide{1} << bits_of(s);
  return s == Scalar::Bool || is_unsigned(s) ? Range{0, count - 1} : Range{-count / 2, count / 2 - 1};
}

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

/// Of extents, counts or radices.
template <class Factors>
constexpr int64_t product_of(const Factors& factors) {
  int64_t product = 1;
  for (const int64_t factor : factors) product *= factor;
  return product;
}

/// The language's `/` and `%`, before wrapping.
constexpr Wide floor_div(Wide a, Wide b) { return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }
constexpr Wide floor_mod(Wide a, Wide b) { return b == 0 ? 0 : a - floor_div(a, b) * b; }

}  // namespace kc
