#include "driver/data/values.h"

#include <fmt/core.h>

#include <cmath>
#include <random>

#include "driver/data/convert.h"
#include "ir/op.h"
#include "ir/print.h"

namespace kc {
namespace {

constexpr int64_t most_listed = 16;
constexpr int64_t listed_of_many = 4;

double real_at(const Array& array, int64_t index) {
  const Bits bits = load_bits(array.element, array.data(), index);
  return is_float(array.element) ? to_double(array.element, bits)
                                 : static_cast<double>(to_integer(array.element, bits));
}

std::string element_text(const Array& array, int64_t index) {
  if (array.complex) return fmt::format("{:.6g}{:+.6g}j", real_at(array, 2 * index), real_at(array, 2 * index + 1));
  if (array.element == Scalar::F32) return fmt::format("{}", array.as<float>()[index]);
  if (array.element == Scalar::F64) return fmt::format("{}", array.as<double>()[index]);
  const Bits bits = load_bits(array.element, array.data(), index);
  return array.element == Scalar::Bool ? fmt::format("{}", bits != 0) : to_string(to_integer(array.element, bits));
}

std::string statistics(const Array& array, int64_t count) {
  double least = INFINITY, greatest = -INFINITY, sum = 0;
  int64_t nans = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double value =
        array.complex ? std::hypot(real_at(array, 2 * i), real_at(array, 2 * i + 1)) : real_at(array, i);
    if (std::isnan(value)) {
      ++nans;
      continue;
    }
    least = std::min(least, value);
    greatest = std::max(greatest, value);
    sum += value;
  }
  if (nans == count) return "all NaN";
  const int digits = is_float(array.element) ? 6 : 16;
  return fmt::format("{}{:.{}g} to {:.{}g}, mean {:.6g}{}", array.complex ? "magnitudes " : "", least, digits, greatest,
                     digits, sum / static_cast<double>(count - nans), nans > 0 ? fmt::format(", {} NaN", nans) : "");
}

}  // namespace

Array random_array(const Tensor& tensor) {
  std::seed_seq seed(tensor.name.begin(), tensor.name.end());
  std::mt19937_64 random(seed);
  const Range range = tensor.values.value_or(full_range(tensor.element));
  const auto span = static_cast<uint64_t>(range.hi - range.lo);
  Array array(tensor);
  for (int64_t i = 0, count = array.elements(); i < count; ++i) {
    const uint64_t bits = random();
    store_bits(
        array.element, array.data(), i,
        is_float(array.element)
            ? from_double(array.element, static_cast<double>(bits >> 11) * 0x1p-52 - 1)
            : from_integer(array.element, range.lo + ((span & (span + 1)) == 0 ? bits & span : bits % (span + 1))));
  }
  return array;
}

std::string summarise(const Array& array) {
  const int64_t count = array.elements() / (array.complex ? 2 : 1);
  if (array.shape.size() == (array.complex ? 1 : 0))
    return fmt::format("{} = {}", type_string(array), element_text(array, 0));
  std::string listed;
  for (int64_t i = 0; i < (count <= most_listed ? count : listed_of_many); ++i)
    listed += (i > 0 ? ", " : "") + element_text(array, i);
  if (count <= most_listed) return fmt::format("{} = [{}]", type_string(array), listed);
  return fmt::format("{}, {}: [{}, ...]", type_string(array), statistics(array, count), listed);
}

}  // namespace kc
