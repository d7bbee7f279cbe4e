#pragma once

#include <optional>

#include "backends/spu/code.h"

namespace kc::spu {

/// Instruction fetch starves if loads and stores keep the local store's port for longer (GCC's rule).
constexpr int max_memory_run = 14;

constexpr bool uses_memory_port(Opcode op) { return info(op).unit == Unit::Load || info(op).unit == Unit::Store; }

/// Whether a block of about this length should leave its odd pipe free in this cycle, for `lay_out`.
[[nodiscard]] bool is_kept_for_hints(int cycle, int length);

/// One instruction in its final place. Branches and hints name instructions by their index in the routine.
struct Placed {
  Inst inst;
  int target = -1;   ///< Of a branch or a hint.
  int routine = -1;  ///< Instead, of a call or its hint.
  int branch = -1;   ///< Of a hint.
  int block = -1;    ///< The block that starts here, if one does.
};

/// Puts allocated code in a line that starts and ends on 8 bytes: pairs aligned for dual issue, a hint for each branch
/// that is mostly taken, and `hbrp` wherever fetch could starve or meet the hang erratum.
[[nodiscard]] std::vector<Placed> lay_out(const Code& code);

}  // namespace kc::spu
