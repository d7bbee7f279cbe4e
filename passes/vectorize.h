#pragma once

#include "ir/diagnostic.h"
#include "ir/loops.h"
#include "ir/machine.h"

namespace kc {

/// Turns every scalar tile into vector loops: chooses the vector axis and the register tile, peels borders, and
/// builds the shuffles. Leaves no Node, Read or Reduce, and touches no element that the tiles did not, except that it
/// may read more of a buffer. Vectors of wide types may be longer than the machine's: the code generator splits them.
[[nodiscard]] Function vectorize(Function function, const Machine& machine, Remarks& remarks);

}  // namespace kc
