#include "passes/cpu/groups.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "passes/extents.h"
#include "passes/rewrite/split_axis.h"

namespace kc::cpu {

std::optional<Groups> group_axis(const Expr& reduction, const Node& node) {
  // Fewer gain less than their register tile loses along its other axes.
  constexpr int64_t least_size = 3;
  for (const Expr& access : find_all({reduction}, Op::Read)) {
    if (!depends_on(access, reduction[0])) continue;
    for (const Expr& quotient : find_all(access->args, Op::Div)) {
      const auto axis = std::ranges::find(node.axes, quotient[0], &Axis::index);
      const auto size = static_cast<int64_t>(as_integer(quotient[1]).value_or(1));
      if (node.axes.end() - axis < 2 || size < least_size || axis->kind != AxisKind::Parallel || !is_whole(*axis) ||
          bounds_depend_on(node, axis->index) || simplify(end_of(*axis) % size) != integer(0) ||
          depends_on(substitute(access, {{quotient, integer(0)}}), axis->index)) {
        continue;
      }
      return Groups{static_cast<size_t>(axis - node.axes.begin()), size};
    }
  }
  return std::nullopt;
}

std::optional<Node> with_groups_apart(const Node& node) {
  for (const Expr& e : find_all(expressions(node), Op::Reduce)) {
    const std::optional<Groups> groups = group_axis(e, node);
    if (groups) return split_axis_and_peel(node, groups->position, groups->size)[0];
  }
  return std::nullopt;
}

}  // namespace kc::cpu
