#pragma once

#include <optional>

#include "ir/graph.h"

// A loop that updates parts of many small matrices has short rows, whose bounds change with each iteration. With the
// batch as the last axis of its arrays, each lane has a matrix of its own, and every vector is whole.
//
//   for k: m[b, k < i, j] = ...     becomes     t[i, j, b] = m[b, i, j];  for k: t[k < i, j, b] = ...;  and back
namespace kc::loops {

/// The steps that stand in for the loop, if it is such a one. Keeps every result.
[[nodiscard]] std::optional<std::vector<Step>> with_batch_last(const Repeat& loop);

}  // namespace kc::loops
