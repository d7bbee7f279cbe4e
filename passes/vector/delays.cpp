#include "passes/vector/delays.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "passes/cost.h"
#include "passes/vector/nest.h"

namespace kc::simd {
namespace {

/// Each takes a register.
constexpr size_t most_delays = 4;

}  // namespace

Node with_reads_carried(const Node& tile) {
  const auto steps = std::ranges::find(tile.axes, AxisKind::Sequential, &Axis::kind);
  if (tile.carries.empty() || has_reduction(tile) || is_prefix_sum(tile)) return tile;
  // The first values are read even if there is no step.
  if (first_of(*steps)->range.hi >= end_of(*steps)->range.lo) return tile;
  const Expr& step = steps->index;
  const std::vector<TensorRef> written = outputs_of(tile);
  std::vector<Expr> reads = find_all(expressions(tile), Op::Read);
  std::erase_if(reads, [&](const Expr& e) {
    const auto is_carried = [&](const Carry& carry) {
      return depends_on(e, carry.state) || depends_on(carry.initial, e);
    };
    return !depends_on(e, step) || std::ranges::count(written, e->tensor) > 0 ||
           std::ranges::any_of(tile.carries, is_carried);
  });
  std::vector<Carry> delays;
  ExprMap states;
  for (const Expr& e : reads) {
    const Expr next = simplify(e, {{step, step + 1}});
    if (std::ranges::count(reads, next) == 0) continue;
    delays.push_back({states[e] = variable("delay", e->type, e->range), simplify(e, {{step, first_of(*steps)}}), next});
  }
  if (delays.empty() || delays.size() > most_delays) return tile;
  Node carried = with_expressions(tile, substitute(expressions(tile), states));
  for (Carry& delay : delays) {
    delay.next = substitute(delay.next, states);
    carried.carries.push_back(delay);
  }
  return carried;
}

}  // namespace kc::simd
