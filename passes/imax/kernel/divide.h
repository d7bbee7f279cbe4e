#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

// Rewrites of one node into several, for what one block cannot hold. The nodes run in their order. Each function gives
// none if it does not apply.
namespace kc::imax::kernel {

using Nodes = std::vector<Node>;

/// The axes that a part of the node depends on, and then the indices of the reductions around it, counted from 0.
/// `indices` gets the element of each point.
struct Domain {
  std::vector<Axis> axes;
  std::vector<Expr> indices;
  ExprMap renaming;
};
[[nodiscard]] Domain domain_of(const Node& node, const std::vector<Expr>& parts);

/// A node that stores the parts, and the node that reads them. Needs: they do not depend on a carry.
[[nodiscard]] Nodes store_parts(const Node& node, const std::vector<Expr>& parts);

/// Each element of a scatter as the sum of the values whose index is its own.
[[nodiscard]] Nodes scatter_as_sums(const Node& node);
/// A scatter as tallies, each of a run of at most `length` points, and their sums. The first node accumulates along a
/// sequential axis, and never into one element twice running.
[[nodiscard]] Nodes scatter_in_tallies(const Node& node, int64_t length);
/// A running sum as the totals of runs of about `length` terms, their running sum, and a running sum within each run.
/// What is left after the whole runs gets a last node, so that two nodes write parts of the tensors.
[[nodiscard]] Nodes scan_in_runs(const Node& node, int64_t length);
/// A running sum as rounds of parallel sums, whose reach grows fourfold.
[[nodiscard]] Nodes scan_in_rounds(const Node& node);
/// Any scan as a node that starts its values, and a loop with an iteration for each step. The loop's node writes a part
/// of the scan's tensors.
[[nodiscard]] std::vector<kc::Step> scan_as_loop(const Node& node);
/// A reduction within the terms of another, or beside another, gets a node of its own.
[[nodiscard]] Nodes separate_reductions(const Node& node);
/// The results of runs of `length` terms, and then their reduction. Needs: one nest of reductions.
[[nodiscard]] Nodes reduce_in_runs(const Node& node, int64_t length);
/// Each product of single-precision complex numbers as rounds of short products. The last node is the node itself.
[[nodiscard]] Nodes products_in_rounds(Node node);
/// The same node with the low digit of an axis as an axis of its own, where that digit, with its bits reversed, says
/// which of a few pieces of a large tensor is read.
[[nodiscard]] Nodes split_reversed_axis(const Node& node, int64_t piece_bytes);
/// A read that may fall anywhere in a large tensor takes it from whichever of its pieces has it.
[[nodiscard]] Nodes gather_from_pieces(const Node& node, int64_t piece_bytes);
/// Two nodes, each with half of the writes. Neither covers the tensors alone.
[[nodiscard]] Nodes halve_writes(const Node& node);
/// Stores the values that cross the middle of the body, where they are fewest. Needs: no Reduce or carry.
[[nodiscard]] Nodes halve_body(const Node& node);

}  // namespace kc::imax::kernel
