#pragma once

#include "driver/console.h"
#include "driver/request.h"

namespace kc {

/// Does what a request asks, and returns 0 or 1. Throws UsageError.
[[nodiscard]] int perform(const Request& request, const Console& console);

/// All of kc: takes the words after the program's name, and returns the exit status.
[[nodiscard]] int run_command_line(const std::vector<std::string>& arguments, const Console& console);

}  // namespace kc
