#pragma once

#include <vector>

#include "ir/expr.h"
#include "ir/machine.h"

// To deal packed pixels into channels and then widen those, AVX2 needs several shuffles that cross its blocks. But the
// pixels that fill one block of the wide vector fit one block in memory. Loaded there, one shuffle deals and widens.
//
//   i32(p[3 * i + 1]), for 8 lanes     becomes     bytes 1, 4, 7 and 10 of the blocks at p and at p + 12, in words
//
// Bytes that are looked up in a table and then widened keep to their blocks as well.
namespace kc::simd {

/// For vector code of a little-endian machine that loads from any address. Reads only between what the roots did.
[[nodiscard]] std::vector<Expr> with_widened_loads(const std::vector<Expr>& roots, const Machine& machine);

}  // namespace kc::simd
