#include "passes/terms/scan_layout.h"

#include <algorithm>
#include <numeric>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "passes/extents.h"
#include "passes/merge.h"
#include "passes/rewrite/scan_in_blocks.h"
#include "passes/rewrite/split_axis.h"

namespace kc::terms {
namespace {

/// The positions of the scan's axes, in the order of its largest operand. Empty if that has the steps last too.
std::vector<size_t> order_of_operand(const Node& scan) {
  const Expr& step = scan.axes.back().index;
  std::vector<Expr> reads = find_all(expressions(scan), Op::Read);
  std::erase_if(reads, [&](const Expr& e) { return !depends_on(e, step); });
  if (reads.empty()) return {};
  const Expr operand = std::ranges::max(reads, {}, [](const Expr& e) { return e->tensor->elements(); });
  const auto place_of = [&](size_t a) {
    const auto moves = [&](const Expr& index) { return depends_on(index, scan.axes[a].index); };
    const auto dimension = std::ranges::find_if(operand->args, moves) - operand->args.begin();
    // An axis that the operand lacks goes just before its last.
    const ptrdiff_t last = operand->tensor->rank() - (operand->tensor->complex ? 2 : 1);
    return std::pair(dimension < operand->tensor->rank() ? 2 * dimension : 2 * last - 1, a);
  };
  std::vector<size_t> order(scan.axes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, place_of);
  return order.back() + 1 == order.size() ? std::vector<size_t>() : order;
}

template <typename T>
std::vector<T> reordered(const std::vector<T>& old, const std::vector<size_t>& order) {
  std::vector<T> result = old;
  for (size_t i = 0; i < order.size(); ++i) result[i] = old[order[i]];
  return result;
}

bool is_plain_scan(const Node& node) {
  const std::vector<Expr> point = indices_of(node.axes);
  const auto names_its_point = [&](const Write& write) {
    return std::ranges::mismatch(point, write.indices).in1 == point.end();
  };
  return !node.carries.empty() && has_whole_axes(node) && sequential_position(node) + 1 == node.axes.size() &&
         std::ranges::all_of(node.writes, names_its_point);
}

/// Nothing if a step that is no node reads it.
std::optional<std::vector<Node*>> readers_of(const TensorRef& tensor, std::vector<Step>& steps) {
  std::vector<Node*> readers;
  for (Step& step : steps) {
    if (std::ranges::count(inputs_of(step), tensor) == 0) continue;
    if (readers.emplace_back(std::get_if<Node>(&step)) == nullptr) return std::nullopt;
  }
  return readers;
}

/// Whether its one reader could be the scan's epilogue, if the steps were stored from the last to the first.
bool is_read_backwards(const TensorRef& tensor, int dimension, const std::vector<Node*>& readers) {
  if (readers.size() != 1 || !is_pointwise(*readers[0]) || has_reduction(*readers[0])) return false;
  return std::ranges::all_of(find_all(expressions(*readers[0]), Op::Read), [&](const Expr& e) {
    return e->tensor != tensor || simplify(extent_of(*tensor, dimension) - 1 - e[dimension])->op == Op::Var;
  });
}

void lay_as_operands(Node& scan, std::vector<Step>& steps, const std::vector<TensorRef>& results) {
  const std::vector<TensorRef> outputs = outputs_of(scan);
  const auto is_free = [&](const TensorRef& t) { return std::ranges::count(results, t) == 0 && readers_of(t, steps); };
  if (!std::ranges::all_of(outputs, is_free)) return;
  const std::vector<size_t> order = order_of_operand(scan);
  const int steps_at = static_cast<int>(scan.axes.size()) - 1;
  scan.axes = reordered(scan.axes, order);
  for (const TensorRef& old : outputs) {
    std::vector<Node*> users = *readers_of(old, steps);
    const bool reverses = !is_running_sum(scan) && is_read_backwards(old, steps_at, users);
    if (order.empty() && !reverses) continue;
    const TensorRef turned = make_tensor(with_extents(*old, reordered(extents_of(*old), order)));
    users.push_back(&scan);
    for (Node* user : users) {
      *user = redirect(*user, old, turned, [&](std::vector<Expr> indices) {
        if (reverses) indices[steps_at] = simplify(extent_of(*old, steps_at) - 1 - indices[steps_at]);
        return reordered(indices, order);
      });
    }
  }
}

}  // namespace

void lay_scans_as_operands(std::vector<Step>& steps, const std::vector<TensorRef>& results) {
  for (Step& step : steps) {
    if (auto* scan = std::get_if<Node>(&step); scan != nullptr && is_plain_scan(*scan))
      lay_as_operands(*scan, steps, results);
  }
}

}  // namespace kc::terms
