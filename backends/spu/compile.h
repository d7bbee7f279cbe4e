#pragma once

#include "ir/cell/schedule.h"
#include "ir/spu/image.h"

namespace kc::spu {

/// How much code to spend on speed.
enum class Effort : uint8_t { Full, Thrifty, Least };

/// The whole program of the SPEs. `routines` are the schedule's, vectorised and with the math functions expanded.
/// The caller checks that it ends below the buffers; it gives up early on code that is sure to be over
/// `most_bytes`, and the image then has only an `end`, past the local store's.
[[nodiscard]] Image compile(const cell::Schedule& schedule, const std::vector<Function>& routines, Host host,
                            Effort effort, int64_t most_bytes = local_store_bytes);

}  // namespace kc::spu
