#pragma once

#include <span>

#include "ir/array.h"
#include "ir/expr.h"

namespace kc {

/// Errors of a few units in the last place, like those by which one target's floats differ from another's.
class Noise {
 public:
  /// Disturbs nothing.
  Noise() = default;
  /// Seeds 2n and 2n + 1 give opposite errors, so that one of the two crosses any threshold that is near. With the
  /// first four all errors lean one way: up, down, away from zero, and toward it as the SPU's do. The rest are random.
  explicit Noise(int seed) : pair_(seed / 2), state_(seed / 2), sign_(seed % 2 == 0 ? 1 : -1) {}

  [[nodiscard]] bool enabled() const { return sign_ != 0; }
  /// Leaves integers alone.
  [[nodiscard]] Bits disturb(Scalar type, Bits value);
  /// The result of a lanewise operation, unless it is exact.
  [[nodiscard]] Bits disturb_result(const Expr& operation, std::span<const Bits> args, Bits result);
  /// What rounding may add to a running sum of this size. Equal terms all round the same way.
  [[nodiscard]] double error_of_running_sum(Scalar type, double sum);
  /// The error of each element of a transform follows its own size and that of them all.
  void disturb_transform(Array& output);

 private:
  double relative_error(Scalar type, bool negative);
  Bits disturbed_remainder(Scalar type, Bits a, Bits b);

  int pair_ = 0;
  uint64_t state_ = 0;
  int sign_ = 0;
};

}  // namespace kc
