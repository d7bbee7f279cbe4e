#pragma once

#include "passes/fft/stages.h"

namespace kc::fft {

/// Adds the stages of a batch of transforms for a machine that runs them all at once, each on other transforms, and
/// has few ALUs for each. Every stage has the same points, reads four neighbours and writes four elements a quarter of
/// the length apart, so that only the first computes an address. Returns the radices. Needs: the length is a power of
/// two, and at least 16.
std::vector<int> add_chained_stages(StageBuilder& stages, Scalar type, int64_t length, const Extents& batch,
                                    const Source& source, const Sink& sink);

}  // namespace kc::fft
