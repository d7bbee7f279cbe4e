#pragma once

#include <vector>

#include "ir/graph.h"

// A stencil that keeps every second pixel of a picture with channels would have to shuffle each of its taps. It is
// quicker to compute every pixel of the rows, which needs no shuffle, and to drop half of those afterwards.
//
//   d[y, x, c] = f(s[2 * y, 2 * x - 1, c], s[2 * y, 2 * x, c], ...)     becomes     e[y, v, c] = f(s[2 * y, v - 1, c],
//   ...)
//                                                                                   d[y, x, c] = e[y, 2 * x, c]
namespace kc {

/// Among these steps, and not in their loops. Keeps every result.
void compute_dense_columns(std::vector<Step>& steps);

}  // namespace kc
