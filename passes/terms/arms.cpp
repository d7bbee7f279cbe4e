#include "passes/terms/arms.h"

#include <algorithm>
#include <unordered_set>

#include "ir/traverse.h"

namespace kc::terms {
namespace {

/// In expressions. A larger node is not searched, since each of its choices looks through all of it.
constexpr size_t largest_node = 256;

bool is_dear(const Expr& e) {
  // A constant operand, such as a divisor or an exponent, may have a shortcut.
  return is_float(e->type.scalar) && (is_transcendental(e->op) || e->op == Op::Div) && e->args.back()->op != Op::Const;
}

/// The calls in an arm that nothing else needs, operands first. `others` has all that the rest of the node does.
std::vector<Expr> own_calls(const Expr& arm, const Expr& condition, const std::vector<Expr>& others) {
  const std::vector<Expr> all = postorder(others);
  const std::unordered_set<Expr> needed(all.begin(), all.end());
  std::vector<Expr> calls = postorder({arm}, [](const Expr& e) { return !e->tensor; });
  // A call that changes less often than the condition leaves its loop, and one that reads no input becomes a table.
  const std::vector<Expr> variables = find_all({condition}, Op::Var);
  std::erase_if(calls, [&](const Expr& e) {
    return !is_dear(e) || needed.contains(e) || !e->reads_memory ||
           !std::ranges::all_of(variables, [&](const Expr& variable) { return depends_on(e, variable); });
  });
  return calls;
}

/// Empty if the arms have no call in common.
Expr with_one_call_shared(const Expr& choice, std::vector<Expr> others) {
  others.insert(others.end(), {choice[0], choice[1]});
  const std::vector<Expr> seconds = own_calls(choice[2], choice[0], others);
  others.back() = choice[2];
  for (const Expr& first : own_calls(choice[1], choice[0], others)) {
    const auto second =
        std::ranges::find_if(seconds, [&](const Expr& e) { return e->op == first->op && e->type == first->type; });
    if (second == seconds.end()) continue;
    std::vector<Expr> args = first->args;
    for (size_t a = 0; a < args.size(); ++a) {
      if (args[a] != (*second)[a]) args[a] = select(choice[0], args[a], (*second)[a]);
    }
    const Expr call = with_args(first, std::move(args));
    return select(choice[0], substitute(choice[1], {{first, call}}), substitute(choice[2], {{*second, call}}));
  }
  return {};
}

}  // namespace

std::vector<Expr> with_calls_shared_by_arms(const std::vector<Expr>& roots) {
  const std::vector<Expr> all = postorder(roots);
  if (all.size() > largest_node || std::ranges::count_if(all, is_dear) < 2) return roots;
  return rewrite(roots, [&](const Expr& old, const std::vector<Expr>& args) {
    if (old->op != Op::Select || old->reduces || !is_float(old->type.scalar)) return Expr();
    const std::vector<Expr> others = substitute(roots, {{old, constant(old->type, 0)}});
    Expr choice = with_args(old, args);
    while (const Expr shared = with_one_call_shared(choice, others)) choice = shared;
    return choice;
  });
}

}  // namespace kc::terms
