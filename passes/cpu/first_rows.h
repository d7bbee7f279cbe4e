#pragma once

#include "ir/graph.h"
#include "passes/tile/in_place.h"

// A loop that fills an array from the top, a row in each iteration, needs only the rows above its first to be there.
// It takes the old value of any other row from where that would have come.
//
//   m = e;  for 1 <= y: m[y] = m[y] + f(m[y - 1])     becomes     m[0] = e[0];  for 1 <= y: m[y] = e[y] + f(m[y - 1])
namespace kc::cpu {

/// Keeps every result. Leaves nodes that write only a part of their tensors, as a tile does.
void start_with_first_rows(std::vector<Step>& steps, const tile::Storage& storage);

}  // namespace kc::cpu
