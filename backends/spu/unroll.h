#pragma once

#include "ir/loops.h"

namespace kc::spu {

/// How one loop is to be compiled.
struct LoopPlan {
  int64_t unroll = 1;
  bool whole = false;  ///< Every iteration is written out, and no loop is left.
  bool pipelined = false;
};

/// About how many cycles a block takes, from its expressions alone.
[[nodiscard]] double estimate_work(const Block& block);

/// The bounds of a loop's trip count.
[[nodiscard]] Range trip_count(const For& loop);

/// Only a hot loop is worth more code.
[[nodiscard]] LoopPlan plan_loop(const For& loop, bool hot);

/// A loop's body, simplified for this value of its index.
[[nodiscard]] Block body_at(const For& loop, const Expr& index);

}  // namespace kc::spu
