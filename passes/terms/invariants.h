#pragma once

#include <vector>

#include "ir/graph.h"

// A reduction that is written inside a statement may be the same for many of its points. It then gets a statement of
// its own, as if the source had a `let` for it. So does one that runs down a column for each term of another. Every
// result is kept.
//
//   y[i, j] = x[i, j] - sum[l](x[i, l])     becomes     s[i] = sum[l](x[i, l]);  y[i, j] = x[i, j] - s[i]
namespace kc::terms {

/// Does that to the node, and returns the steps that must go before it.
[[nodiscard]] std::vector<Step> take_out_invariants(Node& node);

}  // namespace kc::terms
