#pragma once

#include <vector>

#include "passes/cell/stage.h"

// An SPU's cycles from operation counts: what the search for tiles goes by, and the report until there is machine code.
namespace kc::cell {

/// A look-up that misses the software cache: one command, its latency, and a line from main memory.
constexpr int64_t miss_cycles = 320;
/// Before a run, one look-up in this many is taken to miss.
constexpr int64_t lookups_per_miss = 16;

/// What one point of a stage costs, or one term if it has a fold.
struct Work {
  double even = 0;  ///< Issue slots of each pipe, with full vectors.
  double odd = 0;
  double scalar = 0;   ///< Cycles with no vectors and no overlap, as in a routine with a software cache.
  double lookups = 0;  ///< Accesses to the far tensors.
  int lanes = 4;
  bool folds = false;

  /// `extents` has the tile's size along each axis, and then along the fold.
  [[nodiscard]] double cycles(const std::vector<int64_t>& extents) const;
};

[[nodiscard]] Work work_of(const Stage& stage, const std::vector<TensorRef>& far = {});

}  // namespace kc::cell
