#include "passes/vector/branches.h"

#include <algorithm>
#include <map>

#include "ir/simplify.h"

namespace kc::simd {
namespace {

constexpr int least_choices = 2;

/// The vector of one bool that the most choices with a load in them have. Empty if they are few.
Expr shared_condition(const Stmt& stmt) {
  std::map<Expr, int> choices;
  for (const Expr& e : find_all(expressions(stmt), Op::Select)) {
    if (e[0]->op == Op::Broadcast && !e[0]->reads_memory && e->reads_memory) ++choices[e[0]];
  }
  const auto most = std::ranges::max_element(choices, {}, [](const auto& entry) { return entry.second; });
  return most != choices.end() && most->second >= least_choices ? most->first : Expr();
}

}  // namespace

If as_branch(const Stmt& stmt, const Expr& condition) {
  const auto where = [&](bool holds) {
    Block side{stmt};
    transform_expressions(side, [&](const std::vector<Expr>& roots) {
      return rewrite(roots, [&](const Expr& old, const std::vector<Expr>& args) {
        return old->op == Op::Select && old[0] == condition ? args[holds ? 1 : 2] : Expr();
      });
    });
    return side;
  };
  return {condition[0], where(true), where(false)};
}

void branch_on_shared_choices(Block& loops) {
  bool follows_loop = false;
  for (Stmt& stmt : loops) {
    for (Block* inner : blocks_of(stmt)) branch_on_shared_choices(*inner);
    const auto* assign = std::get_if<Assign>(&stmt);
    follows_loop = follows_loop || assign == nullptr;
    if (!follows_loop || assign == nullptr || !assign->sets.empty()) continue;
    if (const Expr condition = shared_condition(stmt)) {
      stmt = as_branch(stmt, condition);
    }
  }
}

}  // namespace kc::simd
