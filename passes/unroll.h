#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace kc {

using TensorMap = std::unordered_map<TensorRef, TensorRef>;

/// The step with tensors exchanged, and with variables substituted and its expressions simplified.
[[nodiscard]] Step rename(const Step& step, const TensorMap& tensors, const ExprMap& values = {});

/// Appends one iteration of the loop to `steps`, with tensors of its own. `state` holds the value of each carried
/// variable, before and after.
void append_iteration(const Repeat& repeat, const Expr& counter, std::vector<TensorRef>& state,
                      std::vector<Step>& steps);

/// What the body of a loop defines for its next iteration, and what its first iteration starts from.
[[nodiscard]] std::vector<TensorRef> nexts_of(const Repeat& repeat);
[[nodiscard]] std::vector<TensorRef> initials_of(const Repeat& repeat);

/// A Reduce with constant bounds, other than a complex product or a search, as a chain of its operation.
[[nodiscard]] Expr unroll_reduction(const Expr& reduction);

}  // namespace kc
