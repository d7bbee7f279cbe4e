#pragma once

#include "frontend/imax/program.h"

namespace kc::imax {

/// An opcode by its name or number. Reports one that the place does not take, and then gives 0.
[[nodiscard]] int read_opcode(Reader& reader, const Syntax& syntax, Family family);

}  // namespace kc::imax
