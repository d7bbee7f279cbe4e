#pragma once

#include <optional>
#include <span>

#include "ir/graph.h"

// The ways to make one node of a producer and its consumer. Whether that pays is for `fuse` to decide.
namespace kc {

/// Whether each element is written at the point that its own indices name, as in `t[j, i, 0] = ...`.
[[nodiscard]] bool is_pointwise(const Node& node);

/// Whether it is a scan that must keep its order, of too few sequences to fill a vector. Any work in it is scalar.
[[nodiscard]] bool is_serial(const Node& node);

/// A read in a node, and how often each point of the node evaluates it.
struct Use {
  Expr read;
  double times = 1;
};
[[nodiscard]] std::unordered_map<TensorRef, std::vector<Use>> uses_in(const Node& node);

/// The point of a pointwise producer that a use needs, with an index for each axis that has a choice. Nothing if the
/// consumer cannot compute that point itself.
[[nodiscard]] std::optional<std::vector<Expr>> point_for(const Node& producer, const Use& use);

/// The consumer with the producers computed inside it. Needs: a `point_for` each use of them.
[[nodiscard]] Node inline_into(std::span<const Node> producers, const Node& consumer);

/// The same for any one producer, whatever it costs. Nothing if it cannot be.
[[nodiscard]] std::optional<Node> inlined(const Node& producer, const Node& consumer);

/// One node that applies a pointwise consumer to each value as the producer writes it: the epilogue of a butterfly or
/// a scan. Nothing if the consumer reads the producer's result anywhere but at its own point.
[[nodiscard]] std::optional<Node> sink_into(const Node& producer, const Node& consumer);

/// One node with the writes of the second and then the first, if they are pointwise and have the same points. Where the
/// second reads the first's result at its own point, it takes the value itself.
[[nodiscard]] std::optional<Node> with_writes_of(const Node& first, const Node& second);
/// The same, if neither has a reduction and the consumer reads only its own point.
[[nodiscard]] std::optional<Node> side_by_side(const Node& producer, const Node& consumer);

}  // namespace kc
