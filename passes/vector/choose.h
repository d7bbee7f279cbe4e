#pragma once

#include <string>

#include "ir/loops.h"
#include "ir/machine.h"

namespace kc::simd {

struct Choice {
  Block loops;
  std::string description;
};

/// Builds the plausible vector forms of a scalar tile, and keeps the one with the lowest estimate.
[[nodiscard]] Choice best_vector_form(const Node& tile, const Machine& machine);

}  // namespace kc::simd
