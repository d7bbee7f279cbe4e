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
  /// Seeds 2n and 2n + 1 give opposite errors, so that one of the two crosses any threshold that is near.
  explicit Noise(int seed) : state_(seed / 2), sign_(seed % 2 == 0 ? 1 : -1) {}

  [[nodiscard]] bool enabled() const { return sign_ != 0; }
  /// Leaves integers alone.
  [[nodiscard]] Bits disturb(Scalar type, Bits value);
  /// The results of a lanewise operation, if it rounds. A sum or product with few bits is taken to be exact.
  void disturb_results(const Expr& operation, std::span<Bits> results);
  /// The error of each element of a transform follows its own size and that of them all.
  void disturb_transform(Array& output);

 private:
  double relative_error(Scalar type);

  uint64_t state_ = 0;
  int sign_ = 0;
};

}  // namespace kc
