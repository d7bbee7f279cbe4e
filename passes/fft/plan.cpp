#include "passes/fft/plan.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>

#include "ir/type.h"
#include "machines/cpu/products.h"
#include "passes/vector/blocks.h"
#include "passes/vector/shuffles.h"

namespace kc::fft {
namespace {

using Form = RowPlan::Form;

constexpr int max_radix = 32;
constexpr double never = std::numeric_limits<double>::infinity();
/// Sums of the same costs in another order may differ by this, and are a tie.
constexpr double rounding = 1e-9;

/// A transpose takes log2(lanes) rounds, each of one shuffle for the real parts and one for the imaginary.
constexpr double shuffle_round_cost = 2;

/// A real transform pairs each point of a row with its mirror image. That reverses vectors, and the first and the last
/// of each row are irregular. Both figures are fitted to rows of 16 to 1,024 points.
constexpr double reversal_cost = 8;
constexpr double mirror_ends_cost = 150;

/// A head of two small stages mixes its shuffles with more arithmetic than one large stage does, and so keeps more
/// pipes busy. It takes a further buffer, though, so it gains only if so many arrays would fit the first cache.
constexpr double split_head_gain = 2;
constexpr int64_t arrays_of_split_head = 8;

/// Of two complex numbers.
constexpr double product_cost = 4;

/// Every input of a butterfly but the first is multiplied by a twiddle.
double twiddle_cost(int radix) { return product_cost * (radix - 1) / radix; }

/// Roughly what butterfly.cpp makes, with FMAs. Each prime factor of the radix is a layer of small butterflies.
double butterfly_cost(int radix) {
  constexpr double two_point_layer = 2;        // One complex addition for each point.
  constexpr double odd_layer_overhead = 1.5;   // Beyond `prime` FMAs for each point.
  constexpr double even_inner_twiddles = 0.5;  // From the third layer on: those of the second are 1 and -i.
  constexpr double odd_inner_twiddles = 1.5;   // From the second layer on.
  double cost = 0;
  for (int prime = 2; radix > 1; ++prime) {
    for (int layer = 0; radix % prime == 0; radix /= prime, ++layer) {
      cost += prime == 2 ? two_point_layer + (layer >= 2 ? even_inner_twiddles : 0)
                         : prime + odd_layer_overhead + (layer >= 1 ? odd_inner_twiddles : 0);
    }
  }
  return cost;
}

std::vector<int64_t> divisors(int64_t n) {
  std::vector<int64_t> found;
  for (int64_t d = 1; d * d <= n; ++d) {
    if (n % d != 0) continue;
    found.push_back(d);
    if (d * d < n) found.push_back(n / d);
  }
  std::ranges::sort(found);
  return found;
}

bool is_power_of_two(int64_t n) { return std::has_single_bit(static_cast<uint64_t>(n)); }
double ratio(int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); }

/// A square matrix keeps the blocks of both halves small.
double skew(int64_t height, int64_t width) {
  return std::log2(ratio(std::max(height, width), std::min(height, width)));
}

}  // namespace

bool is_smooth(int64_t length) {
  for (int64_t prime = 2; prime <= max_prime_radix; ++prime) {
    while (length % prime == 0) length /= prime;
  }
  return length == 1;
}

Planner::Planner(const Machine& machine, int element_bytes)
    : machine_(machine),
      costs_(machine.transform_costs),
      point_bytes_(2 * element_bytes),
      lanes_(std::max(1, machine.vector_bytes / element_bytes)) {}

/// A larger radix means fewer passes over the data, until its points, of two registers each, no longer fit.
double Planner::stage_cost(int radix) const {
  const int spilled = std::max(0, 2 * radix + costs_.reserved_registers - machine_.vector_registers);
  return butterfly_cost(radix) + twiddle_cost(radix) + costs_.pass + costs_.radix_imbalance * radix +
         costs_.spill * spilled / radix;
}

double Planner::stages_cost(const std::vector<int>& radices) const {
  double cost = 0;
  for (const int radix : radices) cost += stage_cost(radix);
  return cost;
}

/// Of a whole transform of columns, whose first stage has no twiddles.
double Planner::columns_cost(const std::vector<int>& radices) const {
  return stages_cost(radices) - twiddle_cost(radices[0]);
}

/// Of a pass that transposes.
double Planner::turn_cost() const { return costs_.pass + shuffle_round_cost * std::log2(lanes_); }

/// The work on so many elements in whole vectors, of which the last moves back, against that on the elements alone.
double Planner::overlap(int64_t width) const { return ratio(round_up(width, lanes_), width); }

/// The speed of a loop over so many elements, against one that only has full vectors.
double Planner::lane_use(int64_t width) const {
  const double speed = width % lanes_ == 0 ? 1 : costs_.partial_vector_speed;
  return speed * static_cast<double>(width) / static_cast<double>(round_up(width, lanes_));
}

int64_t Planner::padded(int64_t width) const {
  return costs_.pads_rows ? std::min<int64_t>(round_up(width, lanes_), std::bit_ceil<uint64_t>(width)) : width;
}

/// Whether a shuffle takes several instructions if it crosses the blocks of a vector and moves lanes within them too.
bool Planner::has_dear_crossings() const { return machine_.has_caches && simd::shuffles_within_blocks(machine_); }

bool Planner::has_few_ways() const {
  constexpr int usual_radix = 8;
  return machine_.has_caches && machine_.near_bytes <= usual_radix * cpu::cache_way_bytes;
}

bool Planner::pairs_lanes(const std::vector<int>& head, int64_t length) const {
  return has_dear_crossings() && head.size() == 2 && product_of(head) >= lanes_ && length / head[1] % lanes_ == 0;
}

/// Each stage also transposes its results, unless it ends the transform. The first has no twiddles.
double Planner::head_cost(const std::vector<int>& head, int64_t length) const {
  double cost = 0;
  int64_t width = 1;
  for (const int radix : head) {
    const int64_t butterflies = length / radix;
    const double padding = head.size() == 1 ? ratio(padded(radix), radix) : 1;
    // With paired lanes, a stage moves only those that earlier ones have not filled.
    const int64_t lanes_left = pairs_lanes(head, length) ? lanes_ / width : lanes_;
    const double rounds = std::ceil(std::log2(std::min<int64_t>({radix, lanes_left, butterflies})));
    const double shuffles = width * radix == length ? 0 : shuffle_round_cost * padding * rounds;
    cost += (stage_cost(radix) + shuffles - (width == 1 ? twiddle_cost(radix) : 0)) / lane_use(butterflies);
    width *= radix;
  }
  const bool stays_near = length * point_bytes_ * arrays_of_split_head <= machine_.near_bytes;
  const bool is_split = pairs_lanes(head, length) && head[0] < lanes_ && head[1] < lanes_;
  return cost - (is_split && stays_near ? split_head_gain : 0);
}

/// Of stages over `width` columns.
double Planner::tail_cost(const std::vector<int>& radices, int64_t width) const {
  const double cost = stages_cost(radices);
  if (width % lanes_ == 0) return cost;
  // Columns that divide a vector share it with a digit of another stage. Shuffles take back about half of the gain.
  const bool shares_vectors = lanes_ % width == 0 && width > 2 && radices.size() > 1 && !has_dear_crossings();
  // Otherwise the last, partial vector of each row is as dear as one more pass.
  return shares_vectors ? cost / std::sqrt(lane_use(width)) : (cost + costs_.pass) / lane_use(width);
}

double Planner::four_step_cost(const RowPlan& plan, int64_t batch) const {
  const int64_t height = plan.head[0] * product_of(plan.middle);
  const int64_t width = product_of(plan.tail);
  const double first_half = head_cost(plan.head, height * width) / lane_use(width) +
                            (plan.middle.empty() ? 0 : tail_cost(plan.middle, plan.head[0]));
  const double second_half = stages_cost(plan.tail) / lane_use(height);
  // Each half needs a vector of columns for every worker.
  const int workers = workers_on_each(batch);
  const double idle_workers = std::max(0.0, ratio(int64_t{workers} * lanes_, std::min(height, width)) - 1);
  return first_half + second_half + skew(height, width) + costs_.idle_worker * idle_workers -
         (gains_by_third_stage(plan, workers) ? costs_.three_stage_gain : 0);
}

/// A square matrix of middling size gives each worker only one tile of whole memory lines, so no transfer overlaps the
/// work. A head of one stage and a tail of two give it several, if each stage has enough to share out.
bool Planner::gains_by_third_stage(const RowPlan& plan, int workers) const {
  if (workers == 1 || !plan.middle.empty() || plan.tail.size() != 2) return false;
  const int64_t line = machine_.line_bytes / point_bytes_;
  const int64_t width = product_of(plan.tail);
  const bool square_has_one_tile = std::sqrt(plan.head[0] * width) < static_cast<double>(2 * line * workers);
  return square_has_one_tile && plan.head[0] >= line && width >= line * workers && plan.tail[1] >= workers;
}

/// Workers with memories of their own share one transform, if there are too few to go round, as its plan lays out.
/// Those with caches share any loop, so the plan need not think of them.
int Planner::workers_on_each(int64_t batch) const {
  return !machine_.has_caches && batch < machine_.workers ? machine_.workers : 1;
}

bool Planner::needs_four_steps(int64_t length, int64_t batch) const {
  return workers_on_each(batch) > 1 || ratio(length * point_bytes_, machine_.near_bytes) > costs_.data_share;
}

/// The best radices of a length are one radix, and the best of what is left.
std::vector<int> Planner::columns(int64_t length) const {
  for (const int64_t part : divisors(length)) {
    if (best_columns_.contains(part)) continue;
    double least = never;
    for (int radix = 2; radix <= max_radix; ++radix) {
      if (part % radix != 0) continue;
      std::vector<int> radices = best_columns_.at(part / radix);
      radices.push_back(radix);
      if (const double cost = stages_cost(radices); cost < least - rounding) {
        least = cost;
        best_columns_[part] = std::move(radices);
      }
    }
  }
  std::vector<int> radices = best_columns_.at(length);
  // The last stage may have to interleave its results, so it gets the fewest.
  std::ranges::sort(radices, std::greater<>());
  return radices;
}

/// Any one radix, or several powers of two that go on until they fill a vector.
std::vector<std::vector<int>> Planner::heads(int64_t length) const {
  std::vector<std::vector<int>> found;
  for (int radix = 2; radix <= max_radix; ++radix) {
    if (length % radix == 0) found.push_back({radix});
  }
  for (size_t i = 0; i < found.size(); ++i) {
    const int64_t width = product_of(found[i]);
    if (width >= lanes_ || !is_power_of_two(width)) continue;
    for (int radix = 2; radix <= lanes_ && length % (width * radix) == 0; radix *= 2) {
      std::vector<int> longer = found[i];
      longer.push_back(radix);
      found.push_back(std::move(longer));
    }
  }
  // In other lengths, several stages need irregular shuffles. Those pay only for equal radices that fill the vector.
  if (has_dear_crossings()) {
    std::erase_if(found, [&](const std::vector<int>& head) { return head.size() > 1 && !pairs_lanes(head, length); });
  } else if (!costs_.has_any_shuffle && !is_power_of_two(length)) {
    std::erase_if(found, [&](const std::vector<int>& head) {
      return head.size() > 1 && (product_of(head) != lanes_ || head[0] != head[1]);
    });
  }
  return found;
}

/// One butterfly, with a transform of the batch in each lane; or no butterfly, with an output in each lane.
void Planner::add_single_stage_plans(int radix, int64_t batch, std::vector<RowPlan>& plans) const {
  const double transposes = batch > 1 ? 2 * shuffle_round_cost * std::log2(lanes_) : 0;  // In, and out again.
  plans.push_back({.head = {radix}, .cost = (stage_cost(radix) - twiddle_cost(radix) + transposes) / lane_use(batch)});
  if (!costs_.direct_sum) return;
  const double products = 2.0 * radix;  // Each input gives the real and the imaginary part one FMA.
  plans.push_back({.form = Form::Direct, .cost = products / lane_use(radix) + *costs_.direct_sum * lanes_});
}

/// Each shape of the matrix whose head is this radix.
void Planner::add_four_step_plans(int radix, int64_t length, int64_t batch, std::vector<RowPlan>& plans) const {
  for (const int64_t middle : divisors(length / radix)) {
    const int64_t width = length / radix / middle;
    if (width == 1) continue;
    RowPlan plan{.head = {radix}, .middle = columns(middle), .tail = columns(width), .form = Form::FourSteps};
    plan.cost = four_step_cost(plan, batch);
    plans.push_back(std::move(plan));
  }
}

/// Masks make part of a vector cheap, most radices fill vectors of one block well enough, and a machine without caches
/// moves its data in tiles, which must not overlap.
bool Planner::turns() const {
  return machine_.has_caches && !machine_.has_masked_access && machine_.vector_bytes > simd::block_bytes;
}

void Planner::add_turned_plans(int64_t length, int64_t batch, std::vector<RowPlan>& plans) const {
  for (const int64_t height : divisors(length)) {
    const int64_t width = length / height;
    if (std::min(height, width) < lanes_) continue;
    RowPlan plan{.head = columns(height), .tail = columns(width), .form = Form::TurnedMatrix};
    plan.cost = columns_cost(plan.head) * overlap(width) + columns_cost(plan.tail) * overlap(height) +
                (turn_cost() + product_cost) * overlap(width) * overlap(height) +
                (needs_four_steps(length, batch) ? skew(height, width) : 0);
    plans.push_back(std::move(plan));
  }
}

bool Planner::turns_batch(int64_t length, int64_t batch, bool is_mirrored) const {
  if (!turns() || length < lanes_ || !is_smooth(length) || length * lanes_ * point_bytes_ > machine_.near_bytes / 2) {
    return false;
  }
  // The statements around it can no longer advance with it row by row, so a large batch is fetched twice more.
  const double apart = batch * length * point_bytes_ > machine_.far_bytes ? 2 * costs_.pass : 0;
  const double cost = (2 * turn_cost() * overlap(length) + columns_cost(columns(length)) + apart) * overlap(batch);
  const double mirror = is_mirrored ? reversal_cost + mirror_ends_cost * ratio(lanes_, length) : 0;
  return cost < rows(length, batch).cost + mirror;
}

RowPlan Planner::rows(int64_t length, int64_t batch) const {
  // With no vectors to fill, every stage is a Stockham stage.
  if (lanes_ == 1 && length > 1) return {.head = columns(length), .cost = stages_cost(columns(length))};
  std::vector<RowPlan> plans;
  const bool may_turn = turns() && length / lanes_ <= most_whole_factors;  // Each of its vectors takes one.
  if (length <= max_radix) add_single_stage_plans(static_cast<int>(length), batch, plans);
  for (const std::vector<int>& head : heads(length)) {
    if (!needs_four_steps(length, batch)) {
      const int64_t width = product_of(head);
      const std::vector<int> tail = columns(length / width);
      plans.push_back({.head = head, .tail = tail, .cost = head_cost(head, length) + tail_cost(tail, width)});
    } else if (head.size() == 1 && (head[0] % lanes_ == 0 || !may_turn)) {
      add_four_step_plans(head[0], length, batch, plans);
    }
  }
  if (may_turn) add_turned_plans(length, batch, plans);
  return *std::ranges::min_element(plans, {}, &RowPlan::cost);
}

int64_t Planner::quickest_from(int64_t least, int64_t batch) const {
  // Their multiples by powers of two lie within 10% of any length, and have only cheap radices.
  constexpr int64_t odd_parts[] = {1, 3, 5, 7, 9, 15, 21, 25, 27, 35, 45, 63, 75};
  int64_t best = 0;
  double best_cost = never;
  for (int64_t length : odd_parts) {
    while (length < least) length *= 2;
    // The zeros that pad the data would make gathers of a vector that moves back.
    while (turns() && length % (2 * lanes_) != 0) length *= 2;
    if (const double cost = rows(length, batch).cost * static_cast<double>(length); cost < best_cost) {
      best = length;
      best_cost = cost;
    }
  }
  return best;
}

/// A block's rows should be long enough to stream, and the block should stay in half of a cache: the first, if all the
/// columns fit the second. Without caches, a later pass cuts the blocks.
int64_t Planner::block_width(int64_t length, int64_t count) const {
  if (!machine_.has_caches) return count;
  const int64_t column_bytes = length * point_bytes_;
  const int64_t room = (count * column_bytes <= machine_.far_bytes / 2 ? machine_.near_bytes : machine_.far_bytes) / 2;
  // A last block that is not full overlaps the one before, which is work done twice unless there are many.
  constexpr int64_t many_blocks = 16;
  const auto suits = [&](int64_t width) {
    return width * column_bytes <= room && (count % width == 0 || count >= many_blocks * width);
  };
  int64_t width = std::max<int64_t>(lanes_, costs_.block_row_bytes / point_bytes_);
  while (width > lanes_ && !suits(width)) width /= 2;
  // Each row of a block that comes from memory is a wait for a page's address. So it is better to outgrow far memory.
  if (machine_.shared_bytes > 0 && count * column_bytes > machine_.shared_bytes) {
    width = std::max(width, costs_.block_row_bytes / point_bytes_ / 2);
  }
  return count < 2 * width ? count : width;
}

int64_t Planner::strip_width(int64_t length, int64_t count) const {
  constexpr double most_spare_share = 0.03;
  const int64_t vectors = ceil_div(count, lanes_);
  const int64_t widest = costs_.block_row_bytes / point_bytes_;
  // Neighbouring strips share a line of each row that starts within one, and a far one is fetched for both.
  const bool shares_lines = count % lanes_ != 0 && count * length * point_bytes_ > machine_.far_bytes;
  int64_t each = ceil_div(shares_lines ? widest : block_width(length, round_up(count, widest)), lanes_);
  while (ratio(round_up(vectors, each), vectors) > 1 + most_spare_share) --each;
  return each * lanes_;
}

}  // namespace kc::fft
