#pragma once

#include <memory>

#include "driver/target.h"
#include "frontend/kernel/build_kernel.h"

// From source text to a Program, for the command line and the C++ interface alike.
namespace kc {

[[nodiscard]] const std::vector<Target>& all_targets();
/// Throws UsageError for an unknown name.
[[nodiscard]] const Target& find_target(const std::string& name);
/// Throws UsageError for an option that the request's target lacks, or a value that the option does not take.
void check_options(const Request& request);

[[nodiscard]] KernelOptions kernel_options(const Request& request);

/// Nothing only if the diagnostics say why.
[[nodiscard]] std::optional<Graph> parse_kernel(Compilation& compilation, const KernelOptions& options);
/// Null only if the diagnostics say why.
[[nodiscard]] std::unique_ptr<Program> compile_kernel(const Graph& kernel, Compilation& compilation);

/// The program's report, with the parts that are the driver's.
[[nodiscard]] Report full_report(Program& program, const Compilation& compilation, Detail detail);

}  // namespace kc
