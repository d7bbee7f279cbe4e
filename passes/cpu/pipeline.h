#pragma once

#include <optional>

#include "ir/machine.h"
#include "passes/tile/grouping.h"
#include "passes/tile/halos.h"

namespace kc::cpu {

/// A group of nodes that advance along one axis together, so that what passes between them stays in the cache.
struct Pipeline {
  using Stage = tile::AlignedStage;
  /// A tensor that only the pipeline sees, of which it keeps `rows` along one dimension.
  struct Window {
    TensorRef tensor;
    int dimension = 0;
    int64_t rows = 1;

    [[nodiscard]] int64_t bytes() const { return tensor->bytes() / tensor->shape[dimension] * rows; }
  };

  std::vector<Stage> stages;  ///< In the order in which they run.
  tile::Members members;      ///< Their steps.
  std::vector<Window> windows;
  int64_t slab = 1;  ///< Rows computed at a time. More than one only without a halo.
  int64_t step = 1;  ///< The same with a halo, where neighbouring rows share their loads. Windows have room for them.

  /// The rows that are computed before the last stage can start.
  [[nodiscard]] int64_t halo() const;
  [[nodiscard]] int64_t window_bytes() const;
  /// Whether all stages work on the same row.
  [[nodiscard]] bool is_in_step() const;
  /// Whether a stage needs its own previous row.
  [[nodiscard]] bool is_sequential() const;
};

/// How many rows apart, at the least, two points of a stage read one element. 0 if that is more than a few.
[[nodiscard]] int64_t sharing_distance(const Pipeline::Stage& stage);

/// The longest pipeline that ends with this step and saves memory traffic.
[[nodiscard]] std::optional<Pipeline> find_pipeline(const tile::Grouping& grouping, int last, const Machine& machine);

}  // namespace kc::cpu
