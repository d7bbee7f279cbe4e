#pragma once

#include "backends/imax/kernel/c_expressions.h"
#include "passes/imax/kernel/mapping.h"

namespace kc::imax::kernel {

/// A host variable that gives a window its place.
struct WindowVariable {
  std::string name;
  TensorRef tensor;
  Expr offset;  ///< In bytes.
};

struct CBlock {
  std::string code;
  std::vector<WindowVariable> windows;
};

/// The variable that is 1 in the first launch, when no LMM holds anything that can be trusted.
constexpr std::string_view first_launch = "first";

/// The body of a function that launches the block. Only what conv-c2c also takes stands in the block.
[[nodiscard]] CBlock c_block(const Mapping& mapping, const std::string& name, CNames& names, const Options& options);

}  // namespace kc::imax::kernel
