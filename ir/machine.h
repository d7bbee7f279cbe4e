#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace kc {

/// What the vectoriser weighs the forms of a loop by. The defaults are a core that does one instruction in a cycle.
struct VectorCosts {
  double latency = 1;  ///< Cycles until a sum can be added to again.
  int float_pipes = 1;
  double operations_per_cycle = 1;
  double loads_per_cycle = 1;
  double issue_cycles = 0;  ///< What an instruction costs even where its own unit is not the busiest.

  // In simple instructions.
  double address = 1;           ///< One step of index arithmetic in the source of a loop.
  double crossing_shuffle = 1;  ///< A shuffle that moves lanes between 16-byte blocks.
  double gathered_lane = 1;
  double permuted_lane = 1;         ///< A lane that a byte shuffle looks up in a table,
  int64_t most_permuted_bytes = 0;  ///< which may be this large.
  double emulated_mask = 1;         ///< A load or store of some lanes, where the machine has no masks.

  // Of a register tile: the block of results whose sums stay in registers through a reduction.
  double streamed_load = 1;       ///< A vector of its operands, in scalar loads.
  double load_issue = 0;          ///< What a scalar load costs beside the arithmetic, in instructions.
  int most_rows = 1;              ///< The most that an axis is unrolled: each row is a stream from memory.
  int most_dot_product_rows = 1;  ///< The same, where the lanes lie along the reduction.
  int most_lone_row_vectors = 1;  ///< The same, where the tile is one row and so one stream.
};

/// What the planner of Fourier transforms weighs radices by. Costs are vector instructions for each vector of points.
struct TransformCosts {
  double pass = 0;                   ///< Of loading and storing a point, which each stage does once.
  int reserved_registers = 0;        ///< Those that cannot hold a butterfly's points.
  double spill = 0;                  ///< In instructions, of each register that a butterfly lacks.
  double partial_vector_speed = 1;   ///< Of a loop that ends on part of a vector, against one that does not.
  std::optional<double> direct_sum;  ///< For each lane, of summing outputs from their definition. None: never done.
  bool folds_twiddles = false;       ///< Fewer instructions are better even if more of them multiply.
  bool pads_rows = false;            ///< A store of part of a vector delays its reload, so temporaries are padded.
  bool has_any_shuffle = false;      ///< An irregular shuffle costs no more than a regular one.

  double data_share = 1;        ///< The part of near memory above which a transform is done in blocks.
  double table_share = 1;       ///< The part of far memory above which a table of twiddles is factored.
  int64_t block_row_bytes = 0;  ///< With caches: how long the rows of a block must be to stream well.

  // Where workers with memories of their own share one transform.
  double radix_imbalance = 0;   ///< For each unit of a radix: a large one leaves few butterflies to share out.
  double idle_worker = 0;       ///< For each idle worker to a busy one.
  double three_stage_gain = 0;  ///< What overlapping transfers with the work saves.
};

/// Which of the operations from Op::DotPairs to Op::Scale are one instruction, or nearly.
struct SpecialInstructions {
  bool dot_pairs = false;
  bool dot_signed_bytes = false;
  bool dot_mixed_bytes = false;
  bool byte_distance = false;
  bool scale = false;
};

/// What the shared passes know of a target. A cache, a local store and an LMM are each a capacity. The descriptions,
/// with all fitted figures, are in machines/.
struct Machine {
  std::string name;
  int vector_bytes = 16;
  int vector_registers = 16;
  bool has_fma = true;
  bool has_masked_access = false;  ///< A masked load or store costs about as much as a whole one.
  bool has_caches = true;          ///< False where a later pass cuts the tiles and moves the data itself.
  int64_t near_bytes = 32 << 10;   ///< The fastest memory of one worker: its first-level cache or local store.
  int64_t far_bytes = 512 << 10;   ///< The largest memory that one worker has to itself.
  int64_t line_bytes = 64;         ///< Memory moves fastest in whole lines of this size.
  int workers = 1;                 ///< How many ways the work is to be shared. On a host, 2 stands for any number.
  /// The narrowest element for which a load or a store under a mask from run time is one instruction, if there is one.
  std::optional<int> least_masked_bytes;
  int64_t shared_bytes = 0;  ///< What a worker can count on of the cache that all share.
  SpecialInstructions special;
  VectorCosts vector_costs;
  TransformCosts transform_costs;

  /// A host with AVX2 or SSE, where the weights of a filter or two long chains already spill.
  [[nodiscard]] bool has_few_registers() const { return has_caches && vector_registers <= 16; }
};

}  // namespace kc
