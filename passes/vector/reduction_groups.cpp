#include "passes/vector/reduction_groups.h"

#include <algorithm>
#include <unordered_set>

#include "ir/footprint.h"
#include "ir/simplify.h"
#include "passes/cost.h"

namespace kc::simd {

Group without_idle_clamps(const Group& group) {
  const Expr& loop = group[0];
  if (loop[1]->reads_memory || loop[2]->reads_memory) return group;
  const Tile bounds{{loop[0], {loop[1], loop[2] - 1}}};
  const auto rule = [&](const Expr& old, const std::vector<Expr>& args) {
    if ((old->op != Op::Min && old->op != Op::Max) || old->type != Scalar::I64 || old->reads_memory ||
        !depends_on(old, loop[0]) || (args[0] - args[1])->range == full_range(Scalar::I64)) {
      return Expr();
    }
    const Span gap = span_of(args[0] - args[1], bounds);
    if (gap.last->range.hi <= 0) return args[old->op == Op::Min ? 0 : 1];
    return gap.first->range.lo >= 0 ? args[old->op == Op::Min ? 1 : 0] : Expr();
  };
  return rewrite(group, rule);
}

int terms_together(const Group& group, const Machine& machine) {
  constexpr int most_together = 4;
  const Expr& index = group[0][0];
  std::vector<Expr> terms;
  for (const Expr& e : group) terms.push_back(e[3]);
  const std::vector<Expr> inner = find_all(terms, Op::Reduce);
  const auto is_alike = [&](const Expr& e) {
    return reduction_of(e) <= Reduction::Max && !e[3]->reduces && same_loop(e, inner[0]) && depends_on(e[3], index) &&
           !depends_on(e[1], index) && !depends_on(e[2], index);
  };
  const auto is_shared = [&](const Expr& load) { return depends_on(load, inner[0][0]) && !depends_on(load, index); };
  if (inner.empty() || !machine.has_caches || !std::ranges::all_of(inner, is_alike) ||
      std::ranges::none_of(find_all(inner, Op::Load), is_shared) || expected_trips(group[0]) < 2 * most_together) {
    return 1;
  }
  return std::clamp(machine.vector_registers / 2 / static_cast<int>(inner.size()), 1, most_together);
}

std::vector<Group> ready_groups(const std::vector<Expr>& roots) {
  const std::vector<Expr> all = postorder(roots);
  std::unordered_set<Expr> indices;
  for (const Expr& e : all) {
    if (e->op == Op::Reduce) indices.insert(e[0]);
  }
  std::unordered_map<Expr, std::vector<Expr>> open;
  std::unordered_set<Expr> waiting;
  std::vector<Group> groups;
  for (const Expr& e : all) {
    std::vector<Expr> free;
    if (indices.contains(e)) free.push_back(e);
    for (const Expr& arg : e->args) {
      if (waiting.contains(arg)) waiting.insert(e);
      for (const Expr& index : open[arg]) {
        if (std::ranges::count(free, index) == 0 && (e->op != Op::Reduce || index != e[0])) free.push_back(index);
      }
    }
    if (e->op == Op::Reduce && free.empty() && waiting.insert(e).second) {
      const auto group = std::ranges::find_if(groups, [&](const Group& g) { return same_loop(g[0], e); });
      (group == groups.end() ? groups.emplace_back() : *group).push_back(e);
    }
    open[e] = std::move(free);
  }
  return groups;
}

bool steps_share_loads(const std::vector<Expr>& roots, const Expr& index) {
  std::vector<Expr> loads = find_all(roots, Op::Load);
  std::erase_if(loads, [&](const Expr& e) { return !depends_on(e, index); });
  const std::unordered_set<Expr> own(loads.begin(), loads.end());
  const auto shares_with = [&](int64_t later) {
    return std::ranges::any_of(simplify(loads, {{index, index + later}}),
                               [&](const Expr& e) { return own.contains(e); });
  };
  return shares_with(1) || shares_with(2);
}

}  // namespace kc::simd
