// The kernels in examples/, against the same work written plainly in C++.
#include <catch2/catch.hpp>
#include <complex>
#include <numbers>

#include "driver/data/values.h"
#include "frontend/kernel/build_kernel.h"
#include "ir/compare.h"
#include "ir/interpret.h"
#include "tests/support/kernels.h"

namespace kc::test {
namespace {

using Complex = std::complex<double>;
using Inputs = std::vector<Array>;
/// Gives an element of the output from its row and column, where all dimensions but the last count as rows.
using Reference = std::function<Complex(int64_t, int64_t)>;

int64_t columns_of(const Array& array) { return array.shape.end()[array.complex ? -2 : -1]; }

/// A row or column outside the array stands for the nearest inside.
double at(const Array& array, int64_t row, int64_t column) {
  const int64_t columns = array.shape.back();
  const int64_t offset = std::clamp<int64_t>(row, 0, array.elements() / columns - 1) * columns +
                         std::clamp<int64_t>(column, 0, columns - 1);
  return to_double(array.element, load_bits(array.element, array.data(), offset));
}

Complex turn(int64_t k, int64_t n) { return std::polar(1.0, 2 * std::numbers::pi * (k % n) / n); }

Reference dft(const Inputs& in) {
  return [&x = in[0]](int64_t row, int64_t k) {
    const int64_t n = columns_of(x);
    Complex sum;
    for (int64_t j = 0; j < n; ++j) sum += Complex(at(x, row * n + j, 0), at(x, row * n + j, 1)) * turn(-j * k, n);
    return sum;
  };
}

Reference convolve(const Inputs& in) {
  const int64_t n = columns_of(in[0]);
  std::vector<Complex> turns(n);
  for (int64_t k = 0; k < n; ++k) turns[k] = turn(k, n);
  std::vector<double> filter(n);
  for (int64_t k = 0; k <= n / 2; ++k) {
    const double weight = (k == 0 || 2 * k == n ? 1.0 : 2.0) / n;
    const double re = weight * at(in[1], k, 0);
    const double im = weight * at(in[1], k, 1);
    for (int64_t t = 0; t < n; ++t) filter[t] += re * turns[k * t % n].real() - im * turns[k * t % n].imag();
  }
  return [&x = in[0], filter, n](int64_t row, int64_t t) {
    double sum = 0;
    for (int64_t j = 0; j < n; ++j) sum += at(x, row, j) * filter[(t - j + n) % n];
    return sum;
  };
}

Reference blur(const Inputs& in) {
  return [&](int64_t y, int64_t x) {
    constexpr double binomial[] = {1, 4, 6, 4, 1};
    double sum = 0;
    for (int t = 0; t < 25; ++t) sum += binomial[t / 5] * binomial[t % 5] * at(in[0], y + t / 5 - 2, x + t % 5 - 2);
    return sum / 256;
  };
}

Reference edges(const Inputs& in) {
  return [&](int64_t y, int64_t x) {
    double across = 0;
    double down = 0;
    for (int d = -1; d <= 1; ++d) {
      across += (2 - d * d) * (at(in[0], y + d, x + 1) - at(in[0], y + d, x - 1));
      down += (2 - d * d) * (at(in[0], y + 1, x + d) - at(in[0], y - 1, x + d));
    }
    return std::min(std::abs(across) + std::abs(down), 255.0);
  };
}

Reference gamma(const Inputs& in) {
  return [&](int64_t pixel, int64_t c) { return std::nearbyint(255 * std::pow(at(in[0], pixel, c) / 255, 1 / 2.2)); };
}

Reference integral(const Inputs& in) {
  return [&](int64_t y, int64_t x) {
    int64_t sum = 0;
    for (int64_t row = 0; row <= y; ++row) {
      const uint8_t* pixels = in[0].as<uint8_t>() + row * in[0].shape[1];
      for (int64_t column = 0; column <= x; ++column) sum += pixels[column];
    }
    return static_cast<double>(sum);
  };
}

Reference jacobi(const Inputs& in) {
  const int64_t w = in[0].shape[1];
  std::vector<double> u(in[0].as<float>(), in[0].as<float>() + in[0].elements());
  for (int step = 0; step < 20; ++step) {
    const std::vector<double> old = u;
    for (int64_t i = w; i + w < in[0].elements(); ++i) {
      if (i % w != 0 && i % w != w - 1) u[i] = (old[i - w] + old[i + w] + old[i - 1] + old[i + 1]) / 4;
    }
  }
  return [u, w](int64_t y, int64_t x) { return u[y * w + x]; };
}

Reference matrix_add(const Inputs& in) {
  return [&](int64_t y, int64_t x) { return at(in[0], y, x) + at(in[1], y, x); };
}

Reference rotate(const Inputs& in) {
  return [&](int64_t y, int64_t x) {
    const int64_t middle_y = in[0].shape[0] / 2;
    const int64_t middle_x = in[0].shape[1] / 2;
    const Complex from = Complex(x - middle_x, y - middle_y) * std::polar<double>(1, *in[1].as<float>());
    return at(in[0], std::lrint(from.imag()) + middle_y, std::lrint(from.real()) + middle_x);
  };
}

Reference sgemm(const Inputs& in) {
  return [&](int64_t i, int64_t j) {
    double sum = 0;
    for (int64_t k = 0; k < in[1].shape[0]; ++k) sum += at(in[0], i, k) * at(in[1], k, j);
    return sum;
  };
}

Reference tone(const Inputs& in) {
  return [&](int64_t y, int64_t x) {
    const auto pixel = static_cast<uint32_t>(at(in[0], y, x));
    double sum = 0;
    for (int c = 0; c < 3; ++c) sum += std::ldexp(at(in[1], c, pixel >> (24 - 8 * c) & 255), 24 - 8 * c);
    return sum;
  };
}

using Sizes = std::map<std::string, std::string>;

struct Example {
  std::string name;
  Reference (*reference)(const Inputs&);
  std::vector<Sizes> sizes;
};

std::vector<Example> examples() {
  const std::vector<Sizes> pictures = {
      {}, {{"H", "1"}, {"W", "1"}}, {{"H", "2"}, {"W", "63"}}, {{"H", "37"}, {"W", "129"}}};
  return {{"blur", blur, pictures},
          {"edges", edges, pictures},
          {"gamma", gamma, pictures},
          {"integral", integral, pictures},
          {"jacobi", jacobi, pictures},
          {"matrix_add", matrix_add, pictures},
          {"rotate", rotate, pictures},
          {"tone", tone, pictures},
          {"butterflies", dft, {{}, {{"N", "1"}}, {{"N", "2"}}, {{"N", "512"}}}},
          {"fft", dft, {{}, {{"N", "1"}}, {{"N", "17"}}, {{"N", "360"}}, {{"N", "1009"}}}},
          {"fft_batch", dft, {{}, {{"B", "1"}, {"N", "1"}}, {{"B", "17"}, {"N", "15"}}}},
          {"convolve", convolve, {{}, {{"B", "1"}, {"N", "1"}}, {{"B", "2"}, {"N", "34"}}, {{"B", "3"}, {"N", "31"}}}},
          {"sgemm", sgemm, {{}, {{"M", "1"}, {"N", "1"}, {"K", "1"}}, {{"M", "13"}, {"N", "65"}, {"K", "31"}}}}};
}

/// Compares the corners and up to 200 elements that are spread over the output.
std::string difference(const Array& output, const Reference& reference) {
  const int parts = output.complex ? 2 : 1;
  const int64_t count = output.elements() / parts;
  const int64_t columns = columns_of(output);
  std::vector<int64_t> picked = {columns - 1, count - columns, count - 1};
  for (int64_t i = 0; i < count; i += count / 199 + 1) picked.push_back(i);
  Array actual(output.element, {static_cast<int64_t>(picked.size()), parts});
  Array expected = actual;
  for (size_t p = 0; p < picked.size(); ++p) {
    const Complex value = reference(picked[p] / columns, picked[p] % columns);
    for (int part = 0; part < parts; ++part) {
      const Scalar type = output.element;
      store_bits(type, actual.data(), p * parts + part, load_bits(type, output.data(), picked[p] * parts + part));
      store_bits(type, expected.data(), p * parts + part, from_double(type, part == 0 ? value.real() : value.imag()));
    }
  }
  return compare(actual, expected, 16).message;
}

TEST_CASE("the interpreter computes what each example means", "[examples]") {
  for (const Example& example : examples()) {
    for (const Sizes& sizes : example.sizes) {
      const Graph graph = build_kernel(read_file("examples/" + example.name + ".k"), {sizes});
      Inputs inputs;
      for (const TensorRef& input : graph.inputs) inputs.push_back(random_array(*input));
      INFO(example.name << " with " << inputs[0].elements() << " elements");
      CHECK(difference(interpret(graph, inputs)[0], example.reference(inputs)) == "");
    }
  }
}

TEST_CASE("each example agrees with the interpreter on the cpu target", "[examples-cpu]") {
  for (const Example& example : examples()) {
    const std::string source = read_file("examples/" + example.name + ".k");
    for (const Sizes& sizes : example.sizes) {
      std::vector<std::string> options;
      for (const auto& [name, value] : sizes) {
        options.insert(options.end(), {"-D", std::string(name).append("=").append(value)});
      }
      CAPTURE(example.name, options);
      CHECK(disagreement(source, options) == "");
      options.insert(options.end(), {"--cpu", narrower_processor()});
      if (sizes == example.sizes.back()) CHECK(disagreement(source, options) == "");
    }
  }
}

/// The arrays of a kernel's arguments as one complex signal: they are real, interleaved, or split into two.
std::vector<Complex> signal_of(const std::vector<Array>& arrays) {
  const Array& first = arrays[0];
  const auto value = [](const Array& array, int64_t i) {
    return to_double(array.element, load_bits(array.element, array.data(), i));
  };
  std::vector<Complex> signal(first.elements() / (first.complex ? 2 : 1));
  for (size_t i = 0; i < signal.size(); ++i) {
    signal[i] = first.complex ? Complex(value(first, 2 * i), value(first, 2 * i + 1))
                              : Complex(value(first, i), arrays.size() == 2 ? value(arrays[1], i) : 0);
  }
  return signal;
}

/// The largest error of a transform of `rows` by `length` points. A real one's spectrum has only the first columns.
double transform_error(const Inputs& inputs, const Inputs& outputs, int64_t rows, int64_t length, bool inverse) {
  const std::vector<Complex> x = signal_of(inputs);
  const std::vector<Complex> y = signal_of(outputs);
  const int64_t given = columns_of(inputs[0]);
  const int64_t wanted = columns_of(outputs[0]);
  double worst = 0;
  for (int64_t k = 0; k < std::ssize(y); ++k) {
    Complex sum;
    for (int64_t j = 0; j < std::ssize(x); ++j) {
      const Complex phase = turn(j / given * (k / wanted), rows) * turn(j % given * (k % wanted), length);
      const bool mirrored = given < length && j % given != 0 && 2 * (j % given) != length;
      sum += x[j] * (inverse ? phase / static_cast<double>(rows * length) : std::conj(phase)) * (mirrored ? 2.0 : 1.0);
    }
    worst = std::max(worst, std::abs(y[k] - (given < length ? sum.real() : sum)));
  }
  return worst;
}

TEST_CASE("each libfft example is the transform that its name says", "[examples-cpu]") {
  const bool plane = GENERATE(false, true);
  const std::string source = read_file(plane ? "examples/libfft/plane.k" : "examples/libfft/line.k");
  const Sizes sizes = plane ? Sizes{{"H", "6"}, {"W", "10"}} : Sizes{{"N", "35"}};
  for (const std::string form : {"", "real_", "split_", "double_"}) {
    for (const std::string direction : {"forward", "inverse"}) {
      CAPTURE(plane, form, direction);
      const Graph graph = build_kernel(source, {sizes, form + direction});
      Inputs inputs;
      for (const TensorRef& input : graph.inputs) inputs.push_back(random_array(*input));
      CHECK(transform_error(inputs, interpret(graph, inputs), plane ? 6 : 1, plane ? 10 : 35, direction == "inverse") <
            2e-6);
      CHECK(disagreement(source, {"--kernel", form + direction}) == "");
    }
  }
}

}  // namespace
}  // namespace kc::test
