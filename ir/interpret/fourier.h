#pragma once

#include "ir/array.h"
#include "ir/graph.h"

namespace kc {

/// The transform's output, computed in a wider float type than its own.
[[nodiscard]] Array reference_transform(const Transform& transform, const std::byte* input);

/// The memory that it takes beside its input and its output.
[[nodiscard]] double reference_transform_bytes(const Transform& transform);

}  // namespace kc
