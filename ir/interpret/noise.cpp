#include "ir/interpret/noise.h"

#include <array>
#include <cmath>

#include "ir/compare.h"

namespace kc {

namespace {

/// Whether an operation that gives a float did so without rounding.
bool is_exact(Op op, Scalar type, Scalar operand, std::span<const Bits> args, Bits result) {
  const double r = to_double(type, result);
  if (op == Op::Cast && !is_float(operand)) return static_cast<Wide>(r) == to_integer(operand, args[0]);
  const double a = to_double(operand, args[0]);
  const double b = to_double(operand, args.back());
  switch (op) {
    case Op::Cast: return r == a;
    case Op::Add: return r - a == b && r - b == a;
    case Op::Sub: return r - a == -b && r + b == a;
    case Op::Mul: return std::fma(a, b, -r) == 0;
    case Op::Div: return std::fma(r, b, -a) == 0;
    case Op::Sqrt: return std::fma(r, r, -a) == 0;
    default: return op != Op::Fma && !is_transcendental(op);
  }
}

}  // namespace

double Noise::relative_error(Scalar type, bool negative) {
  constexpr double most_units = 8;
  const double unit = sign_ * (type == Scalar::F32 ? 0x1p-23 : 0x1p-52);
  if (pair_ < 2) return pair_ == 0 && negative ? -unit : unit;
  // Knuth's linear congruential generator, of which the top bits are good.
  state_ = state_ * 6364136223846793005U + 1442695040888963407U;
  return static_cast<double>(static_cast<int64_t>(state_)) * 0x1p-63 * most_units * unit;
}

Bits Noise::disturb(Scalar type, Bits value) {
  if (!enabled() || !is_float(type)) return value;
  const double x = to_double(type, value);
  return from_double(type, x * (1 + relative_error(type, x < 0)));
}

Bits Noise::disturbed_remainder(Scalar type, Bits a, Bits b) {
  const auto step = [&](Op op, Bits x, Bits y) {
    const std::array args{x, y};
    const Bits result = apply(op, type, type, args);
    return is_exact(op, type, type, args, result) ? result : disturb(type, result);
  };
  const Bits quotient = apply(Op::Floor, type, type, std::array{step(Op::Div, a, b)});
  return step(Op::Sub, a, step(Op::Mul, quotient, b));
}

Bits Noise::disturb_result(const Expr& operation, std::span<const Bits> args, Bits result) {
  const Scalar type = operation->type.scalar;
  if (!is_float(type)) return result;
  if (operation->op == Op::Mod) return disturbed_remainder(type, args[0], args[1]);
  return is_exact(operation->op, type, operation->args.back()->type.scalar, args, result) ? result
                                                                                          : disturb(type, result);
}

double Noise::error_of_running_sum(Scalar type, double sum) {
  return !std::isfinite(sum) ? 0 : sum * relative_error(type, false) / 16;
}

void Noise::disturb_transform(Array& output) {
  if (!enabled()) return;
  const Scalar type = output.element;
  const double size = root_mean_square(output);
  for (int64_t i = 0; i < output.elements(); ++i) {
    const double value = to_double(type, load_bits(type, output.data(), i));
    store_bits(type, output.data(), i,
               from_double(type, value + (size + std::abs(value)) * relative_error(type, false)));
  }
}

}  // namespace kc
