#include "passes/vector/digits.h"

#include <bit>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/rewrite/split_axis.h"

namespace kc::simd {
namespace {

/// The same for an axis with bounds, whose first and last steps may be short.
std::vector<Node> with_bounded_digits(const Node& tile) {
  const Axis& axis = tile.axes.back();
  for (const Expr& e : postorder(expressions(tile))) {
    if ((e->op != Op::Div && e->op != Op::Mod) || e[0] != axis.index || axis.index->range.lo < 0) continue;
    const Expr& divisor = e[1];
    if (!is_of_sizes(divisor) || divisor->range.lo < 1) continue;
    const int64_t usual = usual_value(divisor);
    if (divisor->op == Op::Const && std::has_single_bit(static_cast<uint64_t>(usual))) continue;
    const Axis outer = make_axis(axis.index->name + "1", simplify(axis.first / divisor),
                                 simplify((axis.end + divisor - 1) / divisor), ceil_div(axis.extent, usual));
    const Expr origin = outer.index * divisor;
    const Expr first = axis.first == integer(0) ? axis.first : simplify(maximum(axis.first - origin, integer(0)));
    const Axis inner = make_axis(axis.index->name + "0", first, simplify(minimum(axis.end - origin, divisor)), usual);
    Node split = simplify(
        tile,
        {{axis.index / divisor, outer.index}, {axis.index % divisor, inner.index}, {axis.index, origin + inner.index}});
    split.axes.back() = outer;
    split.axes.push_back(inner);
    return {split};
  }
  return {};
}

}  // namespace

std::vector<Node> with_digits_apart(const Node& tile) {
  if (tile.axes.empty() || tile.axes.back().kind != AxisKind::Parallel) return {};
  if (is_bounded(tile.axes.back())) return with_bounded_digits(tile);
  const Axis& axis = tile.axes.back();
  for (const Expr& e : postorder(expressions(tile))) {
    if ((e->op != Op::Div && e->op != Op::Mod) || e->type != Scalar::I64) continue;
    const auto divisor = static_cast<int64_t>(as_integer(e[1]).value_or(1));
    if (divisor < 1 || divisor > axis.extent || std::has_single_bit(static_cast<uint64_t>(divisor))) continue;
    if (linear_form(e[0]).coefficient(axis.index) == 1) return split_axis_and_peel(tile, tile.axes.size() - 1, divisor);
  }
  return {};
}

}  // namespace kc::simd
