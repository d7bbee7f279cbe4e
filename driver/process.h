#pragma once

#include <string>
#include <string_view>
#include <vector>

// Other programs. One that cannot be started is thrown as an Error that names the cause.
namespace kc {

struct ProcessResult {
  int status = 0;  ///< 128 plus the signal, if one ended it.
  std::string out;
  std::string err;
};

/// Runs a program from PATH, with no shell, and gathers what it prints.
[[nodiscard]] ProcessResult run_process(const std::vector<std::string>& command, std::string_view input = {});
/// Runs it on kc's own standard streams, and returns its status.
[[nodiscard]] int run_attached(const std::vector<std::string>& command);

}  // namespace kc
