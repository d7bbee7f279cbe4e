#pragma once

#include "backends/report/report.h"
#include "ir/spu/image.h"

namespace kc::spu {

/// For GNU as, with the source lines as comments. Linked at address 0, it gives the image's bytes.
[[nodiscard]] Listing assembly(const Image& image, const Sources& sources);

/// The steady state of each innermost loop, cycle by cycle.
[[nodiscard]] std::vector<PipeTable> pipe_tables(const Image& image);

}  // namespace kc::spu
