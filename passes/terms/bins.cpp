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

/// A term that is zero unless its key is the index of `bins`.
struct Keyed {
  Axis bins;
  Expr key;
  Expr value;  ///< Where it is.
};

std::optional<Keyed> as_keyed(const Expr& term, const Scope& scope) {
  const bool counts = term->op == Op::Cast && term[0]->type == Scalar::Bool;
  if (!counts && (term->op != Op::Select || simplify(term[2]) != constant(term->type, 0))) return std::nullopt;
  for (const auto& [test, holds] : parts_of({term[0], true})) {
    for (int side = 0; side < 2 && holds && test->op == Op::Eq; ++side) {
      const Expr key = bare(test[1 - side]);
      const auto bins = std::ranges::find(scope.axes, bare(test[side]), &Axis::index);
      if (bins == scope.axes.end() || bins->extent < least_bins || !key->range.within(full_range(Scalar::I64)))
        continue;
      const Expr value = simplify(substitute(term, {{test, constant(Scalar::Bool, 1)}}));
      if (key->reads_memory && !key->reduces && !depends_on(key, bins->index) && !depends_on(value, bins->index)) {
        return Keyed{*bins, cast(Scalar::I64, key), value};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Expr> as_bins(const Expr& reduction, const Scope& scope) {
  std::vector<Axis> loops;
  Expr term = reduction;
  for (; term->op == Op::Reduce && reduction_of(term) == Reduction::Sum; term = term[3]) loops.push_back(axis_of(term));
  if (!std::ranges::all_of(loops, is_solid) || points_of(loops) < least_terms) return std::nullopt;
  const std::optional<Keyed> keyed = as_keyed(term, scope);
  const std::vector<Axis> over = scope.axes_of(reduction);
  if (!keyed || points_of(over) > static_cast<double>(largest_array(scope.node))) return std::nullopt;

  Node whole = helper_of(scope.node, ".bins", over);
  Tensor storage = storage_for(whole, reduction);
  storage.values.reset();
  const TensorRef bins = make_tensor(std::move(storage));
  // Axes that the key does not follow come last, so that whole rows are added as vectors.
  Node& scatter = scope.helpers.emplace_back(helper_of(scope.node, ".bins", {}));
  const auto add_axes = [&](bool of_key) {
    std::ranges::copy_if(whole.axes, std::back_inserter(scatter.axes), [&](const Axis& axis) {
      return axis.index != keyed->bins.index && depends_on(keyed->key, axis.index) == of_key;
    });
  };
  add_axes(true);
  scatter.axes.insert(scatter.axes.end(), loops.begin(), loops.end());
  add_axes(false);
  const Expr bin = minimum(maximum(keyed->key, integer(0)), end_of(keyed->bins) - 1);
  const Expr value = select(equal(bin, keyed->key), keyed->value, constant(term->type, 0));
  scatter.writes = {{bins, substitute(indices_of(over), {{keyed->bins.index, bin}}), simplify(value), true}};
  return read(bins, indices_of(over));
}

}  // namespace kc::terms
