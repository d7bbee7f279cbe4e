#pragma once

#include "driver/console.h"
#include "driver/request.h"

namespace kc {

/// A list of values for a constant, a target's option or the threads.
struct SweepAxis {
  enum class Kind { Constant, Option, Threads };
  Kind kind;
  std::string name;
  std::vector<std::string> values;
};

/// `kc bench` for every combination of the values. Constants come first among the axes.
[[nodiscard]] int perform_sweep(const Request& request, const std::vector<SweepAxis>& axes, const Console& console);

}  // namespace kc
