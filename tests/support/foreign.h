#pragma once

#include <string>
#include <vector>

#include "ir/array.h"

namespace kc::test {

/// Links an AArch64 object or library into a C program, and runs that under qemu-user on the arrays. `call` is a C
/// expression that gives 0, in which `void* a[]` has the arrays; `declarations` come before it.
void run_on_aarch64(const std::string& library, const std::string& declarations, const std::string& call,
                    std::vector<Array>& arrays);

}  // namespace kc::test
