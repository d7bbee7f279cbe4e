#pragma once

#include "ir/array.h"
#include "ir/graph.h"

namespace kc {

/// The transform's output, computed in a wider float type than its own.
[[nodiscard]] Array reference_transform(const Transform& transform, const std::byte* input);

}  // namespace kc
