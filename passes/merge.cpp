#include "passes/merge.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "ir/bounds.h"
#include "ir/origins.h"
#include "passes/cost.h"
#include "passes/rewrite/scan_in_blocks.h"
#include "passes/rewrite/split_axis.h"

namespace kc {
namespace {

bool is_single(const Axis& axis) { return !is_bounded(axis) && axis.extent == 1; }

bool have_same_points(const std::vector<Axis>& a, const std::vector<Axis>& b) {
  return std::ranges::equal(a, b, [](const Axis& one, const Axis& other) {
    return first_of(one) == first_of(other) && end_of(one) == end_of(other);
  });
}

/// The point of a node that writes an element, and the write that does.
struct Origin {
  const Write* write;
  ExprMap point;
};

/// For a pointwise node. Nothing if the indices do not say which write it is.
std::optional<Origin> origin_of(const Node& node, const TensorRef& tensor, const std::vector<Expr>& indices) {
  for (const Write& write : node.writes) {
    Origin origin{&write};
    bool matches = write.tensor == tensor;
    for (size_t d = 0; matches && d < indices.size(); ++d) {
      if (write.indices[d]->op == Op::Var) origin.point[write.indices[d]] = indices[d];
      matches = write.indices[d]->op == Op::Var || write.indices[d] == indices[d] ||
                extent_of(*tensor, static_cast<int>(d)) == integer(1);
    }
    if (matches) return origin;
  }
  return std::nullopt;
}

/// The tensors from whose values a node finds the place of an access or the bounds of a reduction.
std::unordered_set<TensorRef> tensors_in_indices(const Node& node) {
  std::vector<Expr> indices;
  for (const Write& write : node.writes) indices.insert(indices.end(), write.indices.begin(), write.indices.end());
  for (const Axis& axis : node.axes) indices.insert(indices.end(), {first_of(axis), end_of(axis)});
  for (const Expr& e : postorder(expressions(node))) {
    if (e->op == Op::Read) indices.insert(indices.end(), e->args.begin(), e->args.end());
    if (e->op == Op::Reduce) indices.insert(indices.end(), {e[1], e[2]});
  }
  std::unordered_set<TensorRef> tensors;
  for (const Expr& e : find_all(indices, Op::Read)) tensors.insert(e->tensor);
  return tensors;
}

/// The front end may know a tighter range for a tensor than its expression shows, and a consumer's reads may rely on
/// it.
class RangeKeeper {
 public:
  explicit RangeKeeper(const Node& consumer) : consumer_(consumer) {}

  Expr kept(const Expr& value, const TensorRef& tensor) {
    const Range known = tensor->values.value_or(value->range);
    if (value->range.within(known) || !is_integer(tensor->element)) return value;
    if (!in_indices_) in_indices_ = tensors_in_indices(consumer_);
    if (!in_indices_->contains(tensor)) return value;
    return minimum(maximum(value, constant(value->type, known.lo)), constant(value->type, known.hi));
  }

 private:
  const Node& consumer_;
  std::optional<std::unordered_set<TensorRef>> in_indices_;
};

void add_origins(Node& node, std::span<const Node> others) {
  std::set<Location> known(node.origins.begin(), node.origins.end());
  for (const Node& other : others) {
    std::ranges::copy_if(other.origins, std::back_inserter(node.origins),
                         [&](Location at) { return known.insert(at).second; });
  }
}

}  // namespace

bool is_pointwise(const Node& node) {
  const auto names_its_point = [&](const Write& write) {
    const auto in_write = [&](const Axis& axis) { return std::ranges::count(write.indices, axis.index) == 1; };
    const auto is_plain = [&](const Expr& index) {
      return index->op == Op::Const || std::ranges::count(node.axes, index, &Axis::index) == 1;
    };
    return !write.accumulate && std::ranges::all_of(write.indices, is_plain) &&
           std::ranges::all_of(node.axes, [&](const Axis& axis) { return is_single(axis) || in_write(axis); });
  };
  return node.carries.empty() && std::ranges::all_of(node.writes, names_its_point);
}

bool is_serial(const Node& node) {
  constexpr int64_t least_sequences = 4;
  return !node.carries.empty() && !is_running_sum(node) &&
         node.points() < least_sequences * node.axes[sequential_position(node)].extent;
}

std::unordered_map<TensorRef, std::vector<Use>> uses_in(const Node& node) {
  const std::vector<Expr> roots = expressions(node);
  const auto times = evaluations(roots);
  std::unordered_map<TensorRef, std::vector<Use>> uses;
  for (const Expr& e : find_all(roots, Op::Read)) uses[e->tensor].push_back({e, times.at(e)});
  return uses;
}

std::optional<std::vector<Expr>> point_for(const Node& producer, const Use& use) {
  const std::optional<Origin> origin = origin_of(producer, use.read->tensor, use.read->args);
  if (!origin) return std::nullopt;
  std::vector<Expr> point;
  for (const Axis& axis : producer.axes) {
    if (origin->point.contains(axis.index)) point.push_back(origin->point.at(axis.index));
  }
  // A reduction keeps its register tile only if it is still read in order, outside other reductions.
  const bool in_order =
      use.times <= 1 && std::ranges::all_of(point, [](const Expr& index) { return index->args.empty(); });
  return in_order || !has_reduction(producer) ? std::optional(point) : std::nullopt;
}

Node inline_into(std::span<const Node> producers, const Node& consumer) {
  std::unordered_map<TensorRef, const Node*> writers;
  for (const Node& producer : producers) {
    remember_origins(producer);
    for (const Write& write : producer.writes) writers[write.tensor] = &producer;
  }
  remember_origins(consumer);
  RangeKeeper ranges(consumer);
  const auto rule = [&](const Expr& old, const std::vector<Expr>& args) {
    if (!writers.contains(old->tensor)) return Expr();
    const Origin origin = *origin_of(*writers.at(old->tensor), old->tensor, args);
    return ranges.kept(substitute(origin.write->value, origin.point), old->tensor);
  };
  Node fused = simplify(with_expressions(consumer, rewrite(expressions(consumer), rule)));
  add_origins(fused, producers);
  return fused;
}

std::optional<Node> inlined(const Node& producer, const Node& consumer) {
  if (!is_pointwise(producer)) return std::nullopt;
  auto uses = uses_in(consumer);
  for (const TensorRef& tensor : outputs_of(producer)) {
    if (std::ranges::any_of(uses[tensor], [&](const Use& use) { return !point_for(producer, use); })) {
      return std::nullopt;
    }
  }
  return inline_into({&producer, 1}, consumer);
}

std::optional<Node> sink_into(const Node& producer, const Node& consumer) {
  const std::vector<TensorRef> outputs = outputs_of(producer);
  const TensorRef& tensor = outputs[0];
  const int rank = tensor->rank() - (tensor->complex ? 1 : 0);
  if (outputs.size() != 1 || !is_pointwise(consumer) || consumer.axes.size() != rank) return std::nullopt;
  for (const Expr& e : postorder(expressions(consumer))) {
    if (e->op == Op::Reduce) return std::nullopt;
    if (e->tensor != tensor) continue;
    for (int d = 0; d < rank; ++d) {
      const Axis& axis = consumer.axes[d];
      const bool spans_it = first_of(axis) == integer(0) && end_of(axis) == extent_of(*tensor, d);
      if (!spans_it || (e[d] != axis.index && !is_single(axis))) return std::nullopt;
    }
    if (tensor->complex && e[rank]->op != Op::Const) return std::nullopt;
  }
  remember_origins(producer);
  remember_origins(consumer);
  ExprMap written;
  RangeKeeper ranges(consumer);
  for (const Write& write : producer.writes) {
    if (write.accumulate || (tensor->complex && write.indices.back()->op != Op::Const)) return std::nullopt;
    written[read(tensor, write.indices)] = ranges.kept(write.value, tensor);
  }
  Node fused = producer;
  fused.name = consumer.name;
  fused.writes.clear();
  std::set<std::vector<Expr>> done;
  for (const Write& write : producer.writes) {
    if (!done.emplace(write.indices.begin(), write.indices.begin() + rank).second) continue;
    ExprMap point;
    for (int d = 0; d < rank; ++d) point[consumer.axes[d].index] = write.indices[d];
    const Node placed = with_expressions(consumer, substitute(substitute(expressions(consumer), point), written));
    fused.writes.insert(fused.writes.end(), placed.writes.begin(), placed.writes.end());
  }
  if (std::ranges::count(inputs_of(fused), tensor) > 0) return std::nullopt;
  add_origins(fused, {&consumer, 1});
  return simplify(fused);
}

std::optional<Node> with_writes_of(const Node& first, const Node& second) {
  if (!is_pointwise(first) || !is_pointwise(second) || !have_same_points(first.axes, second.axes)) {
    return std::nullopt;
  }
  remember_origins(first);
  remember_origins(second);
  ExprMap point;
  for (size_t a = 0; a < first.axes.size(); ++a) point[first.axes[a].index] = second.axes[a].index;
  const Node moved = simplify(first, point);
  ExprMap written;
  RangeKeeper ranges(second);
  for (const Write& write : moved.writes) {
    written[read(write.tensor, write.indices)] = ranges.kept(write.value, write.tensor);
  }
  Node both = with_expressions(second, substitute(expressions(second), written));
  both.writes.insert(both.writes.end(), moved.writes.begin(), moved.writes.end());
  add_origins(both, {&first, 1});
  return both;
}

std::optional<Node> side_by_side(const Node& producer, const Node& consumer) {
  std::optional<Node> both = with_writes_of(producer, consumer);
  const std::vector<TensorRef> outputs = outputs_of(producer);
  const auto is_obstacle = [&](const Expr& e) { return e->reduces || std::ranges::count(outputs, e->tensor) > 0; };
  return both && std::ranges::none_of(postorder(expressions(*both)), is_obstacle) ? both : std::nullopt;
}

}  // namespace kc
