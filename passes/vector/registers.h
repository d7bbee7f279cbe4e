#pragma once

#include "ir/loops.h"
#include "ir/machine.h"

// Picture kernels load bytes, compute in 16 or 32 bits, and store bytes. Left to itself, LLVM keeps the lanes of each
// wide vector in order, which with AVX2 takes a shuffle across blocks at every conversion. This pass cuts those vectors
// into registers, in one of the orders of lane_order.h, so that widening is a single cheap shuffle or is a part of a
// product, and narrowing is one instruction.
//
//   i16(p[i]) + 2 * i16(p[i + 1])     becomes, for the even lanes,     the bytes at p times 1 and 2, added in pairs
namespace kc::simd {

/// For the vector code of a little-endian machine whose registers are two blocks. Keeps every result, and reads only
/// between the elements that each statement did.
void cut_into_registers(Block& block, const Machine& machine);

}  // namespace kc::simd
