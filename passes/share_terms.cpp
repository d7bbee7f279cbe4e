#include "passes/share_terms.h"

#include <fmt/core.h>

#include <algorithm>

#include "passes/cost.h"
#include "passes/loops/batches.h"
#include "passes/rewrite/split_reduction.h"
#include "passes/rewrite/unroll.h"
#include "passes/terms/arms.h"
#include "passes/terms/before_loops.h"
#include "passes/terms/bins.h"
#include "passes/terms/columns.h"
#include "passes/terms/comparisons.h"
#include "passes/terms/dots.h"
#include "passes/terms/factors.h"
#include "passes/terms/invariants.h"
#include "passes/terms/long_filters.h"
#include "passes/terms/masks.h"
#include "passes/terms/narrow_sums.h"
#include "passes/terms/padding.h"
#include "passes/terms/phases.h"
#include "passes/terms/repeated_values.h"
#include "passes/terms/running.h"
#include "passes/terms/scan_layout.h"
#include "passes/terms/sibling_sums.h"
#include "passes/terms/windows.h"

namespace kc {
namespace {

constexpr int64_t least_grouped_terms = 64;

using namespace terms;

class TermSharer {
 public:
  TermSharer(const Machine& machine, Remarks& remarks) : machine_(machine), remarks_(remarks) {}

  /// For all the steps of the graph, or of a loop.
  std::vector<Step> run_scope(std::vector<Step> steps, const std::vector<TensorRef>& results) {
    if (machine_.has_caches) lay_scans_as_operands(steps, results);
    steps = run(machine_.has_caches ? with_loops_prepared(std::move(steps)) : std::move(steps));
    if (!machine_.has_caches) return steps;
    join_sibling_sums(steps, remarks_);
    return with_repeated_values_stored(std::move(steps), remarks_);
  }

 private:
  std::vector<Step> with_loops_prepared(std::vector<Step> steps) {
    std::vector<Step> result;
    for (Step& step : steps) {
      std::optional<std::vector<Step>> turned;
      if (auto* loop = std::get_if<Repeat>(&step)) {
        const std::vector<Node> early = take_out_of_loop(*loop);
        if (!early.empty())
          remarks_.push_back({loop->location, "what no iteration changes is computed before the loop"});
        result.insert(result.end(), early.begin(), early.end());
        turned = loops::with_batch_last(*loop);
        if (turned) remarks_.push_back({loop->location, "the loop has an item of its batch in each lane"});
      }
      std::ranges::move(turned ? std::move(*turned) : std::vector{std::move(step)}, std::back_inserter(result));
    }
    return result;
  }

  std::vector<Step> run(std::vector<Step> steps) {
    std::vector<Step> result;
    for (Step& step : steps) {
      if (auto* loop = std::get_if<Repeat>(&step)) loop->body = run_scope(std::move(loop->body), nexts_of(*loop));
      if (Node* node = node_of(step)) {
        *node = with_expressions(*node, with_calls_shared_by_arms(expressions(*node)));
        if (machine_.has_caches) *node = with_expressions(*node, with_comparisons_outside(expressions(*node)));
        if (has_reduction(*node)) rewrite(*node, result);
      }
      result.push_back(std::move(step));
    }
    return result;
  }

  /// Appends the steps that the node then needs.
  void rewrite(Node& node, std::vector<Step>& steps) {
    if (machine_.has_caches && std::ranges::all_of(node.axes, is_solid)) take_factors_apart(node, steps);
    if (std::vector<Step> earlier = take_out_invariants(node); !earlier.empty()) {
      remarks_.push_back({node.location(), fmt::format("'{}' has a reduction that is better "
                                                       "computed first, on its own",
                                                       node.name)});
      std::ranges::move(run(std::move(earlier)), std::back_inserter(steps));
    }
    if (!std::ranges::all_of(node.axes, is_solid)) return;
    if (machine_.has_caches) {
      std::ranges::move(pad_operands(node), std::back_inserter(steps));
      transform_long_filters(node, steps);
    }
    std::vector<Node> helpers;
    ExprMap replacements;
    visit(expressions(node), {node, node.axes, helpers}, replacements);
    std::ranges::move(run({helpers.begin(), helpers.end()}), std::back_inserter(steps));
    if (!replacements.empty()) node = replaced(node, replacements);
    if (machine_.has_caches) node = with_expressions(node, with_narrow_sums(expressions(node)));
  }

  void take_factors_apart(Node& node, std::vector<Step>& steps) {
    for (const Expr& e : outer_reductions(expressions(node))) {
      std::optional<Factored> factored = with_factors_apart(e, node);
      if (!factored) continue;
      remarks_.push_back({node.location(), fmt::format("'{}' is summed one index at a time", node.name)});
      std::ranges::move(run({factored->sums.begin(), factored->sums.end()}), std::back_inserter(steps));
      std::ranges::move(factored->guard, std::back_inserter(steps));
      node = replaced(node, {{e, in_place_of(e, factored->value)}});
    }
  }

  void transform_long_filters(Node& node, std::vector<Step>& steps) {
    for (const Expr& e : outer_reductions(expressions(node))) {
      const std::optional<Expr> sums = by_transforms(e, node, steps);
      if (!sums) continue;
      node = replaced(node, {{e, *sums}});
      remarks_.push_back({node.location(), fmt::format("'{}' is filtered by transforms in f64", node.name)});
    }
  }

  void visit(const std::vector<Expr>& roots, const Scope& scope, ExprMap& replacements) {
    for (const Expr& e : outer_reductions(roots)) {
      const auto feeds_it = [&](const Carry& carry) { return depends_on(e, carry.state); };
      if (replacements.contains(e)) continue;
      if (const auto shared = std::ranges::any_of(scope.node.carries, feeds_it) ? std::nullopt : rewritten(e, scope)) {
        replacements[e] = in_place_of(e, *shared);
      } else if (is_solid(axis_of(e))) {
        Scope inner = scope;
        inner.axes.push_back(axis_of(e));
        visit({e->args.begin() + 3, e->args.end()}, inner, replacements);
      }
    }
  }

  std::optional<Expr> rewritten(const Expr& reduction, const Scope& scope) {
    const auto remark = [&](const char* what) {
      remarks_.push_back({scope.node.location(), fmt::format("'{}' {}", scope.node.name, what)});
    };
    // Inside another reduction, a window's terms could take far more memory than the arguments do.
    const std::vector<Axis> axes = scope.axes_of(reduction);
    const auto is_own = [&](const Axis& axis) { return std::ranges::count(scope.node.axes, axis.index, &Axis::index); };
    if (auto window = std::ranges::all_of(axes, is_own) ? as_window(reduction, scope) : std::nullopt) {
      remark("shares the terms of a window between neighbours");
      return window;
    }
    // Short groups of one long row are better summed along that row, and packed words would put the rows in the lanes.
    const auto moves_with_group = [&](const Expr& access) {
      return std::ranges::any_of(axes,
                                 [&](const Axis& axis) { return !is_own(axis) && depends_on(access, axis.index); });
    };
    const bool is_short_group = machine_.has_caches && reduction[3]->op == Op::Mul &&
                                most_trips(reduction) < least_grouped_terms &&
                                std::ranges::all_of(find_all({reduction}, Op::Read), moves_with_group);
    std::optional<Expr> dots = is_short_group ? std::nullopt : as_dots(reduction, scope, machine_.special);
    if (dots) remark("takes several narrow terms in each instruction");
    // The other machines do better with loops of one length, and without a copy of their samples.
    if (dots || !machine_.has_caches) return dots;
    if (auto running = as_running(reduction, scope)) {
      remark("takes what a scan has reached");
      return running;
    }
    if (auto bins = as_bins(reduction, scope)) {
      remark("sends each term to its bin");
      return bins;
    }
    if (machine_.has_few_registers()) {
      if (std::optional<Expr> turned = by_columns(reduction, scope, machine_.vector_registers)) return turned;
    }
    std::optional<Expr> phased = in_phases(reduction, scope, machine_.vector_bytes);
    if (phased) remark("deals its samples into phases");
    if (phased) return phased;
    const std::optional<Expr> bounded = without_mask(reduction);
    return bounded ? rewritten(*bounded, scope).value_or(*bounded) : bounded;
  }

  const Machine& machine_;
  Remarks& remarks_;
};

}  // namespace

Graph share_terms(Graph graph, const Machine& machine, Remarks& remarks) {
  graph.steps = TermSharer(machine, remarks).run_scope(std::move(graph.steps), graph.outputs);
  return graph;
}

}  // namespace kc
