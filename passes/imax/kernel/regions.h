#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "ir/simplify.h"
#include "passes/imax/kernel/nest.h"

namespace kc::imax::kernel {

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

/// Lets each written region that never meets the last launch's in the LMM drain that one while the array runs. Returns
/// whether there is any. Loads get no prefetch, because the vendor's library cannot force a prefetched window.
bool drain_late(std::vector<Region>& regions, Launches& launches, const Options& options);

/// Chooses tiles, before the copies are made.
class TileFitter {
 public:
  explicit TileFitter(const FlatNode& node);
  /// Sets `most`: from the last axis to the first, as much as keeps each access within `bytes`.
  void fit(std::vector<Cut>& cuts, int lanes, int64_t bytes);

 private:
  struct Pattern {
    TensorRef tensor;
    Linear offset;
  };
  [[nodiscard]] int64_t reach(const Expr& atom, const std::vector<int64_t>& tile);
  [[nodiscard]] int64_t bytes_touched(const Pattern& pattern, const std::vector<int64_t>& tile);

  const FlatNode& node_;
  std::vector<Pattern> patterns_;
  std::map<std::pair<Expr, std::vector<int64_t>>, int64_t> reaches_;
};

/// The value of an index when each variable that is not listed is at the start of its range.
[[nodiscard]] int64_t evaluate(const Expr& index, const std::unordered_map<Expr, int64_t>& values);

/// The host's variables in one launch, counted from 0, on one chip.
[[nodiscard]] std::unordered_map<Expr, int64_t> variables_at(const Launches& launches, int64_t launch, int chip);

}  // namespace kc::imax::kernel
