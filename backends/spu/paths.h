#pragma once

#include <map>
#include <span>

#include "ir/loops.h"

namespace kc::spu {

/// Tells which calls of a function take the same path through it, so that one of them can be timed for all.
class Paths {
 public:
  explicit Paths(const Function& function);

  /// Equal for two calls whose indices lead to the same trip counts and branches.
  const std::vector<int64_t>& key(std::span<const int64_t> indices);

  /// Whether the contents of a buffer decide how often some loop runs.
  [[nodiscard]] bool has_unknown_trips() const { return unknown_trips_; }

 private:
  bool unknown_trips_ = false;
  std::vector<Expr> indices_;
  std::vector<Expr> deciding_;  ///< The parts of its bounds and conditions that depend on the indices alone.
  std::vector<bool> matters_;
  std::map<std::vector<int64_t>, std::vector<int64_t>> keys_;
};

}  // namespace kc::spu
