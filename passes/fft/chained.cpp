// Pease's stages of constant geometry. Each takes the lowest digit off the position and puts a digit of the result's
// index on top, so the first must find the input with its digits reversed.
#include "passes/fft/chained.h"
#include "passes/rewrite/table.h"

#include <bit>

namespace kc::fft {
namespace {

constexpr int elements_of_point = 4;
/// A twiddle is stored as w and i * w. The product is then one part of the value times each, with no exchange of parts.
constexpr int parts_of_twiddle = 4;

/// For each butterfly of the first stage, its first input.
TensorRef first_inputs(const std::vector<int>& radices, int64_t count) {
  const auto reversed = [&](int64_t butterfly) {
    int64_t n = 0;
    for (size_t stage = 1; stage < radices.size(); butterfly /= radices[stage++]) {
      n = n * radices[stage] + butterfly % radices[stage];
    }
    return static_cast<Bits>(n);
  };
  return make_table("order", Scalar::U32, {count}, reversed, Range{0, count - 1});
}

/// For each butterfly of the last stage of that radix, the factors of its inputs. Earlier stages have some of its rows.
TensorRef twiddles_of(int radix, int64_t length, Scalar type) {
  return make_table("twiddles", type, {length / radix, radix, parts_of_twiddle}, [&](int64_t i) {
    const int64_t factor = i / parts_of_twiddle;
    const std::complex<double> w = root_of_unity(factor / radix * (factor % radix), length);
    return from_double(type, std::array{w.real(), w.imag(), -w.imag(), w.real()}[i % parts_of_twiddle]);
  });
}

Complex twiddled(const Complex& value, const TensorRef& twiddles, const Expr& butterfly, int digit) {
  const auto part = [&](int first) {
    const auto factor = [&](int at) { return read(twiddles, {butterfly, integer(digit), integer(at)}); };
    return Term{make(Op::Fma, {value.im.value, factor(first + 2), value.re.value * factor(first)})};
  };
  return {part(0), part(1)};
}

}  // namespace

std::vector<int> add_chained_stages(StageBuilder& stages, Scalar type, int64_t length, const Extents& batch,
                                    const Source& source, const Sink& sink) {
  const int bits = std::countr_zero(static_cast<uint64_t>(length));
  std::vector<int> radices(bits / 2, elements_of_point);
  if (bits % 2 == 1) radices.push_back(2);
  const int64_t points = length / elements_of_point;
  const TensorRef twiddles = twiddles_of(elements_of_point, length, type);
  StageBuilder::Signal previous;
  int64_t done = 1;
  for (const int radix : radices) {
    const StageBuilder::Signal next = stages.signal(length, {batch});
    const Sink to = done * radix == length ? sink : next.sink();
    const TensorRef known = done == 1    ? first_inputs(radices, points)
                            : radix == 2 ? twiddles_of(2, length, type)
                                         : twiddles;
    // So many butterflies in a row have the same factors.
    const int64_t alike = length / radix / done;
    const auto add_butterfly = [&](Node& node, const Indices& b, const Expr& j) {
      const auto input = [&](int digit) {
        if (done == 1) return source(b, cast(Scalar::I64, read(known, {j})) + digit * points);
        const Complex value = previous.at(b, j * radix + digit);
        return Twiddled{
            digit == 0 ? value
                       : twiddled(value, known, alike == 1 ? j : make(Op::And, {j, integer(points - alike)}), digit)};
      };
      const std::vector<Complex> results = butterfly(radix, input, false);
      for (int k = 0; k < radix; ++k) to(node, b, j + k * (length / radix), results[k]);
    };
    stages.each_element("radix" + std::to_string(radix), points, {batch},
                        [&](Node& node, const Indices& b, const Expr& j) {
                          const int count = elements_of_point / radix;
                          for (int i = 0; i < count; ++i) add_butterfly(node, b, j * count + i);
                        });
    previous = next;
    done *= radix;
  }
  return radices;
}

}  // namespace kc::fft
