// A factorisation or a triangular solve reduces, in each iteration, over what the iterations before it have left. One
// iteration reads each element once, so memory sets its pace. But most of its terms were settled before its block of
// iterations began, and those of a whole block together are a product of matrices:
//
//   for j { a[j <= i < N, j] = a[i, j] - sum[k < j](a[i, k] * a[j, k]);  ... }
//
//   for each block, from J { early[j, J <= i < N] = sum[k < J](a[i, k] * a[j, k]),  for each j of the block at once
//     for j in the block { a[j <= i < N, j] = a[i, j] - (early[j, i] + sum[J <= k < j](a[i, k] * a[j, k]));  ... } }
#include <algorithm>
#include <cmath>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/cost.h"
#include "passes/loops/body.h"
#include "passes/loops/rewrites.h"
#include "passes/rewrite/settle.h"
#include "passes/rewrite/split_reduction.h"
#include "passes/rewrite/temporary.h"
#include "passes/rewrite/unroll.h"

namespace kc::loops {
namespace {

constexpr int64_t least_blocks = 2;
constexpr int64_t dot_rows = 4;

/// The iterations of a block. A longer one reads the early terms less often, but leaves more terms to single
/// iterations, so the best length grows with the root of the loop's.
int64_t block_size(const Axis& counter, const Node& node, const Machine& machine) {
  constexpr double iterations_for_one_vector = 100;
  constexpr int64_t most_vector_pairs = 4;
  const double vectors = std::sqrt(static_cast<double>(counter.extent) / iterations_for_one_vector);
  const Expr reduction = find_all(expressions(node), Op::Reduce)[0];
  const Scalar type = reduction->type.scalar;
  // With no axis but the counter for its lanes, a block needs more vectors to hide the latency of each.
  const bool is_one_row = node.axes.empty() && std::ranges::any_of(find_all({reduction}, Op::Read), [&](const Expr& e) {
                            return depends_on(e, reduction[0]) && !depends_on(e->args.back(), reduction[0]) &&
                                   depends_on(e->args.back(), counter.index);
                          });
  const int64_t pairs = std::clamp<int64_t>(std::lround(vectors / 2), is_one_row ? 2 : 1, most_vector_pairs);
  return 2 * pairs * machine.vector_bytes / std::max(bytes_of(type), 4);
}

/// Whether a step takes dot products of many rows that stay in the cache. Those fill their lanes with terms, so a block
/// need be no more than the rows of a register tile.
bool has_cached_dots(const Step& step, const Machine& machine) {
  const Node* node = node_of(step);
  if (!machine.has_caches || node == nullptr || node->axes.size() != 1 || !has_reduction(*node)) return false;
  const Expr reduction = find_all(expressions(*node), Op::Reduce)[0];
  return std::ranges::all_of(find_all({reduction}, Op::Read), [&](const Expr& e) {
    // Only a triangle is read.
    return !e->args.empty() && e->args.back() == reduction[0] && e->tensor->bytes() / 2 <= machine.far_bytes &&
           !has_dynamic_layout(*e->tensor);
  });
}

/// Whether each operand already serves so many of the node's points, as those of a product of matrices do.
bool shares_operands(const Node& node, const Expr& reduction, int64_t points) {
  return std::ranges::all_of(find_all({reduction}, Op::Read), [&](const Expr& e) {
    const auto shares_it = [&](const Axis& axis) { return axis.extent >= points && !depends_on(e, axis.index); };
    return !depends_on(e, reduction[0]) || std::ranges::any_of(node.axes, shares_it);
  });
}

class Blocker {
 public:
  Blocker(const Repeat& loop, const Body& body, int64_t size, Prover& facts)
      : blocks(loop.counter, size), counter_(loop.counter), body_(body), size_(size), facts_(facts) {}

  /// Moves the early terms of the node's reductions into nodes of their own.
  void split(Node& node) {
    ExprMap totals;
    for (const Expr& reduction : outer_reductions(expressions(node))) {
      if (const Expr total = split(node, reduction)) totals[reduction] = total;
    }
    if (!totals.empty()) node = replaced(node, totals);
  }

  Blocks blocks;
  Steps early_nodes;

 private:
  [[nodiscard]] Expr at_start(const Expr& e) const { return simplify(e, {{counter_.index, blocks.start}}); }

  /// The node's axes over all that they cover in a block. Nothing unless they only shrink as the counter rises.
  [[nodiscard]] std::optional<std::vector<Axis>> widest_axes(const Node& node) const {
    std::vector<Axis> axes = node.axes;
    for (Axis& axis : axes) {
      if (!is_bounded(axis)) continue;
      if (body_.changes(axis.first) || body_.changes(axis.end) || axis.index->range.lo < 0) return std::nullopt;
      if (direction_of(axis.first, counter_.index).value_or(-1) < 0 ||
          direction_of(axis.end, counter_.index).value_or(1) > 0) {
        return std::nullopt;
      }
      axis.first = at_start(axis.first);
      axis.end = at_start(axis.end);
    }
    return axes;
  }

  /// Whether no iteration of the block changes what the early terms of an iteration read.
  bool are_settled(const Node& node, const Expr& early) {
    for (const Expr& e : find_all({early}, Op::Read)) {
      if (body_.locals.contains(e->tensor)) return false;
    }
    const Prover::Scope scope(facts_);
    tile::assume_inside(facts_, blocks.outer);
    for (const auto& [version, variable] : body_.variable_of) {
      for (const tile::Access& access : tile::reads_of(node, version, {early})) {
        for (const Touch& write : body_.touches) {
          if (!write.writes || write.variable != variable) continue;
          const Prover::Scope meeting(facts_);
          const ExprMap others = body_.assume_meeting(facts_, blocks.inner, access, write.access);
          facts_.assume(less(counter_.index, others.at(counter_.index)), false);
          if (facts_.reachable()) return false;
        }
      }
    }
    return true;
  }

  /// A temporary with an element for each iteration of a block and each point.
  [[nodiscard]] Expr place_for(const Node& node, const std::vector<Axis>& axes, Scalar type) const {
    Tensor tensor = *temporary_for(node, ".early", type, {size_});
    std::vector<Expr> extents = {integer(size_)};
    std::vector<Expr> indices = {simplify(counter_.index - blocks.start)};
    for (const Axis& axis : axes) {
      const Expr extent = is_of_sizes(end_of(axis)) ? simplify(maximum(end_of(axis), integer(1)))
                                                    : integer(static_cast<int64_t>(axis.index->range.hi) + 1);
      extents.push_back(extent);
      tensor.shape.push_back(usual_value(extent));
      indices.push_back(axis.index);
    }
    tensor.extents = dynamic_extents(std::move(extents));
    return read(make_tensor(std::move(tensor)), std::move(indices));
  }

  /// What stands in for the reduction, or nothing.
  Expr split(const Node& node, const Expr& reduction) {
    constexpr int64_t most_elements = int64_t{1} << 24;
    const Reduction kind = reduction_of(reduction);
    const Expr& first = reduction[1];
    const Expr& end = reduction[2];
    const std::optional<int> at_first = direction_of(first, counter_.index);
    const std::optional<int> at_end = direction_of(end, counter_.index);
    const bool grows_up = at_first == 0 && at_end == 1;
    const bool grows_down = at_first == -1 && at_end == 0;
    const std::optional<std::vector<Axis>> axes = widest_axes(node);
    if (kind > Reduction::Max || !(grows_up || grows_down) || !axes || !node.carries.empty() || reduction[3]->reduces)
      return {};
    if (shares_operands(node, reduction, size_)) return {};
    const Expr early = with_args(reduction, {reduction[0], at_start(first), at_start(end), reduction[3]});
    const Expr place = place_for(node, *axes, reduction->type.scalar);
    if (body_.changes(first) || body_.changes(end) || place->tensor->elements() > most_elements ||
        !are_settled(node, early))
      return {};

    Node together = helper_of(node, ".early", *axes);
    together.axes.insert(together.axes.begin(), blocks.inner)->kind = AxisKind::Parallel;
    together.writes = {{place->tensor, place->args, early}};
    early_nodes.push_back(rename(settled(together).value_or(together), body_.variable_of));

    const Expr from = grows_up ? simplify(maximum(first, early[2])) : first;
    const Expr to = grows_up ? end : simplify(minimum(end, early[1]));
    const Expr index = variable_around(reduction[0]->name, reduction[0]->range, usual_value(from) + size_ / 2);
    const Expr late = reduce(kind, index, from, to, {substitute(reduction[3], {{reduction[0], index}})});
    return make(combiner(kind), {place, late});
  }

  Axis counter_;
  const Body& body_;
  int64_t size_;
  Prover& facts_;
};

}  // namespace

std::optional<Steps> with_early_terms(const Repeat& loop, Prover& facts, const Machine& machine) {
  const auto reduces = [](const Step& step) { return node_of(step) && has_reduction(*node_of(step)); };
  const auto first = std::ranges::find_if(loop.body, reduces);
  if (first == loop.body.end()) return std::nullopt;
  const bool takes_dots =
      std::ranges::any_of(loop.body, [&](const Step& step) { return has_cached_dots(step, machine); });
  const int64_t size = takes_dots ? dot_rows : block_size(loop.counter, *node_of(*first), machine);
  const std::optional<Body> body = loop.counter.extent < least_blocks * size ? std::nullopt : body_of(loop);
  if (!body) return std::nullopt;
  Blocker blocker(loop, *body, size, facts);
  Repeat inner = loop;
  inner.counter = blocker.blocks.inner;
  for (Step& step : inner.body) {
    if (reduces(step)) blocker.split(*node_of(step));
  }
  if (blocker.early_nodes.empty()) return std::nullopt;
  return Steps{nested(blocker.blocks.outer, inner, blocker.early_nodes)};
}

}  // namespace kc::loops
