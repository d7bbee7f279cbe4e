#include "passes/terms/repeated_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/cost.h"
#include "passes/merge.h"
#include "passes/terms/scope.h"

namespace kc::terms {
namespace {

/// In expressions. A larger node is not searched, since each of its values is weighed by itself.
constexpr size_t largest_node = 200;
/// In instructions, for each element that is stored.
constexpr double least_saving = 20;
/// That of a root or a division.
constexpr double least_dear_cost = 8;
/// Of the node's work.
constexpr double least_share = 0.04;
/// So many rows of a register tile share a value anyway, unless it has a math function, which leaves them no room.
constexpr double rows_in_tile = 4;
/// What a vector costs, in instructions, whose elements do not lie side by side.
constexpr double strided_cost = 4;
/// A longer reduction is a loop, whose operands are packed as those of a product.
constexpr int64_t most_written_out_terms = 8;
constexpr int64_t least_row = 8;
/// So few are written out, and share what they have in common.
constexpr int64_t most_channels = 4;
/// So few weights of a filter are written out, and leave its loops.
constexpr double most_weights = 16;
/// A value may take so many elements, or twice as many as the node's largest array.
constexpr int64_t most_table_elements = 1 << 16;

bool is_call(const Expr& e) { return is_transcendental(e->op); }

/// Whether it is an integer from floats and constants, so that a proof can rest on nothing but its range. One with an
/// offset is left to share what it is added to.
bool is_rounded(const Expr& value) {
  const std::vector<Expr> parts = postorder({value}, [](const Expr& e) { return !is_float(e->type.scalar); });
  return is_integer(value->type.scalar) && value->op != Op::Add &&
         std::ranges::any_of(parts, [](const Expr& e) { return is_float(e->type.scalar); }) &&
         std::ranges::none_of(parts, [](const Expr& e) { return e->op == Op::Var; });
}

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
    std::vector<Axis> around(loops.begin(), std::find_if(loops.rbegin(), loops.rend(), moves).base());
    std::erase_if(around, [&](const Axis& axis) { return !moves(axis) && axis.extent <= most_channels; });
    return points_of(around);
  }

  /// Whether it is scalar code, in a scan or in front of each of many rows, where an array of it would be vector code.
  [[nodiscard]] bool is_scalar() const {
    if (is_serial(node)) return loops.size() == node.axes.size() && evaluations() >= least_row;
    const Expr along = row();
    const auto inside = std::ranges::find(loops, along, &Axis::index);
    const auto moves = [&](const Axis& axis) { return depends_on(value, axis.index); };
    return along && std::none_of(inside, loops.end(), moves) && evaluations() >= least_row;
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

  /// The reads that wrap around within most vectors' terms, as those of a circulant matrix do, and so are gathers.
  [[nodiscard]] int64_t wrapping_reads() const {
    const auto wraps = [&](const Expr& index) {
      const auto reaches_far = [&](const Axis& axis) {
        return depends_on(index, axis.index) && least_row * axis.extent >= usual_value(index[1]);
      };
      return index->op == Op::Mod && !index->reads_memory && std::ranges::count_if(loops, reaches_far) > 1;
    };
    return std::ranges::count_if(find_all({value}, Op::Read),
                                 [&](const Expr& e) { return std::ranges::any_of(e->args, wraps); });
  }

  [[nodiscard]] bool has_call() const { return std::ranges::any_of(postorder({value}), is_call); }

  [[nodiscard]] Tabulation table() const { return tabulated(value, axes(), node); }

  [[nodiscard]] bool is_storable() const {
    const auto feeds_it = [&](const Carry& carry) { return depends_on(value, carry.state); };
    const bool suits = is_float(value->type.scalar) || is_rounded(value);
    return suits && !value->reduces && !value->args.empty() && value->op != Op::Neg &&
           std::ranges::none_of(node.carries, feeds_it);
  }
};

/// Whether neighbouring points read the same elements, as those of a window do, so that its array would be far larger.
bool overlaps(const Tabulation& table) {
  const auto slides = [&](const Expr& index) {
    const auto moves = [&](const Axis& axis) { return depends_on(index, axis.index); };
    return !index->reads_memory && std::ranges::count_if(table.axes, moves) > 1;
  };
  return std::ranges::any_of(find_all({table.value}, Op::Read),
                             [&](const Expr& e) { return std::ranges::any_of(e->args, slides); });
}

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
        if (is_call(place.value)) calls_[key_of(place.table())] += place.evaluations();
        return false;
      });
    }
  }

  /// Appends the steps that the node then needs. The `kept` values stay in it.
  void rewrite(Node& node, std::vector<Step>& steps, const std::vector<Expr>& kept = {}) {
    ExprMap reads;
    visit_values(node, [&](const Place& place) {
      const Tabulation table = place.table();
      if (std::ranges::count(kept, place.value) > 0 || !pays(place, table)) return false;
      const Expr key = key_of(table);
      if (!stored_.contains(key)) {
        std::vector<Node> helper;
        const Stored stored = Scope{node, {}, helper}.store(".value", table.axes, table.value);
        rewrite(helper[0], steps, {table.value, helper[0].writes[0].value});
        stored_.emplace(key, stored);
        steps.emplace_back(std::move(helper[0]));
      }
      reads[place.value] = in_place_of(place.value, stored_.at(key)(table.point));
      return true;
    });
    if (reads.empty()) return;
    node = replaced(node, reads);
    remarks_.push_back({node.location(), fmt::format("'{}' repeats a value, which is stored first", node.name)});
  }

 private:
  /// The same for all values that differ only in the names of their indices.
  Expr key_of(const Tabulation& table) {
    ExprMap names;
    for (const Axis& axis : table.axes) {
      const Expr fresh = variable(axis.index->name, Scalar::I64, axis.index->range);
      const Expr name = names_.try_emplace({names.size(), end_of(axis)}, fresh).first->second;
      names[axis.index] = name;
    }
    return substitute(table.value, names);
  }

  bool pays(const Place& place, const Tabulation& table) {
    const double points = points_of(table.axes);
    const double plain_cost = point_cost({.writes = {{.value = place.value}}}) - 1;
    const bool is_dear_scalar = plain_cost >= least_dear_cost && place.is_scalar();
    const double own = place.evaluations() * (is_dear_scalar ? least_row : 1);
    const double all = is_call(place.value) ? std::max(own, calls_[key_of(table)]) : own;
    const int64_t most_elements = std::max(most_table_elements, 2 * largest_array(place.node));
    if (all <= points || !is_affordable(table.axes, place.node, most_elements) || overlaps(table)) return false;
    const bool has_call = place.has_call();
    const auto moves_it = [&](const Axis& axis) { return depends_on(place.value, axis.index); };
    if (!has_call && points <= most_weights && std::ranges::none_of(place.node.axes, moves_it)) return false;
    const double cost = plain_cost + strided_cost * static_cast<double>(place.strided_reads() + place.wrapping_reads());
    const double repeats = all / points / (has_call || is_dear_scalar ? 1 : rows_in_tile);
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
