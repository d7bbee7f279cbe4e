#pragma once

#include "ir/loops.h"

namespace kc::simd {

/// The statement once for each value of `condition`, which is one bool in every lane, without its choices by that.
[[nodiscard]] If as_branch(const Stmt& stmt, const Expr& condition);

/// Where the results of a register tile all make one choice between values from memory, it becomes a branch. So the
/// first block of a product's terms loads no partial sums:
///
///   c[i, j] = k == 0 ? sum : c[i, j] + sum     becomes     if k == 0 { c[i, j] = sum } else { c[i, j] += sum }
void branch_on_shared_choices(Block& loops);

}  // namespace kc::simd
