// Batches of transforms for a machine with many ALUs and few registers, on which each stage crosses a slow link.
//
// The stages should then be few, but a butterfly of radix 16 has more values in flight than there are registers. So a
// point makes only four outputs of a butterfly, and reads all of its inputs. It adds those up in four running sums,
// with factors that stand for the twiddles and for the butterfly's first rounds, and ends with a butterfly of radix 4.
#include <bit>

#include "passes/fft/chained.h"
#include "passes/fft/stages.h"

namespace kc::fft {
namespace {

constexpr int outputs_of_point = 4;
/// Of the index, in one stage.
constexpr int most_bits = 4;
/// The batch must fill near memory so often that the stages which it saves outweigh the cost of further nodes.
constexpr int least_fills = 4;

/// The sum of products, in which the factors' real and imaginary parts are kept apart until the end. The two parts of
/// each running sum are then made by the same operations.
Complex sum_of(const std::vector<Twiddled>& terms) {
  Complex by_real, by_imaginary;
  for (const Twiddled& term : terms) {
    if (!term.factor) {
      by_real = by_real + term.value;
      continue;
    }
    by_real = multiply_add(term.value, {term.factor->re, {}}, by_real);
    by_imaginary = multiply_add(term.value, {term.factor->im, {}}, by_imaginary);
  }
  return by_real + by_imaginary * std::complex<double>(0, 1);
}

}  // namespace

/// It reads and writes what `sorting_stage` does.
void StageBuilder::wide_stage(int radix, int64_t length, int64_t span, const Extents& batch, const Source& source,
                              const Sink& sink) {
  const int64_t groups = length / radix / span, quarter = length / outputs_of_point, rows = quarter / span;
  Node node = start_node("radix" + std::to_string(radix));
  const Indices outer = add_axes(node, "b", batch);
  const Expr part = add_axis(node, "part", radix / outputs_of_point);
  const Expr group = add_axis(node, "group", groups);
  const Expr j = add_axis(node, "j", span);
  const Expr row = part * groups + group;
  const ComplexArray factors = table((radix - 1) * rows, 1, [&](int64_t at, int64_t) {
    return root_of_unity((at / rows + 1) * (at % rows) * span % length, length);
  });
  add_butterflies(
      node, outputs_of_point,
      [&](int first) {
        std::vector<Twiddled> terms;
        for (int digit = first; digit < radix; digit += outputs_of_point) {
          Twiddled& term = terms.emplace_back(Twiddled{source(outer, (group * radix + digit) * span + j).product()});
          if (digit > 0) term.factor = factors.at({row + (digit - 1) * rows, integer(0)});
        }
        return Twiddled{sum_of(terms)};
      },
      [&](int digit, const Complex& value) { sink(node, outer, row * span + j + digit * quarter, value); });
}

bool StageBuilder::wide_stages(int64_t length, const Extents& batch, const Source& source, const Sink& sink) {
  const int64_t bytes = 2 * length * bytes_of(type_);
  const int twos = std::countr_zero(static_cast<uint64_t>(length));
  // Where a pass costs nothing, the stages hand their results on through the two halves of near memory.
  if (!machine_.has_caches && machine_.transform_costs.pass == 0 && twos > most_bits && length == int64_t{1} << twos &&
      2 * bytes <= machine_.near_bytes) {
    description_ = "radices " + radix_list(add_chained_stages(*this, type_, length, batch, source, sink));
    return true;
  }
  if (twos < most_bits || bytes > machine_.near_bytes ||
      usual_product(batch) * bytes < least_fills * machine_.near_bytes) {
    return false;
  }
  std::vector<int> radices = planner_.columns(length >> twos);
  const int stages = static_cast<int>(ceil_div(twos, most_bits));
  for (int stage = stages - 1; stage >= 0; --stage) radices.push_back(1 << (twos + stage) / stages);
  description_ = "radices " + radix_list(radices);
  Source from = source;
  int64_t span = length;
  for (const int radix : radices) {
    span /= radix;
    const Signal next = signal(length, {batch});
    const Sink to = span == 1 ? sink : next.sink();
    if (radix % outputs_of_point == 0 && radix > outputs_of_point) {
      wide_stage(radix, length, span, batch, from, to);
    } else {
      sorting_stage(radix, length, integer(span), batch, from, to);
    }
    from = [next](const Indices& b, const Expr& n) { return Twiddled{next.at(b, n)}; };
  }
  return true;
}

}  // namespace kc::fft
