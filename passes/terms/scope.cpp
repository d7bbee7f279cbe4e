#include "passes/terms/scope.h"

#include <algorithm>
#include <set>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/cost.h"
#include "passes/extents.h"

namespace kc::terms {
namespace {

Scalar narrowest_type(const Expr& value) {
  const Scalar own = value->type.scalar;
  for (int bytes = 1; is_integer(own) && bytes < bytes_of(own); bytes *= 2) {
    const Scalar narrow = integer_type(bytes, value->range.lo < 0);
    if (value->range.within(full_range(narrow))) return narrow;
  }
  return own;
}

/// Each as often as it is in one of the extents.
std::multiset<Expr> sizes_in(const std::vector<Expr>& extents) {
  std::multiset<Expr> sizes;
  for (const Expr& extent : extents) {
    // A sum of sizes grows no faster than the first of them.
    const std::vector<Expr> own = find_all({extent}, Op::Var);
    if (const auto size = std::ranges::find_if(own, is_size); size != own.end()) sizes.insert(*size);
  }
  return sizes;
}

std::multiset<Expr> sizes_in(const std::vector<Axis>& axes) {
  std::vector<Expr> ends(axes.size());
  std::ranges::transform(axes, ends.begin(), end_of);
  return sizes_in(ends);
}

std::vector<TensorRef> arrays_of(const Node& node) {
  std::vector<TensorRef> arrays = inputs_of(node);
  std::ranges::copy(outputs_of(node), std::back_inserter(arrays));
  return arrays;
}

bool join_sliding(Tabulation& table, size_t own, size_t tap) {
  const Axis axis = table.axes[own];
  const Axis taps = table.axes[tap];
  const Expr reach = simplify(end_of(taps) - 1);
  const Axis places =
      make_axis(axis.index->name, integer(0), simplify(end_of(axis) + reach), axis.extent + taps.extent - 1);
  for (const Expr& ahead : {taps.index, reach - taps.index}) {
    const Expr value = simplify(table.value, {{axis.index, places.index - ahead}});
    if (depends_on(value, taps.index)) continue;
    table.value = value;
    table.axes[own] = places;
    table.point[own] = table.point[own] + ahead;
    table.axes.erase(table.axes.begin() + static_cast<ptrdiff_t>(tap));
    table.point.erase(table.point.begin() + static_cast<ptrdiff_t>(tap));
    return true;
  }
  return false;
}

}  // namespace

Tabulation tabulated(const Expr& value, const std::vector<Axis>& axes, const Node& node) {
  Tabulation table{value, axes, indices_of(axes)};
  const auto is_own = [&](const Axis& axis) { return std::ranges::count(node.axes, axis.index, &Axis::index) > 0; };
  for (const Axis& axis : axes) {
    for (size_t tap = 0; tap < table.axes.size() && is_own(axis); ++tap) {
      const bool is_tap = !is_own(table.axes[tap]) && table.point[tap] == table.axes[tap].index;
      const auto own = static_cast<size_t>(std::ranges::find(table.point, axis.index) - table.point.begin());
      if (is_tap && join_sliding(table, own, tap)) break;
    }
  }
  return table;
}

std::vector<Axis> Scope::axes_of(const Expr& value) const {
  std::vector<Axis> own = axes;
  std::erase_if(own, [&](const Axis& axis) { return !depends_on(value, axis.index); });
  return own;
}

Stored Scope::store(const std::string& suffix, std::vector<Axis> over, const Expr& value) const {
  return add_result(helpers.emplace_back(helper_of(node, suffix, std::move(over))), value, narrowest_type);
}

bool is_solid(const Axis& axis) { return is_whole(axis) && end_of(axis)->range.lo > 0; }

Axis axis_of(const Expr& reduction) {
  const auto trips = static_cast<int64_t>(expected_trips(reduction));
  if (reduction[1] == integer(0) && constant_trips(reduction)) {
    return {reduction[0], *constant_trips(reduction), AxisKind::Reduction};
  }
  return {reduction[0], trips, AxisKind::Reduction, reduction[1], reduction[2]};
}

bool is_window(const Expr& reduction, const Node& node) {
  for (const Expr& access : find_all({reduction}, Op::Read)) {
    for (const Expr& index : access->args) {
      const auto moves_it = [&](const Axis& axis) {
        // Each head of a layer has a slice of the rows to itself.
        const bool takes_a_slice = index == access->args.back() && &axis != &node.axes.back() &&
                                   linear_form(simplify(index)).coefficient(axis.index) >= most_trips(reduction);
        return depends_on(index, axis.index) && !takes_a_slice;
      };
      if (depends_on(index, reduction[0]) && std::ranges::any_of(node.axes, moves_it)) return true;
    }
  }
  return false;
}

int64_t largest_array(const Node& node) {
  int64_t elements = 0;
  for (const TensorRef& array : arrays_of(node)) elements = std::max(elements, array->elements());
  return elements;
}

bool is_affordable(const std::vector<Axis>& axes, const Node& node, int64_t elements) {
  const std::multiset<Expr> own = sizes_in(axes);
  const auto some_array = [&](const auto& suits) {
    return std::ranges::any_of(arrays_of(node), [&](const TensorRef& t) { return suits(sizes_in(extents_of(*t))); });
  };
  const auto is_matched = [&](const Expr& size) {
    return own.count(size) == 1 || some_array([&](const auto& sizes) { return sizes.count(size) >= own.count(size); });
  };
  return points_of(axes) <= static_cast<double>(std::max(elements, largest_array(node))) &&
         some_array([&](const auto& sizes) { return sizes.size() >= own.size(); }) &&
         std::ranges::all_of(own, is_matched);
}

bool grows_as_an_array(const std::vector<Axis>& axes, const Node& node) {
  return std::ranges::any_of(arrays_of(node), [&](const TensorRef& array) {
    return std::ranges::includes(sizes_in(extents_of(*array)), sizes_in(axes));
  });
}

double points_of(const std::vector<Axis>& axes) {
  double points = 1;
  for (const Axis& axis : axes) points *= static_cast<double>(axis.extent);
  return points;
}

Expr in_place_of(const Expr& old, const Expr& value) {
  if (!is_integer(old->type.scalar)) return value;
  const Expr raised = value->range.lo < old->range.lo ? maximum(value, constant(old->type, old->range.lo)) : value;
  return raised->range.hi > old->range.hi ? minimum(raised, constant(old->type, old->range.hi)) : raised;
}

}  // namespace kc::terms
