#include "passes/fft/butterfly.h"

#include <cmath>
#include <numbers>
#include <numeric>

namespace kc::fft {
namespace {

using Input = std::function<Twiddled(int)>;

bool same_size(double a, double b) { return std::abs(std::abs(a) - std::abs(b)) <= 4e-16 * std::abs(a); }
Term operator*(const Term& a, double factor) { return factor == 0 ? Term{} : Term{a.value, a.scale * factor}; }
Term operator-(const Term& a) { return a * -1; }
Expr fma(const Expr& a, const Expr& b, const Expr& c) { return make(Op::Fma, {a, b, c}); }

Term operator+(const Term& a, const Term& b) {
  if (!a.value || !b.value) return a.value ? a : b;
  if (same_size(a.scale, b.scale)) {
    if ((a.scale < 0) == (b.scale < 0)) return {a.value + b.value, a.scale};
    return a.scale > 0 ? Term{a.value - b.value, a.scale} : Term{b.value - a.value, b.scale};
  }
  // A scale of one needs no multiplication at the end. Otherwise the larger stays outside, which rounds least.
  const bool keep_a = same_size(1, a.scale) || (!same_size(1, b.scale) && std::abs(a.scale) > std::abs(b.scale));
  const Term& outer = keep_a ? a : b;
  const Term& inner = keep_a ? b : a;
  const double size = std::abs(outer.scale);
  return {fma(inner.value, real(a.value->type, inner.scale / size), outer.scale < 0 ? -outer.value : outer.value),
          size};
}

/// sum + a * b.
Term multiply_add(const Term& a, const Term& b, const Term& sum = {}) {
  if (!a.value || !b.value) return sum;
  const double scale = a.scale * b.scale;
  if (!sum.value || !same_size(scale, sum.scale)) return sum + Term{a.value * b.value, scale};
  return {fma(scale < 0 ? -a.value : a.value, b.value, sum.scale < 0 ? -sum.value : sum.value), std::abs(scale)};
}

Complex times_minus_i(const Complex& a) { return {a.im, -a.re}; }

class Builder {
 public:
  explicit Builder(bool fold_factors) : fold_factors_(fold_factors) {}

  std::vector<Complex> transform(int size, const Input& input) {
    if (size == 1) return {input(0).product()};
    if (size == 2) return pair(input);
    int prime = 2;
    while (size % prime != 0) ++prime;
    int power = prime;
    while (size % (power * prime) == 0) power *= prime;
    if (prime == size) return odd_prime(size, input);
    if (power < size) return two_factors(power, size / power, input);
    return prime == 2 ? split_radix(size, input) : two_factors(prime, size / prime, input);
  }

 private:
  std::vector<Complex> pair(const Input& input) const {
    const Complex a = input(0).product();
    const Twiddled b = input(1);
    if (!fold_factors_ || !b.factor) return {a + b.product(), a - b.product()};
    const Complex sum = multiply_add(b.value, *b.factor, a);
    return {sum, a * 2.0 - sum};
  }

  std::vector<Complex> split_radix(int size, const Input& input) {
    const int quarter = size / 4;
    const std::vector<Complex> even = transform(size / 2, [&](int n) { return input(2 * n); });
    std::vector<Complex> result(size);
    const auto finish = [&](int k, const Complex& sum, const Complex& difference) {
      result[k] = even[k] + sum;
      result[k + 2 * quarter] = even[k] - sum;
      result[k + quarter] = even[k + quarter] + times_minus_i(difference);
      result[k + 3 * quarter] = even[k + quarter] - times_minus_i(difference);
    };
    if (size == 4) {
      const std::vector<Complex> odd = pair([&](int n) { return input(2 * n + 1); });
      finish(0, odd[0], odd[1]);
      return result;
    }
    // Conjugate pairs: both quarters get twiddles of the same size, so that their scales merge.
    const std::vector<Complex> above = transform(quarter, [&](int n) { return input(4 * n + 1); });
    const std::vector<Complex> below = transform(quarter, [&](int n) { return input((4 * n - 1 + size) % size); });
    for (int k = 0; k < quarter; ++k) {
      const Complex a = above[k] * root_of_unity(k, size);
      const Complex b = below[k] * root_of_unity(-k, size);
      finish(k, a + b, a - b);
    }
    return result;
  }

  /// Cooley-Tukey, or Good-Thomas, which needs no twiddles, when the factors are coprime.
  std::vector<Complex> two_factors(int first, int second, const Input& input) {
    const int size = first * second;
    const bool coprime = std::gcd(first, second) == 1;
    std::vector<std::vector<Complex>> columns;
    columns.reserve(second);
    for (int b = 0; b < second; ++b) {
      columns.push_back(
          transform(first, [&](int a) { return input((a * second + b * (coprime ? first : 1)) % size); }));
    }
    std::vector<Complex> result(size);
    for (int a = 0; a < first; ++a) {
      const std::vector<Complex> row =
          transform(second, [&](int b) { return Twiddled{columns[b][a] * root_of_unity(coprime ? 0 : a * b, size)}; });
      for (int k = a; k < size; k += first) result[k] = row[coprime ? k % second : k / first];
    }
    return result;
  }

  std::vector<Complex> odd_prime(int size, const Input& input) const {
    const Complex first = input(0).product();
    std::vector<std::vector<Complex>> mirrored;
    std::vector<Complex> result(size, first);
    for (int n = 1; n <= size / 2; ++n) {
      mirrored.push_back(pair([&](int side) { return input(side == 0 ? n : size - n); }));
      result[0] = result[0] + mirrored.back()[0];
    }
    for (int k = 1; k <= size / 2; ++k) {
      Complex cosines = first;
      Complex sines;
      for (int n = 1; n <= size / 2; ++n) {
        const std::complex<double> root = root_of_unity(n * k, size);
        cosines = cosines + mirrored[n - 1][0] * root.real();
        sines = sines + mirrored[n - 1][1] * -root.imag();
      }
      result[k] = cosines + times_minus_i(sines);
      result[size - k] = cosines - times_minus_i(sines);
    }
    return result;
  }

  bool fold_factors_;
};

}  // namespace

Expr Term::expr(Scalar type) const {
  if (!value) return real(type, 0);
  if (!same_size(1, scale)) return value * real(type, scale);
  return scale < 0 ? -value : value;
}

Complex multiply_add(const Complex& a, const Complex& b, const Complex& sum) {
  return {multiply_add(-a.im, b.im, multiply_add(a.re, b.re, sum.re)),
          multiply_add(a.im, b.re, multiply_add(a.re, b.im, sum.im))};
}

Complex operator+(const Complex& a, const Complex& b) { return {a.re + b.re, a.im + b.im}; }
Complex operator-(const Complex& a, const Complex& b) { return {a.re + -b.re, a.im + -b.im}; }
Complex operator*(const Complex& a, const Complex& b) { return multiply_add(a, b, {}); }

Complex operator*(const Complex& a, std::complex<double> factor) {
  return {a.re * factor.real() + a.im * -factor.imag(), a.re * factor.imag() + a.im * factor.real()};
}

Complex conjugate(const Complex& a) { return {a.re, -a.im}; }
Complex swapped(const Complex& a) { return {a.im, a.re}; }

std::complex<double> root_of_unity(int64_t power, int64_t order) {
  // The angle, in eighths of a turn times `order`, is folded into the first eighth, where sin and cos are most exact.
  int64_t angle = 8 * ((power % order + order) % order);
  const bool below = angle > 4 * order;
  if (below) angle = 8 * order - angle;
  const bool left = angle > 2 * order;
  if (left) angle = 4 * order - angle;
  const bool steep = angle > order;
  if (steep) angle = 2 * order - angle;
  const double radians = std::numbers::pi / 4 * (static_cast<double>(angle) / static_cast<double>(order));
  double cosine = std::cos(radians);
  double sine = angle == order ? cosine : std::sin(radians);
  if (steep) std::swap(cosine, sine);
  return {left ? -cosine : cosine, below ? sine : -sine};
}

std::vector<Complex> butterfly(int size, const std::function<Twiddled(int)>& input, bool fold_factors) {
  return Builder(fold_factors).transform(size, input);
}

}  // namespace kc::fft
