#pragma once

#include "ir/cell/schedule.h"
#include "ir/spu/image.h"

namespace kc::spu {

/// How much code to spend on speed.
enum class Effort : uint8_t { Full, Thrifty, Least };

/// The whole program of the SPEs. `routines` are the schedule's, vectorised and with the math functions expanded.
/// The caller checks that it ends below the buffers; if it could fit no local store, it has only an `end`.
[[nodiscard]] Image compile(const cell::Schedule& schedule, const std::vector<Function>& routines, Host host,
                            Effort effort);

}  // namespace kc::spu
