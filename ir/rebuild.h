#pragma once

#include <span>
#include <unordered_map>

#include "ir/array.h"
#include "ir/graph.h"

// Whole graphs, made again with other tensors or sizes. No expression is simplified, so each rounding stays.
namespace kc {

using TensorMap = std::unordered_map<TensorRef, TensorRef>;

/// The graph with other tensors in the place of some. An output that replaces one of them follows it.
[[nodiscard]] Graph with_tensors(const Graph& graph, TensorMap tensors);

/// The graph of fixed sizes and dense arrays that the kernel is at admitted values of its sizes. Any values past those
/// are strides, and are left aside.
[[nodiscard]] Graph with_sizes(const Graph& graph, std::span<const int64_t> values);
/// The kernel with these as the usual values of its sizes, which it must admit.
[[nodiscard]] Graph with_usual_sizes(const Graph& graph, std::span<const int64_t> values);
/// `with_sizes` at the sizes that the inputs' shapes give. Any other is its usual self.
[[nodiscard]] Graph with_sizes_of(const Graph& graph, std::span<const Array> inputs);

}  // namespace kc
