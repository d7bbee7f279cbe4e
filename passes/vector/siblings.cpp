#include "passes/vector/siblings.h"

#include <algorithm>

#include "ir/simplify.h"
#include "passes/rewrite/split_reduction.h"
#include "passes/rewrite/temporary.h"

namespace kc::simd {
namespace {

/// More would not fit the registers, and finding their pairs takes quadratic time.
constexpr size_t most_siblings = 16;

/// The nest with the indices of `model`, if both are plain nests of the same bounds. Otherwise empty.
Expr like(const Expr& nest, const Expr& model) {
  if (nest->op != Op::Reduce || model->op != Op::Reduce) return nest->reduces || model->reduces ? Expr() : nest;
  if (reduction_of(nest) > Reduction::Max || reduction_of(model) > Reduction::Max || nest[1] != model[1] ||
      nest[2] != model[2] || nest[0]->range != model[0]->range ||
      (nest[0] != model[0] && depends_on(nest[3], model[0]))) {
    return {};
  }
  const Expr term = like(substitute(nest[3], {{nest[0], model[0]}}), model[3]);
  return term ? with_args(nest, {model[0], model[1], model[2], term}) : Expr();
}

bool share_a_load(const Expr& a, const Expr& b) {
  const std::vector<Expr> others = postorder({b});
  return std::ranges::any_of(postorder({a}), [&](const Expr& load) {
    return load->tensor && depends_on(load, a[0]) && std::ranges::count(others, load) > 0;
  });
}

}  // namespace

Node with_siblings_joined(const Node& tile) {
  std::vector<Expr> nests = outer_reductions(expressions(tile));
  if (nests.size() > most_siblings) return tile;
  ExprMap joined;
  for (size_t i = 1; i < nests.size(); ++i) {
    for (size_t model = 0; model < i && nests[model][0] != nests[i][0]; ++model) {
      const Expr renamed = like(nests[i], nests[model]);
      if (!renamed || !share_a_load(simplify(renamed), nests[model])) continue;
      joined[nests[i]] = renamed;
      nests[i] = simplify(renamed);
    }
  }
  return joined.empty() ? tile : replaced(tile, joined);
}

}  // namespace kc::simd
