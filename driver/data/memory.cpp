#include "driver/data/memory.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "backends/report/units.h"
#include "ir/diagnostic.h"

namespace kc {
namespace {

double memory_limit() {
  rlimit cap{};
  getrlimit(RLIMIT_AS, &cap);
  const double installed = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGE_SIZE));
  double limit = std::min(installed, static_cast<double>(cap.rlim_cur));
  // A container sees its own control group at the root, of version 2 or 1.
  for (const char* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (double bytes = 0; std::ifstream(path) >> bytes) limit = std::min(limit, bytes);
  }
  return limit;
}

}  // namespace

void require_memory(double bytes, const std::string& what) {
  static const double limit = memory_limit();
  if (bytes <= limit) return;
  throw Error(
      {.code = "out-of-memory",
       .message = fmt::format("{} needs {} of memory, and there is {}", what, bytes_text(bytes), bytes_text(limit))});
}

}  // namespace kc
