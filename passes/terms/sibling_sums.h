#pragma once

#include "ir/diagnostic.h"
#include "ir/graph.h"

// Statements that reduce the same elements, at the same points, become one. It loads each element once, and keeps an
// accumulator for each. Every result is kept, but for the order of the terms.
//
//   lo[j] = min[i](x[i, j]);  hi[j] = max[k](x[k, j])     become     lo[j], hi[j] = min[i](x[i, j]), max[i](x[i, j])
namespace kc::terms {

/// Among these steps, and not in their loops.
void join_sibling_sums(std::vector<Step>& steps, Remarks& remarks);

}  // namespace kc::terms
