#pragma once

#include <string>
#include <vector>

#include "ir/diagnostic.h"
#include "ir/graph.h"
#include "machines/imax/options.h"

namespace kc::imax::kernel {

/// A node, and why the host runs it. The array does, if there is no reason.
struct AssignedNode {
  Node node;
  std::string reason;
  bool has_usual_cost = true;  ///< Otherwise only the data tells how long it takes.
};

/// A guess at the array cycles that the host's loops take: one for each operation, or two of the host's own.
[[nodiscard]] int64_t host_cycles(const Node& node);
/// Whether the node is evaluated seldom beside `hottest`.
[[nodiscard]] bool is_cold(const Node& node, double hottest);

/// The most evaluations of one expression in any node of the steps.
[[nodiscard]] double hottest_work(const std::vector<kc::Step>& steps);

/// Moves each operation that the array lacks into a table, with a remark, or into a node for the host if it is
/// evaluated seldom beside `hottest`. Otherwise throws Error, at the line that has the operation in `source`, the graph
/// before fusion. A costly operation moves only if that is cheap, and is otherwise expanded. A far gather always goes
/// to the host.
[[nodiscard]] std::vector<AssignedNode> set_aside_host_work(const Node& node, double hottest, const Graph& source,
                                                            const Options& options, Remarks& remarks);

}  // namespace kc::imax::kernel
