#include "driver/target.h"

// Refusals for the targets that this build lacks. A real definition takes the place of a weak one.
namespace kc {
namespace {

[[noreturn]] void refuse() { throw UsageError("this build of kc lacks that target"); }

std::unique_ptr<Program> refuse_kernel(Graph, Compilation&) { refuse(); }

}  // namespace

[[gnu::weak]] Target imax_target() { return {"imax", {}, refuse_kernel}; }
[[gnu::weak]] std::unique_ptr<BlockProgram> compile_blocks(Compilation&) { refuse(); }
[[gnu::weak]] int run_cc(const std::vector<std::string>&) { refuse(); }

}  // namespace kc
