#include "passes/extents.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"

namespace kc {
namespace {

/// More than any memory holds, and small enough to be multiplied a little.
constexpr Wide countless = Wide{1} << 50;

Expr extreme_over(Expr e, const Tile& variables, bool is_greatest) {
  const auto is_in = [&](const auto& entry) { return depends_on(e, entry.first); };
  for (size_t round = 0; std::ranges::any_of(variables, is_in); ++round) {
    if (round > variables.size()) return constant(Scalar::I64, is_greatest ? e->range.hi : e->range.lo);
    const Span span = span_of(e, variables);
    e = is_greatest ? span.last : span.first;
  }
  return e;
}

/// The end of a slab is the least of its own and the whole axis's, which is what the sizes give.
Expr outer_bound(const Expr& end) {
  if (end->op != Op::Min || is_of_sizes(end)) return end;
  const Expr first = outer_bound(end[0]);
  return is_of_sizes(first) ? first : outer_bound(end[1]);
}

}  // namespace

Expr length_of(const Axis& axis) { return is_bounded(axis) ? simplify(axis.end - axis.first) : integer(axis.extent); }

int64_t most_points(const Axis& axis) {
  const Range range = axis.index->range;
  const Wide most = is_bounded(axis) ? std::min(tight_range(length_of(axis)).hi, range.hi - range.lo + 1) : axis.extent;
  return static_cast<int64_t>(std::clamp<Wide>(most, 1, countless));
}

int64_t most_points(const std::vector<Axis>& axes) {
  Wide product = 1;
  for (const Axis& axis : axes) product = std::min(product * most_points(axis), countless);
  return static_cast<int64_t>(product);
}

bool is_whole(const Axis& axis) { return !is_bounded(axis) || (axis.first == integer(0) && is_of_sizes(axis.end)); }
bool has_whole_axes(const Node& node) { return std::ranges::all_of(node.axes, is_whole); }

bool bounds_depend_on(const Node& node, const Expr& variable) {
  return std::ranges::any_of(node.axes, [&](const Axis& axis) {
    return is_bounded(axis) && (depends_on(axis.first, variable) || depends_on(axis.end, variable));
  });
}

bool is_open_ended(const Expr& reduction) {
  const Expr count = simplify(reduction[2] - reduction[1]);
  return !count->reads_memory && has_usual_value(count);
}

Tile spans_of(const std::vector<Axis>& axes) {
  Tile spans;
  for (const Axis& axis : axes) spans[axis.index] = {first_of(axis), simplify(end_of(axis) - 1)};
  return spans;
}

Expr least_over(const Expr& e, const Tile& variables) { return extreme_over(e, variables, false); }
Expr greatest_over(const Expr& e, const Tile& variables) { return extreme_over(e, variables, true); }

Expr reach_of(const Axis& axis, const std::vector<Axis>& axes) {
  constexpr Wide farthest_constant = 1 << 20;
  if (is_whole(axis)) return end_of(axis);
  if (axis.index->range.lo < 0) return {};
  Expr end = greatest_over(end_of(axis), spans_of(axes));
  if (end->range.hi > farthest_constant) end = outer_bound(end);
  if (is_of_sizes(end)) return simplify(maximum(end, integer(1)));
  const Wide most = std::max<Wide>(std::min(end->range.hi, axis.index->range.hi + 1), 1);
  return most <= farthest_constant ? constant(Scalar::I64, most) : Expr();
}

Tensor with_extents(Tensor tensor, std::vector<Expr> extents) {
  tensor.shape.clear();
  for (Expr& extent : extents) {
    extent = simplify(maximum(extent, integer(1)));
    tensor.shape.push_back(usual_value(extent));
  }
  tensor.extents = dynamic_extents(std::move(extents));
  tensor.strides = nullptr;
  return tensor;
}

}  // namespace kc
