#include "passes/cpu/first_rows.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "passes/merge.h"
#include "passes/rewrite/split_axis.h"

namespace kc::cpu {
namespace {

/// The row that each iteration replaces, if the `var` has one update, which takes them in turn down to the last.
Expr filled_row(const Repeat& loop, const Carried& carried) {
  const auto step = std::ranges::find_if(loop.body, [&](const Step& one) {
    const auto* update = std::get_if<Update>(&one);
    return update != nullptr && update->old == carried.current && update->result() == carried.next;
  });
  if (step == loop.body.end() || loop.condition || first_of(loop.counter)->op != Op::Const) return {};
  const Node& node = *node_of(*step);
  const std::vector<Expr>& indices = node.writes[0].indices;
  if (node.writes.size() != 1 || indices.size() != node.axes.size() + 1) return {};
  for (int d = 1; d < std::ssize(indices); ++d) {
    const Axis& axis = node.axes[d - 1];
    if (indices[d] != axis.index || first_of(axis) != integer(0) || end_of(axis) != extent_of(*carried.next, d))
      return {};
  }
  const Expr lead = simplify(indices[0] - loop.counter.index);
  const bool reaches_end = simplify(end_of(loop.counter) + lead) == extent_of(*carried.next, 0);
  return lead->op == Op::Const && reaches_end ? indices[0] : Expr();
}

/// Whether the body reads no row of the `var` below that one.
bool looks_only_up(const Repeat& loop, const Carried& carried, const Expr& row) {
  const auto is_var = [&](const TensorRef& tensor) { return tensor == carried.current || tensor == carried.next; };
  return std::ranges::all_of(loop.body, [&](const Step& step) {
    if (node_of(step) == nullptr) return std::ranges::none_of(inputs_of(step), is_var);
    const auto* update = std::get_if<Update>(&step);
    if (update != nullptr && is_var(update->old) && update->result() != carried.next) return false;
    return std::ranges::all_of(find_all(expressions(*node_of(step)), Op::Read), [&](const Expr& e) {
      return !is_var(e->tensor) || e[0] == row || tight_range(simplify(e[0] - row)).hi < 0;
    });
  });
}

/// Whether it defines its one tensor point by point, from arguments that nothing writes over.
bool may_be_put_off(const Node& start, const tile::Storage& storage) {
  const auto lasts = [&](const TensorRef& input) {
    return (input->role == Role::Input || input->role == Role::Table) && storage.buffer_of(input) == input;
  };
  return start.writes.size() == 1 && start.writes[0].indices == indices_of(start.axes) && is_pointwise(start) &&
         !has_reduction(start) && storage.starts_buffer(start.writes[0].tensor) &&
         std::ranges::all_of(inputs_of(start), lasts);
}

void put_off(Node& start, Repeat& loop, const Carried& carried, const Expr& row) {
  const auto from_start = [&](const Expr& old, const std::vector<Expr>& args) {
    if (old->tensor != carried.current || old[0] != row) return Expr();
    ExprMap point;
    for (size_t a = 0; a < args.size(); ++a) point[start.axes[a].index] = args[a];
    return substitute(start.writes[0].value, point);
  };
  for (Step& step : loop.body) {
    if (Node* node = node_of(step)) *node = simplify(with_expressions(*node, rewrite(expressions(*node), from_start)));
  }
  const int64_t first = linear_form(simplify(row, {{loop.counter.index, first_of(loop.counter)}})).offset;
  start = slab_of(start, start.axes[0].index, integer(0), std::max<int64_t>(first, 1));
}

}  // namespace

void start_with_first_rows(std::vector<Step>& steps, const tile::Storage& storage) {
  for (Step& step : steps) {
    auto* loop = std::get_if<Repeat>(&step);
    if (loop == nullptr) continue;
    for (const Carried& carried : loop->carried) {
      const auto start = std::ranges::find_if(steps, [&](const Step& other) {
        return std::holds_alternative<Node>(other) && outputs_of(other) == std::vector{carried.initial};
      });
      const auto reads_it = [&](const Step& other) {
        return std::ranges::count(inputs_of(other), carried.initial) > 0;
      };
      if (start == steps.end() || storage.predecessor_of(carried.current) != carried.initial ||
          std::ranges::count_if(steps, reads_it) > 1 || !may_be_put_off(std::get<Node>(*start), storage)) {
        continue;
      }
      const Expr row = filled_row(*loop, carried);
      if (row && looks_only_up(*loop, carried, row)) put_off(std::get<Node>(*start), *loop, carried, row);
    }
  }
}

}  // namespace kc::cpu
