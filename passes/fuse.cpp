#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "ir/dataflow.h"
#include "ir/simplify.h"
#include "passes/cost.h"
#include "passes/prepare.h"
#include "passes/sink.h"
#include "passes/unroll.h"

namespace kc {
namespace {

/// Keeps the fusion of a long chain from taking quadratic time, and one body from outgrowing the registers.
constexpr size_t max_fused_expressions = 1500;
constexpr double store_cost = 2;

/// The point of a node that writes an element, and the write that does.
struct Origin {
  const Write* write;
  ExprMap point;
};

/// Whether each element is written at the point that its own indices name, as in `t[j, i, 0] = ...`.
bool is_pointwise(const Node& node) {
  const auto names_its_point = [&](const Write& write) {
    const auto in_write = [&](const Axis& axis) { return std::ranges::count(write.indices, axis.index) == 1; };
    const auto is_plain = [&](const Expr& index) {
      return index->op == Op::Const || std::ranges::count(node.axes, index, &Axis::index) == 1;
    };
    return !write.accumulate && std::ranges::all_of(write.indices, is_plain) &&
           std::ranges::all_of(node.axes, [&](const Axis& axis) { return axis.extent == 1 || in_write(axis); });
  };
  return node.carries.empty() && std::ranges::all_of(node.writes, names_its_point);
}

/// For a pointwise node. Nothing if the indices do not say which write it is.
std::optional<Origin> origin_of(const Node& node, const TensorRef& tensor, const std::vector<Expr>& indices) {
  for (const Write& write : node.writes) {
    Origin origin{&write};
    bool matches = write.tensor == tensor;
    for (size_t d = 0; matches && d < indices.size(); ++d) {
      if (write.indices[d]->op == Op::Var) origin.point[write.indices[d]] = indices[d];
      matches = write.indices[d]->op == Op::Var || write.indices[d] == indices[d] || tensor->shape[d] == 1;
    }
    if (matches) return origin;
  }
  return std::nullopt;
}

/// The front end may know a tighter range than the expression shows, and later reads may rely on it.
Expr keeping_range(const Expr& value, const Tensor& tensor) {
  if (!tensor.values || value->range.within(*tensor.values) || !is_integer(tensor.element)) return value;
  return minimum(maximum(value, constant(value->type, tensor.values->lo)), constant(value->type, tensor.values->hi));
}

void add_origins(Node& node, const Node& from) {
  for (const Location& location : from.origins) {
    if (std::ranges::count(node.origins, location) == 0) node.origins.push_back(location);
  }
}

/// How many points of the producer the consumer would compute. Nothing if it cannot.
std::optional<double> points_recomputed(const Node& producer, const Node& consumer, bool producer_reduces) {
  const std::vector<TensorRef> outputs = outputs_of(producer);
  const std::vector<Expr> roots = expressions(consumer);
  const auto times = evaluations(roots);
  std::map<std::vector<Expr>, double> points;
  for (const Expr& e : find_all(roots, Op::Read)) {
    if (std::ranges::count(outputs, e->tensor) == 0) continue;
    const std::optional<Origin> origin = origin_of(producer, e->tensor, e->args);
    if (!origin) return std::nullopt;
    std::vector<Expr> point;
    for (const Axis& axis : producer.axes) {
      if (origin->point.contains(axis.index)) point.push_back(origin->point.at(axis.index));
    }
    // A reduction keeps its register tile only if it is still read in order, outside other reductions.
    const auto is_plain = [](const Expr& index) { return index->args.empty(); };
    if (producer_reduces && (times.at(e) > 1 || !std::ranges::all_of(point, is_plain))) return std::nullopt;
    points[point] = std::max(points[point], times.at(e));
  }
  double count = 0;
  for (const auto& entry : points) count += entry.second * static_cast<double>(consumer.points());
  return count;
}

Node inline_into(const Node& producer, const Node& consumer) {
  const std::vector<TensorRef> outputs = outputs_of(producer);
  const auto rule = [&](const Expr& old, const std::vector<Expr>& args) {
    if (old->op != Op::Read || std::ranges::count(outputs, old->tensor) == 0) return Expr();
    const Origin origin = *origin_of(producer, old->tensor, args);
    return keeping_range(substitute(origin.write->value, origin.point), *old->tensor);
  };
  Node fused = simplify(with_expressions(consumer, rewrite(expressions(consumer), rule)));
  add_origins(fused, producer);
  return fused;
}

/// Reading a converted or moved element costs what reading a stored one does.
bool is_view(const Node& node) {
  return std::ranges::all_of(node.writes, [](const Write& write) {
    const Expr& value =
        write.value->op == Op::Cast && is_integer(write.value->type.scalar) ? write.value[0] : write.value;
    return value->op == Op::Read && cost_of(value) == 1;
  });
}

class Fuser {
 public:
  Fuser(std::vector<Step>& steps, const std::vector<TensorRef>& results, Remarks& remarks)
      : steps_(steps), results_(results), remarks_(remarks), flow_(steps) {}

  void run() {
    std::vector<Step> kept;
    for (Step& step : steps_) {
      if (auto* repeat = std::get_if<Repeat>(&step)) {
        const std::vector<TensorRef> results = nexts_of(*repeat);
Fuser(repeat->body, results, remarks_).run();
      }
      const auto* node = std::get_if<Node>(&step);
      if (node == nullptr || !absorb(*node)) kept.push_back(std::move(step));
    }
    steps_ = std::move(kept);
  }

 private:
  /// The nodes that read what this one writes. None if something else needs it stored.
  std::vector<Node*> consumers_of(const Node& producer) {
    std::vector<Node*> consumers;
    for (const TensorRef& tensor : outputs_of(producer)) {
      if (std::ranges::count(results_, tensor) > 0) return {};
      for (const int position : flow_.consumers(tensor)) {
        auto* consumer = std::get_if<Node>(&steps_[position]);
        if (consumer == nullptr) return {};
        if (std::ranges::count(consumers, consumer) == 0) consumers.push_back(consumer);
      }
    }
    return consumers;
  }

  /// Moves the node's work into its consumers, if that pays.
  bool absorb(const Node& producer) {
    const std::vector<Node*> consumers = consumers_of(producer);
    const std::vector<Expr> body = postorder(expressions(producer));
    if (consumers.empty() || body.size() > max_fused_expressions) return false;
    if (is_pointwise(producer) && inlining_pays(producer, consumers, body)) {
      for (Node* consumer : consumers) *consumer = inline_into(producer, *consumer);
      return true;
    }
    if (consumers.size() > 1 || point_cost(*consumers[0]) * producer.writes.size() > max_fused_expressions)
      return false;
    std::optional<Node> fused = is_pointwise(producer) ? std::nullopt : sink_into(producer, *consumers[0]);
    if (fused) *consumers[0] = std::move(*fused);
    return fused.has_value();
  }

  bool inlining_pays(const Node& producer, const std::vector<Node*>& consumers, const std::vector<Expr>& body) {
    const bool reduces = std::ranges::any_of(body, [](const Expr& e) { return e->reduces; });
    double recomputed = 0;
    for (const Node* consumer : consumers) {
      const std::optional<double> points = points_recomputed(producer, *consumer, reduces);
      if (!points) return false;
      recomputed += *points;
    }
    const auto points = static_cast<double>(producer.points());
    const auto writes = static_cast<double>(producer.writes.size());
    const double cost = is_view(producer) ? writes : point_cost(producer);
    if (recomputed * cost <= points * (cost + store_cost * writes) + recomputed * writes) return true;
    if (points > 1 && producer.writes.size() <= 2) {
      remarks_.push_back(
          {producer.location(), fmt::format("'{}' is stored: fusing it would compute it {:.3g} times over",
                                            producer.name, recomputed / points)});
    }
    return false;
  }

  std::vector<Step>& steps_;
  const std::vector<TensorRef>& results_;
  Remarks& remarks_;
  Dataflow flow_;
};

}  // namespace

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
      if (axis.extent != tensor->shape[d] || (e[d] != axis.index && axis.extent > 1)) return std::nullopt;
    }
    if (tensor->complex && e[rank]->op != Op::Const) return std::nullopt;
  }
  ExprMap written;
  for (const Write& write : producer.writes) {
    if (write.accumulate || (tensor->complex && write.indices.back()->op != Op::Const)) return std::nullopt;
    written[read(tensor, write.indices)] = keeping_range(write.value, *tensor);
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
  add_origins(fused, consumer);
  return simplify(fused);
}

Graph fuse(Graph graph, Remarks& remarks) {
  Fuser(graph.steps, graph.outputs, remarks).run();
  return graph;
}

}  // namespace kc
