#pragma once

#include <cfenv>
#include <cstdint>
#include <cstring>

// The SPU's floating point. Single precision rounds toward zero, has no infinity, NaN, denormal or negative zero, and
// saturates. Its functions need the host to round toward zero: see Rounding.
namespace kc::spu {

/// A register. Word 0 is the preferred slot, and each word is in the host's byte order.
using Words = uint32_t __attribute__((vector_size(16)));

/// Changes the host's rounding mode only when an instruction needs another, and restores it at the end.
class Rounding {
 public:
  Rounding() = default;
  Rounding(const Rounding&) = delete;
  Rounding& operator=(const Rounding&) = delete;
  ~Rounding() { use(FE_TONEAREST); }

  void use(int mode) {
    if (mode != mode_) std::fesetround(mode_ = mode);
  }

 private:
  int mode_ = FE_TONEAREST;
};

[[nodiscard]] double single_value(uint32_t bits);
[[nodiscard]] uint32_t truncate_to_single(double value);
[[nodiscard]] uint32_t reciprocal_estimate(uint32_t bits);
[[nodiscard]] uint32_t reciprocal_root_estimate(uint32_t bits);
[[nodiscard]] uint32_t interpolate(uint32_t bits, uint32_t estimate);

/// Double precision is IEEE 754, but a denormal operand counts as zero and there is only one NaN.
[[nodiscard]] double double_value(uint64_t bits);
[[nodiscard]] uint64_t double_bits(double value);

constexpr uint32_t sign_bit = 0x80000000;
constexpr uint32_t exponent_bits = 0x7f800000;

inline Words flush_denormals(Words x) { return x & (Words)((x & exponent_bits) != 0); }

/// Integers that compare as the floats do.
inline auto ordered(Words x) {
  using Signed = int32_t __attribute__((vector_size(16)));
  const Signed negative = (Signed)x >> 31;
  return ((Signed)(flush_denormals(x) & ~sign_bit) ^ negative) - negative;
}

[[nodiscard]] Words extended_multiply_add(Words a, Words b, Words c);

/// a * b + c. The product is exact in double precision, and truncating twice is the same as truncating once.
inline Words multiply_add(Words a, Words b, Words c) {
  using Singles = float __attribute__((vector_size(16)));
  using Doubles = double __attribute__((vector_size(32)));
  const Doubles sum = __builtin_convertvector((Singles)flush_denormals(a), Doubles) *
                          __builtin_convertvector((Singles)flush_denormals(b), Doubles) +
                      __builtin_convertvector((Singles)flush_denormals(c), Doubles);
  const auto result = (Words) __builtin_convertvector(sum, Singles);
  // What the host calls infinity or NaN passes through to the result, and an overflow stops just below them.
  const auto beyond = ((result & ~sign_bit) + 1) >= exponent_bits;
  uint64_t halves[2];
  std::memcpy(halves, &beyond, sizeof halves);
  return (halves[0] | halves[1]) == 0 ? flush_denormals(result) : extended_multiply_add(a, b, c);
}

}  // namespace kc::spu
