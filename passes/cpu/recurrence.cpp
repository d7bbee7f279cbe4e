#include "passes/cpu/recurrence.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/dataflow.h"
#include "ir/simplify.h"
#include "passes/cpu/slabs.h"
#include "passes/extents.h"
#include "passes/merge.h"
#include "passes/rewrite/scan_in_blocks.h"
#include "passes/rewrite/temporary.h"
#include "passes/rewrite/unroll.h"

namespace kc::cpu {
namespace {

/// Shorter rows are better kept in registers.
constexpr int64_t least_row_bytes = 256;
/// A sum along a shorter row is over before the processor starts to fetch ahead.
constexpr int64_t least_streamed_terms = 1024;

bool scans_down_long_rows(const Node& node) {
  if (node.carries.empty() || node.restart > 0) return false;
  const Axis& rows = node.axes[sequential_position(node)];
  const Write& write = node.writes[0];
  const int64_t row_elements = std::abs(stride_of(*write.tensor, write.indices, rows.index).value_or(0));
  const auto is_stored = [&](const Axis& axis) { return axis.index == rows.index || is_whole(axis); };
  return most_points(rows) > 1 && std::ranges::all_of(node.axes, is_stored) &&
         row_elements * bytes_of(write.tensor->element) >= least_row_bytes;
}

/// Reads a carry where the row above has left it: in the node's results, or else in a row that this adds to them.
Expr left_by_row_above(Node& node, const Carry& carry, const Axis& rows) {
  const Expr& row = rows.index;
  const auto write = std::ranges::find(node.writes, carry.next, &Write::value);
  if (write != node.writes.end()) {
    return read(write->tensor, substitute(write->indices, {{row, maximum(row - 1, first_of(rows))}}));
  }
  std::vector<Axis> columns = node.axes;
  std::erase_if(columns, [&](const Axis& axis) { return axis.index == row; });
  const TensorRef kept = make_tensor(storage_for(helper_of(node, ".carry", columns), carry.state));
  node.writes.push_back({kept, indices_of(columns), carry.next});
  return read(kept, indices_of(columns));
}

/// One node that scans a row and hands each element straight to the recurrence. Nothing if they do not go together.
std::optional<Node> with_row_scan(const Node& scan, const Node& recurrence) {
  std::optional<Node> both = scan.carries.empty() || scan.restart > 0 ? std::nullopt : sink_into(scan, recurrence);
  if (!both) return std::nullopt;
  const auto rows =
      std::ranges::find(both->axes, scan.writes[0].indices[sequential_position(recurrence)], &Axis::index);
  if (rows - both->axes.begin() >= sequential_position(scan)) return std::nullopt;
  rows->kind = AxisKind::Sequential;
  return both;
}

}  // namespace

Node as_recurrence(const Node& node) {
  if (!scans_down_long_rows(node)) return node;
  const Axis& rows = node.axes[sequential_position(node)];
  Node recurrence = node;
  recurrence.carries.clear();
  ExprMap states;
  for (const Carry& carry : node.carries) {
    states[carry.state] =
        select(equal(rows.index, first_of(rows)), carry.initial, left_by_row_above(recurrence, carry, rows));
  }
  return simplify(recurrence, states);
}

void make_recurrences(std::vector<Step>& steps, const std::vector<TensorRef>& results) {
  const Dataflow flow(steps);
  const auto feeds_only = [&](const Node& producer, int reader) {
    const TensorRef& between = producer.writes[0].tensor;
    return flow.consumers(between) == std::vector{reader} && std::ranges::count(results, between) == 0;
  };
  std::vector<Step> done;
  for (int position = 0; position < std::ssize(steps); ++position) {
    Step& step = steps[position];
    if (auto* repeat = std::get_if<Repeat>(&step)) make_recurrences(repeat->body, nexts_of(*repeat));
    if (auto* node = std::get_if<Node>(&step); node && scans_down_long_rows(*node)) {
      *node = as_recurrence(*node);
      const Node* before = done.empty() ? nullptr : std::get_if<Node>(&done.back());
      if (auto both = before && feeds_only(*before, position) ? with_row_scan(*before, *node) : std::nullopt) {
        *node = std::move(*both);
        done.pop_back();
      }
    }
    done.push_back(std::move(step));
  }
  steps = std::move(done);
}

bool recurs_along(const Node& node, const Axis& axis) {
  return axis.kind == AxisKind::Sequential &&
         (node.carries.empty() || axis.index != node.axes[sequential_position(node)].index);
}

bool sums_along_far_rows(const Node& node, const Machine& machine) {
  return is_running_sum(node) && node.axes.size() > 1 && sequential_position(node) + 1 == node.axes.size() &&
         node.axes.back().extent >= least_streamed_terms && node.writes[0].tensor->bytes() > machine.far_bytes;
}

}  // namespace kc::cpu
