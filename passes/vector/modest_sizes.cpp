#include "passes/vector/modest_sizes.h"

#include <algorithm>
#include <bit>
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
/// Stored positions are not narrowed if that would keep the sizes within less than this of their usual values.
constexpr int64_t least_growth = 16;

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

/// The tile with these variables in the place of some, and with the ranges that its indices then have.
Node with_narrow_indices(const Node& tile, ExprMap narrowed) {
  for (const Axis& axis : tile.axes) {
    if (is_bounded(axis)) narrow_index(axis.index, {axis.first, axis.end}, narrowed);
  }
  std::map<Expr, std::vector<Expr>> bounds;
  for (const Expr& e : find_all(expressions(tile), Op::Reduce)) bounds[e[0]].insert(bounds[e[0]].end(), {e[1], e[2]});
  for (const auto& [index, all] : bounds) narrow_index(index, all, narrowed);
  Node narrow = simplify(tile, narrowed);
  for (Axis& axis : narrow.axes) axis.index = substitute(axis.index, narrowed);
  return narrow;
}

std::vector<Expr> sizes_in(const Node& tile) {
  std::vector<Expr> sizes = find_all(expressions(tile), Op::Var);
  std::erase_if(sizes, [](const Expr& var) { return !is_size(var); });
  return sizes;
}

/// All that its writers can store in a tensor, at sizes of up to `growth` times the usual.
Range stored_range(const TensorRef& tensor, const std::vector<Node>& writers, int64_t growth) {
  Range range{0, 0};
  for (const Node& writer : writers) {
    ExprMap narrowed;
    for (const Expr& size : sizes_in(writer)) {
      narrowed[size] = size_variable(size->name, {size->range.lo, limit_of(size, growth)}, usual_value(size));
    }
    for (const Write& write : with_narrow_indices(writer, narrowed).writes) {
      if (write.tensor == tensor) range = hull(range, write.accumulate ? full_range(Scalar::I64) : write.value->range);
    }
  }
  return range;
}

/// Those that the tile reads, and whose values fit 32 bits at the usual sizes.
Writers narrow_positions(const Node& tile, const Writers& writers) {
  Writers narrow;
  for (const TensorRef& tensor : inputs_of(tile)) {
    const auto found = writers.find(tensor);
    if (found != writers.end() && stored_range(tensor, found->second, least_growth).within({0, most_elements})) {
      narrow.insert(*found);
    }
  }
  return narrow;
}

/// Zero if even the usual sizes are too large.
int64_t greatest_growth(const std::vector<Expr>& offsets, const Writers& positions) {
  int64_t growth = most_elements / least_usual_size;
  for (; growth > 0; growth /= 2) {
    ExprMap limits;
    for (const Expr& size : find_all(offsets, Op::Var)) limits[size] = integer(limit_of(size, growth));
    const auto fits = [](const Expr& offset) { return offset->range.within({0, most_elements}); };
    const auto stays_narrow = [&](const auto& entry) {
      return stored_range(entry.first, entry.second, growth).within({0, most_elements});
    };
    if (std::ranges::all_of(simplify(offsets, limits), fits) && std::ranges::all_of(positions, stays_narrow)) break;
  }
  return growth;
}

/// A mask changes no such position, but shows its range to what follows.
Node with_low_halves(const Node& tile, const Writers& positions, int64_t growth) {
  ExprMap halves;
  for (const Expr& e : find_all(expressions(tile), Op::Load)) {
    if (!positions.contains(e->tensor)) continue;
    const auto most = static_cast<uint32_t>(stored_range(e->tensor, positions.at(e->tensor), growth).hi);
    const Expr mask = constant(Scalar::U32, std::bit_ceil(most + 1) - 1);
    halves[e] = cast(Scalar::I64, make(Op::And, {cast(Scalar::U32, e), mask}));
  }
  return with_expressions(tile, substitute(expressions(tile), halves));
}

}  // namespace

Writers writers_of_positions(const Block& body) {
  Writers writers;
  std::vector<TensorRef> others;
  for_each_statement(body, [&](const Stmt& stmt) {
    if (const auto* assign = std::get_if<Assign>(&stmt)) {
      for (const Store& store : assign->stores) others.push_back(store.buffer);
    }
    const auto* tile = std::get_if<Node>(&stmt);
    for (const TensorRef& tensor : tile != nullptr ? outputs_of(*tile) : std::vector<TensorRef>()) {
      if (tensor->role == Role::Temporary && tensor->element == Scalar::I64) writers[tensor].push_back(*tile);
    }
  });
  for (const TensorRef& tensor : others) writers.erase(tensor);
  return writers;
}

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

std::optional<ModestTile> with_modest_sizes(const Node& tile, const Writers& writers, bool bounds_offsets) {
  const Node flat = with_expressions(tile, with_flat_reads(expressions(tile)));
  const Writers positions = narrow_positions(tile, writers);
  std::vector<Expr> variables = open_variables(flat);
  for (const auto& [tensor, own] : positions) {
    for (const Node& writer : own) std::ranges::copy(sizes_in(writer), std::back_inserter(variables));
  }
  const std::vector<Expr> offsets = bounds_offsets ? last_offsets(tile) : std::vector<Expr>();
  const int64_t growth = std::ranges::any_of(variables, is_size) ? greatest_growth(offsets, positions) : 0;
  if (growth == 0) return std::nullopt;
  ModestTile modest{.sizes = {.location = tile.location()}};
  ExprMap narrowed;
  for (const Expr& var : find_all(variables, Op::Var)) {
    const Range range{var->range.lo, limit_of(var, growth)};
    if (range.hi == var->range.hi || range.hi < range.lo) continue;
    narrowed[var] = (is_size(var) ? size_variable : variable_around)(var->name, range, usual_value(var));
    const Expr limit = constant(Scalar::I64, range.hi);
    modest.fits = both(modest.fits, make(Op::Le, {var, limit}));
    modest.sizes.sets.push_back({narrowed[var], minimum(var, limit)});
  }
  if (!modest.fits) return std::nullopt;
  modest.tile = with_narrow_indices(with_low_halves(flat, positions, growth), std::move(narrowed));
  return modest;
}

}  // namespace kc::simd
