#include "passes/cpu/one_pass.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/cpu/threads.h"
#include "passes/extents.h"
#include "passes/merge.h"
#include "passes/rewrite/accuracy.h"
#include "passes/rewrite/settle.h"
#include "passes/rewrite/temporary.h"
#include "passes/rewrite/unroll.h"

namespace kc::cpu {
namespace {

/// A block has a multiple of so many rows, which a register tile takes together.
constexpr int64_t tile_rows = 8;
constexpr int64_t shared_tasks = 8;
/// Further nodes have too little to do with each other.
constexpr size_t most_steps_between = 4;

struct Pair {
  const Node& along;  ///< Has an axis over the matrix's rows.
  const Node& down;   ///< Reduces over them.
  Axis rows;
  std::vector<Expr> sums;  ///< Those of `down`.
  TensorRef matrix;
};

/// Whether all reads of the tensor among these take the row of this index.
bool reads_own_row(const std::vector<Expr>& roots, const TensorRef& tensor, const Expr& row) {
  return std::ranges::all_of(find_all(roots, Op::Read),
                             [&](const Expr& e) { return e->tensor != tensor || e[0] == row; });
}

std::optional<Pair> as_pair(const Node& along, const Node& down, const Machine& machine) {
  const std::vector<Expr> sums = find_all(expressions(down), Op::Reduce);
  if (sums.empty() || !has_reduction(along) || !is_pointwise(along) || !is_pointwise(down) || along.axes.empty() ||
      !has_whole_axes(along) || !has_whole_axes(down)) {
    return std::nullopt;
  }
  const Axis& rows = along.axes[0];
  const Expr& row = sums[0][0];
  const auto is_over_rows = [&](const Expr& sum) {
    return reduction_of(sum) <= Reduction::Max && sum[0] == row && sum[1] == integer(0) && sum[2] == end_of(rows);
  };
  const auto is_of_row = [&](const Write& write) {
    return !write.indices.empty() && write.indices[0] == rows.index && !write.tensor->values &&
           reads_own_row(sums, write.tensor, row);
  };
  if (!std::ranges::all_of(sums, is_over_rows) || !std::ranges::all_of(along.writes, is_of_row)) return std::nullopt;
  for (const TensorRef& matrix : inputs_of(along)) {
    // A product has work enough for each element, and is blocked as such.
    const auto reads_it_once = [&](const Node& node, int64_t terms) {
      return node.points() * terms <= 2 * matrix->elements();
    };
    const int64_t row_bytes = matrix->bytes() / rows.extent;
    if (matrix->rank() < 2 || extent_of(*matrix, 0) != end_of(rows) || matrix->bytes() < machine.far_bytes ||
        row_bytes * tile_rows > machine.far_bytes / 2 || std::ranges::count(inputs_of(down), matrix) == 0 ||
        !reads_it_once(down, rows.extent) || !reads_it_once(along, matrix->stride(0))) {
      continue;
    }
    if (reads_own_row(expressions(along), matrix, rows.index) && reads_own_row(sums, matrix, row)) {
      return Pair{along, down, rows, sums, matrix};
    }
  }
  return std::nullopt;
}

Node filled(const TensorRef& tensor, const Expr& value, Location location) {
  Node node = copy_node(tensor, tensor, location);
  node.writes[0].value = value;
  return node;
}

/// One, unless threads would pay.
Expr tasks_of(const Pair& pair, const Machine& machine) {
  const Expr elements = elements_of(*pair.matrix);
  const double work = work_of(pair.along, machine) + work_of(pair.down, machine);
  const auto least = static_cast<int64_t>(least_shared_work / work * static_cast<double>(pair.matrix->elements()));
  return simplify(select(less(elements, integer(least)), integer(1), integer(shared_tasks)));
}

std::vector<Step> in_one_pass(const Pair& pair, const Machine& machine, std::unordered_set<Expr>& shared) {
  const auto& [along, down, rows, sums, matrix] = pair;
  const int64_t fitting = machine.near_bytes / 2 / (matrix->bytes() / rows.extent);
  const int64_t size = std::clamp(fitting / tile_rows * tile_rows, tile_rows, accurate_terms);
  const Expr all_blocks = simplify((end_of(rows) + (size - 1)) / size);
  const Expr wanted_tasks = machine.workers > 1 ? tasks_of(pair, machine) : integer(1);
  const Expr blocks = simplify(minimum((all_blocks + wanted_tasks - 1) / wanted_tasks, integer(accurate_terms)));
  const Expr tasks_end = simplify((all_blocks + blocks - 1) / blocks);
  const Axis task = make_axis("task", integer(0), tasks_end, usual_value(tasks_end), AxisKind::Sequential);
  if (wanted_tasks->range.hi > 1 && most_points(task) > 1) shared.insert(task.index);
  const Expr count = simplify(minimum(all_blocks - task.index * blocks, blocks));
  const Axis block = make_axis("block", integer(0), count, usual_value(blocks), AxisKind::Sequential);
  const Expr first = simplify(minimum((task.index * blocks + block.index) * size, (all_blocks - 1) * size));
  const bool divides = simplify(end_of(rows) % size) == integer(0);
  const Expr end = simplify(divides ? first + size : minimum(first + size, end_of(rows)));

  const Location location = down.location();
  Repeat tasks{task, {}, {}, location};
  Repeat inner{block, {}, {}, location};
  std::vector<Step> steps;
  // Gives the versions of a tensor that one block sees and leaves.
  const auto carry = [&](const TensorRef& result, const Expr& start) {
    const auto version = [&] { return temporary_like(*result); };
    const Carried& outer = tasks.carried.emplace_back(Carried{version(), version(), version(), result});
    steps.emplace_back(filled(outer.initial, start, location));
    return inner.carried.emplace_back(Carried{outer.current, version(), version(), outer.next});
  };

  TensorMap rows_so_far;
  Node some_rows = along;
  some_rows.axes[0] = {rows.index, size, AxisKind::Parallel, first, end};
  for (const TensorRef& result : outputs_of(along)) {
    const Carried own = carry(result, constant(result->element, 0));
    Node part = some_rows;
    std::erase_if(part.writes, [&](const Write& write) { return write.tensor != result; });
    part = redirect(part, result, rows_so_far[result] = own.next);
    inner.body.emplace_back(Update{own.current, settled(part).value_or(part)});
  }

  std::vector<Expr> shape{tasks_end};
  for (const Axis& axis : down.axes) shape.push_back(end_of(axis));
  const Expr term = index_variable(sums[0][0]->name, size);
  ExprMap totals;
  for (const Expr& sum : sums) {
    const Reduction kind = reduction_of(sum);
    const TensorRef partial = temporary_for(down, ".partial", sum->type.scalar, shape);
    const Carried own = carry(partial, constant_bits(sum->type, identity(kind, sum->type.scalar)));
    std::vector<Expr> place = indices_of(down.axes);
    place.insert(place.begin(), task.index);
    const Expr some_terms = reduce(kind, term, integer(0), end - first, {substitute(sum[3], {{sum[0], first + term}})});
    Node adding = helper_of(down, ".partial", down.axes);
    adding.writes = {{own.next, place, make(combiner(kind), {read(own.current, place), some_terms})}};
    inner.body.push_back(rename(Update{own.current, adding}, rows_so_far));

    place[0] = make_axis("task", integer(0), tasks_end, task.extent).index;
    const Expr total = reduce(kind, place[0], integer(0), tasks_end, {read(partial, place)});
    totals[sum] = !is_bounded(task) && task.extent <= shared_tasks ? unroll_reduction(total) : total;
  }
  tasks.body.emplace_back(std::move(inner));
  steps.insert(steps.end(), {std::move(tasks), replaced(down, totals)});
  return steps;
}

void share_passes(std::vector<Step>& steps, const Machine& machine, std::unordered_set<Expr>& shared) {
  for (Step& step : steps) {
    if (auto* loop = std::get_if<Repeat>(&step)) share_passes(loop->body, machine, shared);
  }
  for (size_t early = 0; early < steps.size(); ++early) {
    const auto* first = std::get_if<Node>(&steps[early]);
    if (first == nullptr || !has_reduction(*first)) continue;
    for (size_t late = early + 1; late < std::min(steps.size(), early + most_steps_between + 2); ++late) {
      const auto* second = std::get_if<Node>(&steps[late]);
      if (second == nullptr) break;
      const std::vector<TensorRef> outputs = outputs_of(*first);
      const std::vector<TensorRef> inputs = inputs_of(*second);
      const bool needs_first = std::ranges::find_first_of(outputs, inputs) != outputs.end();
      const std::optional<Pair> in_order = as_pair(*first, *second, machine);
      if (const std::optional<Pair> pair = in_order || needs_first ? in_order : as_pair(*second, *first, machine)) {
        const std::vector<Step> both = in_one_pass(*pair, machine, shared);
        steps.insert(steps.erase(steps.begin() + static_cast<ptrdiff_t>(late)), both.begin(), both.end());
        steps.erase(steps.begin() + static_cast<ptrdiff_t>(early));
        break;
      }
      if (needs_first) break;
    }
  }
}

}  // namespace

std::unordered_set<Expr> share_passes(std::vector<Step>& steps, const Machine& machine) {
  std::unordered_set<Expr> shared;
  share_passes(steps, machine, shared);
  return shared;
}

void run_in_parallel(Block& block, const std::unordered_set<Expr>& counters) {
  for (Stmt& stmt : block) {
    if (auto* loop = std::get_if<For>(&stmt); loop != nullptr && counters.contains(loop->index)) loop->parallel = true;
    for (Block* inner : blocks_of(stmt)) run_in_parallel(*inner, counters);
  }
}

}  // namespace kc::cpu
