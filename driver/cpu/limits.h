#pragma once

#include "backends/cpu/processor.h"
#include "backends/report/work.h"

namespace kc::cpu {

/// Measures what this machine could do at best with that work: its rate of multiply-adds on vectors of the processor's
/// width, and its rate of copying as many bytes as the arguments have.
[[nodiscard]] Roofline measure_roofline(const Work& work, const Processor& processor, int threads);

}  // namespace kc::cpu
