#include "passes/vector/borders.h"

#include <algorithm>
#include <set>

#include "ir/simplify.h"

namespace kc::simd {
namespace {

constexpr size_t max_cuts = 16;
constexpr int64_t max_straddling_groups = 4;

/// A choice that goes one way while `gap` <= `below`, and the other way once it is >= `above`.
struct Decision {
  Expr gap;
  int below;
  int above;

  auto operator<=>(const Decision&) const = default;
};

bool is_monotonic(const Expr& e, const Expr& index) {
  return std::ranges::all_of(postorder({e}), [&](const Expr& part) {
    return (part->op != Op::Mod && part->op != Op::Bitrev && part->op != Op::Load) || !depends_on(part, index);
  });
}

std::set<Decision> decisions_on(const Node& node, const Expr& index) {
  std::set<Decision> found;
  for (const Expr& e : postorder(expressions(node))) {
    const bool orders = is_comparison(e->op) || e->op == Op::Min || e->op == Op::Max;
    if ((!orders && e->op != Op::Mod) || e[0]->type != Scalar::I64 || e->reads_memory || !depends_on(e, index)) {
      continue;
    }
    if (!is_monotonic(e[0], index) || !is_monotonic(e[1], index)) continue;
    if (orders) {
      const bool equality = e->op == Op::Eq || e->op == Op::Ne;
      found.insert({simplify(e[0] - e[1]), equality || e->op == Op::Lt ? -1 : 0, equality || e->op == Op::Le ? 1 : 0});
    } else if (const Wide period = as_integer(e[1]).value_or(0); period > 0) {
      const Wide first = floor_div(e[0]->range.lo, period);
      const Wide last = floor_div(e[0]->range.hi, period);
      for (Wide turn = first + 1; turn <= last && last - first <= 2; ++turn) {
        found.insert({simplify(e[0] - constant(Scalar::I64, turn * period)), -1, 0});
      }
    }
  }
  return found;
}

/// The first number in (known, last] for which `same` is false, given that it holds at `known` and not at `last`.
template <typename F>
int64_t first_change(int64_t known, int64_t last, F same) {
  while (last - known > 1) {
    const int64_t middle = known + (last - known) / 2;
    (same(middle) ? known : last) = middle;
  }
  return last;
}

}  // namespace

std::vector<int64_t> border_cuts(const Node& node, const Axis& axis, int64_t group_size) {
  const int64_t groups = ceil_div(axis.extent, group_size);
  std::set<int64_t> cuts{0, axis.extent / group_size, groups};
  for (const Decision& decision : groups > 1 ? decisions_on(node, axis.index) : std::set<Decision>()) {
    const auto side = [&](int64_t group) {
      const Range points{group * group_size, std::min(axis.extent, (group + 1) * group_size) - 1};
      const Range gap = simplify(decision.gap, {{axis.index, variable("x", Scalar::I64, points)}})->range;
      return gap.hi <= decision.below ? -1 : gap.lo >= decision.above ? 1 : 0;
    };
    const int start = side(0);
    const int end = side(groups - 1);
    if (start == end && (start != 0 || groups > max_straddling_groups)) continue;
    const int64_t from = start == 0 ? 0 : first_change(0, groups - 1, [&](int64_t g) { return side(g) == start; });
    const int64_t to = end == 0 ? groups : first_change(0, groups - 1, [&](int64_t g) { return side(g) != end; });
    std::set<int64_t> more = cuts;
    more.insert({from, to});
    for (int64_t group = from; group < to && to - from <= max_straddling_groups; ++group) more.insert(group);
    if (more.size() <= max_cuts) cuts = std::move(more);
  }
  return {cuts.begin(), cuts.end()};
}

}  // namespace kc::simd
