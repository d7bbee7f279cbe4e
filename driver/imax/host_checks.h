#pragma once

#include <string>

// Checks of the host's own code under `kc run`. The C compiler instruments it as for its sanitizers, and kc takes the
// place of their libraries.
namespace kc::imax {

/// Where the instrumented code reports. It exports one, under the name `host_checks_symbol`.
struct HostChecks {
  void* context;
  void (*access)(void* context, const void* address, unsigned long bytes, int writes);  ///< Null while none can fail.
  void (*zero_divisor)(const char* file, int line);
};
constexpr const char* host_checks_symbol = "kc_host_checks";

/// In a link, this needs -nodefaultlibs, or it brings in the sanitizers' own libraries.
[[nodiscard]] std::string host_check_flag(bool watches_memory);

/// Preprocessed C to append to that code. If `is_linked`, it reports to runtime/imax/linked.h.
[[nodiscard]] std::string host_check_source(bool is_linked);

}  // namespace kc::imax
