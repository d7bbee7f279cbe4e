#pragma once

#include "ir/loops.h"
#include "ir/machine.h"

namespace kc::simd {

/// Roughly the cycles of vector loops whose data is in the nearest memory. Good only for comparing two forms of a tile.
[[nodiscard]] double estimate_cycles(const Block& block, const Machine& machine);

}  // namespace kc::simd
