#pragma once

#include <string>
#include <vector>

#include "driver/process.h"
#include "driver/system.h"

namespace kc::test {

/// Runs kc's command line in this process. Tests run from the project's root.
[[nodiscard]] ProcessResult kc(const std::vector<std::string>& arguments);
/// The same, on a file that holds `source` and has this name: `kc COMMAND FILE OPTIONS...`.
[[nodiscard]] ProcessResult kc_on(const std::string& command, const std::string& source,
                                  const std::vector<std::string>& options = {}, const std::string& name = "test.k");
/// The path of the kc program, for tests that need a process of its own.
[[nodiscard]] std::string kc_program();

/// Compiles kernel text with options such as {"--target", "cell", "-D", "N=5"}, runs it on seeded random inputs that
/// end at guard pages, and compares it with the interpreter. Returns what went wrong, or nothing:
/// `CHECK(disagreement(source) == "")`. Code for AArch64 runs under qemu-user.
[[nodiscard]] std::string disagreement(const std::string& source, const std::vector<std::string>& options = {});

/// A `--cpu` name that runs here with shorter vectors than the host's may be: AVX2 where the host has it.
[[nodiscard]] std::string narrower_processor();

}  // namespace kc::test
