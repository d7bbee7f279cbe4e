#pragma once

#include <optional>

#include "ir/graph.h"

// Filters or heads that come in groups share an operand with the others of their group. With the group as an axis of
// its own, a register tile sees that.
//
//   y[m, t] = sum[c](w[m, c] * x[m / 8, c, t])     becomes     y[8 * g + m, t] = sum[c](w[8 * g + m, c] * x[g, c, t])
namespace kc::cpu {

struct Groups {
  size_t position = 0;  ///< Of the axis.
  int64_t size = 1;
};

/// Nothing unless an operand of the Reduce follows one of the node's outer axes only by its quotient.
[[nodiscard]] std::optional<Groups> group_axis(const Expr& reduction, const Node& node);
/// Nothing if the node has no such axis. Keeps every result.
[[nodiscard]] std::optional<Node> with_groups_apart(const Node& node);

}  // namespace kc::cpu
