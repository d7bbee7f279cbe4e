#include "passes/cpu/schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/cpu/buffers.h"
#include "passes/cpu/contraction.h"
#include "passes/cpu/control.h"
#include "passes/cpu/first_rows.h"
#include "passes/cpu/groups.h"
#include "passes/cpu/joined_stages.h"
#include "passes/cpu/lane_packing.h"
#include "passes/cpu/one_pass.h"
#include "passes/cpu/partials.h"
#include "passes/cpu/pipeline.h"
#include "passes/cpu/recurrence.h"
#include "passes/cpu/repeats.h"
#include "passes/cpu/row_scatter.h"
#include "passes/cpu/scatter.h"
#include "passes/cpu/slabs.h"
#include "passes/cpu/symmetry.h"
#include "passes/cpu/threads.h"
#include "passes/extents.h"
#include "passes/rewrite/dense_columns.h"
#include "passes/rewrite/few_values.h"
#include "passes/rewrite/turns.h"
#include "passes/rewrite/unroll.h"
#include "passes/tile/buffers.h"
#include "passes/vector/borders.h"

namespace kc {
namespace {

using namespace cpu;

/// Where a slab's clamps change, if its axis is the one that vectors will lie along.
std::vector<int64_t> cuts_for(const Node& node, const Axis& axis, int64_t size) {
  return !is_bounded(axis) && lies_along_memory(node, axis.index) ? simd::border_cuts(node, axis, size)
                                                                  : std::vector<int64_t>();
}

/// For `count` rows from `first`, of an axis that ends at a size. In terms of the rows that are left after them, the
/// ranges alone show which clamps are idle, as they do for a fixed axis. Appends what sets that number.
Node with_clamps_by_rows_left(const Node& node, const Axis& axis, const Expr& first, int64_t count, Block& block) {
  const Linear end = linear_form(end_of(axis));
  if (end.terms.size() != 1 || end.terms[0].second != 1) return node;
  const Expr left = variable_around("left", {0, first->range.hi}, axis.extent / 2);
  block.emplace_back(Assign{{{left, simplify(end_of(axis) - first - count)}}});
  const ExprMap size{{end.terms[0].first, first + left + (count - end.offset)}};
  const auto rule = [&](const Expr& old, const std::vector<Expr>& args) {
    const bool clamps = old->op == Op::Min && old->type == Scalar::I64 && !old->reads_memory;
    return clamps && depends_on(old, axis.index) ? substitute(with_args(old, args), size) : Expr();
  };
  return with_expressions(node, rewrite(expressions(node), rule));
}

class Scheduler {
 public:
  /// `tasks` are the counters of the loops that threads share.
  Scheduler(const Machine& machine, const tile::Storage& storage, const std::unordered_set<Expr>& tasks,
            Remarks& remarks)
      : machine_(machine), storage_(storage), tasks_(tasks), remarks_(remarks) {}

  /// Whatever the steps define is allocated here, except the `results`.
  Block run(const std::vector<Step>& steps, const std::vector<TensorRef>& results, bool parallel) {
    tile::Grouping grouping(steps, results, storage_);
    std::unordered_set<TensorRef> is_result;
    for (const TensorRef& result : results) is_result.insert(storage_.buffer_of(result));
    std::vector<Phase> phases;
    while (const std::optional<int> last = grouping.last_free()) {
      std::optional<Pipeline> pipeline = find_pipeline(grouping, *last, machine_);
      const tile::Members members = pipeline ? pipeline->members : tile::Members{*last};
      grouping.close(members);
      Phase& phase = phases.emplace_back();
      std::vector<TensorRef> written;
      for (const int step : members) {
        for (const TensorRef& tensor : inputs_of(steps[step])) phase.reads.push_back(storage_.buffer_of(tensor));
        for (const TensorRef& tensor : outputs_of(steps[step])) {
          if (pipeline && std::ranges::count(pipeline->windows, tensor, &Pipeline::Window::tensor) > 0) continue;
          written.push_back(storage_.buffer_of(tensor));
          (storage_.starts_buffer(tensor) ? phase.defines : phase.reads).push_back(written.back());
        }
      }
      if (pipeline) {
        for (Pipeline::Stage& stage : pipeline->stages) stage.node = storage_.placed(stage.node);
        phase.code = emit_pipeline(*pipeline, written, parallel);
      } else if (const Node* node = node_of(steps[*last])) {
        const Node placed = storage_.placed(*node);
        phase.code = emit_node(placed, parallel);
        if (!has_reduction(placed)) phase.may_overwrite = tile::overwritable_input(placed);
      } else {
        const auto& loop = std::get<Repeat>(steps[*last]);
        phase.code = emit_loop(loop, run(loop.body, nexts_of(loop), parallel && !tasks_.contains(loop.counter.index)),
                               storage_, machine_, [&](const Node& copy) { return emit_node(copy, parallel); });
      }
      std::erase_if(phase.defines, [&](const TensorRef& tensor) { return is_result.contains(tensor); });
    }
    std::ranges::reverse(phases);
    return with_buffers(std::move(phases), machine_);
  }

 private:
  Block emit_node(const Node& node, bool parallel) {
    parallel = parallel && may_be_shared(node, machine_);
    if (const std::vector<Step> parts = split_into_partials(node, machine_, parallel); !parts.empty()) {
      return run(parts, outputs_of(node), parallel);
    }
    Block block;
    if (node.restart > 0) {
      for (const Node& part : split_at_restarts(node)) {
        append(block, run({as_recurrence(part)}, outputs_of(node), parallel));
      }
      return block;
    }
    if (const std::optional<Node> grouped = with_groups_apart(node)) return emit_node(*grouped, parallel);
    if (const std::optional<Node> products = as_batch_of_products(node)) {
      const Axis& batch = products->axes[0];
      const bool share = parallel && shares_evenly(batch.extent);
      return over_slabs(
          batch, 1, {}, share,
          [&](const Expr& item, int64_t) {
            return emit_node(slab_of(*products, batch.index, item, 1), parallel && !share);
          },
          tasks_for(run_time_work(node, machine_)));
    }
    const TileEmitter emit = [this](const Node& tile, bool threads) { return emit_tile(tile, threads); };
    const TileEmitter emit_part = [this](const Node& part, bool threads) { return emit_node(part, threads); };
    if (std::optional<Block> half = mirror_symmetric(node, machine_, parallel, emit_part, remarks_)) return *half;
    if (std::optional<Block> blocked = block_contraction(node, machine_, parallel, emit, remarks_)) return *blocked;
    if (std::optional<Block> turned = pack_for_lanes(node, machine_, parallel, emit, remarks_)) return *turned;
    for (const TensorRef& tensor : outputs_of(node)) {
      if (!std::ranges::find(node.writes, tensor, &Write::tensor)->accumulate) continue;
      Node zeros = copy_node(tensor, tensor);
      zeros.writes[0].value = constant(tensor->element, 0);
      block.emplace_back(std::move(zeros));
    }
    append(block, is_long_scatter_of_rows(node) ? widen_busy_rows(node, emit)
                  : is_sparse_and_long(node)    ? widen_reached_bins(node, emit, parallel)
                                                : emit_tile(node, parallel));
    return block;
  }

  Block emit_tile(const Node& node, bool parallel) {
    const Expr work = parallel ? run_time_work(node, machine_) : Expr();
    if (const size_t axes = parallel && !work ? axes_to_share_together(node) : 0; axes > 1) {
      return one_at_a_time(join_axes(node, 0, axes), true);
    }
    if (const Axis* axis = parallel ? axis_to_share(node) : nullptr) {
      if (work) return share_at_run_time(node, *axis, tasks_for(work));
      const int64_t tasks = tasks_for(work_of(node, machine_));
      const int64_t size = even_size(*axis, axis->extent / tasks, slab_unit(node, *axis));
      return over_slabs(*axis, size, cuts_for(node, *axis, size), true, [&](const Expr& origin, int64_t count) {
        return emit_tile(slab_of(node, axis->index, origin, count), false);
      });
    }
    for (const Axis& axis : node.axes) {
      if (!recurs_along(node, axis)) continue;
      return over_slabs(axis, 1, {1}, false,
                        [&](const Expr& row, int64_t) { return Block{slab_of(node, axis.index, row, 1)}; });
    }
    if (sums_along_far_rows(node, machine_)) return one_at_a_time(node, false);
    return stage_scatter(node).value_or(Block{node});
  }

  Block share_at_run_time(const Node& node, const Axis& axis, const Expr& tasks) {
    const int64_t unit = slab_unit(node, axis);
    const Expr end = (end_of(axis) + (unit - 1)) / unit;
    return in_tasks(simplify(first_of(axis) / unit), simplify(end), tasks, [&](const Expr& from, const Expr& to) {
      return emit_tile(part_of(node, axis.index, from * unit, to * unit, axis.extent), false);
    });
  }

  /// A tile for each point of the first axis.
  Block one_at_a_time(const Node& node, bool parallel) {
    return over_slabs(node.axes[0], 1, {}, parallel, [&](const Expr& point, int64_t) {
      return emit_tile(slab_of(node, node.axes[0].index, point, 1), false);
    });
  }

  Block emit_pipeline(const Pipeline& pipeline, const std::vector<TensorRef>& results, bool parallel) {
    double work = 0;
    Expr actual_work;
    for (const Pipeline::Stage& stage : pipeline.stages) {
      const Expr own = run_time_work(stage.node, machine_);
      if (own) actual_work = actual_work ? actual_work + own : own;
      work += own ? 0 : work_of(stage.node, machine_);
    }
    const Expr tasks = actual_work ? tasks_for(actual_work + real(Scalar::F32, work)) : Expr();
    parallel = parallel && (tasks || work >= least_shared_work) && !pipeline.is_sequential();
    const Pipeline::Stage& last = pipeline.stages.back();
    remarks_.push_back({last.node.location(),
                        fmt::format("{} stages up to '{}' advance along {} together, through {} bytes of buffers",
                                    pipeline.stages.size(), last.node.name, last.axis.index->name,
                                    pipeline.window_bytes() * pipeline.slab)});
    return pipeline.is_in_step() ? emit_in_step(pipeline, results, parallel, tasks)
                                 : emit_sliding(pipeline, parallel, tasks);
  }

  /// The stages, with each window as a buffer of `rows(window)` rows, where row `r` is kept at `slot(r, window)`.
  static std::vector<Node> with_windows(const Pipeline& pipeline, const std::function<Expr(const Expr&, int64_t)>& slot,
                                        std::vector<TensorRef>& buffers) {
    std::vector<Node> nodes;
    nodes.reserve(pipeline.stages.size());
    for (const Pipeline::Stage& stage : pipeline.stages) nodes.push_back(stage.node);
    for (const Pipeline::Window& window : pipeline.windows) {
      std::vector<Expr> extents = extents_of(*window.tensor);
      extents[window.dimension] = integer(window.rows * pipeline.slab);
      buffers.push_back(make_tensor(with_extents(*window.tensor, std::move(extents))));
      for (Node& node : nodes) {
        node = redirect(node, window.tensor, buffers.back(), [&](std::vector<Expr> indices) {
          indices[window.dimension] = slot(indices[window.dimension], window.rows);
          return indices;
        });
      }
    }
    return nodes;
  }

  /// Without halos, each slab is a small graph of its own.
  Block emit_in_step(const Pipeline& pipeline, const std::vector<TensorRef>& results, bool parallel,
                     const Expr& tasks) {
    const Axis& axis = pipeline.stages.back().axis;
    const int64_t slabs = ceil_div(axis.extent, pipeline.slab);
    const bool share_slabs = parallel && (is_bounded(axis) || shares_evenly(slabs));
    std::vector<int64_t> cuts;
    for (const Pipeline::Stage& stage : pipeline.stages) {
      std::ranges::copy(cuts_for(stage.node, stage.axis, pipeline.slab), std::back_inserter(cuts));
    }
    if (pipeline.is_sequential()) cuts.push_back(1);
    return over_slabs(
        axis, pipeline.slab, cuts, share_slabs,
        [&](const Expr& origin, int64_t count) {
          std::vector<TensorRef> buffers;
          const std::vector<Node> nodes =
              with_windows(pipeline, [&](const Expr& row, int64_t) { return row - origin; }, buffers);
          std::vector<Step> steps;
          steps.reserve(nodes.size());
          for (size_t s = 0; s < nodes.size(); ++s) {
            steps.emplace_back(slab_of(nodes[s], pipeline.stages[s].axis.index, origin, count));
          }
          return run(steps, results, parallel && !share_slabs);
        },
        tasks);
  }

  /// With halos, the stages slide down a strip of rows through circular line buffers. Each strip first fills those, so
  /// there are only as many as keep that to a few percent.
  Block emit_sliding(const Pipeline& pipeline, bool parallel, const Expr& tasks) {
    const Axis& axis = pipeline.stages.back().axis;
    const Expr rows = end_of(axis);
    if (!parallel) return emit_strip(pipeline, integer(0), rows);
    const int64_t least_rows = 16 * std::max<int64_t>(pipeline.halo(), 1);
    if (tasks) {
      return in_tasks(integer(0), rows, minimum(tasks, maximum(rows / least_rows, integer(2))),
                      [&](const Expr& first, const Expr& end) { return emit_strip(pipeline, first, end); });
    }
    const auto cheap = static_cast<uint64_t>(axis.extent / least_rows);
    const int64_t strips = std::clamp<int64_t>(static_cast<int64_t>(std::bit_floor(cheap)), 2, most_tasks);
    const Expr strip = index_variable("strip", strips);
    Block code = emit_strip(pipeline, simplify(strip * rows / strips), simplify((strip + 1) * rows / strips));
    return {For{strip, integer(0), integer(strips), std::move(code), true}};
  }

  /// A variable for where so many rows may start.
  static Expr first_of_rows(const Axis& axis, int64_t count) {
    return make_axis(axis.index->name, integer(0), simplify(end_of(axis) - (count - 1)), axis.extent - (count - 1))
        .index;
  }

  /// Needs: they all lie within the axis.
  Block emit_rows(Node node, const Axis& axis, const Expr& first, int64_t count) {
    if (count == 1) return emit_tile(slab_of(node, axis.index, first, 1), false);
    Block block;
    node = with_clamps_by_rows_left(node, axis, first, count, block);
    const Axis rows = *std::ranges::find(node.axes, axis.index, &Axis::index) = make_axis(axis.index->name, count);
    append(block, emit_tile(simplify(node, {{axis.index, first + rows.index}}), false));
    return block;
  }

  /// The last two stages as one tile, for a whole step that lies inside the strip and away from the borders.
  std::optional<If> emit_joined(const Pipeline& pipeline, const std::vector<Node>& nodes, const Expr& step,
                                const Expr& first, const Expr& end) {
    const size_t last = nodes.size() - 1;
    const Pipeline::Stage& producer = pipeline.stages[last - 1];
    const Axis& axis = pipeline.stages[last].axis;
    const int64_t reach = pipeline.step + producer.lead;
    if (pipeline.step == 1 || producer.lead < 0) return std::nullopt;
    const Expr least = integer(std::max<int64_t>(-producer.trail, 0));
    const Expr beyond = simplify(minimum(end_of(axis), end_of(producer.axis)) - (reach - 1));
    const Expr row = make_axis(axis.index->name, least, beyond, axis.extent - reach).index;
    const Expr turn = last_turn_variable();
    Block body{Assign{{{row, step}, {turn, integer(0)}}}};
    const Node consumer = with_clamps_by_rows_left(nodes[last], axis, row, reach, body);
    const std::optional<Node> joined = joined_last_stages(pipeline, nodes[last - 1], consumer, row, turn);
    if (!joined) return std::nullopt;
    append(body, emit_tile(*joined, false));
    const Expr is_inside = make(
        Op::And, {make(Op::Le, {maximum(first, least), step}), less(step, minimum(end - (pipeline.step - 1), beyond))});
    return If{simplify(is_inside), std::move(body)};
  }

  Block emit_strip(const Pipeline& pipeline, const Expr& first, const Expr& end) {
    const Axis& axis = pipeline.stages.back().axis;
    const Expr step = variable(axis.index->name, Scalar::I64, Range{-pipeline.halo(), axis.index->range.hi});
    For loop{step, simplify(first - pipeline.halo()), end};
    if (pipeline.step > 1) {
      const Expr count = simplify((end - loop.first + (pipeline.step - 1)) / pipeline.step);
      const Expr number = make_axis("step", integer(0), count, axis.extent / pipeline.step).index;
      loop = {number, integer(0), count, {Assign{{{step, simplify(loop.first + number * pipeline.step)}}}}};
    }
    Phase phase;
    const std::vector<Node> nodes =
        with_windows(pipeline, [](const Expr& row, int64_t rows) { return row % rows; }, phase.defines);
    std::optional<If> joined = emit_joined(pipeline, nodes, step, first, end);
    for (size_t s = 0; s < nodes.size(); ++s) {
      const Pipeline::Stage& stage = pipeline.stages[s];
      const Expr wanted = step + stage.lead;
      const Expr from = maximum(first + stage.trail, integer(0));
      const auto all_if_before = [&](const Expr& to, int64_t count) {
        const Expr row = first_of_rows(stage.axis, count);
        Block body{Assign{{{row, simplify(wanted)}}}};
        append(body, emit_rows(nodes[s], stage.axis, row, count));
        return If{simplify(make(Op::And, {make(Op::Le, {from, wanted}), less(wanted + (count - 1), to)})),
                  std::move(body)};
      };
      if (pipeline.step == 1) {
        loop.body.emplace_back(all_if_before(end_of(stage.axis), 1));
        continue;
      }
      const Expr to = minimum(end + stage.lead, end_of(stage.axis));
      const Expr row = first_of_rows(stage.axis, 1);
      For singly{row, simplify(maximum(wanted, from)), simplify(minimum(wanted + pipeline.step, to)),
                 emit_rows(nodes[s], stage.axis, row, 1)};
      if (joined && s + 2 >= nodes.size()) {
        joined->otherwise.emplace_back(std::move(singly));
      } else if (sharing_distance(stage) == 0) {
        loop.body.emplace_back(std::move(singly));
      } else {
        std::get<If>(loop.body.emplace_back(all_if_before(to, pipeline.step))).otherwise = {std::move(singly)};
      }
    }
    if (joined) loop.body.emplace_back(std::move(*joined));
    phase.code = {std::move(loop)};
    return with_buffers({std::move(phase)}, machine_);
  }

  const Machine& machine_;
  const tile::Storage& storage_;
  const std::unordered_set<Expr>& tasks_;
  Remarks& remarks_;
};

}  // namespace

Function schedule(const Graph& graph, const Machine& machine, Remarks& remarks) {
  Graph planned = graph;
  planned.steps = split_long_sums(unroll_repeats(graph.steps, graph.outputs, machine), machine);
  tabulate_functions_of_bytes(planned.steps, remarks);
  read_all_picked_neighbours(planned.steps);
  compute_dense_columns(planned.steps);
  narrow_temporaries(planned.steps, graph.outputs);
  make_recurrences(planned.steps, graph.outputs);
  const std::unordered_set<Expr> tasks = share_passes(planned.steps, machine);
  const tile::Storage storage = tile::decide_in_place(planned, machine);
  start_with_first_rows(planned.steps, storage);
  Function function{graph.name,
                    graph.inputs,
                    {},
                    Scheduler(machine, storage, tasks, remarks).run(planned.steps, graph.outputs, machine.workers > 1)};
  run_in_parallel(function.body, tasks);
  load_control(function.body);
  function.buffers.insert(function.buffers.end(), graph.outputs.begin(), graph.outputs.end());
  function.indices = size_arguments(graph);
  function.requirements = graph.requirements;
  return function;
}

}  // namespace kc
