#pragma once

#include "ir/loops.h"
#include "ir/machine.h"

namespace kc {

/// Helps arrays that outgrow the caches through them: prefetches what the next iterations read, and lets results that
/// nothing reads soon go straight to memory. Needs: vector loops. Keeps: every result.
[[nodiscard]] Function stream(Function function, const Machine& machine);

/// Whether `stream` made the branch, whose sides then are one loop with and without stores around the caches.
[[nodiscard]] bool chooses_whether_to_stream(const If& branch);

}  // namespace kc
