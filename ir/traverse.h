#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "ir/expr.h"

// Expressions are DAGs that may be a million deep: walk them with these, which neither recurse nor visit twice.
namespace kc {

using ExprMap = std::unordered_map<Expr, Expr>;

/// Every expression below the roots, once, operands first. One that `enter` refuses is listed without its operands.
[[nodiscard]] std::vector<Expr> postorder(const std::vector<Expr>& roots,
                                          const std::function<bool(const Expr&)>& enter = nullptr);

/// Rebuilds the roots from the bottom up. `rule` gets an expression and its rebuilt operands, and returns what stands
/// in its place, or an empty Expr to keep the operation.
using RewriteRule = std::function<Expr(const Expr& old, const std::vector<Expr>& args)>;
[[nodiscard]] std::vector<Expr> rewrite(const std::vector<Expr>& roots, const RewriteRule& rule);

/// Replaces expressions, usually variables, all at once.
[[nodiscard]] std::vector<Expr> substitute(const std::vector<Expr>& roots, const ExprMap& replacements);
[[nodiscard]] Expr substitute(const Expr& root, const ExprMap& replacements);

[[nodiscard]] bool depends_on(const Expr& e, const Expr& variable);

/// The expressions below the roots that have this operation, operands first.
[[nodiscard]] std::vector<Expr> find_all(const std::vector<Expr>& roots, Op op);

}  // namespace kc
