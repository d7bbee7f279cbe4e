#pragma once

#include "ir/loops.h"

namespace kc {

/// A math function is a long chain of operations. So neighbouring statements that call one and need nothing of each
/// other become one, in which the chains can take turns. And where one condition for all the lanes decides whether a
/// call is used, a branch skips it. A call that is the same in all the steps of a loop goes before it. Keeps every
/// result.
[[nodiscard]] Function arrange_calls(Function function);

}  // namespace kc
