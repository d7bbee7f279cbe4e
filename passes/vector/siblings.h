#pragma once

#include "ir/graph.h"

// Reductions that stand side by side, with the same bounds and some of the same reads, get the same indices. They then
// share their loops, and what their terms have in common.
//
//   sum[u < 7](w(u) * x[u]) / sum[v < 7](w(v))     becomes     sum[u < 7](w(u) * x[u]) / sum[u < 7](w(u))
namespace kc::simd {

/// For a node or a flat tile. Keeps every result.
[[nodiscard]] Node with_siblings_joined(const Node& tile);

}  // namespace kc::simd
