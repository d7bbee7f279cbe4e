#pragma once

#include "ir/loops.h"

namespace kc::simd {

/// Makes one statement of each loop's body that sets registers and then stores, so that its chains of operations can
/// take turns. Keeps every result.
void join_statements(Block& block);

}  // namespace kc::simd
