#pragma once

#include "backends/spu/code.h"
#include "backends/spu/data.h"

namespace kc::spu {

/// Schedules every block and gives it machine registers. What they cannot hold goes to the data area of this name.
void allocate_registers(Code& code, Data& data, const std::string& area);

}  // namespace kc::spu
