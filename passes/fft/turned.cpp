// Transforms that fill their vectors whatever their radices, for machines on which part of a vector is dear.
//
// All the butterflies work on columns, and a pass of its own transposes, a square of vectors at a time. The last vector
// of a row moves back over its neighbour, so that each is whole. With 8 lanes:
//
//     945 points are 21 x 45:  transform 45 columns in 6 vectors, turn, transform 21 columns in 3 vectors
//     8 rows of 100 points:    turn, transform 8 columns in 1 vector, turn back
#include "ir/simplify.h"
#include "passes/fft/stages.h"

namespace kc::fft {

Expr StageBuilder::Strips::at(const Expr& strip, const Expr& place) const {
  return minimum(strip * width + place / lanes * lanes, integer(count - lanes)) + order.column_at(place % lanes);
}

int64_t StageBuilder::Strips::at(int64_t place) const {
  return *as_integer(simplify(at(integer(place / width), integer(place % width))));
}

void StageBuilder::columns_in_strips(const std::vector<int>& radices, const Extents& batch, int64_t width,
                                     const Source& source, const Sink& sink) {
  const int lanes = planner_.lanes();
  const bool reads_pairs = lane_order(batch.size(), source).lanes > 1;
  const Strips strips{batch.back().usual, width, lanes,
                      reads_pairs ? lane_order(lanes, batch.size(), sink) : LaneOrder{}};
  const auto in_batch = [&](const Indices& b) {
    return drop_last(b, 2) + Indices{strips.at(b[b.size() - 2], b.back())};
  };
  columns(
      radices, drop_last(batch) + Extents{strips.strips(), width},
      [&](const Indices& b, const Expr& n) { return source(in_batch(b), n); },
      [&](Node& node, const Indices& b, const Expr& k, const Complex& value) { sink(node, in_batch(b), k, value); });
}

/// A table of all the factors is as large as the data. So a long transform has one for each vector, and one for the
/// lanes within any vector.
StageBuilder::Crossing StageBuilder::turning_factors(const Strips& across, int64_t height) const {
  const int lanes = across.lanes;
  const int64_t length = height * across.count;
  const bool is_factored = is_large_table(length);
  const int64_t vectors = across.strips() * across.width / lanes;
  std::vector<int64_t> column(vectors * lanes);
  for (int64_t place = 0; place < std::ssize(column); ++place) column[place] = across.at(place);
  const ComplexArray by_lane = table(is_factored ? height : vectors * height, lanes, [&](int64_t row, int64_t lane) {
    return root_of_unity(row % height * column[row / height * lanes + lane], length);
  });
  const auto of_vector = [&](int64_t vector, int64_t k) { return root_of_unity(k * column[vector * lanes], length); };
  const ComplexArray by_vector = is_factored ? table(vectors, height, of_vector) : ComplexArray{};
  return [=](const Expr& place, const Expr& k, const Complex& value) {
    return is_factored ? value * by_lane.at({k, place % lanes}) * by_vector.at({place / lanes, k})
                       : value * by_lane.at({place / lanes * height + k, place % lanes});
  };
}

void StageBuilder::turned_matrix(const RowPlan& plan, const Extents& batch, const Source& source, const Sink& sink) {
  const int lanes = planner_.lanes();
  const int64_t height = product_of(plan.head);
  const int64_t count = product_of(plan.tail);
  const Strips across{count, planner_.strip_width(height, count), lanes, lane_order(batch.size(), source)};
  const Strips down{height, planner_.strip_width(count, height), lanes, lane_order(lanes, batch.size(), sink)};

  const ComplexArray half = temporary(batch + Extents{across.strips(), height, across.width}, 1);
  columns(
      plan.head, batch + Extents{across.strips(), across.width},
      [&](const Indices& b, const Expr& n) {
        return source(drop_last(b, 2), n * count + across.at(b[batch.size()], b.back()));
      },
      [&](Node& node, const Indices& b, const Expr& k, const Complex& value) {
        half.write(node, drop_last(b) + Indices{k, b.back()}, value);
      });

  const ComplexArray turned = temporary(batch + Extents{down.strips(), count, down.width / lanes, lanes}, 1);
  const Crossing twiddled = turning_factors(across, height);
  Node turn = start_node("turn");
  const Indices outer = add_axes(turn, "b", batch);
  const Expr from = add_axis(turn, "from", across.strips());
  const Expr to = add_axis(turn, "to", down.strips());
  const Expr vector = add_axis(turn, "vector", across.width / lanes);
  const Expr square = add_axis(turn, "square", down.width / lanes);
  const Expr place = vector * lanes + add_axis(turn, "lane", lanes);
  for (int row = 0; row < lanes; ++row) {
    const Expr k = down.at(to, square * lanes + row);
    turned.write(turn, outer + Indices{to, across.at(from, place), square, integer(row)},
                 twiddled(from * across.width + place, k, half.at(outer + Indices{from, k, place})));
  }
  steps_.emplace_back(simplify(turn));

  columns(
      plan.tail, batch + Extents{down.strips(), down.width},
      [&](const Indices& b, const Expr& n) {
        return Twiddled{turned.at(drop_last(b) + Indices{n, b.back() / lanes, b.back() % lanes})};
      },
      [&](Node& node, const Indices& b, const Expr& k, const Complex& value) {
        sink(node, drop_last(b, 2), k * height + down.at(b[batch.size()], b.back()), value);
      });
}

Batch StageBuilder::in_lanes(const Extents& batch) const {
  const int64_t lanes = planner_.lanes();
  return {drop_last(batch) + Extents{blocks_of(batch.back(), lanes), lanes}, true};
}

ComplexArray StageBuilder::turned_like(const ComplexArray& rows, const Extents& batch) {
  const Extents shape =
      drop_last(in_lanes(batch).extents) + Extents{rows.tensor->shape[batch.size()], planner_.lanes()};
  return rows.parts ? temporary(shape, 1) : ComplexArray{real_temporary(shape)};
}

void StageBuilder::turn(const ComplexArray& rows, const ComplexArray& columns, const Extents& batch, Towards towards) {
  const int lanes = planner_.lanes();
  Node node = start_node("turn");
  const Indices group = add_axes(node, "b", drop_last(in_lanes(batch).extents));
  const Expr n = add_axis(node, "n", rows.tensor->shape[batch.size()]);
  for (int lane = 0; lane < lanes; ++lane) {
    // The last transform fills the spare lanes.
    const Indices in_row = drop_last(group) + Indices{minimum(group.back() * lanes + lane, batch.back().count - 1), n};
    const Indices in_column = group + Indices{n, integer(lane)};
    if (towards == Towards::Columns) {
      columns.write(node, in_column, rows.at(in_row));
    } else {
      rows.write(node, in_row, columns.at(in_column));
    }
  }
  steps_.emplace_back(simplify(node));
}

}  // namespace kc::fft
