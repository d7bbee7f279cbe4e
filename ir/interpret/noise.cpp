#include "ir/interpret/noise.h"

#include <cmath>

#include "ir/compare.h"

namespace kc {

double Noise::relative_error(Scalar type) {
  constexpr double most_units = 8;
  // Knuth's linear congruential generator, of which the top bits are good.
  state_ = state_ * 6364136223846793005U + 1442695040888963407U;
  const double uniform = static_cast<double>(static_cast<int64_t>(state_)) * 0x1p-63;
  return sign_ * uniform * most_units * (type == Scalar::F32 ? 0x1p-23 : 0x1p-52);
}

Bits Noise::disturb(Scalar type, Bits value) {
  return enabled() && is_float(type) ? from_double(type, to_double(type, value) * (1 + relative_error(type))) : value;
}

void Noise::disturb_results(const Expr& operation, std::span<Bits> results) {
  const Op op = operation->op;
  const Scalar type = operation->type.scalar;
  const bool arithmetic = (op >= Op::Add && op <= Op::Mod) || op == Op::Fma || op == Op::Sqrt;
  if (!arithmetic && !is_transcendental(op)) return;
  for (Bits& result : results) {
    constexpr Bits last_bits = 0xFFF;
    const Bits disturbed = disturb(type, result);
    if (!arithmetic || (result & last_bits) != 0) result = disturbed;
  }
}

void Noise::disturb_transform(Array& output) {
  if (!enabled()) return;
  const Scalar type = output.element;
  const double size = root_mean_square(output);
  for (int64_t i = 0; i < output.elements(); ++i) {
    const double value = to_double(type, load_bits(type, output.data(), i));
    store_bits(type, output.data(), i, from_double(type, value + (size + std::abs(value)) * relative_error(type)));
  }
}

}  // namespace kc
