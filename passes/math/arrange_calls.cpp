#include "passes/math/arrange_calls.h"

#include <algorithm>
#include <unordered_set>

#include "ir/simplify.h"
#include "passes/vector/branches.h"

namespace kc {
namespace {

/// So many chains keep the pipes busy.
constexpr int64_t most_joined_calls = 4;

/// Rsqrt is no chain, and waits only for the divider.
int64_t calls_in(const Stmt& stmt) {
  if (!std::holds_alternative<Assign>(stmt)) return 0;
  return std::ranges::count_if(postorder(expressions(stmt)), [](const Expr& e) {
    return is_transcendental(e->op) && e->op != Op::Rsqrt && e->type.lanes > 1;
  });
}

bool may_join(const Stmt& first, const Stmt& second) {
  const int64_t earlier = calls_in(first);
  const int64_t later = earlier > 0 ? calls_in(second) : 0;
  if (later == 0 || earlier + later > most_joined_calls || !std::get<Assign>(first).stores.empty()) return false;
  const std::vector<Expr> used = find_all(expressions(second), Op::Var);
  return std::ranges::none_of(std::get<Assign>(first).sets, [&](const Set& set) {
    return std::ranges::count(used, set.variable) > 0 ||
           std::ranges::count(std::get<Assign>(second).sets, set.variable, &Set::variable) > 0;
  });
}

Stmt with_idle_calls_skipped(Stmt stmt) {
  const int64_t calls = calls_in(stmt);
  if (calls == 0) return stmt;
  for (const Expr& choice : find_all(expressions(stmt), Op::Select)) {
    if (choice[0]->op != Op::Broadcast) continue;
    If branch = simd::as_branch(stmt, choice[0]);
    // Otherwise the code would grow, and take longer to compile.
    if (calls_in(branch.then[0]) + calls_in(branch.otherwise[0]) <= calls) return branch;
  }
  return stmt;
}

/// The loop, after a statement for the calls that are the same in all its steps. A call may hold a branch, which no
/// later pass could move.
Block with_calls_hoisted(For loop) {
  std::unordered_set<Expr> moving{loop.index};
  std::unordered_set<TensorRef> stored;
  for_each_statement(loop.body, [&](const Stmt& stmt) {
    if (!std::holds_alternative<Assign>(stmt)) return;
    for (const Set& set : std::get<Assign>(stmt).sets) moving.insert(set.variable);
    for (const Store& store : std::get<Assign>(stmt).stores) stored.insert(store.buffer);
  });
  Assign early;
  ExprMap registers;
  for (Stmt& stmt : loop.body) {
    if (!std::holds_alternative<Assign>(stmt)) continue;
    for (const Expr& e : postorder(expressions(stmt))) {
      const auto moves = [&](const Expr& arg) { return moving.contains(arg); };
      if (stored.contains(e->tensor) || std::ranges::any_of(e->args, moves)) moving.insert(e);
      if (moves(e) || !is_transcendental(e->op) || registers.contains(e)) continue;
      early.sets.push_back({registers[e] = variable(std::string(info(e->op).name), e->type), e});
      early.location = std::get<Assign>(stmt).location;
    }
  }
  if (registers.empty()) {
    Block same;
    same.emplace_back(std::move(loop));
    return same;
  }
  transform_expressions(loop.body, [&](const std::vector<Expr>& roots) { return substitute(roots, registers); });
  const Expr runs = simplify(less(loop.first, loop.end));
  Block block{std::move(early), std::move(loop)};
  return as_integer(runs) == 1 ? block : Block{If{runs, std::move(block)}};
}

void hoist_calls(Block& block) {
  Block result;
  for (Stmt& stmt : block) {
    for (Block* inner : blocks_of(stmt)) hoist_calls(*inner);
    auto* loop = std::get_if<For>(&stmt);
    if (loop != nullptr && !loop->parallel && !loop->condition) {
      append(result, with_calls_hoisted(std::move(*loop)));
    } else {
      result.push_back(std::move(stmt));
    }
  }
  block = std::move(result);
}

/// A register must have been set before a branch to be seen after it.
void arrange(Block& block, std::unordered_set<Expr> registers) {
  Block result;
  for (Stmt& stmt : block) {
    for (Block* inner : blocks_of(stmt)) arrange(*inner, registers);
    if (const auto* assign = std::get_if<Assign>(&stmt)) {
      bool declares = false;
      for (const Set& set : assign->sets) declares = registers.insert(set.variable).second || declares;
      if (!declares) stmt = with_idle_calls_skipped(std::move(stmt));
    }
    if (result.empty() || !may_join(result.back(), stmt)) {
      result.push_back(std::move(stmt));
      continue;
    }
    auto& joined = std::get<Assign>(result.back());
    std::ranges::copy(std::get<Assign>(stmt).sets, std::back_inserter(joined.sets));
    joined.stores = std::move(std::get<Assign>(stmt).stores);
  }
  block = std::move(result);
}

}  // namespace

Function arrange_calls(Function function) {
  hoist_calls(function.body);
  arrange(function.body, {});
  return function;
}

}  // namespace kc
