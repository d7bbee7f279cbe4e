#pragma once

#include "backends/imax/kernel/c_block.h"
#include "passes/imax/kernel/plan.h"

namespace kc::imax::kernel {

struct CProgram {
  std::string header;
  std::string source;
  int64_t working_bytes = 0;
  /// For each Mapping of the plan: which block of the source it launches, and with what windows.
  struct Launched {
    int block = 0;
    std::vector<WindowVariable> windows;
  };
  std::unordered_map<const Mapping*, Launched> launched;
};

/// NAME.h and NAME.c.
[[nodiscard]] CProgram c_program(const Plan& plan, const Options& options);

/// A function of that name, to follow the source, that takes the arguments as `void* const*` and calls the kernel.
[[nodiscard]] std::string c_caller(const Plan& plan, const std::string& name);

}  // namespace kc::imax::kernel
