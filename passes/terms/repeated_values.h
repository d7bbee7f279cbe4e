#pragma once

#include "ir/diagnostic.h"
#include "ir/graph.h"

// A value inside a statement may be the same for many of its points or terms, or be in another statement too. It then
// gets a statement of its own, as if the source had a `let` for it. So does a field of a structure that every row
// reads, which then lies along the vectors. Every result is kept.
//
//   y[f, k] = sum[n](x[f, n] * cos(n * k))     becomes     t[n, k] = cos(n * k);  y[f, k] = sum[n](x[f, n] * t[n, k])
namespace kc::terms {

/// Among these steps, and not in their loops.
[[nodiscard]] std::vector<Step> with_repeated_values_stored(std::vector<Step> steps, Remarks& remarks);

}  // namespace kc::terms
