#pragma once

#include "passes/imax/kernel/block.h"

namespace kc::imax::kernel {

/// Gives each instruction its unit where `assign_rows` finds none, under the same rules, and takes some hundred times
/// as long. It fills one row after another from the last upwards. All that the rows so far ask of those above is then a
/// few *wanted* values, so it can keep many ways of filling them, a *beam*, and drop those that have done least or
/// want most. A load or a counter is made again wherever that frees a slot. The loads of scratch stand in the
/// units of its stores.
///
/// The result is the same on every run. Nothing if the rows run out, or if the block folds or turns the ring.
[[nodiscard]] std::optional<Block> search_rows(const Block& block, const Options& options);

/// Whether the block leaves enough ALUs idle for that to have a chance.
[[nodiscard]] bool is_worth_a_search(const Block& block, const Options& options);

}  // namespace kc::imax::kernel
