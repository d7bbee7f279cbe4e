#include "passes/cpu/joined_stages.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "passes/cost.h"

namespace kc::cpu {
namespace {

/// In instructions. Heavier stages would not fit the registers together.
constexpr double most_point_cost = 16;

bool is_light(const Node& node) {
  return node.writes.size() == 1 && node.carries.empty() && !has_reduction(node) && point_cost(node) <= most_point_cost;
}

}  // namespace

std::optional<Node> joined_last_stages(const Pipeline& pipeline, const Node& producer, const Node& consumer,
                                       const Expr& row, const Expr& turn) {
  const Pipeline::Stage& first = pipeline.stages[pipeline.stages.size() - 2];
  const Expr& own_row = pipeline.stages.back().axis.index;
  if (!is_light(producer) || !is_light(consumer) || producer.axes.size() != consumer.axes.size() ||
      producer.axes[0].index != first.axis.index || consumer.axes[0].index != own_row ||
      producer.writes[0].tensor->element != consumer.writes[0].tensor->element || sharing_distance(first) > 0) {
    return std::nullopt;
  }
  ExprMap point;
  for (size_t a = 1; a < producer.axes.size(); ++a) {
    const Axis& axis = consumer.axes[a];
    if (first_of(producer.axes[a]) != first_of(axis) || end_of(producer.axes[a]) != end_of(axis)) return std::nullopt;
    point[producer.axes[a].index] = axis.index;
  }
  const auto produced_at = [&](const Expr& at) {
    point[first.axis.index] = at;
    return simplify(producer, point).writes[0];
  };
  Node joined = consumer;
  joined.axes.erase(joined.axes.begin());
  joined.writes.clear();
  ExprMap known;
  for (int64_t k = first.trail; k < first.lead + pipeline.step; ++k) {
    const Write write = produced_at(row + k);
    const bool is_new = k >= first.lead;
    known[read(write.tensor, write.indices)] =
        is_new ? write.value : read(write.tensor, produced_at(row + turn + k).indices);
    if (is_new) joined.writes.push_back(write);
  }
  for (int64_t k = 0; k < pipeline.step; ++k) {
    Write write = simplify(consumer, {{own_row, row + k}}).writes[0];
    const auto is_unknown = [&](const Expr& e) { return e->tensor == producer.writes[0].tensor && !known.contains(e); };
    if (std::ranges::any_of(find_all({write.value}, Op::Read), is_unknown)) return std::nullopt;
    write.value = substitute(write.value, known);
    joined.writes.insert(joined.writes.begin() + k, std::move(write));
  }
  return joined;
}

}  // namespace kc::cpu
