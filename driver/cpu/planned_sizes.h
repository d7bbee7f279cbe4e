#pragma once

#include "ir/diagnostic.h"
#include "ir/graph.h"

// A plan for large arrays costs small ones little, but one for tiny arrays can take ten times too long on large ones.
// And tiny usual sizes are often only placeholders.
namespace kc::cpu {

/// The kernel with larger usual sizes, if at its own it takes only microseconds. The call is the same.
[[nodiscard]] Graph with_planned_sizes(const Graph& kernel, Remarks& remarks);

}  // namespace kc::cpu
