#pragma once

#include <optional>

#include "ir/graph.h"
#include "ir/machine.h"

// A picture that is resized or mirrored reads the same columns in every row, and those of one vector lie close
// together. So a table says where each vector's window starts, and another which byte of it each lane picks. Shuffles
// do the rest.
//
//   d[i] = s[i / 3 * 2 / 3 * 3 + i % 3]     becomes     d[i] = s[start[i / 32] + pick[i]]
namespace kc::simd {

/// For a flat tile whose vectors will lie along its last axis. Whatever else follows from that index alone becomes a
/// table too. Nothing unless all the bytes that it would gather lie in such windows. Keeps every result.
[[nodiscard]] std::optional<Node> with_column_tables(const Node& tile, const Machine& machine);

/// The offsets of such a Gather as a scalar in every lane, plus the picks. Empty for any other.
[[nodiscard]] Expr as_start_and_picks(const Expr& gather);
/// How many elements after its start a Gather in that form may pick from. 0 for any other.
[[nodiscard]] int64_t window_length(const Expr& gather);

}  // namespace kc::simd
