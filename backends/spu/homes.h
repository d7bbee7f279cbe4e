#pragma once

#include "backends/spu/code.h"

namespace kc::spu {

/// The virtual registers that are live at the edges of a block.
struct Liveness {
  std::vector<Reg> in;
  std::vector<Reg> out;  ///< With the condition of its branch.
};

[[nodiscard]] std::vector<Liveness> liveness(const Code& code);

/// For each virtual register, the machine register that holds it between blocks, or no_register for memory.
[[nodiscard]] std::vector<Reg> choose_homes(const Code& code, const std::vector<Liveness>& live);

}  // namespace kc::spu
