#include "passes/cpu/slabs.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/cpu/threads.h"

namespace kc::cpu {
namespace {

bool is_short(std::optional<int64_t> stride) { return stride && *stride != 0 && std::abs(*stride) <= 4; }

Block over_bounded_slabs(const Axis& axis, int64_t size, bool parallel, const SlabBody& body, const Expr& tasks) {
  const Range points = axis.index->range;
  const Expr slab = variable_around(axis.index->name, {floor_div(points.lo, size), floor_div(points.hi, size)},
                                    usual_value(axis.index) / size);
  const Expr first = simplify(first_of(axis) / size);
  const Expr end = simplify((end_of(axis) + (size - 1)) / size);
  Block code = body(simplify(slab * size), size);
  if (!parallel || !tasks) return {For{slab, first, end, std::move(code), parallel}};
  return in_tasks(first, end, tasks,
                  [&](const Expr& from, const Expr& to) { return Block{For{slab, from, to, std::move(code)}}; });
}

}  // namespace

Block in_tasks(const Expr& first, const Expr& end, const Expr& tasks,
               const std::function<Block(const Expr& first, const Expr& end)>& body) {
  Block block;
  const Expr length = simplify(maximum(end - first, integer(0)));
  // Each task's share is in fixed point. A small call takes neither that division nor the wait for its estimate of
  // work.
  constexpr int64_t one = most_tasks;
  const Expr wanted = minimum(tasks, length);
  const Expr count = variable_around("tasks", {0, tasks->range.hi}, usual_value(wanted));
  const Expr share = variable_around("share", {0, (length * one)->range.hi},
                                     usual_value(length) * one / std::max<int64_t>(usual_value(count), 1));
  const Expr divided = (length * one + count - 1) / maximum(count, integer(1));
  const bool has_threshold = tasks->op == Op::Select && as_integer(tasks[1]) == 1;
  block.emplace_back(Assign{{{count, simplify(minimum(length, integer(1)))}, {share, simplify(length * one)}}});
  block.emplace_back(If{simplify(has_threshold ? make(Op::Not, {tasks[0]}) : less(integer(1), tasks)),
                        {Assign{{{count, simplify(wanted)}}}, Assign{{{share, simplify(divided)}}}}});
  const Expr task = variable_around("task", {0, tasks->range.hi - 1}, 0);
  Block inside;
  const Range all{first->range.lo, std::max(end->range.hi, first->range.lo)};
  const auto keep = [&](const char* name, const Expr& value) {
    const Expr kept = variable_around(name, all, usual_value(value));
    inside.emplace_back(Assign{{{kept, simplify(value)}}});
    return kept;
  };
  const Expr from = keep("from", first + task * share / one);
  const Expr to = keep("to", first + (task + 1) * share / one);
  append(inside, body(from, to));
  block.emplace_back(For{task, integer(0), count, std::move(inside), true});
  return block;
}

Block over_slabs(const Axis& axis, int64_t size, std::vector<int64_t> cuts, bool parallel, const SlabBody& body,
                 const Expr& tasks) {
  if (is_bounded(axis)) return over_bounded_slabs(axis, size, parallel, body, tasks);
  const int64_t slabs = ceil_div(axis.extent, size);
  cuts.insert(cuts.end(), {0, axis.extent / size, slabs});
  std::ranges::sort(cuts);
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  const Expr task = index_variable(axis.index->name, slabs);
  parallel = parallel && slabs > 1;
  Block block;
  for (size_t i = 0; i + 1 < cuts.size(); ++i) {
    const bool single = cuts[i + 1] - cuts[i] == 1;
    const Expr slab = single             ? integer(cuts[i])
                      : cuts.size() == 2 ? task
                                         : variable(axis.index->name, Scalar::I64, Range{cuts[i], cuts[i + 1] - 1});
    Block inner = body(simplify(slab * size), std::min(size, axis.extent - cuts[i] * size));
    if (parallel && slab != task) {
      if (!single) inner.insert(inner.begin(), Assign{{{slab, task}}});
      const Expr inside = make(Op::And, {less(integer(cuts[i] - 1), task), less(task, integer(cuts[i + 1]))});
      block.emplace_back(If{simplify(inside), std::move(inner)});
    } else if (parallel || single) {
      append(block, std::move(inner));
    } else {
      block.emplace_back(For{slab, integer(cuts[i]), integer(cuts[i + 1]), std::move(inner)});
    }
  }
  return parallel ? Block{For{task, integer(0), integer(slabs), std::move(block), true}} : block;
}

int64_t even_size(int64_t extent, int64_t wanted, int64_t unit) {
  const int64_t largest = std::max(unit, wanted / unit * unit);
  for (int64_t size = largest, tries = 0; 2 * size > largest && tries < 256; size -= unit, ++tries) {
    if (extent % size == 0) return size;
  }
  return round_up(ceil_div(extent, ceil_div(extent, largest)), unit);
}

int64_t even_size(const Axis& axis, int64_t wanted, int64_t unit) {
  return is_bounded(axis) ? std::max(unit, wanted / unit * unit) : even_size(axis.extent, wanted, unit);
}

std::optional<int64_t> stride_of(const Tensor& tensor, const std::vector<Expr>& indices, const Expr& index) {
  const Linear form = linear_form(simplify(as_usual({flat_offset(tensor, indices)}, index)[0]));
  const bool linear = std::ranges::none_of(
      form.terms, [&](const auto& term) { return term.first != index && depends_on(term.first, index); });
  return linear ? std::optional(form.coefficient(index)) : std::nullopt;
}

bool lies_along_memory(const Node& node, const Expr& index) {
  return is_short(stride_of(*node.writes[0].tensor, node.writes[0].indices, index));
}

bool is_read_along_memory(const Node& node, const Expr& index) {
  return std::ranges::any_of(find_all(expressions(node), Op::Read), [&](const Expr& e) {
    return e->tensor->role != Role::Table && 8 * e->tensor->elements() > node.points() && depends_on(e, index) &&
           is_short(stride_of(*e->tensor, e->args, index));
  });
}

}  // namespace kc::cpu
