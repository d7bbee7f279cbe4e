#pragma once

#include <vector>

#include "ir/array.h"
#include "ir/graph.h"

namespace kc {

/// The reference meaning of a graph: its outputs, in order, from its inputs, in order. Float sums and transforms are
/// carried in more precision than their type's. Throws std::logic_error if a read or write is out of range.
[[nodiscard]] std::vector<Array> interpret(const Graph& graph, const std::vector<Array>& inputs);

/// The same with every rounding disturbed at random, which shows how much each result depends on them.
[[nodiscard]] std::vector<Array> interpret_with_noise(const Graph& graph, const std::vector<Array>& inputs, int seed);

/// About the most memory that either takes at one time, with its outputs and without its inputs.
[[nodiscard]] double interpreter_bytes(const Graph& graph);

}  // namespace kc
