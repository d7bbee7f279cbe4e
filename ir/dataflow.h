#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ir/graph.h"

namespace kc {

/// The dependences among a list of steps, which it names by position.
class Dataflow {
 public:
  explicit Dataflow(const std::vector<Step>& steps);
  ~Dataflow();

  [[nodiscard]] std::optional<int> producer(const TensorRef& tensor) const;
  /// The steps that read a tensor which one of these steps defines, in order.
  [[nodiscard]] std::vector<int> consumers(const TensorRef& tensor) const;
  /// For each step, whether any of these tensors depends on it.
  [[nodiscard]] std::vector<bool> needed_for(const std::vector<TensorRef>& tensors) const;

 private:
  struct Edges;
  std::unique_ptr<Edges> edges_;
};

}  // namespace kc
