#pragma once

#include "driver/target.h"

namespace kc::imax {

/// Compiles a kernel to C with blocks, which then goes the way of a hand-written program.
[[nodiscard]] std::unique_ptr<Program> compile_kernel(Graph graph, Compilation& compilation);

}  // namespace kc::imax
