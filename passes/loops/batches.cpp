#include "passes/loops/batches.h"

#include <algorithm>
#include <unordered_set>

#include "ir/bounds.h"
#include "passes/extents.h"
#include "passes/rewrite/unroll.h"

namespace kc::loops {
namespace {

/// A longer row fills most of its own vectors.
constexpr int64_t longest_row = 20;
constexpr int64_t least_items = 32;

template <typename T>
std::vector<T> with_first_last(std::vector<T> list) {
  std::ranges::rotate(list, list.begin() + 1);
  return list;
}

/// Finds the tensors that have an item for each point of the batch, and turns them.
class Batch {
 public:
  explicit Batch(Expr items) : items_(std::move(items)) {}

  /// False if a point may touch another's item.
  bool survey(const Repeat& loop) {
    if (loop.condition || first_of(loop.counter)->reads_memory || end_of(loop.counter)->reads_memory) return false;
    for (const Carried& carried : loop.carried) {
      for (const TensorRef& version : {carried.initial, carried.current, carried.next, carried.result}) {
        if (!take(version)) return false;
      }
    }
    return std::ranges::all_of(loop.body, [&](const Step& step) {
      if (const auto* inner = std::get_if<Repeat>(&step)) return survey(*inner);
      updates = updates || std::holds_alternative<Update>(step);
      return node_of(step) != nullptr && survey(*node_of(step));
    });
  }

  /// Whether the survey has met no read of a turned tensor from outside its point's own item.
  [[nodiscard]] bool is_closed() const {
    return std::ranges::none_of(shared_, [&](const TensorRef& tensor) { return turned.contains(tensor); });
  }

  [[nodiscard]] Repeat turn(Repeat loop) const {
    for (Carried& carried : loop.carried) {
      for (TensorRef* version : {&carried.initial, &carried.current, &carried.next, &carried.result}) {
        *version = turned.at(*version);
      }
    }
    for (Step& step : loop.body) {
      if (auto* inner = std::get_if<Repeat>(&step)) *inner = turn(std::move(*inner));
      if (auto* update = std::get_if<Update>(&step)) update->old = turned.at(update->old);
      Node* node = node_of(step);
      if (node == nullptr) continue;
      for (const auto& tensors : {inputs_of(*node), outputs_of(*node)}) {
        for (const TensorRef& tensor : tensors) {
          if (turned.contains(tensor)) *node = redirect(*node, tensor, turned.at(tensor), with_first_last<Expr>);
        }
      }
      node->axes = with_first_last(std::move(node->axes));
    }
    return loop;
  }

  TensorMap turned;
  bool updates = false;

 private:
  bool take(const TensorRef& tensor) {
    if (tensor->rank() == 0 || extent_of(*tensor, 0) != items_ || tensor->role == Role::Table) return false;
    if (turned.contains(tensor)) return true;
    Tensor other = with_extents(*temporary_like(*tensor), with_first_last(extents_of(*tensor)));
    other.complex = false;
    turned[tensor] = make_tensor(std::move(other));
    return true;
  }

  bool survey(const Node& node) {
    if (node.axes.empty() || !node.carries.empty()) return false;
    const Axis& items = node.axes[0];
    if (!is_whole(items) || end_of(items) != items_ || items.kind != AxisKind::Parallel ||
        bounds_depend_on(node, items.index)) {
      return false;
    }
    for (const Expr& e : find_all(expressions(node), Op::Read)) {
      if (e->args.empty() || e[0] != items.index || !take(e->tensor)) shared_.insert(e->tensor);
    }
    return std::ranges::all_of(node.writes, [&](const Write& write) {
      return take(write.tensor) && write.indices[0] == items.index && !write.accumulate;
    });
  }

  Expr items_;
  std::unordered_set<TensorRef> shared_;
};

}  // namespace

std::optional<std::vector<Step>> with_batch_last(const Repeat& loop) {
  if (loop.carried.empty()) return std::nullopt;
  const Tensor& largest =
      *std::ranges::max(loop.carried, {}, [](const Carried& c) { return c.result->elements(); }).result;
  if (largest.rank() < 2 || largest.shape[0] < least_items || largest.shape.back() > longest_row) return std::nullopt;
  Batch batch(extent_of(largest, 0));
  if (!batch.survey(loop) || !batch.is_closed() || !batch.updates) return std::nullopt;
  const auto copy = [&](const TensorRef& tensor, bool is_back) {
    const TensorRef other = temporary_like(*tensor);
    const Node plain = is_back ? copy_node(other, tensor, loop.location) : copy_node(tensor, other, loop.location);
    return redirect(plain, other, batch.turned.at(tensor), with_first_last<Expr>);
  };
  std::vector<Step> steps;
  for (const TensorRef& input : inputs_of(Step(loop))) {
    if (batch.turned.contains(input)) steps.emplace_back(copy(input, false));
  }
  steps.emplace_back(batch.turn(loop));
  for (const Carried& carried : loop.carried) steps.emplace_back(copy(carried.result, true));
  return steps;
}

}  // namespace kc::loops
