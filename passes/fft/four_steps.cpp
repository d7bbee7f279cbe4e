// Transforms too long for near memory, as a matrix whose columns are transformed and then its rows.
#include <fmt/core.h>

#include <bit>

#include "passes/fft/stages.h"

namespace kc::fft {

/// A table of them all is as large as the data, so a long transform takes each as a product from smaller tables.
StageBuilder::Crossing StageBuilder::crossing_factors(int radix, int64_t middle, int64_t count, LaneOrder order) const {
  const int64_t height = radix * middle;
  const int64_t length = height * count;
  const bool large = is_large_table(length);
  if (large && middle > 1) {
    const ComplexArray by_lane = twiddles(count, radix, length, order);
    const bool vast = count * middle > most_whole_factors;
    const int64_t group = vast ? int64_t{1} << std::bit_width<uint64_t>(count) / 2 : count;
    const ComplexArray by_row = twiddles(group, middle, length / radix);
    const auto of_group = [&](int64_t g, int64_t row) { return root_of_unity(g * group * row, length / radix); };
    const ComplexArray by_group = vast ? table(ceil_div(count, group), middle, of_group) : ComplexArray{};
    return [=](const Expr& column, const Expr& k, const Complex& value) {
      const Complex turned = value * by_lane.at({column, k % radix});
      const Complex factor = by_row.at({column % group, k / radix});
      return turned * (vast ? factor * by_group.at({column / group, k / radix}) : factor);
    };
  }
  // With one stage in the first half, only the column has digits to factor by: worth it where tables must be fetched.
  const int64_t group = large && !machine_.has_caches && count % 16 == 0 ? 16 : count;
  const ComplexArray by_lane = twiddles(group, height, length, order);
  const ComplexArray by_group = group < count ? twiddles(count / group, height, length / group, order) : ComplexArray{};
  return [=](const Expr& column, const Expr& k, const Complex& value) {
    const Complex turned = value * by_lane.at({column % group, k});
    return group < count ? turned * by_group.at({column / group, k}) : turned;
  };
}

/// How many rows the second half transforms at a time: whole butterflies of the first stage.
int64_t StageBuilder::rows_in_block(int radix, int64_t middle, int64_t count) const {
  if (!machine_.has_caches) return radix * middle;
  const int64_t wanted = planner_.block_width(count, radix * middle);
  int64_t butterflies = middle;
  while (butterflies > 1 && (middle % butterflies != 0 || butterflies * radix > wanted)) --butterflies;
  return butterflies * radix;
}

/// The input is a matrix of `height` rows and `count` columns. The first half transforms its columns, the second its
/// rows; the very first stage transposes, so that all later vectors lie along the output.
void StageBuilder::four_steps(const RowPlan& plan, const Extents& batch, const Source& source, const Sink& sink) {
  const int radix = plan.head[0];
  const int64_t middle = product_of(plan.middle);
  const int64_t height = radix * middle;
  const int64_t count = product_of(plan.tail);
  const int64_t width = planner_.block_width(height, count);
  const int64_t blocks = ceil_div(count, width);
  const int64_t rows = rows_in_block(radix, middle, count);

  // Where a vector is half a line, its two parts lie together: stores that go around the caches must fill lines.
  const bool joins_parts = machine_.has_caches && 2 * machine_.vector_bytes == machine_.line_bytes;
  const int64_t run = joins_parts && rows % planner_.lanes() == 0 ? planner_.lanes() : rows;
  const Extents runs = run < rows ? Extents{rows / run, run} : Extents{rows};
  const ComplexArray crossing = temporary(batch + Extents{height / rows, count} + runs, 1);
  const LaneOrder order = lane_order(radix, batch.size(), sink);
  const Crossing twiddled = crossing_factors(radix, middle, count, order);
  const auto cross = [&](Node& node, const Indices& b, const Expr& column, const Expr& k, const Complex& value) {
    crossing.write(node, b + Indices{k / rows, column} + digits_of(k % rows, runs), twiddled(column, k, value));
  };

  Node first = start_node(fmt::format("radix{}", radix));
  const Indices outer = add_axes(first, "b", batch);
  const Expr block = add_axis(first, "block", blocks);
  const Expr row = add_axis(first, "n", middle);
  const Expr lane = add_axis(first, "column", width);
  const Expr column = block_start(block, width, count) + lane;
  const Extents digits = in_place_shape(plan.middle);
  const ComplexArray turned = temporary(batch + Extents{blocks, width} + digits + Extents{radix}, 1);
  add_butterflies(
      first, radix, [&](int digit) { return source(outer, (row + digit * middle) * count + column); },
      [&](int digit, const Complex& value) {
        const Expr place = order.lane_of(integer(digit));
        if (middle == 1) return cross(first, outer, column, place, value);
        turned.write(first, outer + Indices{block, lane} + digits_of(row, digits) + Indices{place}, value);
      });
  if (middle > 1) {
    columns(plan.middle, batch + Extents{blocks, width, radix}, after_head(turned, digits, radix, height, order),
            [&](Node& node, const Indices& b, const Expr& k, const Complex& value) {
              const Expr at = block_start(b[batch.size()], width, count) + b[batch.size() + 1];
              cross(node, drop_last(b, 3), at, k * radix + b.back(), value);
            });
  }
  columns(
      plan.tail, batch + Extents{height / rows, rows},
      [&](const Indices& b, const Expr& n) {
        return Twiddled{crossing.at(drop_last(b) + Indices{n} + digits_of(b.back(), runs))};
      },
      [&](Node& node, const Indices& b, const Expr& k, const Complex& value) {
        sink(node, drop_last(b, 2), k * height + b[batch.size()] * rows + order.column_at(b.back()), value);
      });
}

}  // namespace kc::fft
