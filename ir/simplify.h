#pragma once

#include <utility>
#include <vector>

#include "ir/traverse.h"

namespace kc {

/// Substitutes, folds constants and table reads, decides what the ranges decide, and puts i64 arithmetic into a
/// canonical linear form in which `/`, `%`, shifts and masks by constants split into digits. Keeps every value exactly.
[[nodiscard]] std::vector<Expr> simplify(const std::vector<Expr>& roots, const ExprMap& replacements = {});
[[nodiscard]] Expr simplify(const Expr& root, const ExprMap& replacements = {});

/// offset + sum of coefficient * atom. Atoms are i64 expressions that are not linear, in order of creation.
struct Linear {
  std::vector<std::pair<Expr, int64_t>> terms;
  int64_t offset = 0;

  [[nodiscard]] int64_t coefficient(const Expr& atom) const;
  bool operator==(const Linear&) const = default;
};

/// An i64 expression as a Linear. Both mean the same in wrapping arithmetic.
[[nodiscard]] Linear linear_form(const Expr& e);
[[nodiscard]] Expr to_expr(const Linear& form);

/// Bounds of an i64 expression, tighter than its own range: terms cancel through `min` and `max`, so that
/// `min(y + 2, 99) - y` is at most 2.
[[nodiscard]] Range tight_range(const Expr& e);

}  // namespace kc
