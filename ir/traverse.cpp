#include "ir/traverse.h"

#include <algorithm>
#include <unordered_set>

namespace kc {

std::vector<Expr> postorder(const std::vector<Expr>& roots, const std::function<bool(const Expr&)>& enter) {
  std::vector<Expr> found;
  std::unordered_set<const ExprNode*> seen;
  const auto visit = [&](const Expr& e) {
    if (seen.insert(e.get()).second) found.push_back(e);
  };
  std::ranges::for_each(roots, visit);
  for (size_t next = 0; next < found.size(); ++next) {
    if (!enter || enter(found[next])) std::ranges::for_each(found[next]->args, visit);
  }
  // Creation order keeps the order in which the code was written, which for a butterfly is the one that spills least.
  std::sort(found.begin(), found.end());
  return found;
}

std::vector<Expr> rewrite(const std::vector<Expr>& roots, const RewriteRule& rule) {
  ExprMap rebuilt;
  const auto mapped = [&](const std::vector<Expr>& old) {
    std::vector<Expr> result;
    result.reserve(old.size());
    for (const Expr& e : old) result.push_back(rebuilt.at(e));
    return result;
  };
  const std::vector<Expr> order = postorder(roots);
  rebuilt.reserve(order.size());
  for (const Expr& e : order) {
    std::vector<Expr> args = mapped(e->args);
    Expr replacement = rule(e, args);
    rebuilt.emplace(e, replacement ? std::move(replacement) : with_args(e, std::move(args)));
  }
  return mapped(roots);
}

std::vector<Expr> substitute(const std::vector<Expr>& roots, const ExprMap& replacements) {
  return rewrite(roots, [&](const Expr& old, const std::vector<Expr>&) {
    const auto found = replacements.find(old);
    return found == replacements.end() ? Expr() : found->second;
  });
}

Expr substitute(const Expr& root, const ExprMap& replacements) {
  return substitute(std::vector{root}, replacements)[0];
}

bool depends_on(const Expr& e, const Expr& variable) {
  const auto may_hold = [&](const Expr& part) { return (part->variables & variable->variables) != 0; };
  if (!may_hold(e)) return false;
  const std::vector<Expr> parts = postorder({e}, may_hold);
  return std::binary_search(parts.begin(), parts.end(), variable);
}

std::vector<Expr> find_all(const std::vector<Expr>& roots, Op op) {
  std::vector<Expr> found = postorder(roots);
  std::erase_if(found, [&](const Expr& e) { return e->op != op; });
  return found;
}

}  // namespace kc
