#pragma once

#include "ir/graph.h"

// Rows whose length comes with the call may be short, and each then pays for its bounds and its last points. Where they
// follow each other in every access, two loops become one.
//
//   for y < H, x < W: b[y * W + x] = a[y * W + x]     becomes     for t < H * W: b[t] = a[t]
namespace kc::simd {

/// The flat tile with such rows joined, in its last axes and in nests of reductions. Keeps every result, but for the
/// order of a float sum's terms.
[[nodiscard]] Node with_open_rows_joined(Node tile);

}  // namespace kc::simd
