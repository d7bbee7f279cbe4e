#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

// The form that nodes are brought into before they are tiled.
namespace kc::cell {

/// A node, and perhaps a fold: the index of the reductions that are all of its values. A fold can be cut into chunks.
struct Stage {
  Node node;
  std::optional<Axis> fold;
  /// If not 0, a scan may start at any multiple of this, with what its carries' `initial` gives at that index.
  int64_t restart = 0;
};

/// The node as stages, in order. Each long reduction becomes a fold, and one with too few results to keep `spes` SPEs
/// busy becomes a fold for each SPE and a stage that combines them. Keeps every result, but for the order of terms.
/// `reader` is the only node that reads its results, if there is such a one.
[[nodiscard]] std::vector<Stage> stages_of(const Node& node, const Node* reader, int spes);

/// A scatter as stages that SPEs can share, or that fit their local stores. Nothing if it needs neither.
[[nodiscard]] std::vector<Stage> share_scatter(const Node& node, int spes);

/// A running sum that can start at any block of its terms.
struct BlockedSum {
  Node totals;   ///< Of each whole block but the last.
  Node reached;  ///< The running sum of those.
  Stage rest;
};
/// Nothing unless the node is a running sum that needs it: to be shared, to be accurate, or to be tiled with its
/// reader.
[[nodiscard]] std::optional<BlockedSum> in_blocks(const Node& node, const Node* reader, int spes);

/// The stage as three, so that only its look-ups in these tensors are left to scalar code: one stage computes their
/// indices, one looks them up, and one does the rest. Nothing if no look-up can be taken out.
[[nodiscard]] std::vector<Stage> isolate_lookups(const Stage& stage, const std::vector<TensorRef>& far);

/// How much of a long axis each SPE takes.
[[nodiscard]] int64_t share_of(const Axis& axis, int spes);

/// A temporary of this shape, named and placed after a node.
[[nodiscard]] TensorRef temporary_for(const Node& node, const std::string& suffix, Scalar element,
                                      std::vector<int64_t> shape);

/// Makes the node store a value for each of its points, in a new temporary, which it returns.
TensorRef add_result(Node& node, const Expr& value);

}  // namespace kc::cell
