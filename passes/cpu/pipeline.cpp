#include "passes/cpu/pipeline.h"

#include <algorithm>
#include <unordered_map>

#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/cost.h"
#include "passes/cpu/recurrence.h"
#include "passes/cpu/slabs.h"
#include "passes/extents.h"
#include "passes/terms/scope.h"

namespace kc::cpu {
namespace {

constexpr size_t max_stages = 64;
/// Shorter rows are not worth a step of a loop that tests its bounds for each stage.
constexpr int64_t least_row_bytes = 256;
/// A window that is a large share of its tensor saves nothing.
constexpr int64_t least_halos_in_axis = 8;
/// A dynamic axis counts as no longer, unless it usually is. A halo that follows its size is then no constant.
constexpr int64_t most_trusted_rows = 4096;

/// Whether a reduction reads the same values for every point of the axis. Slicing that would undo the register tile.
/// One vector of weights for all rows does not count, since it stays in the cache.
bool shares_operand(const Node& node, const Axis& axis) {
  for (const Expr& reduction : find_all(expressions(node), Op::Reduce)) {
    for (const Expr& access : find_all({reduction}, Op::Read)) {
      const bool is_weights = access->args == std::vector{reduction[0]} && !is_read_along_memory(node, axis.index);
      if (depends_on(access, reduction[0]) && !depends_on(access, axis.index) && !is_weights) return true;
    }
  }
  return false;
}

bool can_slice(const Node& node, const Axis& axis) {
  return most_points(axis) > 1 && is_whole(axis) && !bounds_depend_on(node, axis.index) &&
         (axis.kind == AxisKind::Parallel || recurs_along(node, axis)) &&
         std::ranges::none_of(node.writes, &Write::accumulate) && !shares_operand(node, axis);
}

bool vectors_lie_along(const Node& node, const Expr& index) {
  // A scan that must keep its order has nothing else to fill them with.
  if (node.axes.size() == 2 && !std::ranges::all_of(node.carries, &Carry::reorderable)) return true;
  for (const Expr& reduction : find_all(expressions(node), Op::Reduce)) {
    if (is_read_along_memory(node, reduction[0])) return false;
  }
  return lies_along_memory(node, index) || is_read_along_memory(node, index);
}

/// Line buffers should fit the nearest cache if those of three stages do, and otherwise the next.
bool is_affordable(const Pipeline& pipeline, const Machine& machine) {
  if (pipeline.is_in_step()) return true;
  const bool long_rows = std::ranges::all_of(pipeline.windows, [](const Pipeline::Window& window) {
    return window.tensor->extents || window.bytes() / window.rows >= least_row_bytes;
  });
  const int64_t bytes = pipeline.window_bytes();
  const int64_t count = std::ssize(pipeline.stages) - 1;
  const int64_t near = machine.near_bytes * 3 / 4;
  return long_rows &&
         (pipeline.windows.size() == 1 || bytes <= (3 * bytes / count <= near ? near : machine.far_bytes / 2));
}

/// Puts a producer at the front of the pipeline, along its first axis that can follow, if that is affordable.
bool extend(Pipeline& pipeline, const Node& node, const tile::Grouping& grouping, const Machine& machine) {
  for (const Axis& axis : node.axes) {
    std::optional<Pipeline::Stage> stage =
        can_slice(node, axis) ? tile::align(node, axis, pipeline.stages) : std::nullopt;
    const int64_t rows = std::min(most_points(axis), std::max(axis.extent, most_trusted_rows));
    if (!stage || stage->widest_halo > rows / least_halos_in_axis) continue;
    const std::vector<TensorRef> outputs = outputs_of(node);
    const auto is_stored = [&](const TensorRef& tensor) {
      return grouping.escapes(tensor) || recurs_along(node, axis);
    };
    // What is stored whole must be computed whole, and once.
    if (!stage->in_step && std::ranges::any_of(outputs, is_stored)) continue;
    const size_t old_windows = pipeline.windows.size();
    for (const TensorRef& tensor : outputs) {
      if (!is_stored(tensor))
        pipeline.windows.push_back({tensor, *tile::dimension_of(node, tensor, axis), stage->rows});
    }
    pipeline.stages.insert(pipeline.stages.begin(), std::move(*stage));
    if (is_affordable(pipeline, machine)) return true;
    pipeline.stages.erase(pipeline.stages.begin());
    pipeline.windows.resize(old_windows);
    return false;
  }
  return false;
}

/// Of what several stages of a pipeline in step read row by row, as the passes of a normalisation do their input.
int64_t reread_bytes(const Pipeline& pipeline) {
  std::unordered_map<TensorRef, std::vector<double>> readers;  // The elements that each stage reads.
  for (const Pipeline::Stage& stage : pipeline.stages) {
    std::unordered_map<TensorRef, double> own;
    for (const auto& [e, times] : evaluations(expressions(stage.node))) {
      if (e->op != Op::Read || std::ranges::count(e->args, stage.axis.index) == 0) continue;
      own[e->tensor] += times * static_cast<double>(stage.node.points());
    }
    for (const auto& [tensor, elements] : own) readers[tensor].push_back(elements);
  }
  for (const Pipeline::Window& window : pipeline.windows) readers.erase(window.tensor);
  int64_t bytes = 0;
  for (const auto& [tensor, counts] : readers) {
    // Within a slab of another pipeline, that is only a part of the array.
    const double elements = std::min(std::ranges::max(counts), static_cast<double>(tensor->elements()));
    bytes += counts.size() > 1 ? static_cast<int64_t>(elements) * bytes_of(tensor->element) : 0;
  }
  return bytes;
}

/// Sets how many rows are computed at a time. False if the stages are better off one after another.
bool choose_slab(Pipeline& pipeline, const Machine& machine) {
  const int64_t reread = pipeline.is_in_step() ? reread_bytes(pipeline) : 0;
  int64_t whole = reread > machine.far_bytes / 2 ? reread : 0;
  for (const Pipeline::Window& window : pipeline.windows) whole += window.tensor->bytes();
  const auto may_grow = [](const Pipeline::Window& window) { return window.tensor->extents != nullptr; };
  if (whole <= machine.near_bytes / 2 && std::ranges::none_of(pipeline.windows, may_grow)) return false;

  double work = 0;
  double work_along_axis = 0;
  for (const Pipeline::Stage& stage : pipeline.stages) {
    work += total_cost(stage.node);
    if (vectors_lie_along(stage.node, stage.axis.index)) work_along_axis += total_cost(stage.node);
  }
  // Scalar code for even a small share of the work would take most of the time.
  const bool needs_lanes = 32 * work_along_axis > work;
  if (!pipeline.is_in_step() || pipeline.is_sequential()) return !needs_lanes;
  // Narrow strips down a picture defeat the prefetcher, which only a second pass over whole columns makes up for.
  const auto is_picture = [](const Pipeline::Stage& stage) {
    const auto is_window = [&](const Expr& e) { return terms::is_window(e, stage.node); };
    return stage.node.axes.size() > 1 && lies_along_memory(stage.node, stage.axis.index) &&
           stage.node.points() > most_lanes * stage.axis.extent && stage.node.carries.empty() &&
           std::ranges::all_of(find_all(expressions(stage.node), Op::Reduce), is_window);
  };
  if (std::ranges::all_of(pipeline.stages, is_picture)) return false;
  const Axis& axis = pipeline.stages.back().axis;
  const int64_t row_bytes = std::max<int64_t>(pipeline.window_bytes() + reread / axis.extent, 1);
  pipeline.slab = even_size(axis, machine.near_bytes / 3 / row_bytes, needs_lanes ? most_lanes : 1);
  return pipeline.slab < most_points(axis);
}

/// Each load of a stencil takes its turn, and from the next cache out a longer one, so rows had better share them.
void choose_step(Pipeline& pipeline, const Machine& machine) {
  constexpr int64_t usual_step = 4;
  constexpr int64_t least_steps = 8;
  // These are compiled once more for each row.
  constexpr size_t most_expressions = 600;
  constexpr int most_stages = 3;
  int64_t distance = 0;
  size_t size = 0;
  int stages = 0;
  for (const Pipeline::Stage& stage : pipeline.stages) {
    const int64_t own = sharing_distance(stage);
    distance = std::max(distance, own);
    stages += own > 0 ? 1 : 0;
    size += own > 0 ? postorder(expressions(stage.node)).size() : 0;
  }
  if (pipeline.is_in_step() || distance == 0 || size > most_expressions || stages > most_stages) return;
  Pipeline wider = pipeline;
  wider.step = std::max(usual_step, 2 * distance);
  for (Pipeline::Window& window : wider.windows) window.rows += wider.step - 1;
  const auto is_long = [&](const Pipeline::Stage& stage) { return stage.axis.extent >= least_steps * wider.step; };
  if (wider.window_bytes() <= machine.far_bytes / 2 && std::ranges::all_of(pipeline.stages, is_long)) {
    pipeline = std::move(wider);
  }
}

}  // namespace

int64_t sharing_distance(const Pipeline::Stage& stage) {
  constexpr int64_t farthest = 3;
  if (has_reduction(stage.node) || !stage.node.carries.empty()) return 0;
  const Expr& row = stage.axis.index;
  std::vector<Expr> reads = find_all(expressions(stage.node), Op::Read);
  std::erase_if(reads, [&](const Expr& e) { return !depends_on(e, row); });
  // In the middle of the picture, where no clamp tells them apart.
  const auto at = [&](int64_t rows) {
    return as_usual(simplify(reads, {{row, integer(stage.axis.extent / 2 + rows)}}));
  };
  const std::vector<Expr> own = at(0);
  for (int64_t distance = 1; distance <= farthest; ++distance) {
    const std::vector<Expr> later = at(distance);
    if (std::ranges::find_first_of(own, later) != own.end()) return distance;
  }
  return 0;
}

int64_t Pipeline::halo() const {
  int64_t rows = 0;
  for (const Stage& stage : stages) rows = std::max(rows, stage.lead - stage.trail);
  return rows;
}

int64_t Pipeline::window_bytes() const {
  int64_t bytes = 0;
  for (const Window& window : windows) bytes += window.bytes();
  return bytes;
}

bool Pipeline::is_in_step() const { return std::ranges::all_of(stages, &Stage::in_step); }

bool Pipeline::is_sequential() const {
  return std::ranges::any_of(stages, [](const Stage& stage) { return recurs_along(stage.node, stage.axis); });
}

std::optional<Pipeline> find_pipeline(const tile::Grouping& grouping, int last, const Machine& machine) {
  std::optional<Pipeline> best;
  const auto* root = std::get_if<Node>(&grouping.step(last));
  if (root == nullptr) return best;
  for (const Axis& axis : root->axes) {
    if (!can_slice(*root, axis)) continue;
    Pipeline pipeline{{{*root, axis}}};
    pipeline.members = grouping.grow(last, [&](const tile::Offer& offer) {
      return offer.feeds && pipeline.stages.size() < max_stages && extend(pipeline, offer.node, grouping, machine);
    });
    const bool longer = !best || pipeline.stages.size() > best->stages.size();
    if (longer && choose_slab(pipeline, machine)) best = std::move(pipeline);
  }
  if (best && machine.has_few_registers()) choose_step(*best, machine);
  return best;
}

}  // namespace kc::cpu
