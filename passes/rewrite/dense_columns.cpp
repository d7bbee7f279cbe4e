#include "passes/rewrite/dense_columns.h"

#include <algorithm>
#include <set>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "passes/extents.h"
#include "passes/rewrite/temporary.h"

namespace kc {
namespace {

constexpr int64_t most_channels = 4;
constexpr int64_t least_pixels = 32;
/// With fewer, no pixel serves two results.
constexpr size_t least_columns = 3;
constexpr size_t least_taps = 9;

/// Whether it rises with the index, so that it is in range between any two points where it is.
bool rises_with(const Expr& e, const Expr& index) {
  return std::ranges::all_of(postorder({e}), [&](const Expr& part) {
    if (part == index || !depends_on(part, index)) return true;
    return part->op == Op::Sub ? !depends_on(part[1], index)
                               : part->op == Op::Add || part->op == Op::Min || part->op == Op::Max;
  });
}

/// The node that computes all the columns, which `node` then reads. Nothing if it is no such stencil.
std::optional<Node> take_out_dense_columns(Node& node) {
  if (node.axes.size() < 2 || node.writes.size() != 1 || node.writes[0].accumulate || !node.carries.empty() ||
      has_reduction(node) || !has_whole_axes(node)) {
    return std::nullopt;
  }
  const size_t position = node.axes.size() - 2;
  const Axis& pixel = node.axes[position];
  const Axis& channel = node.axes.back();
  if (is_bounded(channel) || channel.extent < 2 || channel.extent > most_channels || pixel.extent < least_pixels ||
      end_of(pixel)->range.lo < 1) {
    return std::nullopt;
  }
  const Axis column = make_axis(pixel.index->name, integer(0), simplify(end_of(pixel) * 2 - 1), 2 * pixel.extent - 1);
  const Expr value = substitute(node.writes[0].value, {{simplify(pixel.index * 2), column.index}});
  std::vector<Expr> taps = find_all({value}, Op::Read);
  std::erase_if(taps, [&](const Expr& tap) { return !depends_on(tap, column.index); });
  if (depends_on(value, pixel.index) || taps.size() < least_taps) return std::nullopt;
  std::set<Expr> columns;
  for (const Expr& tap : taps) {
    const auto rises = [&](const Expr& index) { return rises_with(index, column.index); };
    if (tap->args.size() < 2 || tap->args.back() != channel.index || !std::ranges::all_of(tap->args, rises))
      return std::nullopt;
    columns.insert(tap[tap->args.size() - 2]);
  }
  if (columns.size() < least_columns) return std::nullopt;
  std::vector<Axis> axes = node.axes;
  axes[position] = column;
  Node dense = helper_of(node, ".dense", std::move(axes));
  std::vector<Expr> point = indices_of(node.axes);
  point[position] = simplify(pixel.index * 2);
  node.writes[0].value = add_result(dense, value)(std::move(point));
  return dense;
}

}  // namespace

void compute_dense_columns(std::vector<Step>& steps) {
  std::vector<Step> result;
  for (Step& step : steps) {
    auto* node = std::get_if<Node>(&step);
    if (std::optional<Node> dense = node != nullptr ? take_out_dense_columns(*node) : std::nullopt) {
      result.emplace_back(std::move(*dense));
    }
    result.push_back(std::move(step));
  }
  steps = std::move(result);
}

}  // namespace kc
