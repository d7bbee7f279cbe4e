#include "passes/cpu/lane_packing.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "machines/cpu/products.h"
#include "passes/cost.h"
#include "passes/cpu/buffers.h"
#include "passes/cpu/slabs.h"
#include "passes/cpu/threads.h"
#include "passes/extents.h"
#include "passes/terms/scope.h"

namespace kc::cpu {
namespace {

/// What packing an element costs, in uses of it.
constexpr double packing_cost = 8;
constexpr double least_gain = 1.03;
/// The results are transposed back as they are stored, which a short sum would not pay for.
constexpr double least_terms = 128;

/// The loop of a reduction that has this index, if it is the same for every point and never empty.
std::optional<Axis> loop_of(const Expr& index, const std::vector<Expr>& reductions) {
  std::optional<Axis> loop;
  for (const Expr& e : reductions) {
    if (e[0] != index) continue;
    const Axis own = terms::axis_of(e);
    if (!terms::is_solid(own) || (loop && end_of(*loop) != end_of(own))) return std::nullopt;
    loop = own;
  }
  if (loop) loop->kind = AxisKind::Parallel;
  return loop;
}

/// The reads inside reductions that depend on the axis, if each is indexed only by it and by reduction indices.
std::vector<Expr> operands_along(const Axis& axis, const std::vector<Expr>& reductions) {
  const auto is_plain = [&](const Expr& index) {
    return index == axis.index || index->op == Op::Const || loop_of(index, reductions);
  };
  std::vector<Expr> operands = find_all(reductions, Op::Read);
  std::erase_if(operands, [&](const Expr& e) { return !depends_on(e, axis.index); });
  const bool plain =
      std::ranges::all_of(operands, [&](const Expr& e) { return std::ranges::all_of(e->args, is_plain); });
  return plain ? operands : std::vector<Expr>();
}

/// The tile for `count` points of the axis, which comes last, after the nodes that pack its operands.
Block packed_slab(const Node& node, const Axis& axis, const std::vector<Expr>& operands, const Expr& origin,
                  int64_t count, const std::function<Block(const Node&)>& emit) {
  Block block;
  std::vector<TensorRef> buffers;
  ExprMap packed;
  for (const Expr& operand : operands) {
    Node pack{operand->tensor->name + ".packed", {axis}, {}, {}, node.origins};
    std::vector<Expr> extents;
    std::vector<Expr> place;
    for (const Expr& index : operand->args) {
      if (index->op != Op::Var || index == axis.index || std::ranges::count(place, index) > 0) continue;
      pack.axes.push_back(*loop_of(index, find_all(expressions(node), Op::Reduce)));
      extents.push_back(end_of(pack.axes.back()));
      place.push_back(index);
    }
    extents.push_back(integer(count));
    place.push_back(axis.index - origin);
    const TensorRef buffer = padded_buffer(pack.name, operand->type.scalar, {}, operand->tensor->values);
    buffers.push_back(make_tensor(with_extents(*buffer, std::move(extents))));
    pack.writes = {{buffers.back(), place, operand}};
    block.emplace_back(slab_of(pack, axis.index, origin, count));
    packed[operand] = read(buffers.back(), place);
  }
  Node tile = with_expressions(node, substitute(expressions(node), packed));
  const auto position = std::ranges::find(tile.axes, axis.index, &Axis::index);
  std::rotate(position, position + 1, tile.axes.end());
  append(block, emit(slab_of(tile, axis.index, origin, count)));
  return allocating(buffers, std::move(block));
}

/// Whether each operand lies across the axis, and an outer reduction reads it over and over: the points that seek their
/// nearest centre.
bool is_reread_across(const Node& node, const Axis& axis, const std::vector<Expr>& operands) {
  const std::unordered_map<Expr, double> times = evaluations(expressions(node));
  const std::vector<Expr> reductions = find_all(expressions(node), Op::Reduce);
  return std::ranges::all_of(operands, [&](const Expr& operand) {
    double elements = 1;
    for (const Expr& index : operand->args) {
      if (const std::optional<Axis> loop = loop_of(index, reductions)) elements *= static_cast<double>(loop->extent);
    }
    return stride_of(*operand->tensor, operand->args, axis.index) != 1 && times.at(operand) >= packing_cost * elements;
  });
}

/// Whether a nest of sums reads, for each of many rows, operands that overflow the cache: the filters of a convolution
/// layer whose channels come last. `bytes` are those for one point of the last axis.
bool is_reread_from_afar(const Node& node, int64_t bytes, const Machine& machine) {
  const int64_t columns = node.axes.back().extent;
  return find_all(expressions(node), Op::Reduce).size() > 1 && bytes * columns > machine.far_bytes / 2 &&
         node.points() >= least_rows_to_repack * columns &&
         point_cost(node) >= static_cast<double>(bytes) / sizeof(float);
}

/// Whether the axis fills its vectors better than the last one does, by enough to pay for packing.
bool fills_idle_lanes(const Node& node, const Axis& axis, int64_t lanes) {
  const auto lanes_spent = [&](const Axis& one) {
    return static_cast<double>(round_up(one.extent, lanes)) / static_cast<double>(one.extent);
  };
  const double uses = static_cast<double>(node.points()) / static_cast<double>(axis.extent);
  return point_cost(node) >= 4 * least_terms &&
         lanes_spent(axis) * (least_gain + packing_cost / uses) < lanes_spent(node.axes.back());
}

}  // namespace

std::optional<Block> pack_for_lanes(const Node& node, const Machine& machine, bool parallel, const TileEmitter& emit,
                                    Remarks& remarks) {
  const std::vector<Expr> reductions = find_all(expressions(node), Op::Reduce);
  if (reductions.empty() || std::ranges::count(node.axes, AxisKind::Parallel, &Axis::kind) < node.axes.size()) {
    return std::nullopt;
  }
  const int64_t lanes = machine.vector_bytes / bytes_of(reductions.front()->type.scalar);
  for (const Axis& axis : node.axes) {
    const std::vector<Expr> operands = operands_along(axis, reductions);
    if (operands.empty() || !is_whole(axis) || bounds_depend_on(node, axis.index)) continue;
    const bool is_last = &axis == &node.axes.back();
    int64_t bytes = 0;
    for (const Expr& operand : operands) bytes += operand->tensor->bytes() / axis.extent;
    if (is_last ? axis.extent < lanes ||
                      !(is_reread_across(node, axis, operands) || is_reread_from_afar(node, bytes, machine))
                : !fills_idle_lanes(node, axis, lanes)) {
      continue;
    }
    if (bytes * lanes > (is_last ? machine.far_bytes : std::max(machine.far_bytes, machine.shared_bytes / 2))) continue;
    const int64_t size =
        even_size(axis, std::min(machine.vector_registers / 8 * lanes, machine.far_bytes * 2 / 3 / bytes), lanes);
    const bool share = parallel && (is_last || shares_evenly(ceil_div(axis.extent, size)));
    remarks.push_back(
        {node.location(),
         is_last ? fmt::format("'{}' rereads its operands, so they are packed along {}", node.name, axis.index->name)
                 : fmt::format("'{}' would leave lanes idle along {}, so its operands are packed along {}", node.name,
                               node.axes.back().index->name, axis.index->name)});
    const auto body = [&](const Expr& origin, int64_t count) {
      return packed_slab(node, axis, operands, origin, count,
                         [&](const Node& tile) { return emit(tile, parallel && !share); });
    };
    return over_slabs(axis, size, {}, share, body, tasks_for(run_time_work(node, machine)));
  }
  return std::nullopt;
}

}  // namespace kc::cpu
