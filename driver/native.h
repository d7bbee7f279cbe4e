#pragma once

#include <string_view>
#include <vector>

#include "backends/cpu/jit.h"
#include "backends/cpu/processor.h"

namespace kc {

/// Links an object from cpu::Module into this process, against the host runtime.
[[nodiscard]] cpu::LoadedObject load_object(std::string_view object);

/// Vectorised functions, compiled together or taken from the disk cache, and ready to call. Their names need not
/// differ.
class NativeFunctions {
 public:
  explicit NativeFunctions(std::vector<Function> functions, const cpu::Processor& processor = cpu::host_processor());

  [[nodiscard]] NativeCode operator[](size_t index) const { return code_[index]; }
  [[nodiscard]] const std::vector<NativeCode>& all() const { return code_; }

 private:
  cpu::LoadedObject object_;
  std::vector<NativeCode> code_;
};

}  // namespace kc
