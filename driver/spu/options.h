#pragma once

#include <vector>

#include "driver/target.h"

namespace kc::spu {

/// The options of the cell target that belong to the SPU code.
[[nodiscard]] std::vector<TargetOption> options();
/// Whether `kc run` is to execute the machine code. Throws UsageError if the options contradict each other.
[[nodiscard]] bool uses_simulator(const Request& request);

}  // namespace kc::spu
