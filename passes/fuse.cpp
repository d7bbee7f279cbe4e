#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>
#include <utility>

#include "ir/bounds.h"
#include "ir/dataflow.h"
#include "ir/simplify.h"
#include "passes/cost.h"
#include "passes/merge.h"
#include "passes/prepare.h"
#include "passes/rewrite/unroll.h"
#include "passes/rewrite/within_sizes.h"
#include "passes/terms/padding.h"
#include "passes/tile/dependence.h"
#include "passes/tile/in_place.h"
#include "passes/vector/siblings.h"

namespace kc {
namespace {

/// Each fusion rewrites a body, so the more steps a graph has, the smaller its bodies must stay.
size_t largest_body(size_t steps) { return std::clamp<size_t>(300'000 / (steps + 1), 48, 1500); }

constexpr size_t max_streams = 32;
constexpr double store_cost = 2;
/// In instructions. A cheaper point gains little from the vectors and tiles of a loop of its own.
constexpr double least_tiled_cost = 32;

size_t size_of(const Node& node) { return postorder(expressions(node)).size(); }

/// The axis that the vectoriser may unroll around its vectors, if any. A last axis of a few channels joins the vectors.
Expr row_axis(const Node& node) {
  const size_t inner = !node.axes.empty() && node.axes.back().extent <= 4 ? 2 : 1;
  return node.axes.size() > inner && node.carries.empty() ? node.axes[node.axes.size() - inner - 1].index : Expr();
}

/// Reading a converted or moved element costs what reading a stored one does.
bool is_view(const Node& node) {
  return std::ranges::all_of(node.writes, [](const Write& write) {
    const Expr& value =
        write.value->op == Op::Cast && is_integer(write.value->type.scalar) ? write.value[0] : write.value;
    return value->op == Op::Read && cost_of(value) == 1;
  });
}

/// Whether a view's rows are columns of what it reads, or skip elements, so that reading through it takes shuffles or
/// gathers.
bool is_turned(const Node& view) {
  const Write& write = view.writes[0];
  const auto moves = [](const Expr& index) { return index->op != Op::Const; };
  const auto along = std::find_if(write.indices.rbegin(), write.indices.rend(), moves);
  const std::vector<Expr>& from = (write.value->op == Op::Read ? write.value : write.value[0])->args;
  const auto inner = std::find_if(from.rbegin(), from.rend(), moves);
  if (along == write.indices.rend() || !depends_on(write.value, *along)) return false;
  const Tensor& source = *(write.value->op == Op::Read ? write.value : write.value[0])->tensor;
  const bool takes_a_field = !source.complex && source.stride(static_cast<int>(from.rend() - inner) - 1) > 1;
  if (takes_a_field && along == write.indices.rbegin()) return true;
  const Expr& unclamped = (*inner)->op == Op::Min ? (*inner)[0] : *inner;
  return !depends_on(*inner, *along) || linear_form(unclamped).coefficient(*along) > 1;
}

/// Of reading one element through a view. One that wraps around takes gathers only near its seam.
double cost_through(const Node& view) {
  constexpr double wrapping_cost = 1.0625;
  const auto wraps = [](const Expr& e) {
    return e->tensor->role != Role::Table && !e->args.empty() && e->args.back()->op == Op::Mod;
  };
  return is_turned(view) ? 2 : std::ranges::any_of(find_all(expressions(view), Op::Read), wraps) ? wrapping_cost : 1;
}

/// A node that others are fused into. Each fusion rewrites its whole body, so when they are many, they go in by batches
/// that double. What waits reads no later producer, so the uses of those stay the same meanwhile.
class Consumer {
 public:
  explicit Consumer(Node& node) : node_(node) {}

  void take(const Node& producer) {
    constexpr size_t taken_singly = 32;
    waiting_.push_back(producer);
    ++taken_;
    if (taken_ <= taken_singly || 2 * waiting_.size() >= taken_) settle();
  }

  Node& settle() {
    if (!waiting_.empty()) replace(inline_into(std::exchange(waiting_, {}), node_));
    return node_;
  }

  /// Needs: nothing waiting.
  void replace(Node node) {
    node_ = std::move(node);
    survey_.reset();
  }

  const std::vector<Use>& uses_of(const TensorRef& tensor) { return survey().uses[tensor]; }
  /// These three leave out what waits.
  size_t size() { return survey().size; }
  double cost() { return survey().cost; }
  [[nodiscard]] const Node& node() const { return node_; }

 private:
  struct Survey {
    std::unordered_map<TensorRef, std::vector<Use>> uses;
    size_t size;
    double cost;
  };

  Survey& survey() {
    if (!survey_) survey_ = {uses_in(node_), size_of(node_), point_cost(node_)};
    return *survey_;
  }

  Node& node_;
  std::vector<Node> waiting_;
  size_t taken_ = 0;
  std::optional<Survey> survey_;
};

struct Demand {
  double reads = 0;
  double computed = 0;        ///< Fewer than the reads where neighbouring rows, computed together, share points.
  bool takes_digits = false;  ///< It reads several axes as one, along which no register tile could lie.
};

bool is_remainder(const Expr& index) { return !index->reads_memory && !find_all({index}, Op::Mod).empty(); }

/// Whether it gives an array a border, which each of its readers would have again.
bool pads(const Node& node) {
  const auto is_clamped = [&](const Expr& access) {
    return std::ranges::any_of(node.axes, [&](const Axis& axis) { return terms::has_border(access, axis.index); });
  };
  return std::ranges::any_of(find_all(expressions(node), Op::Read), is_clamped);
}

/// How far a row lies from the nearest of the others, up to `most`. Clamped rows are taken for neighbours.
int rows_apart(const Expr& row, const std::vector<Expr>& others, int most) {
  Wide gap = most;
  for (auto other = others.rbegin(); row && other != others.rend() && gap > 1; ++other) {
    const Wide step = as_integer(simplify(row - *other)).value_or(1);
    gap = std::min(gap, std::max({step, -step, Wide{1}}));
  }
  return static_cast<int>(gap);
}

/// Adds how many points of the producer the consumer takes. False if it cannot compute them itself.
bool add_demand(const Node& producer, Consumer& consumer, int unrolled_rows, Demand& demand) {
  const Expr row = row_axis(consumer.node());
  std::set<std::vector<Expr>> points;
  std::map<std::vector<Expr>, std::vector<Expr>> columns;  // The rows that are taken of each.
  for (const TensorRef& tensor : outputs_of(producer)) {
    for (const Use& use : consumer.uses_of(tensor)) {
      std::optional<std::vector<Expr>> point = point_for(producer, use);
      if (!point) return false;
      if (!points.insert(*point).second) continue;
      demand.takes_digits = demand.takes_digits || std::ranges::any_of(*point, is_remainder);
      Expr own_row;
      std::erase_if(*point, [&](const Expr& index) {
        const bool is_row = row && use.times == 1 && !index->reads_memory && depends_on(index, row);
        if (is_row) own_row = index;
        return is_row;
      });
      const double count = use.times * static_cast<double>(consumer.node().points());
      demand.reads += count;
      std::vector<Expr>& rows = columns[*point];
      demand.computed += count * rows_apart(own_row, rows, unrolled_rows) / unrolled_rows;
      if (own_row) rows.push_back(own_row);
    }
  }
  return true;
}

/// Visits the steps of one scope in order, and moves each node into later ones where it can.
class Fuser {
 public:
  Fuser(std::vector<Step>& steps, const std::vector<TensorRef>& results, const Machine& machine, Remarks& remarks)
      : steps_(steps),
        results_(results.begin(), results.end()),
        machine_(machine),
        remarks_(remarks),
        flow_(steps),
        largest_(largest_body(steps.size())) {
    for (int position = 0; position < std::ssize(steps); ++position) {
      if (const auto* update = std::get_if<Update>(&steps[position])) updaters_.emplace(update->old, position);
      const auto* loop = std::get_if<Repeat>(&steps[position]);
      for (size_t c = 0; loop != nullptr && c < loop->carried.size(); ++c) {
        const Carried& carried = loop->carried[c];
        if (tile::may_not_run(*loop) || tile::is_updated(carried.current, loop->body)) {
          updaters_.emplace(carried.initial, position);
        }
      }
    }
  }

  void run() {
    std::vector<Step> kept;
    for (; position_ < steps_.size(); ++position_) {
      Step& step = steps_[position_];
      if (auto* repeat = std::get_if<Repeat>(&step)) Fuser(repeat->body, nexts_of(*repeat), machine_, remarks_).run();
      Consumer* node = consumer_at(position_);
      if (node != nullptr) node->replace(simplified_within_sizes(node->settle()));
      // With one index, the sums of several products are blocked as one.
      if (node != nullptr && machine_.has_caches) node->replace(simd::with_siblings_joined(node->node()));
      if (!std::holds_alternative<Node>(step) || !move_on(node->node())) kept.push_back(std::move(step));
      consumers_.erase(position_);
    }
    steps_ = std::move(kept);
  }

 private:
  /// Null unless the step is a node or an update.
  Consumer* consumer_at(int position) {
    Node* node = node_of(steps_[position]);
    return node == nullptr ? nullptr : &consumers_.try_emplace(position, *node).first->second;
  }

  [[nodiscard]] std::vector<int> readers_after(const TensorRef& tensor, int position) const {
    std::vector<int> readers = flow_.consumers(tensor);
    std::erase_if(readers, [&](int reader) { return reader <= position; });
    return readers;
  }

  /// Whether later nodes have taken over all of its work.
  bool move_on(const Node& producer) {
    std::set<int> readers;
    bool is_result = false;
    for (const TensorRef& tensor : outputs_of(producer)) {
      for (const int reader : readers_after(tensor, position_)) readers.insert(reader);
      is_result = is_result || results_.contains(tensor);
    }
    if (readers.empty()) return false;
    const auto can_take = [&](int reader) { return may_move(producer, reader); };
    const size_t remarks_before = remarks_.size();
    const bool moved = (!is_result && std::ranges::all_of(readers, can_take) && absorb(producer, readers)) ||
                       (can_take(*readers.begin()) && share_loop(producer, *readers.begin()));
    if (moved) remarks_.resize(remarks_before);  // It is not a stored node after all.
    return moved;
  }

  /// Whether the reader can do the node's work, and that would cost no update a copy of its array.
  bool may_move(const Node& producer, int reader) {
    const auto* update = std::get_if<Update>(&steps_[reader]);
    const std::vector<TensorRef> outputs = outputs_of(producer);
    if (update != nullptr && std::ranges::count(outputs, update->old) > 0) return false;
    const Node* node = node_of(steps_[reader]);
    for (size_t a = 0; node != nullptr && a < node->axes.size() && has_reduction(producer); ++a) {
      for (const Expr& e : find_all({first_of(node->axes[a]), end_of(node->axes[a])}, Op::Read)) {
        if (std::ranges::count(outputs, e->tensor) > 0) return false;
      }
    }
    if (updaters_.empty()) return true;
    return std::ranges::all_of(inputs_of(producer), [&](const TensorRef& input) {
      const auto updater = updaters_.find(input);
      if (updater == updaters_.end() || updater->second > reader || updater->second < position_) return true;
      if (updater->second < reader || update == nullptr) return !input->extents && input->elements() == 1;
      const Node& consumer = consumer_at(reader)->settle();
      const std::optional<Node> fused = inlined(producer, consumer);
      const auto conflicts = [&](const Node& one) {
        Prover facts;
        return tile::conflicting_reads(facts, one, input, update->result()).size();
      };
      return fused && conflicts(*fused) <= conflicts(consumer);
    });
  }

  /// Whether one of the two is scalar code, and the other has more work than that can do while it waits for its
  /// carries.
  [[nodiscard]] bool loses_vectors(const Node& producer, const Node& consumer) const {
    constexpr double most_hidden_cost = 10;
    return machine_.has_caches && is_serial(producer) != is_serial(consumer) &&
           point_cost(is_serial(producer) ? consumer : producer) > most_hidden_cost;
  }

  /// Moves the node's work into its readers, if that pays.
  bool absorb(const Node& producer, const std::set<int>& readers) {
    std::vector<Consumer*> consumers;
    consumers.reserve(readers.size());
    for (const int reader : readers) consumers.push_back(consumer_at(reader));
    if (std::ranges::count(consumers, nullptr) > 0 || size_of(producer) > largest_) return false;
    if (std::ranges::any_of(consumers, [&](Consumer* one) { return loses_vectors(producer, one->node()); }))
      return false;
    if (is_pointwise(producer)) {
      if (!inlining_pays(producer, consumers)) return false;
      for (Consumer* consumer : consumers) consumer->take(producer);
      return true;
    }
    Consumer& consumer = *consumers[0];
    if (!std::holds_alternative<Node>(steps_[*readers.begin()])) return false;
    if (consumers.size() > 1 || consumer.cost() * producer.writes.size() > largest_) return false;
    std::optional<Node> fused = sink_into(producer, consumer.settle());
    if (fused) consumer.replace(std::move(*fused));
    return fused.has_value();
  }

  /// Moves the node's writes into its first reader, which then has their values in registers.
  bool share_loop(const Node& producer, int reader) {
    Consumer* consumer =
        machine_.has_caches && std::holds_alternative<Node>(steps_[reader]) ? consumer_at(reader) : nullptr;
    if (consumer == nullptr || consumer->size() > largest_) return false;
    std::optional<Node> both = side_by_side(producer, consumer->settle());
    if (!both || size_of(*both) > largest_) return false;
    std::erase_if(both->writes, [&](const Write& write) {
      return !results_.contains(write.tensor) && readers_after(write.tensor, reader).empty();
    });
    if (both->writes.empty() || both->writes.size() > max_streams) return false;
    consumer->replace(std::move(*both));
    return true;
  }

  bool inlining_pays(const Node& producer, const std::vector<Consumer*>& consumers) {
    // What follows a stored stage slides through line buffers, one row at a time.
    const bool slides = std::ranges::any_of(inputs_of(producer), [&](const TensorRef& input) {
      return flow_.producer(input) && input->elements() >= producer.points();
    });
    const int unrolled_rows = machine_.has_caches && !slides ? 4 : 1;
    Demand demand;
    for (Consumer* consumer : consumers) {
      if (!add_demand(producer, *consumer, unrolled_rows, demand)) return false;
    }
    const auto points = static_cast<double>(producer.points());
    const auto writes = static_cast<double>(producer.writes.size());
    if (machine_.has_caches && demand.reads >= terms::least_padded_uses * points && pads(producer)) return false;
    if (machine_.has_caches && demand.takes_digits && point_cost(producer) >= least_tiled_cost) return false;
    const double cost = is_view(producer) ? writes * cost_through(producer) : point_cost(producer);
    if (demand.computed * cost <= points * (cost + store_cost * writes) + demand.reads * writes) return true;
    if (points > 1 && producer.writes.size() <= 2) {
      remarks_.push_back(
          {producer.location(), fmt::format("'{}' is stored: fusing it would compute it {:.3g} times over",
                                            producer.name, demand.computed / points)});
    }
    return false;
  }

  std::vector<Step>& steps_;
  std::unordered_set<TensorRef> results_;
  const Machine& machine_;
  Remarks& remarks_;
  Dataflow flow_;
  size_t largest_;
  int position_ = 0;
  std::map<int, Consumer> consumers_;
  std::unordered_map<TensorRef, int> updaters_;  ///< The first step that would write over each tensor.
};

}  // namespace

Graph fuse(Graph graph, Remarks& remarks, const Machine& machine) {
  Fuser(graph.steps, graph.outputs, machine, remarks).run();
  return graph;
}

}  // namespace kc
