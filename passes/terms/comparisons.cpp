#include "passes/terms/comparisons.h"

#include "ir/traverse.h"
#include "passes/cost.h"

namespace kc::terms {
namespace {

constexpr int64_t least_terms = 3;
constexpr int64_t most_terms = 32;

Expr as_one_comparison(const Expr& e) {
  const bool needs_all = reduction_of(e) == Reduction::All;
  const int64_t terms = constant_trips(e).value_or(0);
  const Expr& test = e[3];
  if ((!needs_all && reduction_of(e) != Reduction::Any) || terms < least_terms || terms > most_terms ||
      (test->op != Op::Lt && test->op != Op::Le) || depends_on(test[0], e[0]) == depends_on(test[1], e[0])) {
    return {};
  }
  // A NaN fails `all`, as it does the extreme. But `any` passes over it.
  const Scalar type = test[0]->type.scalar;
  if (!is_integer(type) && !(is_float(type) && needs_all)) return {};
  const size_t side = depends_on(test[0], e[0]) ? 0 : 1;
  std::vector<Expr> sides = test->args;
  sides[side] = reduce((side == 0) == needs_all ? Reduction::Max : Reduction::Min, e[0], e[1], e[2], {test[side]});
  return with_args(test, std::move(sides));
}

}  // namespace

std::vector<Expr> with_comparisons_outside(const std::vector<Expr>& roots) {
  return rewrite(roots, [](const Expr& old, const std::vector<Expr>& args) {
    return old->op == Op::Reduce ? as_one_comparison(with_args(old, args)) : Expr();
  });
}

}  // namespace kc::terms
