#pragma once

#include <map>

#include "ir/simplify.h"
#include "passes/imax/kernel/nest.h"

namespace kc::imax::kernel {

/// Chooses tiles, before the copies are made.
class TileFitter {
 public:
  explicit TileFitter(const FlatNode& node);
  /// Sets `most`: from the last axis to the first, as much as keeps each access within `bytes`: that of one copy,
  /// or with `together` those of all.
  void fit(std::vector<Cut>& cuts, int lanes, int64_t bytes, bool together);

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

}  // namespace kc::imax::kernel
