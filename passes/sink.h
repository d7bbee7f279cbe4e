#pragma once

#include <optional>

#include "ir/graph.h"

namespace kc {

/// One node that applies a pointwise consumer to each value as the producer writes it: the epilogue of a butterfly or
/// a scan. Nothing if the consumer reads the producer's result anywhere but at its own point.
[[nodiscard]] std::optional<Node> sink_into(const Node& producer, const Node& consumer);

}  // namespace kc
