#pragma once

#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace kc {

/// Inclusive i64 bounds, which may mention variables, such as the origin of a tile.
struct Span {
  Expr first;
  Expr last;

  /// An upper bound of last - first + 1, for all values of those variables.
  [[nodiscard]] int64_t max_extent() const;
};

/// Where the variables of a tile run. A variable that is not listed stays symbolic.
using Tile = std::unordered_map<Expr, Span>;

/// Bounds of an i64 expression over a tile. A value that depends on data contributes its proved range.
[[nodiscard]] Span span_of(const Expr& index, const Tile& tile);

enum class Access { Read, Write };

/// What a tile of a node touches: a bounding box in `tensor`, one span for each dimension. Axes that the tile does not
/// list, and reduction indices, run in full. Empty if the tensor is a scalar or the node has no such access.
[[nodiscard]] std::vector<Span> footprint(const Node& node, const TensorRef& tensor, Access access, const Tile& tile);

}  // namespace kc
