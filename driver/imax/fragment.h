#pragma once

#include <span>

#include "driver/imax/blocks.h"
#include "driver/native.h"
#include "runtime/imax/machine.h"

namespace kc::imax {

/// A .emax file in this process: the C compiler builds its host code, and LLVM its blocks.
class LoadedFragment {
 public:
  LoadedFragment(const HostProgram& program, std::vector<Launchable> blocks, const Sources& sources);

  /// Runs it from the start on a fresh machine, and returns the cycles of each block. `arguments` has the program's
  /// arrays; one with an initialiser starts from that unless `given` says that it was filled.
  [[nodiscard]] std::vector<Cycles> run(std::span<void* const> arguments, const std::vector<bool>& given);

 private:
  const HostProgram& program_;
  std::unique_ptr<void, int (*)(void*)> library_;
  std::optional<NativeFunctions> code_;
  std::vector<LoadedBlock> blocks_;
  std::vector<HostArray> arrays_;
  std::vector<std::string> initial_;
};

}  // namespace kc::imax
