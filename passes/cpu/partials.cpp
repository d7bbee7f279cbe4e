#include "passes/cpu/partials.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/solver/products.h"
#include "ir/usual.h"
#include "passes/cost.h"
#include "passes/cpu/row_scatter.h"
#include "passes/cpu/scatter.h"
#include "passes/cpu/slabs.h"
#include "passes/cpu/threads.h"
#include "passes/extents.h"
#include "passes/rewrite/accuracy.h"
#include "passes/rewrite/privatize.h"
#include "passes/rewrite/scan_in_blocks.h"
#include "passes/rewrite/split_reduction.h"
#include "passes/rewrite/unroll.h"
#include "passes/rewrite/widen_scatter.h"

namespace kc::cpu {
namespace {

/// The partial results that threads share. There are more only where the work is enough for many threads.
constexpr int64_t least_parts = 8;
constexpr int64_t most_parts = 128;
constexpr int64_t tasks_per_part = 4;
/// Each part has to be cleared and added, so it takes at least this many terms, or points for each of its bins.
constexpr int64_t least_part_terms = 8;
/// A block of an exact running sum is long enough for the processor to fetch it ahead.
constexpr int64_t integer_block_terms = 8192;
/// Instructions. A dearer term of a running sum is stored, and not computed again.
constexpr double most_recomputed_cost = 16;

int64_t parts_for(const Node& node, int64_t terms, const Machine& machine) {
  const int64_t wanted = std::min(tasks_for(work_of(node, machine)) / tasks_per_part, terms / least_part_terms);
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp(wanted, least_parts, most_parts)));
}

/// Of equal parts, which are whole vectors if they are long.
int64_t part_size(int64_t terms, int64_t parts) {
  const int64_t size = terms / parts;
  return size >= 2 * parts * most_lanes ? size / most_lanes * most_lanes : size;
}

/// The same where the terms may be few, and then make one part. A term may be a whole row's sum.
Expr run_time_part_size(const Expr& sum) {
  constexpr int64_t least_part_work = 4096;
  constexpr int64_t large_part_work = 1 << 18;
  const Expr terms = sum[2] - sum[1];
  double inner_terms = 1;
  for (const Expr& inner : outer_reductions({sum[3]})) inner_terms = std::max(inner_terms, expected_trips(inner));
  const int64_t row = static_cast<int64_t>(std::min<double>(inner_terms, least_part_work));
  const int64_t unit = row < most_lanes ? most_lanes : 1;
  const int64_t least_size = std::max(least_part_work / row, least_part_terms);
  const int64_t large_size = large_part_work / row;
  const auto size_of = [&](int64_t parts) { return (terms + (parts * unit - 1)) / (parts * unit) * unit; };
  return simplify(maximum(clamp(size_of(least_parts), least_size, large_size), size_of(most_parts)));
}

std::vector<Step> share_reductions(const Node& node, const Machine& machine) {
  std::vector<Expr> sums = outer_reductions(expressions(node));
  std::erase_if(sums, [](const Expr& e) {
    // A sum over run-time parts is not cut again.
    const bool is_regular = constant_trips(e) || (is_of_sizes(e[2] - e[1]) && most_trips(e) > most_parts);
    return reduction_of(e) > Reduction::Max || !is_regular || most_trips(e) < least_part_terms * least_parts;
  });
  if (sums.empty() || !node.carries.empty() || batches_of(node) != node.points() || !has_whole_axes(node)) return {};
  // Those with other bounds are left to the second node, which is then split in its turn.
  const Expr model = sums[0];
  std::erase_if(sums, [&](const Expr& e) { return e[1] != model[1] || e[2] != model[2]; });
  const std::optional<int64_t> terms = constant_trips(model);
  const ReductionSplit split =
      terms ? ReductionSplit(model, part_size(*terms, parts_for(node, *terms, machine)), LastTerms::Peeled)
            : ReductionSplit(model, run_time_part_size(model), most_parts);
  Node partials = helper_of(node, ".partial", node.axes);
  partials.axes.insert(partials.axes.begin(), split.part);
  const Node totals = store_partials(node, sums, split, partials);
  return {partials, totals};
}

/// Whether a few results share the operands of a long sum, which threads with a few each would read again and again.
bool is_one_register_tile(const Node& node) {
  constexpr int64_t most_points = 256;
  constexpr double least_terms = 2048;
  const auto is_long_and_shared = [&](const Expr& sum) {
    return expected_trips(sum) >= least_terms && std::ranges::any_of(find_all({sum}, Op::Read), [&](const Expr& e) {
             return depends_on(e, sum[0]) && !depends_on(e, node.axes[0].index);
           });
  };
  return node.axes.size() > 1 && !has_bounded_axis(node) && node.points() <= most_points &&
         std::ranges::any_of(outer_reductions(expressions(node)), is_long_and_shared);
}

std::vector<Step> with_copies(const Node& scatter, const Privatization& how) {
  std::vector<Node> nodes = privatize(scatter, how);
  Expr& total = nodes.back().writes[0].value;
  const Expr over_copies = outer_reductions({total})[0];
  total = substitute(total, {{over_copies, unroll_reduction(over_copies)}});
  return {nodes.begin(), nodes.end()};
}

bool pays_for_copies(const Node& scatter, int64_t copies) {
  return least_part_terms * copies * scatter.writes[0].tensor->elements() <= scatter.points();
}

std::vector<Step> share_scatter(const Node& scatter, const Machine& machine) {
  const auto axis = std::ranges::find_if(scatter.axes, [](const Axis& one) {
    return one.kind == AxisKind::Reduction && one.extent >= least_part_terms * least_parts;
  });
  if (axis == scatter.axes.end() || !pays_for_copies(scatter, least_parts)) return {};
  int64_t parts = is_bounded(*axis) ? least_parts : parts_for(scatter, axis->extent, machine);
  // Copies beyond the usual number must be a small share of the work.
  while (parts > least_parts && !pays_for_copies(scatter, parts * most_parts)) parts /= 2;
  if (is_bounded(*axis)) {
    const auto position = static_cast<size_t>(axis - scatter.axes.begin());
    return is_whole(*axis) ? with_copies(scatter, {.axis = position, .runs = parts}) : std::vector<Step>();
  }
  // A bounds test costs nothing outside the innermost loop.
  const bool peels = axis + 1 == scatter.axes.end();
  const int64_t run = peels ? part_size(axis->extent, parts) : ceil_div(axis->extent, parts);
  return with_copies(scatter, {.axis = static_cast<size_t>(axis - scatter.axes.begin()), .run = run, .peels = peels});
}

/// An addition waits for the last one into the same bin, and real data has long runs of one bin. So neighbouring points
/// send to different copies, as many as the caches have room for.
std::vector<Step> interleave_scatter(const Node& scatter, const Machine& machine) {
  constexpr int64_t usual_copies = 4;
  if (!takes_turns(scatter) || scatter.axes.back().kind != AxisKind::Reduction) return {};
  const int64_t extent = most_points(scatter.axes.back());
  const int64_t bytes = scatter.writes[0].tensor->bytes();
  for (int64_t copies = extent <= usual_copies + 1 ? extent : usual_copies; copies > 1; --copies) {
    const bool fits =
        copies * bytes / batches_of(scatter) <= machine.near_bytes / 2 && copies * bytes <= machine.far_bytes / 2;
    if (fits && pays_for_copies(scatter, copies)) {
      return with_copies(scatter, {.axis = scatter.axes.size() - 1, .run = copies, .interleaved = true, .peels = true});
    }
  }
  return {};
}

/// Blocks read the terms twice, which threads make up for only if both passes are worth sharing.
bool needs_blocks_for_threads(const Node& node, const Machine& machine) {
  return machine.workers > 1 && is_running_sum(node) && work_of(node, machine) >= 2 * least_shared_work &&
         node.axes[sequential_position(node)].extent >= least_parts * integer_block_terms &&
         independent_slabs(node) == 1 && has_whole_axes(node);
}

/// Whole rows that go to a few bins are added in runs too short to drift, which spares widening each of them.
std::vector<Node> in_accurate_runs(const Node& scatter, const Machine& machine) {
  if (!is_long_float_scatter(scatter) || takes_turns(scatter) || !has_whole_axes(scatter)) return {};
  const Axis& rows = scatter.axes[0];
  const Tensor& bins = *scatter.writes[0].tensor;
  const int64_t runs = ceil_div(rows.extent, accurate_terms);
  // At any size, the copies must stay a small share of the terms.
  Expr run_terms = integer(accurate_terms);
  for (const Axis& axis : scatter.axes | std::views::drop(1)) run_terms = run_terms * end_of(axis);
  if (rows.kind != AxisKind::Reduction || runs > accurate_terms || !pays_for_copies(scatter, runs) ||
      runs * bins.bytes() > machine.far_bytes || !is_never_negative(run_terms - elements_of(bins) * least_part_terms)) {
    return {};
  }
  std::vector<Node> nodes =
      privatize(scatter, {.run = is_bounded(rows) ? accurate_terms : ceil_div(rows.extent, runs)});
  return is_long_float_scatter(nodes[0]) ? std::vector<Node>() : nodes;
}

void append_split(const Node& node, const Machine& machine, std::vector<Step>& steps) {
  if (const std::vector<Node> runs = in_accurate_runs(node, machine); !runs.empty()) {
    steps.insert(steps.end(), runs.begin(), runs.end());
  } else if (is_long_float_scatter(node) && !is_sparse_and_long(node) && !is_long_scatter_of_rows(node)) {
    std::ranges::move(widen_scatter(node), std::back_inserter(steps));
  } else if (is_long_float_scan(node) || needs_blocks_for_threads(node, machine)) {
    // Down the rows a block's total has one accumulator, whose error comes on top of that of the totals' own scan.
    const bool along_rows = sequential_position(node) + 1 == node.axes.size();
    const double term_cost = point_cost({.carries = node.carries}) / static_cast<double>(node.carries.size());
    const int64_t float_terms = along_rows ? accurate_terms : accurate_terms / 4;
    const int64_t size = is_long_float_scan(node) ? float_terms : integer_block_terms;
    const ScanBlocks blocks{.size = size, .stores_terms = term_cost > most_recomputed_cost};
    for (const Node& part : scan_in_blocks(node, blocks)) append_split(part, machine, steps);
  } else {
    steps.emplace_back(node);
  }
}

}  // namespace

std::vector<Step> split_long_sums(const std::vector<Step>& steps, const Machine& machine) {
  std::vector<Step> result;
  for (const Step& step : steps) {
    if (const auto* node = std::get_if<Node>(&step)) {
      append_split(*node, machine, result);
    } else if (std::holds_alternative<Update>(step)) {
      result.push_back(step);
    } else {
      std::vector<Step>& body = std::get<Repeat>(result.emplace_back(step)).body;
      body = split_long_sums(body, machine);
    }
  }
  return result;
}

std::vector<Step> split_into_partials(const Node& node, const Machine& machine, bool parallel) {
  // An axis that is usually short may be long in a call, and its partial results would then take much memory.
  const bool has_open_axis = std::ranges::any_of(node.axes, [&](const Axis& axis) {
    return axis.kind == AxisKind::Parallel && is_bounded(axis) && work_of(node, machine) < least_shared_work;
  });
  const bool starves_threads =
      parallel && (independent_slabs(node) < enough_slabs || is_one_register_tile(node)) && !has_open_axis;
  if (!is_scatter(node)) return starves_threads ? share_reductions(node, machine) : std::vector<Step>();
  std::vector<Step> shared = starves_threads ? share_scatter(node, machine) : std::vector<Step>();
  return shared.empty() ? interleave_scatter(node, machine) : std::move(shared);
}

}  // namespace kc::cpu
