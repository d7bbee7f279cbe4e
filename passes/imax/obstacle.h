#pragma once

#include "passes/imax/attempt.h"

namespace kc::imax {

[[nodiscard]] Diagnostic explain(const Obstacle& obstacle, const Outcome& outcome, const UnitGraph& graph,
                                 const Options& options);

}  // namespace kc::imax
