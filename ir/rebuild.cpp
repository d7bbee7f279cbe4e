#include "ir/rebuild.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/sizes.h"
#include "ir/usual.h"

namespace kc {
namespace {

class Rebuilder {
 public:
  /// With `fixes_layouts`, every extent becomes a constant.
  Rebuilder(TensorMap tensors, ExprMap variables, bool fixes_layouts)
      : tensors_(std::move(tensors)), variables_(std::move(variables)), fixes_layouts_(fixes_layouts) {}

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
      const bool changes = replaced != tensor->replaces || (fixes_layouts_ && has_dynamic_layout(*tensor));
      tensors_[tensor] = changes ? remade(*tensor, replaced) : tensor;
    }
    tensor = tensors_.at(tensor);
  }

  TensorRef remade(Tensor tensor, TensorRef replaced) {
    tensor.replaces = std::move(replaced);
    if (fixes_layouts_) {
      for (int d = 0; d < tensor.rank(); ++d) tensor.shape[d] = simplify(extent_of(tensor, d), variables_)->data.at(0);
      tensor.extents = tensor.strides = nullptr;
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

  /// Gives a new index to an axis whose bounds have become constants, since its old one has too wide a range.
  void fix(Axis& axis) {
    if (!fixes_layouts_ || !is_bounded(axis) || axis.first->reads_memory || axis.end->reads_memory) return;
    const Expr first = simplify(axis.first, variables_);
    const Expr end = simplify(axis.end, variables_);
    const Axis fixed = make_axis(axis.index->name, first, end, usual_value(end - first), axis.kind);
    variables_[axis.index] = fixed.index;
    axis = fixed;
  }

  /// The same for the index of each reduction, from the outermost in.
  void fix_reductions(const std::vector<Expr>& roots) {
    if (!fixes_layouts_) return;
    std::vector<Expr> reductions = find_all(roots, Op::Reduce);
    std::ranges::sort(reductions, {}, [](const Expr& e) { return e[0]; });
    std::unordered_map<Expr, Range> ranges;
    for (size_t r = 0; r < reductions.size(); ++r) {
      const Expr& index = reductions[r][0];
      const std::vector<Expr> bounds = simplify({reductions[r][1], reductions[r][2]}, variables_);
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
  bool fixes_layouts_;
};

}  // namespace

Graph with_tensors(const Graph& graph, TensorMap tensors) { return Rebuilder(std::move(tensors), {}, false)(graph); }

Graph with_sizes(const Graph& graph, std::span<const int64_t> values) {
  if (size_arguments(graph).empty()) return graph;
  ExprMap sizes;
  for (size_t s = 0; s < graph.sizes.size(); ++s) sizes[graph.sizes[s].variable] = integer(values[s]);
  Graph fixed = Rebuilder({}, std::move(sizes), true)(graph);
  fixed.sizes.clear();
  fixed.requirements.clear();
  return fixed;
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
