#pragma once

#include "passes/imax/kernel/mapping.h"

namespace kc::imax::kernel {

/// The blocks that one node may become.
constexpr int most_blocks = 400;

/// Maps a node as one block, or as several where one cannot hold it or is far slower. Needs: no missing operation.
/// Throws Unmappable.
[[nodiscard]] Mappings map_in_parts(const Node& node, const Options& options);

}  // namespace kc::imax::kernel
