#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "ir/machine.h"

// Chooses the radices of a transform: it lists the ways to factor the length, and takes the cheapest. Costs are vector
// instructions for each vector of points, with the figures of the machine's TransformCosts.
//
// Transforms that lie side by side in memory, as the *columns* of a matrix do, fill the lanes with no shuffle, and
// only their radices are to be chosen. A transform of consecutive elements, a *row*, is first made into columns. Its
// first stages, the *head*, take vectors along the input and transpose their results; the *tail* then has as many
// columns as the product of the head's radices. With 8 lanes:
//
//     512 points in a row  --head {8}-->  8 columns of 64 points  --tail {8, 8}-->  512 points in a row
//
// A row that outgrows near memory takes *four steps*: it is a matrix, whose columns are transformed a block at a time
// by the head and the *middle*, and then its rows by the tail.
//
// Where no radix fills the lanes, a matrix or a batch may instead be *turned*: transposed in a pass of its own.
namespace kc::fft {

/// The largest prime that gets a butterfly. A length with a larger factor becomes a convolution.
constexpr int64_t max_prime_radix = 31;

/// A table of more values than this is worth factoring once more, even at the price of a further product.
constexpr int64_t most_whole_factors = 1 << 21;

[[nodiscard]] bool is_smooth(int64_t length);

/// How a row is cut up. The product of all the radices is its length.
struct RowPlan {
  enum class Form : uint8_t {
    HeadAndTail,
    FourSteps,
    Direct,        ///< No stages: each lane sums one output from its definition.
    TurnedMatrix,  ///< The head transforms the columns of a matrix, and the tail those of its transpose.
  };

  std::vector<int> head;
  std::vector<int> middle;  ///< Only in four steps.
  std::vector<int> tail;
  Form form = Form::HeadAndTail;
  double cost = 0;
};

class Planner {
 public:
  /// `element_bytes` is the size of one real part.
  Planner(const Machine& machine, int element_bytes);

  [[nodiscard]] int lanes() const { return lanes_; }
  /// Whether rows that end within a vector get one that moves back, and may be transposed in a pass of their own.
  [[nodiscard]] bool turns() const;
  /// Whether the inputs of one butterfly can take all the ways of a set in the first cache.
  [[nodiscard]] bool has_few_ways() const;
  /// The radices for columns. Lengths are smooth.
  [[nodiscard]] std::vector<int> columns(int64_t length) const;
  /// The lanes that so many columns take up in a temporary.
  [[nodiscard]] int64_t padded(int64_t width) const;
  /// Whether a head of several stages keeps its lanes in the order of pairs, in which no shuffle has to cross blocks
  /// and move lanes within them too.
  [[nodiscard]] bool pairs_lanes(const std::vector<int>& head, int64_t length) const;
  /// `batch` independent transforms can share the workers, and the lanes too if they are very short.
  [[nodiscard]] RowPlan rows(int64_t length, int64_t batch) const;
  /// Whether so many rows are quicker as columns, a vector of them at a time, though both ends are then transposed.
  /// Those of a real transform are mirrored.
  [[nodiscard]] bool turns_batch(int64_t length, int64_t batch, bool is_mirrored) const;
  /// The smooth length, from `least` up, that is quickest to transform.
  [[nodiscard]] int64_t quickest_from(int64_t least, int64_t batch) const;
  /// How many of `count` columns of this length to transform at a time.
  [[nodiscard]] int64_t block_width(int64_t length, int64_t count) const;
  /// The same in whole vectors, so that the last block has few to spare.
  [[nodiscard]] int64_t strip_width(int64_t length, int64_t count) const;
  /// Whether one transform is cut into tiles that another pass moves, which needs each node to write one run of points.
  [[nodiscard]] bool is_tiled(int64_t length, int64_t batch) const {
    return !machine_.has_caches && needs_four_steps(length, batch);
  }

 private:
  // What a plan costs.
  [[nodiscard]] double stage_cost(int radix) const;
  [[nodiscard]] double stages_cost(const std::vector<int>& radices) const;
  [[nodiscard]] double columns_cost(const std::vector<int>& radices) const;
  [[nodiscard]] double turn_cost() const;
  [[nodiscard]] double overlap(int64_t width) const;
  [[nodiscard]] double lane_use(int64_t width) const;
  [[nodiscard]] double head_cost(const std::vector<int>& head, int64_t length) const;
  [[nodiscard]] double tail_cost(const std::vector<int>& radices, int64_t width) const;
  [[nodiscard]] double four_step_cost(const RowPlan& plan, int64_t batch) const;
  [[nodiscard]] bool gains_by_third_stage(const RowPlan& plan, int workers) const;

  // Which plans there are.
  [[nodiscard]] int workers_on_each(int64_t batch) const;
  [[nodiscard]] bool needs_four_steps(int64_t length, int64_t batch) const;
  [[nodiscard]] std::vector<std::vector<int>> heads(int64_t length) const;
  void add_single_stage_plans(int radix, int64_t batch, std::vector<RowPlan>& plans) const;
  void add_four_step_plans(int radix, int64_t length, int64_t batch, std::vector<RowPlan>& plans) const;
  [[nodiscard]] bool has_dear_crossings() const;
  void add_turned_plans(int64_t length, int64_t batch, std::vector<RowPlan>& plans) const;

  Machine machine_;
  TransformCosts costs_;
  int point_bytes_;
  int lanes_;
  mutable std::map<int64_t, std::vector<int>> best_columns_{{1, {}}};  ///< For each length so far.
};

}  // namespace kc::fft
