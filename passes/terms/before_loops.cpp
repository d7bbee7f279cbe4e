#include "passes/terms/before_loops.h"

#include <algorithm>
#include <unordered_set>

#include "passes/cost.h"
#include "passes/terms/scope.h"

namespace kc::terms {
namespace {

/// In instructions: that of a math function.
constexpr double least_cost = 20;
/// A node with fewer is scalar code.
constexpr int64_t least_vector_points = 8;
constexpr int64_t least_iterations = 8;

class EarlyValues {
 public:
  explicit EarlyValues(const Repeat& loop) {
    for (const TensorRef& input : inputs_of(Step(loop))) fixed_.insert(input);
  }

  void visit(Repeat& loop, std::vector<Axis> counters) {
    if (loop.condition || !is_solid(loop.counter)) return;
    counters.push_back(loop.counter);
    for (Step& step : loop.body) {
      if (auto* inner = std::get_if<Repeat>(&step)) visit(*inner, counters);
      Node* node = node_of(step);
      if (node == nullptr || !std::ranges::all_of(node->axes, is_solid)) continue;
      Scope scope{*node, counters, helpers};
      scope.axes.insert(scope.axes.end(), node->axes.begin(), node->axes.end());
      ExprMap reads;
      visit(expressions(Node{.writes = node->writes, .carries = node->carries}), scope, counters, reads);
      if (!reads.empty()) *node = replaced(*node, reads);
    }
  }

  std::vector<Node> helpers;

 private:
  void visit(const std::vector<Expr>& roots, const Scope& scope, const std::vector<Axis>& counters, ExprMap& reads) {
    const std::unordered_set<Expr> changing = changing_in(roots, scope.node);
    const auto is_taken = [&](const Expr& e) { return !changing.contains(e) && pays(e, scope, counters); };
    for (const Expr& e : postorder(roots, [&](const Expr& one) { return one->op != Op::Reduce && !is_taken(one); })) {
      if (reads.contains(e)) continue;
      if (is_taken(e)) {
        reads[e] = scope.store(".early", scope.axes_of(e), e)(indices_of(scope.axes_of(e)));
      } else if (e->op == Op::Reduce && is_solid(axis_of(e))) {
        Scope inner = scope;
        inner.axes.push_back(axis_of(e));
        visit({e[3]}, inner, counters, reads);
      }
    }
  }

  [[nodiscard]] std::unordered_set<Expr> changing_in(const std::vector<Expr>& roots, const Node& node) const {
    std::unordered_set<Expr> changing;
    for (const Carry& carry : node.carries) changing.insert(carry.state);
    for (const Expr& e : postorder(roots)) {
      const auto changes = [&](const Expr& arg) { return changing.contains(arg); };
      if ((e->tensor && !fixed_.contains(e->tensor)) || std::ranges::any_of(e->args, changes)) changing.insert(e);
    }
    return changing;
  }

  static bool pays(const Expr& e, const Scope& scope, const std::vector<Axis>& counters) {
    if (!is_float(e->type.scalar) || !e->reads_memory || points_of(counters) < least_iterations) return false;
    const auto moves_it = [&](const Axis& counter) { return depends_on(e, counter.index); };
    const bool gains =
        e->reduces || scope.node.points() < least_vector_points || !std::ranges::all_of(counters, moves_it);
    return gains && is_affordable(scope.axes_of(e), scope.node) && point_cost({.writes = {{.value = e}}}) >= least_cost;
  }

  std::unordered_set<TensorRef> fixed_;  ///< What the loop takes from outside.
};

}  // namespace

std::vector<Node> take_out_of_loop(Repeat& loop) {
  EarlyValues values(loop);
  values.visit(loop, {});
  return std::move(values.helpers);
}

}  // namespace kc::terms
