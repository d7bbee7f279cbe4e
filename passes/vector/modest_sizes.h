#pragma once

#include <map>
#include <optional>

#include "ir/loops.h"

// Where the sizes come with the call, a position that is computed in each lane needs 64 bits, which doubles the work.
// Nearly every call is small enough for 32. So such a tile gets a second form, in which each size has a narrow range.
namespace kc::simd {

struct ModestTile {
  Expr fits;     ///< Whether the sizes of this call are within those ranges.
  Assign sizes;  ///< Goes before the tile, if they are.
  Node tile;
};

/// For each temporary of 64-bit integers, all the tiles that write it.
using Writers = std::map<TensorRef, std::vector<Node>>;

[[nodiscard]] Writers writers_of_positions(const Block& body);

/// About how many operations on lanes of 64-bit integers the vector code of a tile runs. A long vector counts as
/// several.
[[nodiscard]] double wide_positions_in(const Block& loops);

/// For sizes up to the greatest multiple of their usual values that leaves each under 2^31, and with them the positions
/// that the tile reads and, if it `bounds_offsets`, the elements of each array. Nothing if the tile has no sizes, or if
/// the usual ones are too large.
[[nodiscard]] std::optional<ModestTile> with_modest_sizes(const Node& tile, const Writers& writers,
                                                          bool bounds_offsets);

}  // namespace kc::simd
