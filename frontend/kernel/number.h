#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "frontend/kernel/syntax.h"
#include "ir/op.h"

namespace kc::lang {

/// An untyped number: an exact integer, or an f64. Faults are thrown as Error, placed at `where`.
class Number {
 public:
  explicit Number(double value) : real_(value) {}
  static Number integer(Wide value);
  static Number parse(const syntax::Word& literal);

  [[nodiscard]] bool is_float() const { return integer_ == nullptr; }
  /// The value, if it is whole and fits i64 or u64.
  [[nodiscard]] std::optional<Wide> whole() const;
  /// A whole value brought within the bounds. Nothing for a fraction.
  [[nodiscard]] std::optional<Wide> clamped(Range bounds) const;
  [[nodiscard]] Bits as(Scalar type, Location where) const;
  /// The same value, no longer marked as coming from an inexact division.
  [[nodiscard]] Number rounded_on_purpose() const;
  [[nodiscard]] std::string text() const;

  /// A lanewise operation; a comparison gives 0 or 1. Nothing if the result depends on the type that it is taken in.
  static std::optional<Number> compute(Op op, const std::vector<Number>& args, Location where);

 private:
  struct Integer;

  [[nodiscard]] double to_float(Location where) const;

  std::shared_ptr<const Integer> integer_;
  double real_ = 0;
};

}  // namespace kc::lang
