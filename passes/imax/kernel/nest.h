#pragma once

#include <string>
#include <vector>

#include "passes/imax/kernel/block.h"

// From a node to the loops of a block and of the host around it. Reads become Loads, at flat offsets.
namespace kc::imax::kernel {

struct Store {
  TensorRef tensor;
  Expr offset;  ///< In elements.
  Expr value;
  Expr next;  ///< If there is one, it goes into the next element, and both are one aligned 64-bit word.
  std::vector<Expr> conditions;  ///< None, or two of which one must hold.

  bool accumulates = false;  ///< It adds to the element, which the iteration before did not.

  [[nodiscard]] int bytes() const { return bytes_of(tensor->element) * (next ? 2 : 1); }
};

/// A self-loop. `total` combines `initial` and the terms so far of the inner loop, with this iteration's.
struct Accumulator {
  Expr total;
  Op op = Op::Add;
  Expr term;
  Expr initial;  ///< A constant, or an element that the host reads.
};

struct Body {
  std::vector<Store> stores;
  std::vector<Accumulator> accumulators;
  std::optional<Axis> byte;  ///< What its word products run along, if it has any: see byte_products.h.

  [[nodiscard]] std::vector<Expr> expressions() const;
  [[nodiscard]] Body with_expressions(const std::vector<Expr>& replacements) const;
};

struct FlatNode {
  std::vector<Axis> axes;    ///< Parallel, from the longest stride of the stores to the shortest.
  std::optional<Axis> trip;  ///< What accumulators run along. It is the inner loop, and is never cut.
  Body body;
};

/// Each Read or Load as a Load that stays in its tensor, even for a term that is computed and then left out.
[[nodiscard]] std::vector<Expr> with_loads_inside(const std::vector<Expr>& roots);

/// The self-loop that carries the value, if there is one: it combines the state with a term, in one operation.
[[nodiscard]] std::optional<Accumulator> as_self_loop(const Carry& carry);

/// Joins the axes that are contiguous in every access, and turns carries into accumulators. Throws Unmappable.
[[nodiscard]] FlatNode flatten(const Node& node);

/// The fewest parts, from `least` on, that divide the extent, if a third more will do.
[[nodiscard]] int64_t even_parts(int64_t extent, int64_t least);

/// How one axis is shared out.
struct Cut {
  int chips = 1;
  int copies = 1;
  int64_t most = 1;         ///< Points of one copy in one launch.
  bool take_turns = false;  ///< Whatever the arrangement of the copies along other axes.
};

/// How the copies of the body share a launch.
enum class Arrangement {
  Adjacent,     ///< Their tiles follow one another.
  InOneWindow,  ///< The same, with tiles so small that one window holds them all.
  Spread,       ///< Each walks through a part of its own, so that the tiles of a launch never touch.
  Interleaved,  ///< They take turns along one tile, so that a stencil's neighbours share their loads.
};

struct Nest {
  Launches launches;
  std::vector<Axis> digits;  ///< The array's loops, outermost first. All but the last share the outer hardware loop.
  Axis lane;                 ///< Along the node's last axis.
  Body body;                 ///< Of all the copies, one after another.
  int stores_per_copy = 1;
  /// If two lanes go along a whole axis of odd extent: the index of the first, which moves back for the last pair.
  Expr odd_pairs;

  [[nodiscard]] int64_t inner_count() const { return digits.empty() ? 1 : digits.back().extent; }
  [[nodiscard]] int64_t outer_count() const;
  /// The instructions that a store takes: two for a halfword, and for two lanes that are not one aligned word.
  [[nodiscard]] int parts_of(const Store& store) const;
  [[nodiscard]] int copy_of(int store) const { return store / stores_per_copy; }
};

/// Tiles of one size, which overlap where they do not divide an axis. Throws Unmappable.
[[nodiscard]] Nest make_nest(const FlatNode& node, const std::vector<Cut>& cuts, int lanes, Arrangement arrangement);

}  // namespace kc::imax::kernel
