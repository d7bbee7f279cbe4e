#pragma once

#include <vector>

#include "ir/expr.h"
#include "ir/machine.h"

// Which reductions share a loop, and rewrites of such a group that keep its results.
namespace kc::simd {

/// Reduce expressions with the same index and bounds.
using Group = std::vector<Expr>;

[[nodiscard]] inline bool same_loop(const Expr& a, const Expr& b) {
  return a[0] == b[0] && a[1] == b[1] && a[2] == b[2];
}

/// The reductions that can run now: those that need neither the index of one around them nor the result of another
/// that can. So an inner one that is the same for all outer terms is computed once.
[[nodiscard]] std::vector<Group> ready_groups(const std::vector<Expr>& roots);

/// Drops the clamps that the loop's own bounds make idle, as in `sum[k < i + 1](a[max(i - k, 0)])`.
[[nodiscard]] Group without_idle_clamps(const Group& group);

/// How many of the group's terms are best computed at once. More than one if each is a reduction with a load that the
/// next needs too, as the distances from a point to one centre after another are.
[[nodiscard]] int terms_together(const Group& group, const Machine& machine);

/// Whether one of the next two values of the index loads something that this one does, at an offset that moves with it.
[[nodiscard]] bool steps_share_loads(const std::vector<Expr>& roots, const Expr& index);

}  // namespace kc::simd
