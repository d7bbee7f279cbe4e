#include "driver/imax/host_checks.h"

#include <fmt/core.h>

#include "ir/text.h"

namespace kc::imax {
namespace {

/// One function on each line.
constexpr std::string_view plain_hooks =
    R"(static void kc_access(const void* at, unsigned long bytes, int writes) { if (kc_host_checks.access) kc_host_checks.access(kc_host_checks.context, at, bytes, writes); }
void __ubsan_handle_divrem_overflow(void* site, void* a, void* b) { struct kc_site* own = site; kc_host_checks.zero_divisor(own->file, own->line); }
void __tsan_init(void) {}
void __tsan_func_entry(void* caller) {}
void __tsan_func_exit() {}
void __tsan_read_range(void* at, unsigned long bytes) { kc_access(at, bytes, 0); }
void __tsan_write_range(void* at, unsigned long bytes) { kc_access(at, bytes, 1); }
void* __tsan_memset(void* to, int value, unsigned long bytes) { kc_access(to, bytes, 1); return __builtin_memset(to, value, bytes); }
void* __tsan_memmove(void* to, const void* from, unsigned long bytes) { kc_access(from, bytes, 0); kc_access(to, bytes, 1); return __builtin_memmove(to, from, bytes); }
void* __tsan_memcpy(void* to, const void* from, unsigned long bytes) { return __tsan_memmove(to, from, bytes); })";

}  // namespace

std::string host_check_flag(bool watches_memory) {
  return watches_memory ? "-fsanitize=integer-divide-by-zero,thread" : "-fsanitize=integer-divide-by-zero";
}

std::string host_check_source(bool is_linked) {
  std::string text = fmt::format(
      R"(
# 1 "<kc>" 3
struct kc_site {{ const char* file; int line; }};
void kc_imax_host_access(void*, const void*, unsigned long, int), kc_imax_zero_divisor(const char*, int);
__attribute__((visibility("default"))) struct {{
  void* context; void (*access)(void*, const void*, unsigned long, int); void (*zero_divisor)(const char*, int);
}} {} = {{0{}}};)",
      host_checks_symbol, is_linked ? ", kc_imax_host_access, kc_imax_zero_divisor" : "");
  const auto add = [&](std::string_view hook) {
    text += fmt::format("\n__attribute__((no_sanitize(\"thread\"))) {}\n", hook);
  };
  for (const std::string_view hook : lines_of(plain_hooks)) add(hook);
  for (const int bytes : {1, 2, 4, 8, 16}) {
    for (const std::string_view access : {"read", "write", "unaligned_read", "unaligned_write"}) {
      add(fmt::format("void __tsan_{0}{1}(void* address) {{ kc_access(address, {1}, {2:d}); }}", access, bytes,
                      access.ends_with("write")));
    }
  }
  return text;
}

}  // namespace kc::imax
