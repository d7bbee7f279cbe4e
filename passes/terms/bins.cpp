#include "passes/terms/bins.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "passes/rewrite/conditions.h"

namespace kc::terms {
namespace {

/// For fewer, a vector of terms is tested against each bin sooner than its lanes are sent one by one.
constexpr int64_t least_bins = 12;
constexpr double least_terms = 32;

/// The expression without conversions that change no value.
Expr bare(const Expr& e) {
  const bool keeps_value = e->op == Op::Cast && is_integer(e->type.scalar) && is_integer(e[0]->type.scalar) &&
                           e[0]->range.within(full_range(e->type.scalar));
  return keeps_value ? bare(e[0]) : e;
}

/// A term that is zero unless each key is the index of its axis.
struct Keyed {
  std::vector<Axis> bins;
  std::vector<Expr> keys;
  Expr value;  ///< Where they are.
};

std::optional<Keyed> as_keyed(const Expr& term, const Scope& scope) {
  const bool counts = term->op == Op::Cast && term[0]->type == Scalar::Bool;
  if (!counts && (term->op != Op::Select || simplify(term[2]) != constant(term->type, 0))) return std::nullopt;
  Keyed keyed;
  ExprMap decided;
  for (const auto& [test, holds] : parts_of({term[0], true})) {
    for (int side = 0; side < 2 && holds && test->op == Op::Eq; ++side) {
      const Expr key = bare(test[1 - side]);
      const auto bins = std::ranges::find(scope.axes, bare(test[side]), &Axis::index);
      if (bins == scope.axes.end() || !key->reads_memory || key->reduces ||
          !key->range.within(full_range(Scalar::I64)) ||
          std::ranges::count(keyed.bins, bins->index, &Axis::index) > 0) {
        continue;
      }
      keyed.bins.push_back(*bins);
      keyed.keys.push_back(cast(Scalar::I64, key));
      decided[test] = constant(Scalar::Bool, 1);
    }
  }
  keyed.value = simplify(substitute(term, decided));
  const auto knows_its_bin = [&](const Expr& e) {
    return std::ranges::any_of(keyed.bins, [&](const Axis& axis) { return depends_on(e, axis.index); });
  };
  const bool suits = !knows_its_bin(keyed.value) && std::ranges::none_of(keyed.keys, knows_its_bin);
  return suits && points_of(keyed.bins) >= least_bins ? std::optional(keyed) : std::nullopt;
}

}  // namespace

std::optional<Expr> as_bins(const Expr& reduction, const Scope& scope) {
  std::vector<Axis> loops;
  Expr term = reduction;
  for (; term->op == Op::Reduce && reduction_of(term) == Reduction::Sum; term = term[3]) loops.push_back(axis_of(term));
  if (!std::ranges::all_of(loops, is_solid) || points_of(loops) < least_terms) return std::nullopt;
  const std::optional<Keyed> keyed = as_keyed(term, scope);
  const std::vector<Axis> over = scope.axes_of(reduction);
  if (!keyed || !is_affordable(over, scope.node, 0)) return std::nullopt;

  Node whole = helper_of(scope.node, ".bins", over);
  Tensor storage = storage_for(whole, reduction);
  storage.values.reset();
  const TensorRef bins = make_tensor(std::move(storage));
  // Axes that the key does not follow come last, so that whole rows are added as vectors.
  Node& scatter = scope.helpers.emplace_back(helper_of(scope.node, ".bins", {}));
  const auto add_axes = [&](bool of_key) {
    std::ranges::copy_if(whole.axes, std::back_inserter(scatter.axes), [&](const Axis& axis) {
      const auto follows = [&](const Expr& key) { return depends_on(key, axis.index); };
      return std::ranges::count(keyed->bins, axis.index, &Axis::index) == 0 &&
             std::ranges::any_of(keyed->keys, follows) == of_key;
    });
  };
  add_axes(true);
  scatter.axes.insert(scatter.axes.end(), loops.begin(), loops.end());
  add_axes(false);
  ExprMap place;
  Expr value = keyed->value;
  for (size_t i = 0; i < keyed->keys.size(); ++i) {
    const Expr& key = keyed->keys[i];
    const Expr& bin = place[keyed->bins[i].index] = minimum(maximum(key, integer(0)), end_of(keyed->bins[i]) - 1);
    value = select(equal(bin, key), value, constant(term->type, 0));
  }
  scatter.writes = {{bins, simplify(indices_of(over), place), simplify(value), true}};
  return read(bins, indices_of(over));
}

}  // namespace kc::terms
