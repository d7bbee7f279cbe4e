#pragma once

#include "driver/console.h"
#include "driver/request.h"

namespace kc {

/// Does what a request asks, and returns 0 or 1. Throws UsageError.
[[nodiscard]] int perform(const Request& request, const Console& console);

/// A list of values for a constant, a target's option or the threads.
struct SweepAxis {
  enum class Kind { Constant, Option, Threads };
  Kind kind;
  std::string name;
  std::vector<std::string> values;
};

/// `kc bench` for every combination of the values. Constants come first among the axes.
[[nodiscard]] int perform_sweep(const Request& request, const std::vector<SweepAxis>& axes, const Console& console);

/// All of kc: takes the words after the program's name, and returns the exit status.
[[nodiscard]] int run_command_line(const std::vector<std::string>& arguments, const Console& console);

}  // namespace kc
