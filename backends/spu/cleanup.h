#pragma once

#include "backends/spu/code.h"

namespace kc::spu {

/// Removes what nothing uses, and the moves whose value can be computed in place.
void tidy(Code& code);
/// The same for the straight-line body of a loop, of whose registers only the carried ones are used after it.
void tidy_loop(std::vector<Inst>& body, const RegSet& carried);

}  // namespace kc::spu
