#pragma once

#include <optional>

#include "passes/cpu/pipeline.h"

// The second pass of a separable filter reads rows that the first has only just stored. In one tile they stay in
// registers, and the source is read while the result is written.
//
//   a[y + 1, x] = f(...), and then d[y, x] = a[y, x] + a[y + 1, x]     become     v = f(...);  a[y + 1, x] = v
//                                                                                 d[y, x] = a[y, x] + v
namespace kc::cpu {

/// One step of the pipeline's last two stages, given as nodes that use its windows, where the last starts at `row`.
/// `turn` is a `last_turn_variable` that is 0. Nothing unless they are light, and the last reads only its own column.
/// Needs: `row` is so far from both ends that its range shows every clamp of a row to be idle.
[[nodiscard]] std::optional<Node> joined_last_stages(const Pipeline& pipeline, const Node& producer,
                                                     const Node& consumer, const Expr& row, const Expr& turn);

}  // namespace kc::cpu
