#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "ir/machine.h"

// Chooses the radices of a transform. Costs are vector instructions for each vector of points.
namespace kc::fft {

/// The largest prime that gets a butterfly. A length with a larger factor becomes a convolution.
constexpr int64_t max_prime_radix = 31;

[[nodiscard]] bool is_smooth(int64_t length);

/// How a transform of consecutive elements is cut up. The product of all the radices is its length.
struct RowPlan {
  /// These stages run with vectors along the input, and transpose. Their product is the width of the later vectors.
  std::vector<int> head;
  /// Empty, or the rest of the first half of a four-step transform.
  std::vector<int> middle;
  std::vector<int> tail;
  bool four_step = false;
  double cost = 0;
  bool direct = false;  ///< No stages: each lane sums one output from its definition.
};

class Planner {
 public:
  /// `element_bytes` is the size of one real part.
  Planner(const Machine& machine, int element_bytes);

  [[nodiscard]] int lanes() const { return lanes_; }
  /// The radices for transforms that lie side by side in the lanes. Lengths are smooth.
  [[nodiscard]] std::vector<int> columns(int64_t length) const;
  /// The lanes that a width of the head takes up in a temporary. A masked store would keep the next load waiting.
  [[nodiscard]] int64_t padded(int64_t width) const;
  /// `batch` independent transforms can share the workers, and the lanes too if they are very short.
  [[nodiscard]] RowPlan rows(int64_t length, int64_t batch) const;
  /// The smooth length, from `least` up, that is quickest to transform.
  [[nodiscard]] int64_t quickest_from(int64_t least, int64_t batch) const;
  /// How many of `count` columns of this length to transform at a time.
  [[nodiscard]] int64_t block_width(int64_t length, int64_t count) const;
  /// Whether one transform is cut into tiles that another pass moves, which needs each node to write one run of points.
  [[nodiscard]] bool is_tiled(int64_t length, int64_t batch) const {
    return !machine_.has_caches && needs_four_steps(length, batch);
  }

 private:
  [[nodiscard]] double stage_cost(int radix) const;
  [[nodiscard]] double stages_cost(const std::vector<int>& radices) const;
  [[nodiscard]] double lane_use(int64_t width) const;
  [[nodiscard]] double tail_cost(const std::vector<int>& radices, int64_t width) const;
  [[nodiscard]] std::vector<std::vector<int>> heads(int64_t length) const;
  [[nodiscard]] double head_cost(const std::vector<int>& head, int64_t length) const;
  [[nodiscard]] std::vector<RowPlan> single_stage_plans(int radix, int64_t batch) const;
  [[nodiscard]] RowPlan four_step_plan(int radix, int64_t middle, int64_t rest, int64_t batch) const;
  [[nodiscard]] bool streams_in_thirds(const RowPlan& plan, double workers) const;
  [[nodiscard]] bool needs_four_steps(int64_t length, int64_t batch) const;

  Machine machine_;
  int point_bytes_;
  int lanes_;
  mutable std::map<int64_t, std::vector<int>> best_columns_{{1, {}}};  ///< For each length so far.
};

}  // namespace kc::fft
