#include "passes/fft/plan.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>

#include "ir/type.h"

namespace kc::fft {
namespace {

constexpr int max_radix = 32;
constexpr double twiddle_cost = 4;  ///< Of one complex product.
constexpr double pass_cost = 3;     ///< Of loading and storing a point.
constexpr double thirds_gain = 8;   ///< See streams_in_thirds.
constexpr double idle_worker_cost = 30;
constexpr double never = std::numeric_limits<double>::infinity();

/// Instructions for each point of a butterfly, with FMAs.
double arithmetic(int radix) {
  double cost = 0;
  for (int prime = 2; radix > 1; ++prime) {
    for (int power = 0; radix % prime == 0; radix /= prime, ++power) {
      cost += prime == 2 ? (power < 2 ? 2 : 2.5) : prime + 1.5 + (power > 0 ? 1.5 : 0);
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

}  // namespace

bool is_smooth(int64_t length) {
  for (int64_t prime = 2; prime <= max_prime_radix; ++prime) {
    while (length % prime == 0) length /= prime;
  }
  return length == 1;
}

Planner::Planner(const Machine& machine, int element_bytes)
    : machine_(machine), point_bytes_(2 * element_bytes), lanes_(std::max(1, machine.vector_bytes / element_bytes)) {}

double Planner::stage_cost(int radix) const {
  const double spilled = std::max(0, 2 * radix + 2 - machine_.vector_registers);
  // Where workers share a transform by its digits, even radices leave them all one to share.
  const double uneven = machine_.has_caches || machine_.workers == 1 ? 0 : 0.05 * radix;
  return arithmetic(radix) + twiddle_cost * (radix - 1) / radix + pass_cost + uneven +
         (machine_.vector_registers > 16 ? 12 : 6) * spilled / radix;
}

double Planner::stages_cost(const std::vector<int>& radices) const {
  double cost = 0;
  for (const int radix : radices) cost += stage_cost(radix);
  return cost;
}

std::vector<int> Planner::columns(int64_t length) const {
  std::map<int64_t, std::vector<int>>& best = best_columns_;
  for (const int64_t part : divisors(length)) {
    if (best.contains(part)) continue;
    double least = never;
    for (int radix = 2; radix <= max_radix; ++radix) {
      if (part % radix != 0) continue;
      std::vector<int> radices = best.at(part / radix);
      radices.push_back(radix);
      if (const double cost = stages_cost(radices); cost < least - 1e-9) {
        least = cost;
        best[part] = std::move(radices);
      }
    }
  }
  std::vector<int> radices = best.at(length);
  // The last stage may have to interleave its results, so it gets the fewest.
  std::ranges::sort(radices, std::greater<>());
  return radices;
}

double Planner::lane_use(int64_t width) const {
  const double partial = width % lanes_ == 0 || machine_.has_masked_access ? 1 : 0.7;
  return partial * static_cast<double>(width) / static_cast<double>(round_up(width, lanes_));
}

int64_t Planner::padded(int64_t width) const {
  return machine_.has_caches ? std::min<int64_t>(round_up(width, lanes_), std::bit_ceil<uint64_t>(width)) : width;
}

double Planner::tail_cost(const std::vector<int>& radices, int64_t width) const {
  // A width that divides the lanes shares its vectors with a digit, at the price of some shuffles.
  const bool shares = width < lanes_ && lanes_ % width == 0 && width > 2 && radices.size() > 1;
  const double use = shares ? std::sqrt(lane_use(width)) : lane_use(width);
  return (stages_cost(radices) + (width % lanes_ == 0 || shares ? 0 : pass_cost)) / use;
}

std::vector<std::vector<int>> Planner::heads(int64_t length) const {
  std::vector<std::vector<int>> found;
  for (int radix = 1; radix <= max_radix; ++radix) {
    if (length % radix == 0) found.push_back({radix});
  }
  // Several stages fill the lanes together only while every width divides the next.
  for (size_t i = 1; i < found.size(); ++i) {
    const std::vector<int> head = found[i];
    const int64_t width = product_of(head);
    if (width >= lanes_ || !std::has_single_bit(static_cast<uint64_t>(width))) continue;
    for (int radix = 2; radix <= lanes_ && length % (width * radix) == 0; radix *= 2) {
      found.push_back(head);
      found.back().push_back(radix);
    }
  }
  // In other lengths their shuffles are irregular, which pays only if they end on full vectors.
  if (machine_.has_caches && !std::has_single_bit(static_cast<uint64_t>(length))) {
    std::erase_if(found, [&](const std::vector<int>& head) {
      return head.size() > 1 && (product_of(head) != lanes_ || head[0] != head[1]);
    });
  }
  return found;
}

double Planner::head_cost(const std::vector<int>& head, int64_t length) const {
  double cost = 0;
  int64_t width = 1;
  for (const int radix : head) {
    const bool last = width * radix == length;
    const double filling = static_cast<double>(head.size() == 1 ? padded(radix) : radix) / radix;
    const double shuffles =
        last ? 0 : 2 * filling * std::ceil(std::log2(std::min<int64_t>({radix, lanes_, length / radix})));
    cost += (stage_cost(radix) + shuffles - (width == 1 ? twiddle_cost * (radix - 1) / radix : 0)) /
            lane_use(length / radix);
    width *= radix;
  }
  return cost;
}

bool Planner::needs_four_steps(int64_t length, int64_t batch) const {
  const int64_t bytes = length * point_bytes_;
  if (machine_.has_caches) return bytes > 2 * machine_.near_bytes;
  return batch < machine_.workers || bytes > machine_.near_bytes / 4;
}

/// Even halves of a middling transform give each worker a single tile of whole memory lines, so that nothing overlaps.
/// Three stages that are each shared by a digit give it several.
bool Planner::streams_in_thirds(const RowPlan& plan, double workers) const {
  if (workers == 1 || !plan.middle.empty() || plan.tail.size() != 2) return false;
  const double line = 128.0 / point_bytes_;
  const auto rest = static_cast<double>(product_of(plan.tail));
  return plan.head[0] >= line && rest >= line * workers && plan.tail[1] >= workers &&
         std::sqrt(rest * plan.head[0]) < 2 * line * workers;
}

std::vector<RowPlan> Planner::single_stage_plans(int radix, int64_t batch) const {
  const double transposes = batch > 1 ? 4 * std::log2(lanes_) : 0;
  const double untwiddled = stage_cost(radix) - twiddle_cost * (radix - 1) / radix;
  std::vector<RowPlan> plans = {{.head = {radix}, .cost = (untwiddled + transposes) / lane_use(batch)}};
  if (machine_.has_caches) plans.push_back({.cost = 2.0 * radix / lane_use(radix) + 6 * lanes_, .direct = true});
  return plans;
}

RowPlan Planner::four_step_plan(int radix, int64_t middle, int64_t rest, int64_t batch) const {
  const int64_t height = radix * middle;
  const auto shares = static_cast<double>(batch < machine_.workers && !machine_.has_caches ? machine_.workers : 1);
  const auto longer = static_cast<double>(std::max(height, rest));
  const auto shorter = static_cast<double>(std::min(height, rest));
  RowPlan plan{{radix}, columns(middle), columns(rest), true};
  // Even halves keep both blocks small, and each half must have a vector's worth for every worker.
  const double idle = std::max(0.0, shares * lanes_ / shorter - 1);
  plan.cost = head_cost(plan.head, height * rest) / lane_use(rest) + (middle > 1 ? tail_cost(plan.middle, radix) : 0) +
              stages_cost(plan.tail) / lane_use(height) + std::log2(longer / shorter) + idle_worker_cost * idle;
  if (streams_in_thirds(plan, shares)) plan.cost -= thirds_gain;
  return plan;
}

RowPlan Planner::rows(int64_t length, int64_t batch) const {
  // With no vectors to fill, every stage is a Stockham stage.
  if (lanes_ == 1 && length > 1) return {.head = columns(length), .cost = stages_cost(columns(length))};
  std::vector<RowPlan> plans;
  if (length <= max_radix) plans = single_stage_plans(static_cast<int>(length), batch);
  for (const std::vector<int>& head : heads(length)) {
    const int64_t width = product_of(head);
    if (width == 1) continue;
    if (!needs_four_steps(length, batch)) {
      const std::vector<int> tail = columns(length / width);
      plans.push_back({head, {}, tail, false, head_cost(head, length) + tail_cost(tail, width)});
    } else if (head.size() == 1) {
      for (const int64_t middle : divisors(length / width)) {
        if (width * middle < length) plans.push_back(four_step_plan(head[0], middle, length / width / middle, batch));
      }
    }
  }
  return *std::ranges::min_element(plans, {}, &RowPlan::cost);
}

int64_t Planner::quickest_from(int64_t least, int64_t batch) const {
  int64_t best = 0;
  double best_cost = never;
  for (const int64_t odd : {1, 3, 5, 7, 9, 15, 21, 25, 27, 35, 45, 63, 75}) {
    int64_t length = odd;
    while (length < least) length *= 2;
    if (const double cost = rows(length, batch).cost * static_cast<double>(length); cost < best_cost) {
      best = length;
      best_cost = cost;
    }
  }
  return best;
}

int64_t Planner::block_width(int64_t length, int64_t count) const {
  if (!machine_.has_caches) return count;
  // A block's rows should be long enough to stream, and the block should stay in the cache.
  int64_t width = std::max(lanes_, 512 / point_bytes_);
  const bool cached = length * count * point_bytes_ <= machine_.far_bytes / 2;
  const int64_t room = cached ? machine_.near_bytes / 2 : machine_.far_bytes / 2;
  while (width > lanes_ && width * length * point_bytes_ > room) width /= 2;
  while (width > lanes_ && count % width != 0 && count < 16 * width) width /= 2;
  return count < 2 * width ? count : width;
}

}  // namespace kc::fft
