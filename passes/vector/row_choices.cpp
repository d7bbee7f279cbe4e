#include "passes/vector/row_choices.h"

#include <set>

#include "passes/cost.h"

namespace kc::simd {
namespace {

/// In vector operations and loads. A heavier loop is not worth compiling twice.
constexpr int most_vectors = 24;
constexpr double least_steps = 8;

bool is_uniform_choice(const Expr& e) { return e->op == Op::Select && e[0]->op == Op::Broadcast; }

/// Empty unless the loop has exactly one.
Expr choice_in(const For& loop) {
  const auto* assign = loop.body.size() == 1 ? std::get_if<Assign>(loop.body.data()) : nullptr;
  if (assign == nullptr || !assign->sets.empty() || expected_count(loop.end - loop.first) < least_steps) return {};
  std::set<Expr> conditions;
  int vectors = 0;
  for (const Expr& e : postorder(expressions(loop.body[0]))) {
    vectors += e->type.lanes > 1 && e->op != Op::Const && e->op != Op::Broadcast ? 1 : 0;
    if (is_uniform_choice(e) && !e[0]->reads_memory && !depends_on(e[0], loop.index)) conditions.insert(e[0][0]);
  }
  return vectors <= most_vectors && conditions.size() == 1 ? *conditions.begin() : Expr();
}

Block decided(const For& loop, const Expr& condition, bool holds) {
  Block block{loop};
  transform_expressions(block, [&](const std::vector<Expr>& roots) {
    return rewrite(roots, [&](const Expr& old, const std::vector<Expr>& args) {
      return is_uniform_choice(old) && old[0][0] == condition ? args[holds ? 1 : 2] : Expr();
    });
  });
  return block;
}

}  // namespace

void take_choices_out_of_loops(Block& block) {
  for (Stmt& stmt : block) {
    const auto* loop = std::get_if<For>(&stmt);
    if (const Expr condition = loop != nullptr ? choice_in(*loop) : Expr()) {
      stmt = If{condition, decided(*loop, condition, true), decided(*loop, condition, false)};
    } else {
      for (Block* inner : blocks_of(stmt)) take_choices_out_of_loops(*inner);
    }
  }
}

}  // namespace kc::simd
