// Nodes are joined if their blocks then take fewer cycles, which only a search for their mappings can tell. A search
// takes as long as its block is large, and hundreds of nodes may stand side by side in one. So after a streak of those
// that paid, several are tried in one search.
#include "passes/imax/kernel/join.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "ir/dataflow.h"
#include "passes/imax/kernel/precedents.h"
#include "passes/imax/kernel/synthesize.h"
#include "passes/merge.h"
#include "passes/tile/grouping.h"

namespace kc::imax::kernel {
namespace {

std::vector<kc::Step> steps_of(const std::vector<MappedNode>& nodes) {
  std::vector<kc::Step> steps(nodes.size());
  std::ranges::transform(nodes, steps.begin(), &MappedNode::node);
  return steps;
}

bool inline_into(const std::set<int>& readers, const MappedNode& producer, std::vector<MappedNode>& nodes,
                 Precedents& precedents) {
  std::vector<std::pair<int, MappedNode>> changed;
  int64_t saved = producer.cycles();
  for (const int i : readers) {
    const auto fused = nodes[i].mappings.size() == 1 ? inlined(producer.node, nodes[i].node) : std::nullopt;
    const auto mapped = fused ? precedents.map_within(*fused, saved + nodes[i].cycles()) : std::nullopt;
    if (!mapped) return false;
    saved += nodes[i].cycles() - mapped->cycles();
    changed.emplace_back(i, *mapped);
  }
  for (auto& [i, mapped] : changed) nodes[i] = std::move(mapped);
  return !changed.empty();
}

/// Without the nodes that are cheaper inside all of their readers.
std::vector<MappedNode> inline_producers(std::vector<MappedNode> nodes, const std::vector<TensorRef>& results,
                                         Precedents& precedents) {
  const Dataflow flow(steps_of(nodes));
  std::vector<MappedNode> kept;
  for (MappedNode& producer : nodes) {
    std::set<int> readers;
    bool may_vanish = producer.mappings.size() == 1;
    for (const TensorRef& tensor : outputs_of(producer.node)) {
      for (const int reader : flow.consumers(tensor)) readers.insert(reader);
      may_vanish = may_vanish && std::ranges::count(results, tensor) == 0;
    }
    if (!may_vanish || !inline_into(readers, producer, nodes, precedents)) kept.push_back(std::move(producer));
  }
  return kept;
}

/// How many joins to try at once: half as many as have paid in a row. After a failure it closes in on the last join
/// that pays, by halves.
class Streak {
 public:
  [[nodiscard]] size_t next_batch() const { return joins_ < short_streak ? 1 : std::min(joins_ / 2, most_); }

  /// Joins that are tried together must each gain most of the streak's mean, so that a loss cannot hide among them.
  [[nodiscard]] int64_t least_gain(size_t count) const {
    return count == 1 ? 0 : gain_ / static_cast<int64_t>(joins_) * static_cast<int64_t>(count) * 3 / 4;
  }

  void extend(size_t count, int64_t gain) {
    joins_ += count;
    gain_ += gain;
  }
  void fail(size_t count) { most_ = std::max<size_t>(1, count / 2); }

 private:
  static constexpr size_t short_streak = 8;
  size_t joins_ = 0;
  int64_t gain_ = 0;  ///< In cycles.
  size_t most_ = SIZE_MAX;
};

bool can_stand_beside(const MappedNode& first, const MappedNode& second) {
  const auto can_share = [](const MappedNode& one) {
    return one.mappings.size() == 1 && one.node.carries.empty() && !one.node.writes[0].accumulate;
  };
  if (!can_share(first) || !can_share(second)) return false;
  std::vector<int64_t> extents = extents_of(first.node.axes), others = extents_of(second.node.axes);
  if (extents.size() > 1 && extents.size() == others.size()) {
    // The stores of a window share a row.
    const int64_t common = std::gcd(extents.back(), others.back());
    if (std::max(extents.back(), others.back()) <= columns * common) extents.back() = others.back();
  }
  return extents == others;
}

/// The node with a last axis of that extent, each of whose points does the work of several.
Node written_out(const Node& node, int64_t extent) {
  const Axis& whole = node.axes.back();
  if (whole.extent == extent) return node;
  Node result = node;
  result.axes.back() = make_axis(whole.index->name, extent);
  result.writes.clear();
  for (int64_t start = 0; start < whole.extent; start += extent) {
    std::ranges::move(simplify(node, {{whole.index, result.axes.back().index + start}}).writes,
                      std::back_inserter(result.writes));
  }
  return result;
}

/// The writes of two nodes that have one shape, but for their last axes.
Node beside(Node first, Node second) {
  if (!first.axes.empty()) {
    const int64_t common = std::gcd(first.axes.back().extent, second.axes.back().extent);
    first = written_out(first, common);
    second = written_out(second, common);
  }
  ExprMap axes;
  for (size_t i = 0; i < first.axes.size(); ++i) axes[second.axes[i].index] = first.axes[i].index;
  std::ranges::move(simplify(second, axes).writes, std::back_inserter(first.writes));
  first.name += "+" + second.name;
  return first;
}

/// Grows the block of the node `last` by those that it does not read, where that pays. Each round takes the offers that
/// are decided as they were, and tries the next batch of new ones.
tile::Members fill_block(const tile::Grouping& grouping, int last, std::vector<MappedNode>& nodes,
                         Precedents& precedents) {
  MappedNode& block = nodes[last];
  std::unordered_map<int, bool> pays;
  for (Streak streak;;) {
    std::vector<int> batch;
    tile::Members members = grouping.grow(last, [&](const tile::Offer& offer) {
      if (pays.contains(offer.step)) return pays.at(offer.step);
      if (batch.size() == streak.next_batch() || offer.feeds || !can_stand_beside(nodes[offer.step], block))
        return false;
      batch.push_back(offer.step);
      return true;
    });
    if (batch.empty()) return members;

    Node added = nodes[batch[0]].node;
    for (const int step : std::span(batch).subspan(1)) added = beside(nodes[step].node, added);
    int64_t apart = block.cycles();
    for (const int step : batch) apart += nodes[step].cycles();
    auto together = precedents.map_within(beside(added, block.node), apart - streak.least_gain(batch.size()));
    if (together) {
      streak.extend(batch.size(), apart - together->cycles());
      block = std::move(*together);
      for (const int step : batch) pays[step] = true;
    } else if (batch.size() > 1) {
      streak.fail(batch.size());
    } else {
      pays[batch[0]] = false;
    }
  }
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
  Precedents precedents(options);
  nodes = inline_producers(std::move(nodes), results, precedents);
  const std::vector<kc::Step> steps = steps_of(nodes);
  tile::Grouping grouping(steps, results);
  std::vector<MappedNode> blocks;
  while (const std::optional<int> last = grouping.last_free()) {
    grouping.close(fill_block(grouping, *last, nodes, precedents));
    blocks.push_back(std::move(nodes[*last]));
  }
  std::ranges::reverse(blocks);
  // Two producers that did not pay for their inlining singly may do so together.
  return blocks.size() == nodes.size() ? blocks : inline_producers(std::move(blocks), results, precedents);
}

}  // namespace kc::imax::kernel
