#pragma once

#include <span>
#include <vector>

#include "ir/expr.h"

namespace kc::simd {

/// A lane of one of the source vectors. Without a source, any value will do.
struct LaneRef {
  int source = -1;
  int lane = 0;

  bool operator==(const LaneRef&) const = default;
};
using Selection = std::vector<LaneRef>;

/// Builds each selection of the sources' lanes from two-source shuffles, which they share: an n x n transpose takes
/// n log2 n. The sources have one type, and each selection as many lanes, or a part of them that repeats along the
/// vector.
[[nodiscard]] std::vector<Expr> route(const std::vector<Expr>& sources, const std::vector<Selection>& wanted);

/// Shuffles that stay within this many bytes are the cheap ones on every machine.
constexpr int block_bytes = 16;

/// The order of lanes in which pairs are split and joined by shuffles within blocks: the number of the pair that each
/// position holds, for vectors of `lanes` elements of `bytes` each. Positions may run on over several vectors.
[[nodiscard]] Expr pair_at(const Expr& position, int lanes, int bytes);
/// The inverse of that.
[[nodiscard]] Expr position_of(const Expr& pair, int lanes, int bytes);

/// A Shuffle, unless the result is one operand, a constant or a broadcast.
[[nodiscard]] Expr shuffled(const Expr& a, const Expr& b, std::vector<int64_t> lanes);
/// The vectors end to end. Needs: a power of two of them.
[[nodiscard]] Expr joined(std::span<const Expr> parts);

[[nodiscard]] Expr lane_of(const Expr& vector, int lane);
/// One lane in every lane.
[[nodiscard]] Expr splat_lane(const Expr& vector, int lane);
/// The first `active` lanes of the vector, and then those of `rest`.
[[nodiscard]] Expr first_lanes(const Expr& vector, int active, const Expr& rest);
/// All lanes combined into a scalar.
[[nodiscard]] Expr horizontal(Op op, Expr vector);
/// The same of as many vectors as each has lanes, as the lanes of one.
[[nodiscard]] Expr horizontals(Op op, std::vector<Expr> vectors);
/// In each lane, the sum of the lanes up to it.
[[nodiscard]] Expr prefix_sums(Expr vector);

}  // namespace kc::simd
