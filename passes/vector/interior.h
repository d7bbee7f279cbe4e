#pragma once

#include <vector>

#include "ir/graph.h"

// The borders of an axis whose bounds are known only at run time. passes/vector/borders.h has those of a fixed one.
//
//   y[x < W] = a[max(x - 1, 0)] + a[min(x + 1, W - 1)]     is     a[x - 1] + a[x + 1]     where 1 <= x < W - 1
namespace kc::simd {

struct Interior {
  Node tile;  ///< Without the decisions, which all go one way in the interior.
  /// It starts at the greatest of `firsts` and ends at the least of `ends`. They may use the axes outside this one.
  std::vector<Expr> firsts;
  std::vector<Expr> ends;
};

/// Of the axis at this position of a flat tile.
[[nodiscard]] Interior interior_of(const Node& tile, size_t position);

/// The flat tile for one vector from `origin` that may lie across a border. A load with a clamped index, which would
/// be a gather, takes consecutive lanes where it is not clamped and repeats an end elsewhere. Needs: the vector has a
/// point of the axis.
[[nodiscard]] Node at_border(const Node& tile, const Axis& axis, const Expr& origin, int lanes);

struct AxisEnd {
  Node tile;
  int64_t least_end = 0;  ///< The tile holds only where the axis reaches so far.
};

/// The flat tile for a few points from `origin`, which lies a constant from one end of an axis. The decisions of that
/// border follow from a point's place among them, as in fixed code, and those of the other border all go one way.
[[nodiscard]] AxisEnd at_end(const Node& tile, const Axis& axis, const Expr& origin, int64_t points);

}  // namespace kc::simd
