#include "passes/cpu/threads.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "passes/cost.h"
#include "passes/cpu/slabs.h"
#include "passes/extents.h"
#include "passes/rewrite/split_reduction.h"

namespace kc::cpu {
namespace {

int64_t slabs_along(const Node& node, const Axis& axis) {
  const auto is_moving = [&](const Axis& other) {
    return depends_on(axis.first, other.index) || depends_on(axis.end, other.index);
  };
  if (is_bounded(axis) && std::ranges::any_of(node.axes, is_moving)) return 1;
  return axis.kind == AxisKind::Parallel ? std::max<int64_t>(axis.extent / slab_unit(node, axis), 1) : 1;
}

constexpr double small_task = least_shared_work / 4;
constexpr int64_t most_small_tasks = 32;
constexpr double large_task = 2 * least_shared_work;

/// A length that is known only at run time, and what `work_of` took it for.
struct Length {
  Expr actual;
  double assumed;
};

/// Of the bounded axes, and of the open-ended reductions around the term that is computed most often.
std::vector<Length> run_time_lengths(const Node& node) {
  std::vector<Length> lengths;
  Tile variables = spans_of(node.axes);
  for (const Axis& axis : node.axes) {
    if (is_bounded(axis))
      lengths.push_back({greatest_over(length_of(axis), variables), static_cast<double>(axis.extent)});
  }
  for (std::vector<Expr> inside = expressions(node);;) {
    const std::vector<Expr> reductions = outer_reductions(inside);
    if (reductions.empty()) return lengths;
    const Expr longest = std::ranges::max(reductions, {}, [](const Expr& e) { return most_trips(e); });
    if (is_open_ended(longest)) {
      lengths.push_back({greatest_over(simplify(longest[2] - longest[1]), variables), expected_trips(longest)});
    }
    variables[longest[0]] = {longest[1], simplify(longest[2] - 1)};
    inside = {longest[3]};
  }
}

}  // namespace

Expr run_time_work(const Node& node, const Machine& machine) {
  double work = work_of(node, machine);
  Expr product;
  for (const auto& [actual, assumed] : run_time_lengths(node)) {
    if (actual->reads_memory) continue;
    work /= assumed;
    product = product ? product * cast(Scalar::F32, actual) : cast(Scalar::F32, actual);
  }
  return product ? simplify(product * real(Scalar::F32, work)) : Expr();
}

bool may_be_shared(const Node& node, const Machine& machine) {
  double work = work_of(node, machine);
  for (const auto& [actual, assumed] : run_time_lengths(node)) {
    if (!actual->reads_memory) work *= static_cast<double>(actual->range.hi) / assumed;
  }
  return work >= least_shared_work;
}

int64_t tasks_for(double work) {
  const double tasks = std::max(std::min<double>(work / small_task, most_small_tasks), work / large_task);
  return static_cast<int64_t>(std::clamp<double>(tasks, 2, most_tasks));
}

Expr tasks_for(const Expr& work) {
  if (!work) return {};
  const auto count_of = [&](double task) { return cast(Scalar::I64, work * real(Scalar::F32, 1 / task)); };
  const Expr tasks = maximum(minimum(count_of(small_task), integer(most_small_tasks)), count_of(large_task));
  return select(less(work, real(Scalar::F32, least_shared_work)), integer(1), clamp(tasks, 1, most_tasks));
}

double work_of(const Node& node, const Machine& machine) {
  return total_cost(node) * bytes_of(node.writes[0].tensor->element) / machine.vector_bytes;
}

int64_t slab_unit(const Node& node, const Axis& axis) {
  // Where a few results come from long rows, the vectors lie along the rows.
  const bool sums_rows = axis.extent < 2 * most_lanes && has_reduction(node) && !is_read_along_memory(node, axis.index);
  if (lies_along_memory(node, axis.index) && !sums_rows) return most_lanes;
  constexpr int64_t tile_rows = 24;  // The usual heights of register tiles divide it.
  if (has_reduction(node) && axis.extent >= 4 * tile_rows) return tile_rows;
  if (has_reduction(node) && axis.extent >= tile_rows / 2 && most_points(axis) >= 4 * tile_rows) return tile_rows / 2;
  // Each step of a scan waits for the one before, unless other sequences go by beside it.
  constexpr int64_t interleaved_scans = 4;
  constexpr int64_t scans_in_a_vector = 8;
  if (!std::ranges::all_of(node.carries, &Carry::reorderable) &&
      axis.extent < (is_bounded(axis) ? scans_in_a_vector : 16)) {
    return std::clamp<int64_t>(axis.extent / 2, 1, interleaved_scans);
  }
  // Where the call cuts the tasks, the code is not made for their size. It takes sequences by whole vectors, as it does
  // if there are enough of them.
  const bool fills_vectors = is_bounded(axis) || !std::ranges::all_of(node.carries, &Carry::reorderable);
  if (!node.carries.empty() && fills_vectors && axis.extent < 64) return scans_in_a_vector;
  return axis.extent >= 64 ? 16 : axis.extent >= 16 ? 4 : 1;
}

int64_t independent_slabs(const Node& node) {
  int64_t slabs = 1;
  for (const Axis& axis : node.axes) slabs *= slabs_along(node, axis);
  return slabs;
}

const Axis* axis_to_share(const Node& node) {
  const Axis* best = nullptr;
  int64_t most = 1;
  for (const Axis& axis : node.axes) {
    const int64_t slabs = slabs_along(node, axis);
    if (slabs > most && most < enough_slabs) std::tie(best, most) = std::pair(&axis, slabs);
  }
  if (best != nullptr) return best;
  // The usual sizes may be far below those of a call.
  const auto open = std::ranges::find_if(node.axes, [&](const Axis& axis) {
    return axis.kind == AxisKind::Parallel && is_whole(axis) && most_points(axis) >= 2 * slab_unit(node, axis);
  });
  return open == node.axes.end() ? nullptr : &*open;
}

size_t axes_to_share_together(const Node& node) {
  size_t count = 0;
  for (int64_t tasks = 1; count < node.axes.size() && tasks < 2 * enough_slabs; ++count) {
    const Axis& axis = node.axes[count];
    if (slabs_along(node, axis) < axis.extent || axis.kind != AxisKind::Parallel || is_bounded(axis)) break;
    tasks *= axis.extent;
  }
  const Axis* alone = axis_to_share(node);
  return alone != nullptr && alone < node.axes.data() + count ? count : 0;
}

}  // namespace kc::cpu
