#include "passes/terms/repeated_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "passes/cost.h"
#include "passes/terms/scope.h"

namespace kc::terms {
namespace {

/// In expressions. A larger node is not searched, since each of its values is weighed by itself.
constexpr size_t largest_node = 200;
/// In instructions, for each element that is stored.
constexpr double least_saving = 20;
/// Of the node's work.
constexpr double least_share = 0.04;
/// So many rows of a register tile share a value anyway, unless it has a math function, which leaves them no room.
constexpr double rows_in_tile = 4;
/// What a vector costs, in instructions, whose elements do not lie side by side.
constexpr double strided_cost = 4;
/// A longer reduction is a loop, whose operands are packed as those of a product.
constexpr int64_t most_written_out_terms = 8;
constexpr int64_t least_row = 8;
/// So few weights of a filter are written out, and leave its loops.
constexpr double most_weights = 16;
/// A value may take so many elements, or as many as the node's largest array.
constexpr int64_t most_table_elements = 1 << 16;

/// A value where it stands.
struct Place {
  Expr value;
  const Node& node;
  const std::vector<Axis>& loops;  ///< The node's axes, and then those of the reductions around the value.

  /// The axis that vectors are likely to lie along, if there is one.
  [[nodiscard]] Expr row() const {
    const auto axis =
        std::find_if(node.axes.rbegin(), node.axes.rend(), [](const Axis& one) { return one.extent >= least_row; });
    return axis == node.axes.rend() || axis->kind != AxisKind::Parallel ? Expr() : axis->index;
  }

  /// How often it is computed, once it has left the loops that do not change it.
  [[nodiscard]] double evaluations() const {
    const auto moves = [&](const Axis& axis) { return depends_on(value, axis.index); };
    return points_of({loops.begin(), std::find_if(loops.rbegin(), loops.rend(), moves).base()});
  }

  [[nodiscard]] int64_t strided_reads() const {
    const Expr along = row();
    const auto terms = loops.begin() + std::ssize(node.axes);
    if (!along || points_of({terms, loops.end()}) > most_written_out_terms) return 0;
    return std::ranges::count_if(find_all({value}, Op::Read), [&](const Expr& e) {
      const auto fills_row = [&](const Axis& axis) { return depends_on(e->args.back(), axis.index); };
      return depends_on(e, along) &&
             std::none_of(std::ranges::find(node.axes, along, &Axis::index), node.axes.end(), fills_row);
    });
  }

  /// Those of an array for it: in the order of its largest operand, unless that lies across the vectors.
  [[nodiscard]] std::vector<Axis> axes() const {
    std::vector<Axis> own = loops;
    std::erase_if(own, [&](const Axis& axis) { return !depends_on(value, axis.index); });
    const std::vector<Expr> reads = find_all({value}, Op::Read);
    const auto largest = std::ranges::max_element(reads, {}, [](const Expr& e) { return e->tensor->elements(); });
    const auto is_in_largest = [&](const Axis& axis) { return depends_on(*largest, axis.index); };
    const bool keeps_order = largest != reads.end() && std::ranges::all_of(own, is_in_largest) && strided_reads() == 0;
    const Expr last = node.axes.empty() || strided_reads() > 0 ? row() : node.axes.back().index;
    const auto rank = [&](const Axis& axis) -> ptrdiff_t {
      const auto moves = [&](const Expr& index) { return depends_on(index, axis.index); };
      return keeps_order ? std::ranges::find_if((*largest)->args, moves) - (*largest)->args.begin()
                         : axis.index == last;
    };
    std::ranges::sort(own, {}, [&](const Axis& axis) { return std::pair(rank(axis), axis.index); });
    return own;
  }

  /// Whether it could be stored with no element twice over, as those of a window would be.
  [[nodiscard]] bool is_storable() const {
    const auto feeds_it = [&](const Carry& carry) { return depends_on(value, carry.state); };
    const auto slides = [&](const Expr& index) {
      const auto moves = [&](const Axis& axis) { return depends_on(index, axis.index); };
      return !index->reads_memory && std::ranges::count_if(loops, moves) > 1;
    };
    return is_float(value->type.scalar) && !value->reduces && !value->args.empty() && value->op != Op::Neg &&
           std::ranges::none_of(node.carries, feeds_it) &&
           std::ranges::none_of(find_all({value}, Op::Read),
                                [&](const Expr& e) { return std::ranges::any_of(e->args, slides); });
  }
};

/// Visits the values of a node from the outside in, and the operands of those for which `visit` returns false.
void visit_values(const Node& node, const std::function<bool(const Place&)>& visit) {
  const std::vector<Expr> roots = expressions(Node{.writes = node.writes, .carries = node.carries});
  if (!std::ranges::all_of(node.axes, is_solid) || postorder(roots).size() > largest_node) return;
  std::unordered_set<Expr> seen;
  const std::function<void(const Expr&, const std::vector<Axis>&)> descend = [&](const Expr& e, const auto& loops) {
    const Place place{e, node, loops};
    if (!seen.insert(e).second || (place.is_storable() && visit(place))) return;
    if (e->op != Op::Reduce) {
      for (const Expr& arg : e->args) descend(arg, loops);
    } else if (is_solid(axis_of(e))) {
      std::vector<Axis> inner = loops;
      inner.push_back(axis_of(e));
      descend(e[3], inner);
    }
  };
  for (const Expr& root : roots) descend(root, node.axes);
}

class ValueStorer {
 public:
  ValueStorer(const std::vector<Step>& steps, Remarks& remarks) : remarks_(remarks) {
    for (const Step& step : steps) {
      if (node_of(step) == nullptr) continue;
      visit_values(*node_of(step), [&](const Place& place) {
        if (is_transcendental(place.value->op)) calls_[key_of(place)] += place.evaluations();
        return false;
      });
    }
  }

  /// Appends the steps that the node then needs. `kept` stays in it.
  void rewrite(Node& node, std::vector<Step>& steps, const Expr& kept = {}) {
    ExprMap reads;
    visit_values(node, [&](const Place& place) {
      if (place.value == kept || !pays(place)) return false;
      const Expr key = key_of(place);
      if (!stored_.contains(key)) {
        Node helper = helper_of(node, ".value", place.axes());
        const Stored stored = add_result(helper, place.value);
        rewrite(helper, steps, place.value);
        stored_.emplace(key, stored);
        steps.emplace_back(std::move(helper));
      }
      reads[place.value] = stored_.at(key)(indices_of(place.axes()));
      return true;
    });
    if (reads.empty()) return;
    node = replaced(node, reads);
    remarks_.push_back({node.location(), fmt::format("'{}' repeats a value, which is stored first", node.name)});
  }

 private:
  /// The same for all values that differ only in the names of their indices.
  Expr key_of(const Place& place) {
    ExprMap names;
    for (const Axis& axis : place.axes()) {
      const Expr fresh = variable(axis.index->name, Scalar::I64, axis.index->range);
      names[axis.index] = names_.try_emplace({names.size(), end_of(axis)}, fresh).first->second;
    }
    return substitute(place.value, names);
  }

  bool pays(const Place& place) {
    const double points = points_of(place.axes());
    const auto is_call = [](const Expr& e) { return is_transcendental(e->op); };
    const double own = place.evaluations();
    const double all = is_call(place.value) ? std::max(own, calls_[key_of(place)]) : own;
    if (all <= points || points > static_cast<double>(std::max(most_table_elements, largest_array(place.node)))) {
      return false;
    }
    const double cost = point_cost({.writes = {{.value = place.value}}}) - 1 +
                        strided_cost * static_cast<double>(place.strided_reads());
    const bool has_call = std::ranges::any_of(postorder({place.value}), is_call);
    const auto moves_it = [&](const Axis& axis) { return depends_on(place.value, axis.index); };
    if (!has_call && points <= most_weights && std::ranges::none_of(place.node.axes, moves_it)) return false;
    const double repeats = all / points / (has_call ? 1 : rows_in_tile);
    return (repeats - 1) * cost >= least_saving && own * cost >= least_share * total_cost(place.node);
  }

  Remarks& remarks_;
  std::map<std::pair<size_t, Expr>, Expr> names_;  ///< By an axis's position and its end.
  std::unordered_map<Expr, double> calls_;         ///< The evaluations of each math function, by its key.
  std::unordered_map<Expr, Stored> stored_;
};

}  // namespace

std::vector<Step> with_repeated_values_stored(std::vector<Step> steps, Remarks& remarks) {
  ValueStorer storer(steps, remarks);
  std::vector<Step> result;
  for (Step& step : steps) {
    if (Node* node = node_of(step)) storer.rewrite(*node, result);
    result.push_back(std::move(step));
  }
  return result;
}

}  // namespace kc::terms
