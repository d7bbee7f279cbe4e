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

/// Each fusion rewrites a body, so the more steps a graph has, the smaller its bodies must stay.
size_t largest_body(size_t steps) { return std::clamp<size_t>(300'000 / (steps + 1), 48, 1500); }

constexpr size_t max_streams = 32;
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

/// Whether the node finds the place of some access from a value of the tensor.
bool indexes_with(const Node& node, const TensorRef& tensor) {
  std::vector<Expr> indices;
  for (const Write& write : node.writes) indices.insert(indices.end(), write.indices.begin(), write.indices.end());
  for (const Expr& e : postorder(expressions(node))) {
    if (e->op == Op::Read) indices.insert(indices.end(), e->args.begin(), e->args.end());
    if (e->op == Op::Reduce) indices.insert(indices.end(), {e[1], e[2]});
  }
  return std::ranges::any_of(postorder(indices), [&](const Expr& e) { return e->tensor == tensor; });
}

/// The front end may know a tighter range than the expression shows, and the consumer's reads may rely on it.
Expr keeping_range(const Expr& value, const TensorRef& tensor, const Node& consumer) {
  const Range known = tensor->values.value_or(value->range);
  if (value->range.within(known) || !is_integer(tensor->element) || !indexes_with(consumer, tensor)) return value;
  return minimum(maximum(value, constant(value->type, known.lo)), constant(value->type, known.hi));
}

void add_origins(Node& node, const Node& from) {
  for (const Location& location : from.origins) {
    if (std::ranges::count(node.origins, location) == 0) node.origins.push_back(location);
  }
}

/// The axis that the vectoriser may unroll around its vectors, if any. A last axis of a few channels joins the vectors.
Expr row_axis(const Node& node) {
  const size_t inner = !node.axes.empty() && node.axes.back().extent <= 4 ? 2 : 1;
  return node.axes.size() > inner && node.carries.empty() ? node.axes[node.axes.size() - inner - 1].index : Expr();
}

struct Demand {
  double reads = 0;
  double computed = 0;  ///< Fewer than the reads where neighbouring rows, computed together, share points.
};

/// Adds how many points of the producer the consumer takes. False if it cannot compute them itself.
bool add_demand(const Node& producer, const Node& consumer, bool producer_reduces, int unrolled_rows, Demand& demand) {
  const std::vector<TensorRef> outputs = outputs_of(producer);
  const std::vector<Expr> roots = expressions(consumer);
  const auto times = evaluations(roots);
  const Expr row = row_axis(consumer);
  std::set<std::vector<Expr>> points;
  std::set<std::vector<Expr>> columns;
  for (const Expr& e : find_all(roots, Op::Read)) {
    if (std::ranges::count(outputs, e->tensor) == 0) continue;
    const std::optional<Origin> origin = origin_of(producer, e->tensor, e->args);
    if (!origin) return false;
    std::vector<Expr> point;
    for (const Axis& axis : producer.axes) {
      if (origin->point.contains(axis.index)) point.push_back(origin->point.at(axis.index));
    }
    // A reduction keeps its register tile only if it is still read in order, outside other reductions.
    const auto is_plain = [](const Expr& index) { return index->args.empty(); };
    if (producer_reduces && (times.at(e) > 1 || !std::ranges::all_of(point, is_plain))) return false;
    if (!points.insert(point).second) continue;
    std::erase_if(point, [&](const Expr& index) {
      return row && times.at(e) == 1 && !index->reads_memory && depends_on(index, row);
    });
    const double count = times.at(e) * static_cast<double>(consumer.points());
    demand.reads += count;
    demand.computed += columns.insert(point).second ? count : count / unrolled_rows;
  }
  return true;
}

Node inline_into(const Node& producer, const Node& consumer) {
  const std::vector<TensorRef> outputs = outputs_of(producer);
  const auto rule = [&](const Expr& old, const std::vector<Expr>& args) {
    if (old->op != Op::Read || std::ranges::count(outputs, old->tensor) == 0) return Expr();
    const Origin origin = *origin_of(producer, old->tensor, args);
    return keeping_range(substitute(origin.write->value, origin.point), old->tensor, consumer);
  };
  Node fused = simplify(with_expressions(consumer, rewrite(expressions(consumer), rule)));
  add_origins(fused, producer);
  return fused;
}

/// One node with the writes of both, if they have the same points and the consumer reads only its own.
std::optional<Node> side_by_side(const Node& producer, const Node& consumer, size_t largest) {
  if (!is_pointwise(producer) || !is_pointwise(consumer) ||
      !std::ranges::equal(producer.axes, consumer.axes, {}, &Axis::extent, &Axis::extent)) {
    return std::nullopt;
  }
  ExprMap point;
  for (size_t a = 0; a < producer.axes.size(); ++a) point[producer.axes[a].index] = consumer.axes[a].index;
  const Node moved = simplify(producer, point);
  ExprMap written;
  for (const Write& write : moved.writes)
    written[read(write.tensor, write.indices)] = keeping_range(write.value, write.tensor, consumer);
  Node both = with_expressions(consumer, substitute(expressions(consumer), written));
  both.writes.insert(both.writes.end(), moved.writes.begin(), moved.writes.end());
  const std::vector<TensorRef> outputs = outputs_of(producer);
  const std::vector<Expr> body = postorder(expressions(both));
  const auto is_obstacle = [&](const Expr& e) { return e->reduces || std::ranges::count(outputs, e->tensor) > 0; };
  if (body.size() > largest || std::ranges::any_of(body, is_obstacle)) return std::nullopt;
  add_origins(both, producer);
  return both;
}

/// Reading a converted or moved element costs what reading a stored one does.
bool is_view(const Node& node) {
  return std::ranges::all_of(node.writes, [](const Write& write) {
    const Expr& value =
        write.value->op == Op::Cast && is_integer(write.value->type.scalar) ? write.value[0] : write.value;
    return value->op == Op::Read && cost_of(value) == 1;
  });
}

/// Whether a view's rows are columns of what it reads, so that reading through it takes shuffles or gathers.
bool is_turned(const Node& view) {
  const Write& write = view.writes[0];
  const auto moves = [](const Expr& index) { return index->op != Op::Const; };
  const auto along = std::find_if(write.indices.rbegin(), write.indices.rend(), moves);
  const std::vector<Expr>& from = (write.value->op == Op::Read ? write.value : write.value[0])->args;
  const auto inner = std::find_if(from.rbegin(), from.rend(), moves);
  return along != write.indices.rend() && depends_on(write.value, *along) && !depends_on(*inner, *along);
}

class Fuser {
 public:
  Fuser(std::vector<Step>& steps, const std::vector<TensorRef>& results, const Machine& machine, Remarks& remarks)
      : steps_(steps), results_(results), machine_(machine), remarks_(remarks), flow_(steps) {}

  void run() {
    std::vector<Step> kept;
    for (Step& step : steps_) {
      if (auto* repeat = std::get_if<Repeat>(&step)) {
        const std::vector<TensorRef> results = nexts_of(*repeat);
        Fuser(repeat->body, results, machine_, remarks_).run();
      }
      const auto* node = std::get_if<Node>(&step);
      position_ = static_cast<int>(&step - steps_.data());
      const size_t remarks_before = remarks_.size();
      if (node != nullptr && (absorb(*node) || share_loop(*node))) {
        remarks_.resize(remarks_before);  // It is not a stored node after all.
      } else {
        kept.push_back(std::move(step));
      }
    }
    steps_ = std::move(kept);
  }

 private:
  [[nodiscard]] std::vector<int> readers_after(const TensorRef& tensor, int position) const {
    std::vector<int> readers = flow_.consumers(tensor);
    std::erase_if(readers, [&](int reader) { return reader <= position; });
    return readers;
  }

  /// Moves the node's writes into its first consumer, which then has their values in registers.
  bool share_loop(const Node& producer) {
    auto first = static_cast<int>(steps_.size());
    for (const TensorRef& tensor : outputs_of(producer)) {
      for (const int reader : readers_after(tensor, position_)) first = std::min(first, reader);
    }
    auto* consumer = machine_.has_caches && first < steps_.size() ? std::get_if<Node>(&steps_[first]) : nullptr;
    std::optional<Node> both =
        consumer != nullptr ? side_by_side(producer, *consumer, largest_body(steps_.size())) : std::nullopt;
    if (!both) return false;
    std::erase_if(both->writes, [&](const Write& write) {
      return std::ranges::count(results_, write.tensor) == 0 && readers_after(write.tensor, first).empty();
    });
    if (both->writes.empty() || both->writes.size() > max_streams) return false;
    *consumer = std::move(*both);
    return true;
  }

  /// The nodes that read what this one writes. None if something else needs it stored.
  std::vector<Node*> consumers_of(const Node& producer) {
    std::vector<Node*> consumers;
    for (const TensorRef& tensor : outputs_of(producer)) {
      if (std::ranges::count(results_, tensor) > 0) return {};
      for (const int position : readers_after(tensor, position_)) {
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
    if (consumers.empty() || body.size() > largest_body(steps_.size())) return false;
    if (is_pointwise(producer) && inlining_pays(producer, consumers)) {
      for (Node* consumer : consumers) *consumer = inline_into(producer, *consumer);
      return true;
    }
    if (consumers.size() > 1 || point_cost(*consumers[0]) * producer.writes.size() > largest_body(steps_.size()))
      return false;
    std::optional<Node> fused = is_pointwise(producer) ? std::nullopt : sink_into(producer, *consumers[0]);
    if (fused) *consumers[0] = std::move(*fused);
    return fused.has_value();
  }

  bool inlining_pays(const Node& producer, const std::vector<Node*>& consumers) {
    const bool reduces = has_reduction(producer);
    const int unrolled_rows = machine_.has_caches && machine_.vector_registers > 16 ? 4 : 1;
    Demand demand;
    for (const Node* consumer : consumers) {
      if (!add_demand(producer, *consumer, reduces, unrolled_rows, demand)) return false;
    }
    const auto points = static_cast<double>(producer.points());
    const auto writes = static_cast<double>(producer.writes.size());
    const double cost = is_view(producer) ? writes * (is_turned(producer) ? 2 : 1) : point_cost(producer);
    if (demand.computed * cost <= points * (cost + store_cost * writes) + demand.reads * writes) return true;
    if (points > 1 && producer.writes.size() <= 2) {
      remarks_.push_back(
          {producer.location(), fmt::format("'{}' is stored: fusing it would compute it {:.3g} times over",
                                            producer.name, demand.computed / points)});
    }
    return false;
  }

  std::vector<Step>& steps_;
  const std::vector<TensorRef>& results_;
  const Machine& machine_;
  Remarks& remarks_;
  Dataflow flow_;
  int position_ = 0;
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
    written[read(tensor, write.indices)] = keeping_range(write.value, tensor, consumer);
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

std::optional<Node> inlined(const Node& producer, const Node& consumer) {
  const bool reduces = has_reduction(producer);
  if (Demand demand; !is_pointwise(producer) || !add_demand(producer, consumer, reduces, 1, demand))
    return std::nullopt;
  return inline_into(producer, consumer);
}

Graph fuse(Graph graph, Remarks& remarks, const Machine& machine) {
  Fuser(graph.steps, graph.outputs, machine, remarks).run();
  return graph;
}

}  // namespace kc
