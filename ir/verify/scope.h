#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "ir/graph.h"

namespace kc {

/// What the verifiers of graphs and of functions share: the variables and tensors that may be used at some point.
class VerifierScope {
 public:
  void require(bool holds, const std::function<std::string()>& fault);
  /// Every variable in them is defined or bound by a reduction, every tensor is there, and every Read is well formed.
  void check_expressions(const std::vector<Expr>& roots, bool allow_vectors);
  /// The rules that hold of a node both in a graph and as a tile.
  void check_node(const Node& node);
  void check_readable(const TensorRef& tensor);

  std::string place;  ///< What is being checked, to start each fault with.
  std::unordered_set<Expr> variables;
  std::unordered_set<TensorRef> tensors;
  std::vector<std::string> faults;

 private:
  void check_indices(const Tensor& tensor, const std::vector<Expr>& indices);
  void check_carries(const Node& node);
};

}  // namespace kc
