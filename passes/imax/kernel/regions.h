#pragma once

#include <unordered_map>

#include "passes/imax/kernel/nest.h"

namespace kc::imax::kernel {

/// Past this many launches, what has to be checked launch by launch is refused.
constexpr int64_t most_checked_launches = 4096;

/// Tells what the host supplies: indices and single elements that stay the same through a launch. Arithmetic on data
/// is left to the array.
class Invariants {
 public:
  explicit Invariants(const Nest& nest);
  void exclude(const Expr& variable) { known_[variable] = false; }
  [[nodiscard]] bool contains(const Expr& e);

 private:
  std::unordered_map<Expr, bool> known_;
};

struct Regions {
  std::vector<Region> all;
  std::unordered_map<Expr, int> of_load;
  std::vector<int> of_store;
};

/// Gives each access a region, and joins neighbours up to `preferred_bytes`. Throws Unmappable if one outgrows the
/// LMM, if a row cannot make all the stores of one, or if two that are written in one launch meet.
[[nodiscard]] Regions find_regions(const Nest& nest, int64_t preferred_bytes, const Options& options);

/// Whether the regions of each tensor have affine tops, which keep their distances from launch to launch.
[[nodiscard]] bool move_alike(const std::vector<Region>& regions);

}  // namespace kc::imax::kernel
