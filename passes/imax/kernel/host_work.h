#pragma once

#include <string>
#include <vector>

#include "ir/diagnostic.h"
#include "ir/graph.h"

namespace kc::imax::kernel {

/// A node, and what it needs that the array lacks. The host runs it, unless that is empty.
struct AssignedNode {
  Node node;
  std::string missing;
};

/// The most evaluations of one expression in any node of the steps.
[[nodiscard]] double hottest_work(const std::vector<kc::Step>& steps);

/// Moves each operation that the array lacks into a table, or into a node for the host if it is evaluated seldom
/// beside `hottest`. Otherwise throws Error, at the line that has the operation in `source`, the graph before fusion.
[[nodiscard]] std::vector<AssignedNode> set_aside_host_work(const Node& node, double hottest, const Graph& source);

}  // namespace kc::imax::kernel
