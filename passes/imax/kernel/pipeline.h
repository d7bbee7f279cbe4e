#pragma once

#include <span>

#include "passes/imax/kernel/mapping.h"

// A chain of nodes that treat each *item* of a batch by itself, as the stages of a batch of transforms do, need not
// send what lies between them over the link. They stand one below another in a single block, and each stores into the
// LMM of the row from which the next loads. That LMM holds no window: it is *scratch*, and its two halves take turns.
// So an item moves down by one node with each launch:
//
//                launch 0    launch 1    launch 2    launch 3
//     first      item 0      item 1      item 2      idle
//     second     idle        item 0      item 1      item 2
//
// The windows of an idle node are null.
namespace kc::imax::kernel {

/// The first nodes of the steps as one such block, if that takes fewer cycles than their own blocks could. Its
/// `earlier` nodes and its `node` are those nodes. `results` are read after the steps.
[[nodiscard]] std::optional<Mapping> map_pipeline(std::span<const kc::Step> steps,
                                                  const std::vector<TensorRef>& results, const Options& options);

}  // namespace kc::imax::kernel
