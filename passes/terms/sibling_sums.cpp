#include "passes/terms/sibling_sums.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/bounds.h"
#include "passes/cost.h"
#include "passes/extents.h"
#include "passes/merge.h"
#include "passes/rewrite/split_reduction.h"
#include "passes/terms/scope.h"
#include "passes/vector/siblings.h"

namespace kc::terms {
namespace {

/// More accumulators would not fit the registers.
constexpr size_t most_sums = 8;
/// In instructions. A cheaper reduction is written out, and fused as any other value is.
constexpr double least_cost = 32;
/// Further steps have too little to do with each other.
constexpr size_t most_steps_apart = 8;

bool is_candidate(const Step& step) {
  const auto* node = std::get_if<Node>(&step);
  return node != nullptr && has_reduction(*node) && is_pointwise(*node) && has_whole_axes(*node) &&
         point_cost(*node) >= least_cost &&
         std::ranges::none_of(find_all(expressions(*node), Op::Reduce),
                              [&](const Expr& e) { return is_window(e, *node); });
}

bool reads_result_of(const Step& reader, const Step& writer) {
  const std::vector<TensorRef> outputs = outputs_of(writer);
  return std::ranges::find_first_of(outputs, inputs_of(reader)) != outputs.end();
}

/// The loads and calls in the terms of these writes that no other point has, so that no register tile could share them.
std::vector<Expr> own_operands(std::span<const Write> writes, const Node& node) {
  std::vector<Expr> operands;
  for (const Expr& sum : outer_reductions(expressions(Node{.writes = {writes.begin(), writes.end()}}))) {
    std::ranges::copy_if(postorder({sum}), std::back_inserter(operands), [&](const Expr& e) {
      const auto moves_it = [&](const Axis& axis) { return most_points(axis) == 1 || depends_on(e, axis.index); };
      return (e->op == Op::Read || is_transcendental(e->op)) && depends_on(e, sum[0]) &&
             std::ranges::all_of(node.axes, moves_it);
    });
  }
  return operands;
}

std::optional<Node> joined(const Node& first, const Node& second) {
  const std::optional<Node> together = with_writes_of(first, second);
  if (!together || outer_reductions(expressions(*together)).size() > most_sums) return std::nullopt;
  const Node both = simd::with_siblings_joined(*together);
  const std::span writes(both.writes);
  const std::vector<Expr> own = own_operands(writes.first(second.writes.size()), both);
  const bool shares =
      std::ranges::find_first_of(own, own_operands(writes.last(first.writes.size()), both)) != own.end();
  return shares ? std::optional(both) : std::nullopt;
}

/// Which of the two positions a node for both steps can take, if either.
std::optional<size_t> common_position(const std::vector<Step>& steps, size_t early, size_t late) {
  bool may_rise = !reads_result_of(steps[late], steps[early]);
  bool may_sink = may_rise;
  for (size_t between = early + 1; between < late; ++between) {
    may_rise = may_rise && !reads_result_of(steps[late], steps[between]);
    may_sink =
        may_sink && std::holds_alternative<Node>(steps[between]) && !reads_result_of(steps[between], steps[early]);
  }
  return may_rise ? early : may_sink ? std::optional(late) : std::nullopt;
}

/// Whether it found one for the step at `early`.
bool join_a_sibling(std::vector<Step>& steps, size_t early, Remarks& remarks) {
  if (!is_candidate(steps[early])) return false;
  for (size_t late = early + 1; late < std::min(steps.size(), early + most_steps_apart + 1); ++late) {
    const std::optional<size_t> position =
        is_candidate(steps[late]) ? common_position(steps, early, late) : std::nullopt;
    if (!position) continue;
    const Node& first = std::get<Node>(steps[early]);
    std::optional<Node> both = joined(first, std::get<Node>(steps[late]));
    if (!both) continue;
    remarks.push_back({both->location(), fmt::format("'{}' and '{}' are reduced in one pass", first.name, both->name)});
    steps[*position] = std::move(*both);
    steps.erase(steps.begin() + static_cast<ptrdiff_t>(early + late - *position));
    return true;
  }
  return false;
}

}  // namespace

void join_sibling_sums(std::vector<Step>& steps, Remarks& remarks) {
  for (size_t early = 0; early < steps.size();) {
    if (!join_a_sibling(steps, early, remarks)) ++early;
  }
}

}  // namespace kc::terms
