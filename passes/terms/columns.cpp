#include "passes/terms/columns.h"

#include <algorithm>

#include "passes/cost.h"

namespace kc::terms {

std::optional<Expr> by_columns(const Expr& reduction, const Scope& scope, int registers) {
  const Expr& inner = reduction[3];
  const std::vector<Axis>& axes = scope.node.axes;
  const auto is_plain_sum = [](const Expr& e) {
    return e->op == Op::Reduce && reduction_of(e) == Reduction::Sum && is_float(e->type.scalar) && constant_trips(e);
  };
  if (axes.size() < 2 || !is_plain_sum(reduction) || !is_plain_sum(inner) || inner[3]->op != Op::Mul ||
      inner[3]->reduces) {
    return std::nullopt;
  }
  const double terms = points_of(scope.axes) / points_of(axes) * expected_trips(reduction) * expected_trips(inner);
  const auto slides = [&](const Expr& access) {
    const auto moves = [&](size_t from_end, const Expr& tap) {
      const Expr& index = access->args[access->args.size() - from_end];
      return depends_on(index, tap) && depends_on(index, axes[axes.size() - from_end].index);
    };
    return access->args.size() >= 2 && scope.axes_of(access).size() == scope.axes.size() && moves(1, inner[0]) &&
           moves(2, reduction[0]);
  };
  const auto is_weight = [&](const Expr& factor) { return !depends_on(factor, axes.back().index); };
  if (std::ranges::none_of(inner[3]->args, is_weight)) return std::nullopt;
  if (terms < registers || terms > most_column_terms || std::ranges::none_of(find_all({inner}, Op::Read), slides)) {
    return std::nullopt;
  }
  return with_args(inner, {inner[0], inner[1], inner[2],
                           with_args(reduction, {reduction[0], reduction[1], reduction[2], inner[3]})});
}

}  // namespace kc::terms
