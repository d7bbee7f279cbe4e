#pragma once

#include "ir/loops.h"
#include "ir/machine.h"

// A vector that starts between two vector boundaries takes two turns of the load unit, so the taps of a filter wait for
// their loads. But each lies between two vectors that are 16 bytes apart, and one shuffle within blocks cuts it from
// those. That pays only for integers: the shuffles of floats wait for the pipes of their arithmetic.
//
//   x[i], x[i + 1], ..., x[i + 7] of bytes     become     x[i], x[i + 16] and seven shuffles
namespace kc::simd {

/// Does that in each statement of the vector code that it makes quicker. Needs: a vector is two blocks.
void cut_taps_from_loads(Block& block, const Machine& machine);

}  // namespace kc::simd
