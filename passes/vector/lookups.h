#pragma once

#include <vector>

#include "ir/expr.h"
#include "ir/machine.h"

// Words that pick bytes from a table, which are then widened again, would cross AVX2's blocks on the way in and out.
// But the lanes of the lookup may be in any order, so four vectors of words each take one byte of every word.
namespace kc::simd {

/// For vector code of a little-endian machine.
[[nodiscard]] std::vector<Expr> with_lookups_in_words(const std::vector<Expr>& roots, const Machine& machine);

}  // namespace kc::simd
