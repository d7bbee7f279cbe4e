// Checks that each tensor is defined once, before it is read and in a scope that the reader sees; that variables are
// bound; that types and shapes agree; that a node has enough points to cover what it writes; and that no index is
// certain to leave its extent.
#include <fmt/core.h>

#include <algorithm>

#include "ir/print.h"
#include "ir/verify.h"
#include "ir/verify/scope.h"

namespace kc {
namespace {

/// Whether both ends of the expression's range are reached: it adds multiples of different axes.
bool reaches_its_bounds(const Expr& e, std::vector<Expr>& unused_axes, int depth = 0) {
  constexpr int deepest = 16;
  if (e->op == Op::Const) return true;
  if (e->op == Op::Var) return std::erase(unused_axes, e) > 0;
  const bool linear = e->op == Op::Add || e->op == Op::Sub || (e->op == Op::Mul && e[1]->op == Op::Const);
  return linear && depth < deepest && reaches_its_bounds(e[0], unused_axes, depth + 1) &&
         reaches_its_bounds(e[1], unused_axes, depth + 1);
}

class GraphVerifier : public VerifierScope {
 public:
  void check(const Graph& graph) {
    place = "the graph";
    for (const TensorRef& input : graph.inputs) define(input);
    check(graph.steps);
    place = "the graph";
    for (const TensorRef& output : graph.outputs) {
      require(tensors.contains(output), [&] { return fmt::format("no step defines the output '{}'", output->name); });
    }
  }

  void operator()(const Node& node) {
    place = fmt::format("node '{}'", node.name);
    check_node(node);
    for (const Expr& read : find_all(expressions(node), Op::Read)) check_bounds(node, *read->tensor, read->args);
    std::unordered_map<TensorRef, double> written;
    double points = 1;
    for (const Axis& axis : node.axes) points *= static_cast<double>(axis.extent);
    const bool reduces = std::ranges::count(node.axes, AxisKind::Reduction, &Axis::kind) > 0;
    for (const Write& write : node.writes) {
      check_bounds(node, *write.tensor, write.indices);
      require(write.accumulate || !reduces, [] { return "it has a reduction axis, but a write that does not add"; });
      if (!written.contains(write.tensor)) define(write.tensor);
      written[write.tensor] += write.accumulate ? static_cast<double>(write.tensor->elements()) : points;
    }
    for (const Write& write : node.writes) {
      require(written[write.tensor] >= static_cast<double>(write.tensor->elements()),
              [&] { return fmt::format("it has too few points to cover '{}'", write.tensor->name); });
    }
  }

  void operator()(const Transform& transform) {
    place = fmt::format("the transform to '{}'", transform.output->name);
    check_readable(transform.input);
    define(transform.output);
    const bool inverse_real = transform.kind == TransformKind::RealInverse;
    const Tensor& signal = inverse_real ? *transform.output : *transform.input;
    const Tensor& spectrum = inverse_real ? *transform.input : *transform.output;
    std::vector<int64_t> shape = signal.shape;
    const bool has_dimension = transform.dimension >= 0 && transform.dimension < spectrum.rank() - 1;
    if ((inverse_real || transform.kind == TransformKind::RealForward) && transform.dimension < signal.rank()) {
      if (has_dimension) shape[transform.dimension] = shape[transform.dimension] / 2 + 1;
      shape.push_back(2);
    }
    require(has_dimension && shape == spectrum.shape && shape.back() == 2 && signal.element == spectrum.element &&
                is_float(signal.element),
            [&] {
              return fmt::format("{} does not transform to {} along dimension {}", type_string(*transform.input),
                                 type_string(*transform.output), transform.dimension);
            });
  }

  void operator()(const Repeat& loop) {
    const std::string name = fmt::format("the loop over '{}'", loop.counter.index->name);
    place = name;
    require(loop.counter.extent >= 1 && Range{0, loop.counter.extent - 1}.within(loop.counter.index->range),
            [] { return "its counter does not suit its count"; });
    const size_t outer = order_.size();
    for (const Carried& carried : loop.carried) check_readable(carried.initial);
    for (const Carried& carried : loop.carried) define(carried.current);
    variables.insert(loop.counter.index);
    check(loop.body);
    variables.erase(loop.counter.index);
    place = name;
    for (const Carried& carried : loop.carried) {
      check_readable(carried.next);
      for (const TensorRef& other : {carried.initial, carried.next, carried.result}) {
        require(other->element == carried.current->element && other->shape == carried.current->shape,
                [&] { return fmt::format("the versions of '{}' differ in type", carried.current->name); });
      }
    }
    for (; order_.size() > outer; order_.pop_back()) tensors.erase(order_.back());
    for (const Carried& carried : loop.carried) define(carried.result);
  }

 private:
  void check(const std::vector<Step>& steps) {
    for (const Step& step : steps) std::visit(*this, step);
  }

  void define(const TensorRef& tensor) {
    require(ever_defined_.insert(tensor).second, [&] { return fmt::format("'{}' is defined twice", tensor->name); });
    if (tensors.insert(tensor).second) order_.push_back(tensor);
  }

  void check_bounds(const Node& node, const Tensor& tensor, const std::vector<Expr>& indices) {
    for (size_t d = 0; d < std::min(indices.size(), tensor.shape.size()); ++d) {
      if (indices[d]->range.within({0, tensor.shape[d] - 1})) continue;
      std::vector<Expr> axes;
      for (const Axis& axis : node.axes) {
        if (axis.index->range == Range{0, axis.extent - 1}) axes.push_back(axis.index);
      }
      require(!reaches_its_bounds(indices[d], axes), [&] {
        return fmt::format("index {} of '{}', {}, leaves its extent of {}", d, tensor.name, to_string(indices[d]),
                           tensor.shape[d]);
      });
    }
  }

  std::unordered_set<TensorRef> ever_defined_;
  std::vector<TensorRef> order_;
};

}  // namespace

std::vector<std::string> verify(const Graph& graph) {
  GraphVerifier verifier;
  verifier.check(graph);
  return std::move(verifier.faults);
}

}  // namespace kc
