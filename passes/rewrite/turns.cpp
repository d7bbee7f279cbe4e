#include "passes/rewrite/turns.h"

#include <algorithm>

#include "ir/traverse.h"

namespace kc {
namespace {

/// No name in a source has a dot.
constexpr const char* last_turn = "turn.last";

}  // namespace

Expr last_turn_variable() { return variable(last_turn, Scalar::I64, Range{0, 1}); }

bool reads_last_turn(const Expr& load) {
  // A load in the offset may read another `var`.
  const std::vector<Expr> parts = postorder({load[0]}, [](const Expr& e) { return !e->tensor; });
  return std::ranges::any_of(parts, [](const Expr& e) { return e->op == Op::Var && e->name == last_turn; });
}

}  // namespace kc
