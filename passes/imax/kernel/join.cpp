#include "passes/imax/kernel/join.h"

#include <algorithm>

#include "passes/imax/kernel/synthesize.h"
#include "passes/merge.h"

namespace kc::imax::kernel {
namespace {

bool shares_tensor(const std::vector<TensorRef>& a, const std::vector<TensorRef>& b) {
  return std::ranges::find_first_of(a, b) != a.end();
}

bool inline_into_readers(std::vector<MappedNode>& nodes, size_t index, const Options& options) {
  const MappedNode& producer = nodes[index];
  std::vector<std::pair<size_t, MappedNode>> changed;
  int64_t saved = producer.cycles();
  for (size_t i = index + 1; i < nodes.size(); ++i) {
    if (!shares_tensor(outputs_of(producer.node), inputs_of(nodes[i].node))) continue;
    const auto fused = nodes[i].mappings.size() == 1 ? inlined(producer.node, nodes[i].node) : std::nullopt;
    // Transfers may overlap the array, and copies may share work.
    if (fused && ideal_cycles(*fused, options) > 2 * (saved + nodes[i].cycles())) return false;
    const auto mapped = fused ? as_one_block(*fused, options) : std::nullopt;
    if (!mapped) return false;
    saved += nodes[i].cycles() - mapped->cycles();
    if (saved <= 0) return false;
    changed.emplace_back(i, *mapped);
  }
  for (auto& [i, mapped] : changed) nodes[i] = std::move(mapped);
  return !changed.empty();
}

bool put_beside_next(std::vector<MappedNode>& nodes, size_t index, const Options& options) {
  if (index + 1 == nodes.size() || nodes[index + 1].mappings.size() != 1) return false;
  const Node &first = nodes[index].node, &second = nodes[index + 1].node;
  const auto accumulates = [](const Node& node) { return !node.carries.empty() || node.writes[0].accumulate; };
  if (!std::ranges::equal(first.axes, second.axes, {}, &Axis::extent, &Axis::extent) || accumulates(first) ||
      accumulates(second) || shares_tensor(outputs_of(first), inputs_of(second))) {
    return false;
  }
  ExprMap axes;
  for (size_t i = 0; i < first.axes.size(); ++i) axes[second.axes[i].index] = first.axes[i].index;
  Node both = first;
  std::ranges::move(simplify(second, axes).writes, std::back_inserter(both.writes));
  both.name += "+" + second.name;
  const auto mapped = as_one_block(both, options);
  if (!mapped || mapped->cycles() >= nodes[index].cycles() + nodes[index + 1].cycles()) return false;
  nodes[index + 1] = *mapped;
  return true;
}

}  // namespace

std::optional<MappedNode> as_one_block(const Node& node, const Options& options) {
  const auto is_missing = [](const Expr& e) { return missing_operation(e).has_value(); };
  if (std::ranges::any_of(postorder(expressions(node)), is_missing)) return std::nullopt;
  try {
    return MappedNode{node, {map_node(node, options)}};
  } catch (const Unmappable&) {
    return std::nullopt;
  }
}

std::vector<MappedNode> join_blocks(std::vector<MappedNode> nodes, const std::vector<TensorRef>& results,
                                    const Options& options) {
  std::vector<MappedNode> kept;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const bool may_vanish = !shares_tensor(outputs_of(nodes[i].node), results);
    const bool is_joined = nodes[i].mappings.size() == 1 && ((may_vanish && inline_into_readers(nodes, i, options)) ||
                                                             put_beside_next(nodes, i, options));
    if (!is_joined) kept.push_back(std::move(nodes[i]));
  }
  return kept;
}

}  // namespace kc::imax::kernel
