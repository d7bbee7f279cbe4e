#include "passes/vector/join_statements.h"

#include <algorithm>
#include <map>

namespace kc::simd {
namespace {

bool only_sets(const Stmt& stmt) {
  return std::holds_alternative<Assign>(stmt) && std::get<Assign>(stmt).stores.empty();
}

}  // namespace

void join_statements(Block& block) {
  for (Stmt& stmt : block) {
    for (Block* inner : blocks_of(stmt)) join_statements(*inner);
    auto* loop = std::get_if<For>(&stmt);
    if (loop == nullptr || loop->body.empty() || !std::holds_alternative<Assign>(loop->body.back()) ||
        !std::all_of(loop->body.begin(), loop->body.end() - 1, only_sets)) {
      continue;
    }
    ExprMap values;
    Block last;
    for (Stmt& part : loop->body) {
      last = {std::move(part)};
      transform_expressions(last, [&](const std::vector<Expr>& roots) { return substitute(roots, values); });
      for (const Set& set : std::get<Assign>(last[0]).sets) values[set.variable] = set.value;
    }
    std::vector<Set>& sets = std::get<Assign>(last[0]).sets;
    sets.clear();
    for (const auto& [variable, value] : std::map(values.begin(), values.end())) sets.push_back({variable, value});
    loop->body = std::move(last);
  }
}

}  // namespace kc::simd
