#include "passes/rewrite/lower_search.h"

#include <bit>

#include "ir/origins.h"
#include "ir/simplify.h"
#include "ir/traverse.h"
#include "passes/cost.h"

namespace kc {
namespace {

/// 0 for a term that is as good as the best, and otherwise the more the farther it is from that. It leaves room for a
/// place below it in one i64.
Expr shortfall(const Expr& term, const Expr& best, Reduction kind) {
  constexpr int room = 63 - std::countr_zero(uint64_t{most_nearest_terms});
  const Expr worse = kind == Reduction::Min ? less(best, term) : less(term, best);
  const Scalar type = term->type.scalar;
  if (!is_float(type)) return cast(Scalar::I64, worse);
  const Expr gap = bitcast(integer_type(bytes_of(type), false), make(Op::Abs, {term - best}));
  const Expr top = make(Op::Shr, {gap, constant(gap->type, bits_of(type) - room)});
  const Expr behind_nan = make(Op::And, {make(Op::Ne, {best, best}), equal(term, term)});
  return select(make(Op::Or, {worse, behind_nan}), cast(Scalar::I64, top) + 1, integer(0));
}

/// `is_best` of an f32, in three operations for each term. The bits that match make one run, in which the sign counts
/// for nothing if the best is a zero or NaN.
Expr has_bits_of_best(const Expr& term, const Expr& best) {
  constexpr uint32_t infinity = 0x7f800000;
  const auto word = [](uint32_t value) { return constant(Scalar::U32, value); };
  const Expr bits = bitcast(Scalar::U32, best), size = make(Op::And, {bits, word(INT32_MAX)});
  const Expr is_nan = less(word(infinity), size), has_sign = less(size - word(1), word(infinity));
  const Expr mask = select(has_sign, word(UINT32_MAX), word(INT32_MAX));
  const Expr first = select(is_nan, word(infinity + 1), make(Op::And, {bits, mask}));
  const Expr count = select(is_nan, word(INT32_MAX - infinity), word(1));
  return less(make(Op::And, {bitcast(Scalar::U32, term), mask}) - first, count);
}

}  // namespace

Expr is_best(const Expr& term, const Expr& best) {
  return make(Op::Or, {equal(term, best), make(Op::Ne, {term, term})});
}

bool is_search(const Expr& e) { return e->op == Op::Reduce && reduction_of(e) >= Reduction::ArgMin; }

Expr unroll_search(const Expr& search) {
  const int64_t count = *constant_trips(search);
  std::vector<Expr> terms;
  Expr best;
  for (int64_t k = 0; k < count; ++k) {
    terms.push_back(simplify(search[3], {{search[0], search[1] + k}}));
    best = best ? make(combiner(reduction_of(search)), {terms.back(), best}) : terms.back();
  }
  Expr place = count > 0 ? search[2] - 1 : integer(0);
  for (int64_t k = count - 2; k >= 0; --k) place = select(is_best(terms[k], best), search[1] + k, place);
  return simplify(place);
}

std::vector<Expr> lower_searches(const std::vector<Expr>& searches, Match match, Scalar place) {
  const Expr& index = searches[0][0];
  const Expr& first = searches[0][1];
  const Expr& end = searches[0][2];
  const Expr j = variable(index->name, Scalar::I64, index->range);
  const Expr k = variable(index->name, Scalar::I64, index->range);
  const auto least = [&](const Expr& key) { return cast(Scalar::I64, reduce(Reduction::Min, k, first, end, {key})); };
  std::vector<Expr> places;
  for (const Expr& e : searches) {
    const Reduction kind = reduction_of(e) == Reduction::ArgMin ? Reduction::Min : Reduction::Max;
    const Expr best = reduce(kind, j, first, end, {substitute(e[3], {{index, j}})});
    const Expr term = substitute(e[3], {{index, k}});
    const auto matches = match == Match::Bits && term->type == Scalar::F32 ? has_bits_of_best : is_best;
    const Expr found =
        match != Match::Nearest
            ? least(cast(place, select(matches(term, best), k, constant(Scalar::I64, index->range.hi))))
            : first + least(shortfall(term, best, kind) * most_nearest_terms + (k - first)) % most_nearest_terms;
    const Expr in_range = clamp(found, static_cast<int64_t>(e->range.lo), static_cast<int64_t>(e->range.hi));
    places.push_back(select(less(first, end), in_range, integer(0)));
    pass_on_origin(e, places.back());
  }
  return places;
}

}  // namespace kc
