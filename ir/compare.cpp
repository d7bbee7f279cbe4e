#include "ir/compare.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/interpret.h"
#include "ir/print.h"

namespace kc {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Bits bits_at(const Array& array, int64_t offset) { return load_bits(array.element, array.data(), offset); }
double real_at(const Array& array, int64_t offset) { return to_double(array.element, bits_at(array, offset)); }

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
  return value_text(array.element, bits_at(array, offset));
}

/// The elements of one array that are out of tolerance.
class Differences {
 public:
  Differences(const Array& actual, const Array& expected, double roundings) : actual_(actual), expected_(expected) {
    if (actual.element != expected.element || actual.shape != expected.shape) {
      result_ = {.agrees = false, .mismatches = expected.elements(), .message = "the types or shapes differ"};
      return;
    }
    const bool single = expected.element == Scalar::F32;
    tolerance_ = roundings * (single ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon());
    const double smallest = single ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
    if (is_float(expected.element)) floor_ = std::max(root_mean_square(expected), smallest);
    for (int64_t i = 0; i < expected.elements(); ++i) {
      const double error = error_at(actual, i);
      if (error > tolerance_) {
        open_.push_back(i);
      } else {
        result_.error = std::max(result_.error, error);
      }
    }
  }

  [[nodiscard]] bool any() const { return !open_.empty(); }

  /// Excuses those that noise moves about as far, and says whether there were any.
  bool excuse(const Array& noisy) {
    const size_t count =
        std::erase_if(open_, [&](int64_t i) { return error_at(actual_, i) <= 4 * error_at(noisy, i); });
    result_.excused += count;
    return count > 0;
  }

  [[nodiscard]] Comparison result() const {
    if (open_.empty()) return result_;
    const int64_t worst = *std::ranges::max_element(open_, {}, [&](int64_t i) { return error_at(actual_, i); });
    return {false, static_cast<int64_t>(open_.size()), result_.excused,
            is_float(expected_.element) ? error_at(actual_, worst) : 0,
            fmt::format("{} of {} values differ; {} is {}, where {} was expected", open_.size(), expected_.elements(),
                        element_name(expected_, worst), element_text(actual_, worst), element_text(expected_, worst))};
  }

 private:
  [[nodiscard]] double error_at(const Array& array, int64_t i) const {
    if (is_float(array.element)) return relative_error(real_at(array, i), real_at(expected_, i), floor_);
    return bits_at(array, i) == bits_at(expected_, i) ? 0 : infinity;
  }

  const Array& actual_;
  const Array& expected_;
  double tolerance_ = 0;
  double floor_ = 0;
  std::vector<int64_t> open_;
  Comparison result_;
};

}  // namespace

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

Comparison compare(const Array& actual, const Array& expected, double roundings) {
  return Differences(actual, expected, roundings).result();
}

std::vector<Comparison> check_outputs(const Graph& graph, const std::vector<Array>& inputs,
                                      std::span<const Array> outputs, const std::vector<Array>& expected,
                                      double roundings) {
  // Runs in a row that excuse nothing. An element may hang on several roundings at once, which few runs get to.
  int64_t elements = 1;
  for (const Array& array : inputs) elements += array.elements();
  for (const Array& array : expected) elements += array.elements();
  const int64_t patience = std::clamp<int64_t>(2'000'000 / elements, 12, 100);
  const int64_t most_runs = 6 * patience;
  std::vector<Differences> all;
  all.reserve(expected.size());
  for (size_t o = 0; o < expected.size(); ++o) all.emplace_back(outputs[o], expected[o], roundings);
  for (int seed = 0, idle = 0; seed < most_runs && idle < patience && std::ranges::any_of(all, &Differences::any);
       ++seed) {
    const std::vector<Array> noisy = interpret_with_noise(graph, inputs, seed);
    ++idle;
    for (size_t o = 0; o < all.size(); ++o) idle = all[o].excuse(noisy[o]) ? 0 : idle;
  }
  std::vector<Comparison> results;
  results.reserve(all.size());
  for (const Differences& differences : all) results.push_back(differences.result());
  return results;
}

}  // namespace kc
