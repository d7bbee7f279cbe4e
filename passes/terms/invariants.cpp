#include "passes/terms/invariants.h"

#include <algorithm>
#include <optional>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/cost.h"
#include "passes/extents.h"
#include "passes/rewrite/split_reduction.h"
#include "passes/terms/scope.h"

namespace kc::terms {
namespace {

/// In instructions. A cheaper reduction is written out, and leaves its loops as any other value does.
constexpr double least_cost = 32;
/// Fewer points share it in their register tile.
constexpr int64_t least_sharing_points = 8;

class Invariants {
 public:
  explicit Invariants(const Node& node) : node_(node) {}

  /// `axes` are the node's, and then those of the reductions around the roots.
  void visit(const std::vector<Expr>& roots, const std::vector<Axis>& axes) {
    for (const Expr& e : outer_reductions(roots)) {
      if (reads.contains(e) || take_out(e, axes) || !is_solid(axis_of(e))) continue;
      std::vector<Axis> inner = axes;
      inner.push_back(axis_of(e));
      visit({e->args.begin() + 3, e->args.end()}, inner);
    }
  }

  ExprMap reads;
  std::vector<Step> steps;

 private:
  /// Whether it goes across the rows of its operands. The reduction around it, as an axis, then fills vectors better.
  [[nodiscard]] bool runs_down_columns(const Expr& e, const std::vector<Axis>& axes) const {
    if (axes.size() == node_.axes.size() || node_.points() >= least_sharing_points) return false;
    const auto is_loop = [](const Expr& inner) { return expected_trips(inner) > least_sharing_points; };
    std::vector<Expr> matrices = find_all({e[3]}, Op::Read);
    std::erase_if(matrices, [&](const Expr& access) { return access->args.size() < 2 || !depends_on(access, e[0]); });
    const auto takes_rows = [&](const Expr& access) { return depends_on(access->args.back(), e[0]); };
    const auto suits_lanes = [&](const Expr& access) {
      return depends_on(access->args.back(), axes.back().index) || !depends_on(access, axes.back().index);
    };
    return axes.back().extent >= least_sharing_points && depends_on(e, axes.back().index) &&
           std::ranges::none_of(find_all({e[3]}, Op::Reduce), is_loop) && std::ranges::none_of(matrices, takes_rows) &&
           std::ranges::any_of(matrices, suits_lanes);
  }

  /// Whether it is a window for each term of the reduction around it. As an axis, that one fills vectors.
  [[nodiscard]] bool slides_with_terms(const Expr& e, const std::vector<Axis>& axes) const {
    return axes.size() > node_.axes.size() && node_.points() < least_sharing_points &&
           axes.back().extent > most_trips(e) && is_window(e, Node{.axes = axes});
  }

  /// Whether it is a matrix product whose rows and columns are the terms of others. As axes, they make a register tile.
  [[nodiscard]] bool is_product_in_terms(const Expr& e, const std::vector<Axis>& axes) const {
    if (node_.points() >= least_sharing_points || e[3]->reduces) return false;
    std::vector<Expr> accesses = find_all({e[3]}, Op::Read);
    std::erase_if(accesses, [&](const Expr& access) { return !depends_on(access, e[0]); });
    const auto shares_an_operand = [&](const Axis& axis) {
      return axis.extent >= least_sharing_points && depends_on(e, axis.index) &&
             std::ranges::any_of(accesses, [&](const Expr& access) { return !depends_on(access, axis.index); });
    };
    return expected_trips(e) > least_sharing_points && std::ranges::count_if(axes, shares_an_operand) > 1;
  }

  /// The axes that the reduction needs: those that it depends on, and any whose bounds may keep its reads in range.
  [[nodiscard]] std::optional<std::vector<Axis>> needed_axes(const Expr& e, const std::vector<Axis>& axes) const {
    std::vector<Axis> needed;
    std::vector<Axis> sharing;
    bool is_shared_by_node = false;
    for (size_t a = 0; a < axes.size(); ++a) {
      const Axis& axis = axes[a];
      const bool is_needed = depends_on(e, axis.index) || !is_solid(axis) || bounds_depend_on(node_, axis.index);
      (is_needed ? needed : sharing).push_back(axis);
      is_shared_by_node = is_shared_by_node || (!is_needed && a < node_.axes.size());
    }
    const auto feeds_it = [&](const Carry& carry) { return depends_on(e, carry.state); };
    const bool is_shared = is_shared_by_node && most_points(sharing) >= least_sharing_points;
    const bool may_be_larger = is_affordable(needed, node_) && grows_as_an_array(needed, node_);
    const bool fits = may_be_larger || points_of(needed) <= static_cast<double>(largest_array(node_));
    const bool pays = ((fits && (is_shared || runs_down_columns(e, axes) || slides_with_terms(e, axes))) ||
                       (may_be_larger && is_product_in_terms(e, axes))) &&
                      point_cost({.writes = {{.value = e}}}) >= least_cost;
    return pays && std::ranges::none_of(node_.carries, feeds_it) ? std::optional(needed) : std::nullopt;
  }

  bool take_out(const Expr& e, const std::vector<Axis>& axes) {
    std::optional<std::vector<Axis>> needed = needed_axes(e, axes);
    if (!needed) return false;
    if (std::ranges::all_of(*needed, is_whole) && !node_.axes.empty()) {
      // The node's vectors then lie along the stored rows.
      const auto row = std::ranges::find(*needed, node_.axes.back().index, &Axis::index);
      if (row != needed->end() && row->extent >= least_sharing_points) std::rotate(row, row + 1, needed->end());
    }
    Node helper = helper_of(node_, ".shared", *needed);
    if (has_whole_axes(helper)) {
      reads[e] = add_result(helper, e)(indices_of(*needed));
      steps.emplace_back(std::move(helper));
      return true;
    }
    // Only a part of the array is computed, so that is an update of zeros.
    std::vector<Expr> extents;
    for (const Axis& axis : *needed) extents.push_back(reach_of(axis, *needed));
    if (!std::ranges::all_of(extents, &Expr::operator bool)) return false;
    const TensorRef zeros = temporary_for(node_, ".shared", e->type.scalar, extents);
    Node filling = copy_node(zeros, zeros, node_.location());
    filling.writes[0].value = constant(e->type, 0);
    const TensorRef result = temporary_like(*zeros);
    helper.writes = {{result, indices_of(*needed), e}};
    steps.insert(steps.end(), {std::move(filling), Update{zeros, std::move(helper)}});
    reads[e] = in_place_of(e, read(result, indices_of(*needed)));
    return true;
  }

  const Node& node_;
};

}  // namespace

std::vector<Step> take_out_invariants(Node& node) {
  Invariants invariants(node);
  // The bounds of the axes stay as they are, since the new steps have them too.
  invariants.visit(expressions(Node{.writes = node.writes, .carries = node.carries}), node.axes);
  if (!invariants.reads.empty()) node = replaced(node, invariants.reads);
  return std::move(invariants.steps);
}

}  // namespace kc::terms
