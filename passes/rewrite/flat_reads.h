#pragma once

#include <vector>

#include "ir/expr.h"

namespace kc {

/// The roots with each Read as a Load at its flat offset. Needs: no tensor's layout changes afterwards.
[[nodiscard]] std::vector<Expr> with_flat_reads(const std::vector<Expr>& roots);

}  // namespace kc
