#include "passes/terms/narrow_sums.h"

#include <unordered_set>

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

}  // namespace

std::vector<Expr> with_narrow_sums(const std::vector<Expr>& roots) {
  std::unordered_set<Expr> whole_terms;
  for (const Expr& e : find_all(roots, Op::Reduce)) whole_terms.insert(e[3]);
  return rewrite(roots, [&](const Expr& old, const std::vector<Expr>& args) {
    const bool is_wide = old->op == Op::Reduce && reduction_of(old) == Reduction::Sum && is_integer(old->type.scalar) &&
                         bytes_of(old->type.scalar) == 8;
    return is_wide && !args[3]->reduces &&
                   expected_trips(old) >= (whole_terms.contains(old) ? least_terms : least_lone_terms)
               ? narrowed(with_args(old, args))
               : Expr();
  });
}

}  // namespace kc::terms
