#pragma once

#include "passes/imax/kernel/block.h"

namespace kc::imax::kernel {

/// Gives each instruction its unit, and keeps each region in one column so that one transfer fills all its copies.
/// It is quick enough to call for each candidate. Nothing if the rows, or the slots between them, run out.
[[nodiscard]] std::optional<Block> assign_rows(const Block& block, const Options& options);

}  // namespace kc::imax::kernel
