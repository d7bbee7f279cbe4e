#pragma once

#include <optional>

#include "backends/spu/code.h"

namespace kc::spu {

/// A loop whose iterations overlap. The kernel runs `stages` - 1 times fewer than the body did.
struct Pipeline {
  std::vector<Inst> prologue;
  std::vector<Inst> kernel;  ///< Scheduled, with room for a branch in its last cycle.
  std::vector<Inst> epilogue;
  int stages = 1;
};

/// Modulo scheduling. No value lives longer than one interval, so no register needs a second name.
/// Gives nothing if overlapping would not pay or would not fit the registers.
[[nodiscard]] std::optional<Pipeline> pipeline(std::vector<Inst> body, const RegSet& carried, int max_stages,
                                               int64_t max_count);

}  // namespace kc::spu
