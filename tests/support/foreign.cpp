#include "tests/support/foreign.h"

#include <fmt/core.h>

#include <stdexcept>

#include "driver/system.h"

namespace kc::test {

void run_on_aarch64(const std::string& library, const std::string& declarations, const std::string& call,
                    std::vector<Array>& arrays) {
  std::string sizes;
  std::string bytes;
  for (const Array& array : arrays) {
    sizes += fmt::format("{}, ", array.bytes());
    bytes.append(array.as<char>(), array.bytes());
  }
  const std::string program = fmt::format(R"(#include <stdio.h>
#include <stdlib.h>
{0}
int main(void) {{
  const size_t sizes[] = {{{1}}};
  void* a[{2}];
  for (int i = 0; i < {2}; ++i) if (fread(a[i] = malloc(sizes[i]), sizes[i], 1, stdin) != 1) return 9;
  const int status = {3};
  for (int i = 0; i < {2}; ++i) fwrite(a[i], sizes[i], 1, stdout);
  return status;
}})",
                                          declarations, sizes, arrays.size(), call);
  const TemporaryFolder folder;
  const auto run = [](const std::vector<std::string>& command, const std::string& input) {
    const ProcessResult result = run_process(command, input);
    if (result.status != 0)
      throw std::runtime_error(fmt::format("{} gave {}: {}", command[0], result.status, result.err));
    return result.out;
  };
  run({"aarch64-linux-gnu-gcc", "-static", "-xc", "-", "-xnone", library, "-lm", "-o", folder / "program"}, program);
  bytes = run({"qemu-aarch64", folder / "program"}, bytes);
  size_t at = 0;
  for (Array& array : arrays) at += bytes.copy(array.as<char>(), array.bytes(), at);
}

}  // namespace kc::test
