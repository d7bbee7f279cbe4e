#include "passes/vector/modest_sizes.h"

#include <algorithm>
#include <map>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/cost.h"
#include "passes/rewrite/flat_reads.h"
#include "passes/vector/guards.h"

namespace kc::simd {
namespace {

/// Leaves room for the lanes and the taps that lie past an array's end.
constexpr int64_t most_elements = INT32_MAX - (1 << 20);
/// A size that is usually smaller may grow as if it were this.
constexpr int64_t least_usual_size = 16;

/// The offset of the last element of each array that the tile reads or writes.
std::vector<Expr> last_offsets(const Node& tile) {
  std::vector<TensorRef> tensors = inputs_of(tile);
  std::ranges::copy(outputs_of(tile), std::back_inserter(tensors));
  std::vector<Expr> offsets;
  for (const TensorRef& tensor : tensors) {
    std::vector<Expr> last = extents_of(*tensor);
    for (Expr& extent : last) extent = extent - 1;
    offsets.push_back(flat_offset(*tensor, last));
  }
  return offsets;
}

/// The sizes, and the positions of loops around the tile that its points use.
std::vector<Expr> open_variables(const Node& tile) {
  std::vector<Expr> inner = expressions(Node{.writes = tile.writes, .carries = tile.carries});
  std::vector<Expr> variables = find_all(expressions(tile), Op::Var);
  const std::vector<Expr> reductions = find_all(inner, Op::Reduce);
  inner = find_all(inner, Op::Var);
  std::erase_if(variables, [&](const Expr& var) {
    const auto is_its_index = [&](const Expr& reduction) { return reduction[0] == var; };
    return !has_usual_value(var) || std::ranges::count(tile.axes, var, &Axis::index) > 0 ||
           std::ranges::any_of(reductions, is_its_index) || (!is_size(var) && std::ranges::count(inner, var) == 0);
  });
  return variables;
}

int64_t limit_of(const Expr& variable, int64_t growth) {
  // A position is usually half of its extent.
  const Wide usual = Wide{std::max(usual_value(variable), least_usual_size)} * (is_size(variable) ? 1 : 4);
  return static_cast<int64_t>(std::min<Wide>({usual * growth, most_elements, variable->range.hi}));
}

/// Zero if even the usual sizes are too large.
int64_t greatest_growth(const std::vector<Expr>& offsets) {
  int64_t growth = most_elements / least_usual_size;
  for (; growth > 0; growth /= 2) {
    ExprMap limits;
    for (const Expr& size : find_all(offsets, Op::Var)) limits[size] = integer(limit_of(size, growth));
    const auto fits = [](const Expr& offset) { return offset->range.within({0, most_elements}); };
    if (std::ranges::all_of(simplify(offsets, limits), fits)) break;
  }
  return growth;
}

/// Gives an index the range that its bounds now have.
void narrow_index(const Expr& index, const std::vector<Expr>& bounds, ExprMap& narrowed) {
  Range range{index->range.hi, index->range.lo};
  const std::vector<Expr> own = simplify(bounds, narrowed);
  for (size_t i = 0; i < own.size(); i += 2) {
    range = {std::min(range.lo, own[i]->range.lo), std::max(range.hi, own[i + 1]->range.hi - 1)};
  }
  range = {std::max(range.lo, index->range.lo), std::min(range.hi, index->range.hi)};
  if (range.lo > range.hi || range == index->range) return;
  narrowed[index] = variable_around(index->name, range, usual_value(index));
}

}  // namespace

double wide_positions_in(const Block& loops) {
  constexpr double usual_lanes = 8;
  const auto is_wide = [](const Expr& e) {
    return e->type.scalar == Scalar::I64 && e->type.lanes > 1 && is_lanewise(e->op) && e->op != Op::Cast;
  };
  double count = 0;
  for (const Stmt& stmt : loops) {
    if (const auto* loop = std::get_if<For>(&stmt)) {
      count += expected_count(loop->end - loop->first) * wide_positions_in(loop->body);
    } else if (const auto* allocate = std::get_if<Allocate>(&stmt)) {
      count += wide_positions_in(allocate->body);
    } else {
      for (const Expr& e : postorder(expressions(stmt))) count += is_wide(e) ? e->type.lanes / usual_lanes : 0;
    }
  }
  return count;
}

std::optional<ModestTile> with_modest_sizes(const Node& tile) {
  const Node flat = with_expressions(tile, with_flat_reads(expressions(tile)));
  const std::vector<Expr> variables = open_variables(flat);
  const int64_t growth = std::ranges::any_of(variables, is_size) ? greatest_growth(last_offsets(tile)) : 0;
  if (growth == 0) return std::nullopt;
  ModestTile modest{.sizes = {.location = tile.location()}};
  ExprMap narrowed;
  for (const Expr& var : variables) {
    const Range range{var->range.lo, limit_of(var, growth)};
    if (range.hi == var->range.hi || range.hi < range.lo) continue;
    narrowed[var] = (is_size(var) ? size_variable : variable_around)(var->name, range, usual_value(var));
    const Expr limit = constant(Scalar::I64, range.hi);
    modest.fits = both(modest.fits, make(Op::Le, {var, limit}));
    modest.sizes.sets.push_back({narrowed[var], minimum(var, limit)});
  }
  if (!modest.fits) return std::nullopt;
  for (const Axis& axis : flat.axes) {
    if (is_bounded(axis)) narrow_index(axis.index, {axis.first, axis.end}, narrowed);
  }
  std::map<Expr, std::vector<Expr>> bounds;
  for (const Expr& e : find_all(expressions(flat), Op::Reduce)) bounds[e[0]].insert(bounds[e[0]].end(), {e[1], e[2]});
  for (const auto& [index, all] : bounds) narrow_index(index, all, narrowed);
  modest.tile = simplify(flat, narrowed);
  for (Axis& axis : modest.tile.axes) axis.index = substitute(axis.index, narrowed);
  return modest;
}

}  // namespace kc::simd
