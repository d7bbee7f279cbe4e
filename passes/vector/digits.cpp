#include "passes/vector/digits.h"

#include <bit>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/rewrite/split_axis.h"

namespace kc::simd {
namespace {

/// The same for an axis with bounds, whose first and last rows may be short. The others then have the same bounds,
/// which are worked out once.
std::vector<Node> with_bounded_digits(const Node& tile) {
  const Axis& axis = tile.axes.back();
  for (const Expr& e : postorder(expressions(tile))) {
    if ((e->op != Op::Div && e->op != Op::Mod) || e[0] != axis.index || axis.index->range.lo < 0) continue;
    const Expr& divisor = e[1];
    if (!is_of_sizes(divisor) || divisor->range.lo < 1) continue;
    const int64_t usual = usual_value(divisor);
    if (divisor->op == Op::Const && std::has_single_bit(static_cast<uint64_t>(usual))) continue;
    const auto in_rows = [&](const Axis& outer, const Expr& row, const Expr& first, const Expr& end) {
      const Axis inner = make_axis(axis.index->name + "0", simplify(first), simplify(end), usual);
      Node split = simplify(tile, {{axis.index / divisor, row},
                                   {axis.index % divisor, inner.index},
                                   {axis.index, row * divisor + inner.index}});
      split.axes.back() = outer;
      split.axes.push_back(inner);
      return split;
    };
    const std::string name = axis.index->name + "1";
    const Expr first_whole = simplify((axis.first + divisor - 1) / divisor);
    const Expr end_whole = simplify(maximum(axis.end / divisor, first_whole));
    const Axis rows = make_axis(name, first_whole, end_whole, ceil_div(axis.extent, usual));
    const Axis side = make_axis(name, integer(axis.first == integer(0) ? 1 : 0), integer(2), 1);
    const Expr row = maximum(select(equal(side.index, integer(0)), first_whole - 1, end_whole), integer(0));
    const Expr end = select(equal(side.index, integer(0)), minimum(axis.end, first_whole * divisor), axis.end);
    return {in_rows(rows, rows.index, integer(0), divisor),
            in_rows(side, row, maximum(axis.first - row * divisor, integer(0)), minimum(end - row * divisor, divisor))};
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
