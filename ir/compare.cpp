#include "ir/compare.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/op.h"
#include "ir/print.h"

namespace kc {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Bits bits_at(const Array& array, int64_t offset) { return load_bits(array.element, array.data(), offset); }
double real_at(const Array& array, int64_t offset) { return to_double(array.element, bits_at(array, offset)); }

/// Of the finite elements.
double root_mean_square(const Array& array) {
  long double squares = 0;
  int64_t count = 0;
  for (int64_t i = 0; i < array.elements(); ++i) {
    const long double value = real_at(array, i);
    if (!std::isfinite(value)) continue;
    squares += value * value;
    ++count;
  }
  return count == 0 ? 0 : std::sqrt(squares / count);
}

double relative_error(double actual, double expected, double floor) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  if (!std::isfinite(actual) || !std::isfinite(expected)) return infinity;
  return std::abs(static_cast<long double>(actual) - expected) / (static_cast<long double>(std::abs(expected)) + floor);
}

std::string element_name(const Array& array, int64_t offset) {
  const char* part = !array.complex ? "" : offset % 2 == 0 ? "the real part of " : "the imaginary part of ";
  if (array.complex) offset /= 2;
  std::string indices;
  for (int d = static_cast<int>(array.shape.size()) - (array.complex ? 2 : 1); d >= 0; --d) {
    indices = fmt::format("{}{}{}", offset % array.shape[d], indices.empty() ? "" : ", ", indices);
    offset /= array.shape[d];
  }
  return indices.empty() ? fmt::format("{}the value", part) : fmt::format("{}element [{}]", part, indices);
}

std::string element_text(const Array& array, int64_t offset) {
  if (array.element == Scalar::F32) return fmt::format("{}", array.as<float>()[offset]);
  if (array.element == Scalar::F64) return fmt::format("{}", array.as<double>()[offset]);
  return to_string(to_integer(array.element, bits_at(array, offset)));
}

}  // namespace

Comparison compare(const Array& actual, const Array& expected, double roundings) {
  if (actual.element != expected.element || actual.shape != expected.shape) {
    return {false, expected.elements(), infinity, "the types or shapes differ"};
  }
  const bool floats = is_float(expected.element);
  const bool single = expected.element == Scalar::F32;
  const double epsilon = single ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
  const double smallest = single ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  const double floor = floats ? std::max(root_mean_square(expected), smallest) : 0;

  Comparison result;
  int64_t worst = -1;
  for (int64_t i = 0; i < expected.elements(); ++i) {
    const double error = floats ? relative_error(real_at(actual, i), real_at(expected, i), floor) : 0;
    if (floats ? error > roundings * epsilon : bits_at(actual, i) != bits_at(expected, i)) {
      ++result.mismatches;
      if (worst < 0 || error > result.error) worst = i;
    }
    result.error = std::max(result.error, error);
  }
  if (worst < 0) return result;
  result.agrees = false;
  result.message =
      fmt::format("{} of {} values differ; {} is {}, where {} was expected", result.mismatches, expected.elements(),
                  element_name(expected, worst), element_text(actual, worst), element_text(expected, worst));
  return result;
}

}  // namespace kc
