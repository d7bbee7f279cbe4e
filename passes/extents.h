#pragma once

#include <vector>

#include "ir/footprint.h"

// What a pass may know of a node whose axes or reductions have their lengths only at run time.
namespace kc {

/// How many points the axis has. If that is none, it may be negative.
[[nodiscard]] Expr length_of(const Axis& axis);
/// The most that it can have, and the same for several together. Neither exceeds 2^50.
[[nodiscard]] int64_t most_points(const Axis& axis);
[[nodiscard]] int64_t most_points(const std::vector<Axis>& axes);

/// Whether it runs from 0 to a constant or an expression of the sizes, so that an array can hold a value for each
/// point.
[[nodiscard]] bool is_whole(const Axis& axis);
[[nodiscard]] bool has_whole_axes(const Node& node);
/// Whether the bounds of one of the node's axes depend on this variable.
[[nodiscard]] bool bounds_depend_on(const Node& node, const Expr& variable);

/// Whether a reduction's length follows a size or a counter, and no data.
[[nodiscard]] bool is_open_ended(const Expr& reduction);

/// Where each of these axes runs.
[[nodiscard]] Tile spans_of(const std::vector<Axis>& axes);
/// A bound of an i64 over these variables, whose own bounds may hold each other.
[[nodiscard]] Expr least_over(const Expr& e, const Tile& variables);
[[nodiscard]] Expr greatest_over(const Expr& e, const Tile& variables);

/// The extent of an array with an element for each value of one of these axes. Empty if nothing says how far it
/// reaches.
[[nodiscard]] Expr reach_of(const Axis& axis, const std::vector<Axis>& axes);

/// The same temporary with these extents, each at least 1.
[[nodiscard]] Tensor with_extents(Tensor tensor, std::vector<Expr> extents);

}  // namespace kc
