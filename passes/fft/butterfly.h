#pragma once

#include <complex>
#include <functional>
#include <vector>

#include "ir/expr.h"

// Straight-line Fourier transforms over symbolic values.
namespace kc::fft {

/// scale * value, or zero if there is no value. Scales wait for an addition, which takes them as an FMA.
struct Term {
  Expr value;
  double scale = 1;

  [[nodiscard]] Expr expr(Scalar type) const;
};

struct Complex {
  Term re;
  Term im;
};

Complex operator+(const Complex& a, const Complex& b);
Complex operator-(const Complex& a, const Complex& b);
Complex operator*(const Complex& a, const Complex& b);
Complex operator*(const Complex& a, std::complex<double> factor);
/// sum + a * b.
[[nodiscard]] Complex multiply_add(const Complex& a, const Complex& b, const Complex& sum);
[[nodiscard]] Complex conjugate(const Complex& a);
/// With the parts exchanged. Doing so before and after a forward transform makes it an inverse one.
[[nodiscard]] Complex swapped(const Complex& a);

/// exp(-2 pi i * power / order), exact on the axes and symmetric about them.
[[nodiscard]] std::complex<double> root_of_unity(int64_t power, int64_t order);

/// An input of a butterfly, and the factor by which it is still to be multiplied.
struct Twiddled {
  Complex value;
  std::optional<Complex> factor;

  [[nodiscard]] Complex product() const { return factor ? value * *factor : value; }
};

/// The forward transform of `size` inputs, each asked for once, when it is needed. With `fold_factors`, the first
/// additions take the factors as FMAs: fewer instructions, though more of them are multiplications.
[[nodiscard]] std::vector<Complex> butterfly(int size, const std::function<Twiddled(int)>& input, bool fold_factors);

}  // namespace kc::fft
