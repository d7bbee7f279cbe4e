#pragma once

#include "passes/imax/kernel/block.h"

namespace kc::imax::kernel {

/// Where the two lanes share a value, an ALU computes it twice. Two such ALUs that do the same to the two halves of one
/// word become one, and their readers take a half each:
///
///     a = low(w) << 5      load at a          ab = w << 5      load at low(ab)
///     b = high(w) << 5     load at b                           load at high(ab)
///
/// Leaves the second without readers.
void merge_halves(Block& block);

}  // namespace kc::imax::kernel
