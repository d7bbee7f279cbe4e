#pragma once

#include <set>
#include <span>

#include "passes/imax/kernel/block.h"

// Double buffering inside a partition of an LMM, so that the array does not wait for the link. An LMM holds a byte at
// its address modulo the partition's size. If the windows of consecutive launches never meet there, one of them can
// cross the link while the array uses the other:
//
//     before    fill 0, run 0, drain 0, fill 1, run 1, drain 1, fill 2, ...
//     after     fill 0, run 0,   run 1,   run 2, ...
//                       fill 1   fill 2   fill 3      prefetch
//                                drain 0  drain 1     drain_late
//
// Both give regions an `other_top` and the room for two windows, add what the host must work out for that to the
// launches, and return whether they found anything to do. ring.h has the other way to overlap transfers.
namespace kc::imax::kernel {

/// The least partition in which a window never meets the last launch's, or 0. Inputs may overlap where they have the
/// same addresses, as halos do, since they then have the same contents.
[[nodiscard]] int64_t room_for_two(const std::set<int64_t>& steps, int64_t bytes, bool written, const Options& options);

bool drain_late(std::vector<Region>& regions, Launches& launches, const Options& options);
/// If `only` has any tensors, it leaves the others alone, and with them more ports and slots.
bool prefetch(std::vector<Region>& regions, Launches& launches, const Options& options,
              std::span<const TensorRef> only = {});

/// The vendor's library puts off the transfer of a window that ends where the next row's starts, to join the two, and
/// loses it if that one stays. Whether that could happen to two windows of one tensor in a block that has its rows.
[[nodiscard]] bool could_lose_transfer(const Block& block, const Launches& launches);

}  // namespace kc::imax::kernel
