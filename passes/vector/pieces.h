#pragma once

#include <memory>
#include <optional>

#include "ir/loops.h"
#include "passes/vector/widen.h"

// Cuts one axis of a flat tile into the stretches that each get code of their own.
namespace kc::simd {

struct Piece {
  std::optional<For> loop;
  std::vector<Expr> values;          ///< Of the axis, in one iteration.
  Block before;                      ///< Sets the registers that the loop needs.
  Block start;                       ///< The same for each iteration.
  std::shared_ptr<const Node> tile;  ///< If set, the form that the tile takes here.
  /// For each value or for none: the lanes that are points of the tile. Empty where all are.
  std::vector<Expr> guards;
  int narrowing = 1;  ///< How many times fewer vectors it has than a whole step.
};

/// How an iteration advances along the axis.
struct Stride {
  size_t position = 0;  ///< Of the axis.
  bool is_vector = false;
  int unroll = 1;
  int pair_bytes = 0;      ///< See Tiling.
  bool is_sketch = false;  ///< See Tiling.
};

/// Of a fixed axis: its borders, its middle and its last points.
[[nodiscard]] std::vector<Piece> fixed_pieces(const Node& tile, const Stride& stride, Widener& widener,
                                              const Machine& machine);

/// Of a bounded axis: whole steps in its interior, and the points around that, which take guarded vectors where the
/// machine has masks and otherwise go one by one. Each of `copies` gives the outer axes their values.
[[nodiscard]] std::vector<Piece> bounded_pieces(const Node& tile, const Stride& stride,
                                                const std::vector<ExprMap>& copies, Widener& widener,
                                                const Machine& machine);

/// Whether the last rows of an axis take a whole register tile of this height, which repeats some, and no lower one.
[[nodiscard]] bool ends_with_whole_tile(const Axis& axis, int rows);

/// Whether an iteration may take several points of this axis, given which is the vector axis. The bounds of another
/// axis may depend on it, and would then differ between them.
[[nodiscard]] bool may_step_together(const Node& tile, int position, int vector_axis, const Machine& machine);

/// Whether the tile divides the index, or takes a remainder of it.
[[nodiscard]] bool splits_index(const Node& tile, const Expr& index);

}  // namespace kc::simd
