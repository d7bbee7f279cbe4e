#pragma once

#include "driver/kernel.h"
#include "ir/diagnostic.h"
#include "ir/machine.h"
#include "tests/support/foreign.h"
#include "tests/support/trial.h"

// The ways to compile and call a kernel. Each throws KernelError with the diagnostics if kc refuses it.
namespace kc::test {

/// From words of a command line, such as {"--target", "cell", "-D", "N=5"}.
[[nodiscard]] CompileOptions compile_options(const Words& words);

/// Through the C++ interface. All calls but the first are made at once, and then that one with kc on one thread.
[[nodiscard]] Runner through_interface(const std::string& source, const Words& options);

/// Through the files that -o writes, built as their target's manual says: for cpu with cc, or for AArch64; for cell
/// against `./dev libspe2`; for imax with `kc cc`. All calls are made at once.
[[nodiscard]] Runner through_library(const std::string& source, const Graph& kernel, const Words& options);
[[nodiscard]] bool has_libspe2();

/// One of six hosts with such small caches that small arrays take every path through the passes.
[[nodiscard]] Machine small_machine(uint64_t kind);
/// The host's passes for that machine. Its code takes no arguments that overlap.
[[nodiscard]] Runner through_passes(const Graph& kernel, const Machine& machine, Remarks& remarks);

}  // namespace kc::test
