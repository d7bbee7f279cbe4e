#pragma once

#include <vector>

#include "ir/expr.h"

// An argmin or argmax compares each term with the best so far, so it cannot be cut into parts or spread over lanes.
// Two plain reductions can: one finds the best term, and the other the first place that has it.
//
//   argmin[k < N](x[k])     becomes     best = min[j < N](x[j]);  min[k < N](x[k] == best ? k : N - 1)
namespace kc {

[[nodiscard]] bool is_search(const Expr& e);
/// Whether a term is the best one. NaN is better than any number, and makes `best` NaN too.
[[nodiscard]] Expr is_best(const Expr& term, const Expr& best);

/// A search with constant bounds as a chain of choices.
[[nodiscard]] Expr unroll_search(const Expr& search);

/// The most terms that Match::Nearest can tell apart.
constexpr int64_t most_nearest_terms = int64_t{1} << 40;

enum class Match {
  Equal,    ///< Needs: both reductions compute a term with the same instructions.
  Bits,     ///< The same, for a machine that compares integers far quicker than it does `f32`.
  Nearest,  ///< For float terms that the two may round differently, so that none need equal the best.
};

/// What stands for each of these searches, which share their index and bounds. The first reductions then share a loop
/// with each other and with nothing else, and so do the second. `place` is the type that an exact match counts in.
[[nodiscard]] std::vector<Expr> lower_searches(const std::vector<Expr>& searches, Match match,
                                               Scalar place = Scalar::I64);

}  // namespace kc
