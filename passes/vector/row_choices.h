#pragma once

#include "ir/loops.h"

// A stencil that leaves its first and last rows alone makes one choice for a whole row. In a light loop, the blend and
// the other arm's load are a good share of the time.
//
//   for x { d[y, x] = y > 0 ? f(x) : s[y, x] }     becomes     if y > 0 { for x { ... } } else { for x { ... } }
namespace kc::simd {

/// For each light loop of vector code that has no other loop in it, and one such choice.
void take_choices_out_of_loops(Block& block);

}  // namespace kc::simd
