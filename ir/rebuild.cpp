#include "ir/rebuild.h"

#include <algorithm>
#include <numeric>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/sizes.h"
#include "ir/usual.h"

namespace kc {
namespace {

class Rebuilder {
 public:
  /// What `variables` make of the sizes.
  enum class Sizes { Same, Constants, OtherUsuals };

  Rebuilder(TensorMap tensors, ExprMap variables, Sizes sizes)
      : tensors_(std::move(tensors)), variables_(std::move(variables)), sizes_(sizes) {}

  Graph operator()(Graph graph) {
    for (TensorRef& tensor : graph.inputs) update(tensor);
    for (TensorRef& tensor : graph.outputs) update(tensor);
    update(graph.steps);
    return graph;
  }

 private:
  void update(TensorRef& tensor) {
    if (!tensors_.contains(tensor)) {
      TensorRef replaced = tensor->replaces;
      if (replaced) update(replaced);
      const bool changes = replaced != tensor->replaces || (sizes_ != Sizes::Same && has_dynamic_layout(*tensor));
      tensors_[tensor] = changes ? remade(*tensor, replaced) : tensor;
    }
    tensor = tensors_.at(tensor);
  }

  TensorRef remade(Tensor tensor, TensorRef replaced) {
    tensor.replaces = std::move(replaced);
    if (sizes_ != Sizes::Same) {
      const std::vector<Expr> extents = simplify(extents_of(tensor), variables_);
      for (int d = 0; d < tensor.rank(); ++d) tensor.shape[d] = usual_value(extents[d]);
      tensor.extents = dynamic_extents(extents);
      if (sizes_ == Sizes::Constants) tensor.strides = nullptr;
      if (tensor.strides)
        tensor.strides = std::make_shared<const std::vector<Expr>>(simplify(*tensor.strides, variables_));
    }
    return make_tensor(std::move(tensor));
  }

  std::vector<Expr> rebuilt(const std::vector<Expr>& roots) {
    return rewrite(roots, [&](const Expr& old, const std::vector<Expr>& args) {
      if (const auto found = variables_.find(old); found != variables_.end()) return found->second;
      if (old->op != Op::Read) return Expr();
      TensorRef tensor = old->tensor;
      update(tensor);
      return read(tensor, args);
    });
  }

  /// Gives a bounded axis a new index, since its old one has too wide a range or another usual value.
  void fix(Axis& axis) {
    if (sizes_ == Sizes::Same || !is_bounded(axis) || axis.first->reads_memory || axis.end->reads_memory) return;
    const Expr first = simplify(axis.first, variables_);
    const Expr end = simplify(axis.end, variables_);
    Axis fixed = make_axis(axis.index->name, first, end, usual_value(end - first), axis.kind);
    if (sizes_ == Sizes::OtherUsuals)
      fixed.index = variable_around(axis.index->name, axis.index->range, usual_value(fixed.index));
    variables_[axis.index] = fixed.index;
    axis = fixed;
  }

  /// The same for the index of each reduction, from the outermost in.
  void fix_reductions(const std::vector<Expr>& roots) {
    if (sizes_ == Sizes::Same) return;
    std::vector<Expr> reductions = find_all(roots, Op::Reduce);
    std::ranges::sort(reductions, {}, [](const Expr& e) { return e[0]; });
    std::unordered_map<Expr, Range> ranges;
    for (size_t r = 0; r < reductions.size(); ++r) {
      const Expr& index = reductions[r][0];
      const std::vector<Expr> bounds = simplify({reductions[r][1], reductions[r][2]}, variables_);
      if (sizes_ == Sizes::OtherUsuals) {
        const int64_t middle = std::midpoint(usual_value(bounds[0]), usual_value(bounds[1]));
        if (has_usual_value(index)) variables_.try_emplace(index, variable_around(index->name, index->range, middle));
        continue;
      }
      const Wide lo = std::clamp(bounds[0]->range.lo, index->range.lo, index->range.hi);
      const Range range{lo, std::clamp(bounds[1]->range.hi - 1, lo, index->range.hi)};
      Range& all = ranges.try_emplace(index, range).first->second;
      all = hull(all, range);
      const bool is_last = r + 1 == reductions.size() || reductions[r + 1][0] != index;
      if (is_last && all != index->range) variables_[index] = variable(index->name, Scalar::I64, all);
    }
  }

  void update(Node& node) {
    for (Axis& axis : node.axes) fix(axis);
    fix_reductions(expressions(node));
    node = with_expressions(node, rebuilt(expressions(node)));
    for (Write& write : node.writes) update(write.tensor);
  }

  void update(Update& step) {
    update(step.old);
    update(step.node);
  }

  void update(Transform& transform) {
    update(transform.input);
    update(transform.output);
  }

  void update(Repeat& repeat) {
    fix(repeat.counter);
    for (Expr* e : {&repeat.counter.first, &repeat.counter.end, &repeat.condition}) {
      if (*e) *e = rebuilt({*e})[0];
    }
    for (Carried& carried : repeat.carried) {
      for (TensorRef* tensor : {&carried.initial, &carried.current, &carried.next, &carried.result}) update(*tensor);
    }
    update(repeat.body);
  }

  void update(std::vector<Step>& steps) {
    for (Step& step : steps) std::visit([this](auto& one) { update(one); }, step);
  }

  TensorMap tensors_;
  ExprMap variables_;
  Sizes sizes_;
};

}  // namespace

Graph with_tensors(const Graph& graph, TensorMap tensors) {
  return Rebuilder(std::move(tensors), {}, Rebuilder::Sizes::Same)(graph);
}

Graph with_sizes(const Graph& graph, std::span<const int64_t> values) {
  if (size_arguments(graph).empty()) return graph;
  ExprMap sizes;
  for (size_t s = 0; s < graph.sizes.size(); ++s) sizes[graph.sizes[s].variable] = integer(values[s]);
  Graph fixed = Rebuilder({}, std::move(sizes), Rebuilder::Sizes::Constants)(graph);
  fixed.sizes.clear();
  fixed.requirements.clear();
  return fixed;
}

Graph with_usual_sizes(const Graph& graph, std::span<const int64_t> values) {
  const Sizing sizing(graph);
  std::vector<std::optional<int64_t>> given(sizing.variables().size());
  std::ranges::copy(values, given.begin());
  const std::vector<int64_t> usual = sizing.completed(given);
  ExprMap sizes;
  for (size_t s = 0; s < usual.size(); ++s) {
    const Expr& old = sizing.variables()[s];
    sizes[old] = size_variable(old->name, old->range, usual[s]);
  }
  Graph other = Rebuilder({}, sizes, Rebuilder::Sizes::OtherUsuals)(graph);
  for (size_t s = 0; s < other.sizes.size(); ++s) other.sizes[s] = {sizes.at(other.sizes[s].variable), usual[s]};
  other.requirements = substitute(other.requirements, sizes);
  return other;
}

Graph with_sizes_of(const Graph& graph, std::span<const Array> inputs) {
  if (size_arguments(graph).empty()) return graph;
  const Sizing sizing(graph);
  std::vector<std::vector<int64_t>> shapes(inputs.size());
  std::ranges::transform(inputs, shapes.begin(), &Array::shape);
  std::vector<std::optional<int64_t>> values(sizing.variables().size());
  sizing.infer(shapes, values);
  return with_sizes(graph, sizing.completed(values));
}

}  // namespace kc
