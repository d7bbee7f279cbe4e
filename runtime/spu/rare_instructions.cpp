// The instructions that Core's main loop does not hold itself.
#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "runtime/spu/core.h"
#include "runtime/spu/lanes.h"

namespace kc::spu {
namespace {

template <typename View, typename F>
Words each(Words a, Words b, const F& f) {
  View result{};
  for (size_t i = 0; i < sizeof result / sizeof result[0]; ++i) result[i] = f(((View)a)[i], ((View)b)[i]);
  return (Words)result;
}

/// Counts are taken modulo twice the width, and those of right shifts are negated.
template <typename View, int Width>
Words shift_left(Words a, Words counts) {
  return each<View>(a, counts, [](uint64_t x, uint32_t n) { return x << (n % (2 * Width)); });
}
template <typename View, int Width>
Words shift_right(Words a, Words counts) {
  return each<View>(a, counts, [](int64_t x, uint32_t n) { return x >> (-n % (2 * Width)); });
}
template <typename View, int Width>
Words rotate(Words a, Words counts) {
  return each<View>(a, counts, [](uint64_t x, uint32_t n) { return x << (n % Width) | x >> (Width - n % Width); });
}

Words whole_left(Words a, uint32_t bits) { return bits < 128 ? from_whole(to_whole(a) << bits) : Words{}; }
Words whole_right(Words a, uint32_t bits) { return bits < 128 ? from_whole(to_whole(a) >> bits) : Words{}; }

Words insertion_control(uint32_t address, int bytes) {
  Bytes pattern{};
  const int first = static_cast<int>(address & (16 - bytes)), preferred = std::max(4 - bytes, 0);
  for (int i = 0; i < 16; ++i) {
    pattern[i ^ byte_flip] = i >= first && i < first + bytes ? preferred + i - first : 16 + i;
  }
  return (Words)pattern;
}

Words expand_mask(uint32_t bits, int lanes) {
  Bytes mask{};
  for (int i = 0; i < 16; ++i) mask[i ^ byte_flip] = (bits >> (lanes - 1 - i * lanes / 16) & 1) * 0xff;
  return (Words)mask;
}

Words gather_bits(Words a, int lanes) {
  uint32_t bits = 0;
  for (int i = 1; i <= lanes; ++i) bits = bits << 1 | (((Bytes)a)[(i * 16 / lanes - 1) ^ byte_flip] & 1);
  return Words{bits, 0, 0, 0};
}

Words sum_bytes(Words x) { return (x >> 24) + (x >> 16 & 255) + (x >> 8 & 255) + (x & 255); }
Words signed_high(Words x) { return (Words)((SignedWords)x >> 16); }

Words to_integer(Words a, int scale, double least, double most) {
  return each<Words>(a, a, [&](uint32_t x, uint32_t) {
    return static_cast<int64_t>(std::clamp(std::ldexp(single_value(x), scale), least, most));
  });
}

/// The classes that `dftsv` asks about, from bit 0: denormal, zero and infinity, each negative and positive; NaN.
uint32_t class_of(uint64_t bits) {
  const int positive = bits >> 63 == 0 ? 1 : 0;
  switch (std::fpclassify(std::bit_cast<double>(bits))) {
    case FP_SUBNORMAL: return 1 << positive;
    case FP_ZERO: return 4 << positive;
    case FP_INFINITE: return 16 << positive;
    case FP_NAN: return 64;
    default: return 0;
  }
}

}  // namespace

Words Core::compute_rare(const Decoded& in, Rounding& rounding) {
  using enum Opcode;
  const Words a = registers[in.a], carry = registers[in.t] & 1;
  const uint32_t i = in.immediate;
  // Each instruction with an immediate shares the case of its twin with a register.
  const Words b = in.b < register_count ? registers[in.b] : splat(i);
  const Words halves = in.b < register_count ? b : splat_half(i);
  const double scale = std::ldexp(1, -in.immediate);
  switch (in.op) {
    case Cbd:
    case Cbx: return insertion_control(a[0] + b[0], 1);
    case Chd:
    case Chx: return insertion_control(a[0] + b[0], 2);
    case Cwd:
    case Cwx: return insertion_control(a[0] + b[0], 4);
    case Cdd:
    case Cdx: return insertion_control(a[0] + b[0], 8);

    case Addx: return a + b + carry;
    case Sfx: return b + ~a + carry;
    case Cg: return (Words)(a + b < a) & 1;
    case Cgx: return (Words)((a + b < a) | (a + b + carry < carry)) & 1;
    case Bg: return (Words)(b >= a) & 1;
    case Bgx: return ((Words)(b > a) & 1) | ((Words)(b == a) & carry);
    case Clz: return each<Words>(a, a, [](uint32_t x, uint32_t) { return std::countl_zero(x); });
    case Xsbh: return (Words)((SignedHalves)((Halves)a << 8) >> 8);
    case Xshw: return signed_high(a << 16);
    case Xswd: return Words{-(a[1] >> 31), a[1], -(a[3] >> 31), a[3]};

    case Mpys: return signed_high(signed_high(a << 16) * signed_high(b << 16));
    case Mpyhh: return signed_high(a) * signed_high(b);
    case Mpyhha: return signed_high(a) * signed_high(b) + registers[in.t];
    case Mpyhhu: return (a >> 16) * (b >> 16);
    case Mpyhhau: return (a >> 16) * (b >> 16) + registers[in.t];

    case Cntb: return each<Bytes>(a, a, [](uint8_t x, uint8_t) { return std::popcount(x); });
    case Avgb: return each<Bytes>(a, b, [](int x, int y) { return (x + y + 1) / 2; });
    case Absdb: return each<Bytes>(a, b, [](int x, int y) { return std::abs(x - y); });
    case Sumb: return sum_bytes(b) << 16 | sum_bytes(a);

    case Fsmbi: return expand_mask(i, 16);
    case Fsmb: return expand_mask(a[0], 16);
    case Fsmh: return expand_mask(a[0], 8);
    case Fsm: return expand_mask(a[0], 4);
    case Gbb: return gather_bits(a, 16);
    case Gbh: return gather_bits(a, 8);
    case Gb: return gather_bits(a, 4);
    case Orx: return Words{a[0] | a[1] | a[2] | a[3], 0, 0, 0};

    case Shl: return shift_left<Words, 32>(a, b);
    case Shlh:
    case Shlhi: return shift_left<Halves, 16>(a, halves);
    case Rot:
    case Roti: return rotate<Words, 32>(a, b);
    case Roth:
    case Rothi: return rotate<Halves, 16>(a, halves);
    case Rotm: return shift_right<Words, 32>(a, b);
    case Rothm:
    case Rothmi: return shift_right<Halves, 16>(a, halves);
    case Rotma:
    case Rotmai: return shift_right<SignedWords, 32>(a, b);
    case Rotmah:
    case Rotmahi: return shift_right<SignedHalves, 16>(a, halves);

    case Shlqbi:
    case Shlqbii: return whole_left(a, b[0] & 7);
    case Shlqby:
    case Shlqbyi: return whole_left(a, 8 * (b[0] & 31));
    case Shlqbybi: return whole_left(a, b[0] & 0xf8);
    case Rotqbi:
    case Rotqbii: return rotate_whole(a, b[0] & 7);
    case Rotqbybi: return rotate_whole(a, b[0] & 0x78);
    case Rotqmbi:
    case Rotqmbii: return whole_right(a, -b[0] & 7);
    case Rotqmby:
    case Rotqmbyi: return whole_right(a, 8 * (-b[0] & 31));
    case Rotqmbybi: return whole_right(a, 8 * (-(b[0] >> 3) & 31));

    case Heq:
    case Heqi: return (Words)(a == b);
    case Hgt:
    case Hgti: return (Words)((SignedWords)a > (SignedWords)b);
    case Hlgt:
    case Hlgti: return (Words)(a > b);

    case Frest: return each<Words>(a, a, [](uint32_t x, uint32_t) { return reciprocal_estimate(x); });
    case Frsqest: return each<Words>(a, a, [](uint32_t x, uint32_t) { return reciprocal_root_estimate(x); });
    case Fi: return each<Words>(a, b, interpolate);
    case Cflts: return to_integer(a, in.immediate, INT32_MIN, INT32_MAX);
    case Cfltu: return to_integer(a, in.immediate, 0, UINT32_MAX);
    case Csflt: return each<SignedWords>(a, a, [&](double x, double) { return truncate_to_single(x * scale); });
    case Cuflt: return each<Words>(a, a, [&](double x, double) { return truncate_to_single(x * scale); });
    case Fscrwr: return float_status_ = a & Words{0xf07, 0x3f07, 0x3f07, 0xf07};
    case Fscrrd: return float_status_;
    case Mfspr: return Words{};
    default: return compute_double(in, rounding);
  }
}

Words Core::compute_double(const Decoded& in, Rounding& rounding) const {
  using enum Opcode;
  const auto slice = [&](int half) -> uint64_t {
    const auto bits = [&](int r) { return uint64_t{registers[r][2 * half]} << 32 | registers[r][2 * half + 1]; };
    const auto mask = [](bool truth) { return truth ? ~uint64_t{0} : 0; };
    constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD};
    rounding.use(modes[float_status_[0] >> (10 - 2 * half) & 3]);
    const double a = double_value(bits(in.a)), b = double_value(bits(in.b)), t = double_value(bits(in.t));
    const uint32_t single = registers[in.a][2 * half];
    switch (in.op) {
      case Dfa: return double_bits(a + b);
      case Dfs: return double_bits(a - b);
      case Dfm: return double_bits(a * b);
      case Dfma: return double_bits(std::fma(a, b, t));
      case Dfms: return double_bits(std::fma(a, b, -t));
      case Dfnms: return double_bits(-std::fma(a, b, -t));
      case Dfnma: return double_bits(-std::fma(a, b, t));
      case Fesd: return double_bits(std::bit_cast<float>((single & exponent_bits) == 0 ? single & sign_bit : single));
      case Frds: return uint64_t{std::isnan(a) ? 0x7fc00000 : std::bit_cast<uint32_t>(static_cast<float>(a))} << 32;
      case Dfceq: return mask(a == b);
      case Dfcmeq: return mask(std::abs(a) == std::abs(b));
      case Dfcgt: return mask(a > b);
      case Dfcmgt: return mask(std::abs(a) > std::abs(b));
      case Dftsv: return mask((class_of(bits(in.a)) & in.immediate) != 0);
      default: throw std::logic_error("the simulator lacks " + std::string(info(in.op).mnemonic));
    }
  };
  return from_whole(Whole{slice(0)} << 64 | slice(1));
}

}  // namespace kc::spu
