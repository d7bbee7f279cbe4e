#pragma once

#include <string>
#include <vector>

#include "tests/support/arena.h"

// Calling generated code from a C program of its own.
namespace kc::test {

using Words = std::vector<std::string>;

struct CProgram {
  Words compiler;
  Words inputs;              ///< The sources, libraries and flags that follow the program's own source.
  Words emulator;            ///< Empty if it runs here.
  std::string declarations;  ///< What `call` needs.
  std::string call;          ///< A C expression that gives 0, in which `void** a` has the arguments.
};

/// Builds the program, and makes all the calls at once, each from a thread of its own. Throws if anything fails.
void run_program(const CProgram& program, const Arena& arena, const std::vector<Call>& calls);

/// A program that links an AArch64 object or library, and runs under qemu-user.
[[nodiscard]] CProgram aarch64_program(const std::string& library);

/// One call of such a program, on the arrays.
void run_on_aarch64(const std::string& library, const std::string& declarations, const std::string& call,
                    std::vector<Array>& arrays);

}  // namespace kc::test
