#include "passes/vector/taps.h"

#include <algorithm>

#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/cost.h"
#include "passes/extents.h"
#include "passes/rewrite/temporary.h"
#include "passes/rewrite/unroll.h"

namespace kc::simd {
namespace {

/// Each of them takes a register for its tap, and one for its samples.
constexpr int64_t most_joined_taps = 4;
/// In instructions. A dearer term does not wait for its loads.
constexpr double most_term_cost = 4;
/// Fewer vectors of results have too few neighbours.
constexpr int64_t least_vectors = 4;
/// With fewer runs of joined taps, the taps that a call leaves over take most of the time.
constexpr int64_t least_open_runs = 4;

bool is_light(const Expr& reduction) {
  return reduction_of(reduction) <= Reduction::Max &&
         point_cost({.writes = {{.value = reduction[3]}}}) <= most_term_cost;
}

/// A reduction of the model's kind, over the whole range of an index.
Expr over(const Expr& model, const Expr& index, const Expr& term) {
  return reduce(reduction_of(model), index, integer(0), constant(Scalar::I64, index->range.hi + 1), {term});
}

/// How many terms apart a Load meets the next vector's samples, if one slides along the axis. Otherwise 0.
int64_t period_of(const Expr& reduction, const Axis& axis, int64_t lanes) {
  for (const Expr& access : find_all({reduction[3]}, Op::Load)) {
    const Linear offset = linear_form(access[0]);
    const int64_t step = std::abs(offset.coefficient(reduction[0]));
    if (offset.coefficient(axis.index) == 1 && step > 0 && step < lanes && lanes % step == 0) return lanes / step;
  }
  return 0;
}

/// So many runs of taps from `first` on.
Expr in_runs(const Expr& e, int64_t first, const Expr& runs, int64_t taps, int64_t period) {
  const Range range{0, std::max<Wide>(runs->range.hi - 1, 0)};
  const Expr run = as_integer(runs) ? variable(e[0]->name, Scalar::I64, range)
                                    : variable_around(e[0]->name, range, usual_value(runs) / 2);
  const Expr within = index_variable(e[0]->name, period);
  const Expr tap = index_variable(e[0]->name, taps);
  const Expr term = substitute(e[3], {{e[0], e[1] + first + (run * taps + tap) * period + within}});
  return reduce(reduction_of(e), run, integer(0), runs, {over(e, within, unroll_reduction(over(e, tap, term)))});
}

/// Of a length that is known only at run time.
Expr joined_open(const Expr& e, int64_t period) {
  const int64_t size = most_joined_taps * period;
  const Expr count = simplify(maximum(e[2] - e[1], integer(0)));
  const Expr left = index_variable(e[0]->name, size);
  const Expr rest = reduce(reduction_of(e), left, integer(0), simplify(count % size),
                           {substitute(e[3], {{e[0], e[1] + count / size * size + left}})});
  return make(combiner(reduction_of(e)), {in_runs(e, 0, simplify(count / size), most_joined_taps, period), rest});
}

/// The terms from `first` on.
Expr joined(const Expr& e, int64_t first, int64_t period) {
  const Reduction kind = reduction_of(e);
  const int64_t left = *constant_trips(e) - first;
  const int64_t taps = std::min(left / period, most_joined_taps);
  if (taps < 2) return with_args(e, {e[0], simplify(e[1] + first), e[2], e[3]});
  const int64_t runs = left / (taps * period);
  const Expr most = in_runs(e, first, integer(runs), taps, period);
  const int64_t done = first + runs * taps * period;
  return done == *constant_trips(e) ? most : make(combiner(kind), {most, joined(e, done, period)});
}

/// Whether the nest is a filter in two dimensions, whose samples serve no other results than their neighbours.
bool slides_down_rows(const Node& tile, const Expr& outer) {
  const Expr& inner = outer[3];
  if (tile.axes.size() < 2 || inner->op != Op::Reduce || reduction_of(inner) != reduction_of(outer) ||
      depends_on(inner[1], outer[0]) || depends_on(inner[2], outer[0]) || !is_light(inner)) {
    return false;
  }
  const Axis& rows = tile.axes[tile.axes.size() - 2];
  return std::ranges::any_of(find_all({inner}, Op::Load), [&](const Expr& access) {
    const auto at = [&](const Expr& index) { return simplify(access[0], {{index, index + 1}}); };
    return std::ranges::all_of(tile.axes, [&](const Axis& axis) { return depends_on(access, axis.index); }) &&
           depends_on(access, inner[0]) && at(rows.index) == at(outer[0]);
  });
}

/// The same nest, with neighbouring rows of taps in each term.
Expr joined_rows(const Expr& outer) {
  const Expr& inner = outer[3];
  const int64_t rows = *constant_trips(outer);
  const auto part = [&](int64_t first, int64_t runs, int64_t taps) {
    const Expr run = index_variable(outer[0]->name, runs);
    const Expr tap = index_variable(outer[0]->name, taps);
    const Expr term = substitute(inner[3], {{outer[0], outer[1] + first + run * taps + tap}});
    return over(outer, run, with_args(inner, {inner[0], inner[1], inner[2], unroll_reduction(over(outer, tap, term))}));
  };
  const int64_t taps = rows % (most_joined_taps - 1) == 0 ? most_joined_taps - 1 : most_joined_taps;
  const Expr most = part(0, rows / taps, taps);
  return rows % taps == 0 ? most
                          : make(combiner(reduction_of(outer)), {most, part(rows - rows % taps, 1, rows % taps)});
}

}  // namespace

Node with_taps_joined(const Node& tile, const Machine& machine) {
  const std::vector<Expr> reductions = find_all(expressions(tile), Op::Reduce);
  if (reductions.empty() || reductions.size() > 2 || tile.axes.empty() || !tile.carries.empty()) return tile;
  if (const Expr& outer = reductions.back(); reductions.size() == 2) {
    const bool joins = constant_trips(outer) > most_joined_taps && slides_down_rows(tile, outer);
    return joins ? replaced(tile, {{outer, joined_rows(outer)}}) : tile;
  }
  const Expr& e = reductions[0];
  const Axis& axis = tile.axes.back();
  const int64_t lanes = machine.vector_bytes / bytes_of(e->type.scalar);
  const int64_t period = period_of(e, axis, lanes);
  if (!is_light(e) || period == 0 || axis.extent < least_vectors * lanes) return tile;
  if (constant_trips(e).value_or(0) >= 2 * period) return replaced(tile, {{e, joined(e, 0, period)}});
  const bool is_long = machine.has_caches && is_open_ended(e) && !depends_on(e[2] - e[1], axis.index) &&
                       expected_trips(e) >= static_cast<double>(least_open_runs * most_joined_taps * period);
  return is_long ? replaced(tile, {{e, joined_open(e, period)}}) : tile;
}

}  // namespace kc::simd
