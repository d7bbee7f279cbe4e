#pragma once

#include "ir/graph.h"

namespace kc::simd {

/// Fuses float multiplications into the additions that use them. A value on its way to a comparison, a rounding or an
/// integer is left alone, since one last bit would there become a different pixel.
[[nodiscard]] Node fuse_multiply_adds(const Node& tile);

}  // namespace kc::simd
