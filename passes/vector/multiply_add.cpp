#include "passes/vector/multiply_add.h"

#include <unordered_set>

#include "ir/traverse.h"

namespace kc::simd {

std::vector<Expr> contract_multiplies(const std::vector<Expr>& roots) {
  std::vector<Expr> decisive;
  std::unordered_set<Expr> needed_alone(roots.begin(), roots.end());
  for (const Expr& e : postorder(roots)) {
    const bool rounds = e->op == Op::Floor || e->op == Op::Ceil || e->op == Op::Round || e->op == Op::Mod;
    for (const Expr& arg : e->args) {
      if (is_float(arg->type.scalar) && (rounds || !is_float(e->type.scalar))) decisive.push_back(arg);
      if (e->op != Op::Add && e->op != Op::Sub) needed_alone.insert(arg);
    }
  }
  const std::vector<Expr> exact_list = postorder(decisive);
  const std::unordered_set<Expr> exact(exact_list.begin(), exact_list.end());
  return rewrite(roots, [&](const Expr& old, const std::vector<Expr>& args) -> Expr {
    if ((old->op != Op::Add && old->op != Op::Sub) || !is_float(old->type.scalar) || exact.contains(old)) return {};
    for (const int side : {1, 0}) {
      const Expr& product = args[side];
      if (product->op != Op::Mul || needed_alone.contains(old[side])) continue;
      const Expr& other = args[1 - side];
      if (old->op == Op::Add) return make(Op::Fma, {product[0], product[1], other});
      return side == 1 ? make(Op::Fma, {-product[0], product[1], other})
                       : make(Op::Fma, {product[0], product[1], -other});
    }
    return {};
  });
}

}  // namespace kc::simd
