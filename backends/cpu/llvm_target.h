#pragma once

#include <memory>

#include "backends/cpu/processor.h"

namespace llvm {
class TargetMachine;
}

namespace kc::cpu {

[[nodiscard]] std::unique_ptr<llvm::TargetMachine> make_target_machine(const Processor& processor);

}  // namespace kc::cpu
