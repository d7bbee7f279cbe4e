#pragma once

#include <string>
#include <vector>

#include "passes/rewrite/temporary.h"

namespace kc::terms {

/// What saves most of a node's work may take so many elements, even if none of its arrays is as large.
constexpr int64_t affordable_elements = 1 << 22;

/// The loops that stand around a reduction, and the nodes that a rewrite of it adds in front of its own.
struct Scope {
  const Node& node;
  std::vector<Axis> axes;  ///< The node's, and then those of the reductions around this one.
  std::vector<Node>& helpers;

  /// Those that the value depends on.
  [[nodiscard]] std::vector<Axis> axes_of(const Expr& value) const;
  /// Adds a node that stores the value at each point of these axes, in the narrowest type that holds it.
  Stored store(const std::string& suffix, std::vector<Axis> over, const Expr& value) const;
};

/// A value as the element at `point` of an array over `axes`.
struct Tabulation {
  Expr value;  ///< At each point of the axes.
  std::vector<Axis> axes;
  std::vector<Expr> point;
};
/// Over these solid axes. Where the value sees one of the node's and a tap only as their sum or their difference, the
/// two become one.
[[nodiscard]] Tabulation tabulated(const Expr& value, const std::vector<Axis>& axes, const Node& node);

/// Whether the axis is whole (passes/extents.h) and never empty, so that what is read inside it may be read outside.
[[nodiscard]] bool is_solid(const Axis& axis);
/// The loop of a Reduce.
[[nodiscard]] Axis axis_of(const Expr& reduction);
/// A window sums the neighbours of a point: some index moves both with the point and with the sum.
[[nodiscard]] bool is_window(const Expr& reduction, const Node& node);
/// The usual elements of the largest array that the node reads or writes.
[[nodiscard]] int64_t largest_array(const Node& node);
/// Whether an array over these axes is usually no larger than `elements` or than the node's largest, and has no size
/// more often than one of the node's arrays does, nor more sizes in all.
[[nodiscard]] bool is_affordable(const std::vector<Axis>& axes, const Node& node,
                                 int64_t elements = affordable_elements);
/// Whether it grows with the sizes no faster than one of the node's arrays.
[[nodiscard]] bool grows_as_an_array(const std::vector<Axis>& axes, const Node& node);
/// The usual points of the axes.
[[nodiscard]] double points_of(const std::vector<Axis>& axes);

/// `value`, which equals `old`, with a range that is no wider: proofs may rest on that.
[[nodiscard]] Expr in_place_of(const Expr& old, const Expr& value);

}  // namespace kc::terms
