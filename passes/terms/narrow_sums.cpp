#include "passes/terms/narrow_sums.h"

#include <unordered_set>

#include "ir/simplify.h"
#include "ir/traverse.h"
#include "passes/cost.h"
#include "passes/terms/scope.h"

namespace kc::terms {
namespace {

/// Fewer do not pay for the sum across lanes that then ends each row of a nest.
constexpr double least_terms = 128;
/// Fewer are written out, and then narrowed as any other integers are.
constexpr double least_lone_terms = 9;

void sort_factors(const Expr& e, const Expr& index, Expr& shared, Expr& own) {
  if (e->op == Op::Mul && depends_on(e, index)) {
    for (const Expr& factor : e->args) sort_factors(factor, index, shared, own);
    return;
  }
  Expr& product = depends_on(e, index) ? own : shared;
  product = product ? product * e : e;
}

Expr narrowed(const Expr& sum) {
  Expr shared;
  Expr own;
  sort_factors(sum[3], sum[0], shared, own);
  if (!own) return {};
  const Expr rest = with_args(sum, {sum[0], sum[1], sum[2], own});
  if (!hull(rest->range, own->range).within(full_range(Scalar::I32))) return {};
  const Expr total = cast(sum->type.scalar, reduce(Reduction::Sum, sum[0], sum[1], sum[2], {cast(Scalar::I32, own)}));
  return in_place_of(sum, shared ? shared * total : total);
}

/// Its range holds the result of no terms too, if there may be none.
Expr narrowed_extreme(const Expr& e) {
  if (!hull(e->range, e[3]->range).within(full_range(Scalar::I32))) return {};
  const Expr term = simplify(cast(Scalar::I32, e[3]));
  return in_place_of(e, cast(e->type.scalar, reduce(reduction_of(e), e[0], e[1], e[2], {term})));
}

}  // namespace

std::vector<Expr> with_narrow_sums(const std::vector<Expr>& roots) {
  std::unordered_set<Expr> whole_terms;
  for (const Expr& e : find_all(roots, Op::Reduce)) whole_terms.insert(e[3]);
  return rewrite(roots, [&](const Expr& old, const std::vector<Expr>& args) {
    if (old->op != Op::Reduce || !is_integer(old->type.scalar) || bytes_of(old->type.scalar) != 8 ||
        args.back()->op == Op::Reduce) {
      return Expr();
    }
    const Reduction kind = reduction_of(old);
    const double least = kind == Reduction::Sum && whole_terms.contains(old) ? least_terms : least_lone_terms;
    if (expected_trips(old) < least) return Expr();
    if (kind == Reduction::Sum) return old[3]->op == Op::Reduce ? Expr() : narrowed(with_args(old, args));
    return kind == Reduction::Min || kind == Reduction::Max ? narrowed_extreme(with_args(old, args)) : Expr();
  });
}

}  // namespace kc::terms
