#pragma once

#include <string>

#include "ir/array.h"

namespace kc {

struct Comparison {
  bool agrees = true;
  int64_t mismatches = 0;  ///< Elements that are out of tolerance.
  double error = 0;        ///< The largest float error, as a share of what it is measured against.
  std::string message;     ///< Unless they agree: how many differ, and the worst element with both of its values.
};

/// Units of rounding that suit sums, transforms and short chains of either.
constexpr double default_roundings = 256;

/// Integers and bools must agree bit for bit. A float may differ by `roundings` times the type's epsilon times the sum
/// of its own magnitude and the root mean square of the expected array, since the error of a sum or a transform follows
/// the size of its terms. NaN agrees only with NaN, and an infinity only with itself.
[[nodiscard]] Comparison compare(const Array& actual, const Array& expected, double roundings = default_roundings);

}  // namespace kc
