#pragma once

#include "ir/graph.h"

namespace kc::imax::kernel {

/// Puts the two parts of each complex temporary side by side, where one access moves both, and lets a loop or a scatter
/// write its result straight into the output that copies it. Keeps every result.
[[nodiscard]] Graph lay_out(Graph graph);

}  // namespace kc::imax::kernel
