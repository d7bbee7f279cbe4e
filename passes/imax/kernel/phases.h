#pragma once

#include "passes/imax/kernel/plan.h"

namespace kc::imax::kernel {

/// Configuring a block takes as long as half a megabyte takes to cross the link. So consecutive mappings share one
/// block where that pays, as its *phases*. Each has some of the rows, and perhaps fewer copies for that. A launch is
/// for one phase: the windows of the others are null, so nothing is moved for them and what they compute is lost.
///
///     before    configure a, launch a, launch a, configure b, launch b
///     after     configure a and b, launch a, launch a, launch b
///
/// The stages keep their order, and the host's may stand between the phases.
void share_blocks(std::vector<Stage>& stages, const Options& options);

}  // namespace kc::imax::kernel
