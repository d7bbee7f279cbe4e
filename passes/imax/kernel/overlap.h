#pragma once

#include "passes/imax/kernel/block.h"

// Ways to keep the array from waiting for the link. Each changes the regions, adds what the host must work out for
// that to the launches, and returns whether it found anything to do.
namespace kc::imax::kernel {

/// Each written region that never meets the last launch's in its partition drains that one while the array runs.
bool drain_late(std::vector<Region>& regions, Launches& launches, const Options& options);

/// The regions of each input that moves fetch the next launch's into their own partitions while the array runs.
bool prefetch(std::vector<Region>& regions, Launches& launches, const Options& options);

/// For a block with a `mapdist`, in which each window has a whole LMM. A region that lies where another lay in the last
/// launch is kept from it, results are drained late, and with `prefetches` all else is prefetched. The regions are of
/// no use if it fails.
[[nodiscard]] bool turn_ring(std::vector<Region>& regions, Launches& launches, bool prefetches, const Options& options);

/// The vendor's library puts off the transfer of a window that ends where the next row's starts, to join the two, and
/// loses it if that one stays. Whether that could happen to two windows of one tensor in a block that has its rows.
[[nodiscard]] bool could_lose_transfer(const Block& block, const Launches& launches);

}  // namespace kc::imax::kernel
