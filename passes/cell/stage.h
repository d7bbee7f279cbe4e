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
};

/// The node as stages, in order. Each long reduction becomes a fold, and one with too few results to keep `spes` SPEs
/// busy becomes a fold for each SPE and a stage that combines them. Keeps every result, but for the order of terms.
[[nodiscard]] std::vector<Stage> stages_of(const Node& node, int spes);

/// The stage as three, so that only its look-ups in these tensors are left to scalar code: one stage computes their
/// indices, one looks them up, and one does the rest. Nothing if no look-up can be taken out.
[[nodiscard]] std::vector<Stage> isolate_lookups(const Stage& stage, const std::vector<TensorRef>& far);

/// Splits axes into digits so that indices with `/` and `%` become linear. Axes that several nodes treat as bits, as
/// butterflies do, are all cut at the same places, so that runs of those nodes have a digit in common.
void split_into_digits(std::vector<Step>& steps);

/// The node with each parallel axis split wherever an index divides it by a factor of its extent.
[[nodiscard]] Node split_divided_axes(Node node);

/// A finer shape for a dense tensor, in which each of these accesses is still linear in the same terms.
class View {
 public:
  View(const Tensor& tensor, const std::vector<std::vector<Expr>>& accesses);

  [[nodiscard]] const std::vector<int64_t>& shape() const { return shape_; }
  [[nodiscard]] std::vector<Expr> operator()(const std::vector<Expr>& indices) const;

 private:
  std::vector<std::vector<int64_t>> cuts_;  ///< For each old dimension, the falling strides of its upper digits.
  std::vector<int64_t> shape_;
};

/// A temporary of this shape, named and placed after a node.
[[nodiscard]] TensorRef temporary_for(const Node& node, const std::string& suffix, Scalar element,
                                      std::vector<int64_t> shape);

}  // namespace kc::cell
