#include "passes/vector/multiply_add.h"

#include <unordered_set>

namespace kc::simd {

Node fuse_multiply_adds(const Node& tile) {
  const std::vector<Expr> roots = expressions(tile);
  std::unordered_set<Expr> carried;  // What waits for the step before.
  for (const Carry& carry : tile.carries) carried.insert(carry.state);
  std::vector<Expr> decisive;
  std::unordered_set<Expr> needed_alone(roots.begin(), roots.end());
  for (const Expr& e : postorder(roots)) {
    const bool rounds = e->op == Op::Floor || e->op == Op::Ceil || e->op == Op::Round || e->op == Op::Mod;
    for (const Expr& arg : e->args) {
      if (is_float(arg->type.scalar) && (rounds || !is_float(e->type.scalar))) decisive.push_back(arg);
      if (carried.contains(arg)) carried.insert(e);
      if (e->op != Op::Add && e->op != Op::Sub) needed_alone.insert(arg);
    }
  }
  const std::vector<Expr> exact_list = postorder(decisive);
  const std::unordered_set<Expr> exact(exact_list.begin(), exact_list.end());
  const auto rule = [&](const Expr& old, const std::vector<Expr>& args) -> Expr {
    if ((old->op != Op::Add && old->op != Op::Sub) || !is_float(old->type.scalar) || exact.contains(old)) return {};
    // A product that is not fused lengthens the chain that it is on.
    const int preferred = carried.contains(old[0]) && !carried.contains(old[1]) ? 0 : 1;
    for (const int side : {preferred, 1 - preferred}) {
      const Expr& product = args[side];
      if (product->op != Op::Mul || needed_alone.contains(old[side])) continue;
      const Expr& other = args[1 - side];
      if (old->op == Op::Add) return make(Op::Fma, {product[0], product[1], other});
      return side == 1 ? make(Op::Fma, {-product[0], product[1], other})
                       : make(Op::Fma, {product[0], product[1], -other});
    }
    return {};
  };
  return with_expressions(tile, rewrite(roots, rule));
}

}  // namespace kc::simd
