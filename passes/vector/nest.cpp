#include "passes/vector/nest.h"

#include <algorithm>
#include <numeric>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "passes/extents.h"
#include "passes/rewrite/flat_reads.h"
#include "passes/rewrite/scan_in_blocks.h"
#include "passes/rewrite/within_sizes.h"
#include "passes/vector/guards.h"
#include "passes/vector/open_rows.h"
#include "passes/vector/pieces.h"
#include "passes/vector/products_in_pairs.h"
#include "passes/vector/register_tile.h"
#include "passes/vector/shuffles.h"

namespace kc::simd {
namespace {

/// An axis of so many possible points is planned for at least `least_planned_extent`, whatever it usually has.
constexpr int64_t open_extent = 1 << 20;
constexpr int64_t least_planned_extent = 256;
/// But in a tile of so many points, an axis that usually fills a vector is planned for as it is.
constexpr int64_t large_tile_points = 1 << 16;
constexpr int64_t least_trusted_extent = 16;

/// What the pieces around some code have made of the tile.
struct Form {
  const Node* tile;
  bool lacks_lanes = false;  ///< The vector axis goes one point at a time.
  int narrowing = 1;         ///< Of the vector axis: see Piece.
};

class NestBuilder {
 public:
  NestBuilder(const Node& tile, const Tiling& tiling, const Machine& machine)
      : tile_(tile), tiling_(tiling), machine_(machine), widener_(tiling.lanes, machine) {
    for (size_t a = 0; a < tile.axes.size(); ++a) {
      fixed_.push_back(is_bounded(tile.axes[a]) ? std::vector<Piece>()
                                                : fixed_pieces(tile, stride_at(a), widener_, machine));
    }
  }

  /// The loops from this axis inwards. Each of `points` gives the outer axes their values in one unrolled copy.
  Block build(size_t position, std::vector<ExprMap> points, const Form& outer) {
    Block block;
    if (position == tile_.axes.size()) {
      emit(points, {Expr()}, {}, outer, block);
      return block;
    }
    const Axis& axis = tile_.axes[position];
    const bool carries = axis.kind == AxisKind::Sequential;
    if (carries) start_carries(points, outer, block);
    for (Piece& piece : is_bounded(axis) ? bounded_pieces(*outer.tile, stride_at(position), points, widener_, machine_)
                                         : std::vector(fixed_[position])) {
      const bool is_vector = position == tiling_.axis;
      const Form form{
          piece.tile ? piece.tile.get() : outer.tile,
          outer.lacks_lanes || (is_vector && is_bounded(axis) && widener_.active_lanes(piece.values[0]) == 0),
          is_vector ? piece.narrowing : outer.narrowing};
      const auto guarded_at = [&](ExprMap point, size_t value) {
        if (!piece.guards.empty() && piece.guards[value]) point[guard_] = simplify(piece.guards[value], point);
        return point;
      };
      Block body = std::move(piece.start);
      std::vector<ExprMap> inner;
      for (const ExprMap& point : points) {
        for (size_t v = 0; v < (carries ? 1 : piece.values.size()); ++v) {
          inner.push_back(guarded_at(point, v));
          if (!carries) inner.back().emplace(axis.index, piece.values[v]);
        }
      }
      if (carries) {
        emit(inner, piece.values, axis.index, form, body);
      } else {
        append(body, build(position + 1, std::move(inner), form));
      }
      append(block, std::move(piece.before));
      if (piece.loop) {
        std::get<For>(block.emplace_back(*piece.loop)).body = std::move(body);
      } else {
        append(block, std::move(body));
      }
    }
    return block;
  }

 private:
  [[nodiscard]] Stride stride_at(size_t position) const {
    const bool is_vector = position == tiling_.axis;
    return {position, is_vector, tiling_.unroll[position], is_vector ? tiling_.pair_bytes : 0, tiling_.is_sketch};
  }

  /// Empty if all the lanes of the point lie inside the tile.
  [[nodiscard]] Expr guard_at(const ExprMap& point) const { return point.contains(guard_) ? point.at(guard_) : Expr(); }

  /// The roots at one point, which is safe to compute even in lanes that lie outside the tile.
  [[nodiscard]] std::vector<Expr> at_point(const std::vector<Expr>& roots, const ExprMap& point) const {
    if (!guard_at(point)) return simplify(roots, point);
    const auto varies = [&](const Expr& e) { return widener_.active_lanes(e) > 0; };
    return guarded(simplify(roots, point), {guard_at(point), varies});
  }

  [[nodiscard]] Node at_point(const Node& tile, const ExprMap& point) const {
    return with_expressions(tile, at_point(expressions(tile), point));
  }

  std::vector<Expr> lower(std::vector<Expr> roots, const Form& form, Block& block) {
    // A narrow piece may have too few sums to keep the pipes busy, unless each takes more registers.
    constexpr int most_ways = 4;
    Spread spread = tiling_.spread;
    const int sums = std::reduce(tiling_.unroll.begin(), tiling_.unroll.end(), 1, std::multiplies()) / form.narrowing;
    const int in_flight = static_cast<int>(sums_in_flight(machine_));
    spread.ways = std::max(spread.ways, std::min({spread.ways * form.narrowing, in_flight / sums, most_ways}));
    return lower_reductions(std::move(roots), spread, widener_, machine_, tile_.location(), block);
  }

  [[nodiscard]] bool sums_along_lanes() const {
    return tiling_.axis >= 0 && tile_.axes[tiling_.axis].kind == AxisKind::Sequential;
  }

  /// Gives each copy registers of its own for the carries.
  void start_carries(std::vector<ExprMap>& points, const Form& form, Block& block) {
    std::vector<Expr> registers;
    std::vector<Expr> values;
    for (ExprMap& point : points) {
      int active = sums_along_lanes() ? tiling_.lanes : 0;
      for (const auto& entry : point) active = std::max(active, widener_.active_lanes(entry.second));
      ExprMap start = point;
      start[tile_.axes.back().index] = simplify(first_of(tile_.axes.back()), point);
      for (const Carry& carry : form.tile->carries) {
        values.push_back(at_point({carry.initial}, start)[0]);
        registers.push_back(widener_.make_register(carry.state->name, carry.state->type.scalar, active));
        point[carry.state] = registers.back();
      }
    }
    values = lower(std::move(values), form, block);
    Assign assign{.location = tile_.location()};
    for (size_t i = 0; i < values.size(); ++i) assign.sets.push_back({registers[i], values[i]});
    block.emplace_back(widener_.widen(assign));
  }

  /// Replaces the carries of one vector of steps by running sums across its lanes.
  Node sum_along_lanes(const ExprMap& point, const Form& form, Block& block) {
    const Expr counts = guard_at(point)    ? guard_at(point)
                        : form.lacks_lanes ? equal(widener_.lane(tiling_.lanes), integer(0))
                                           : Expr();
    ExprMap sums;
    for (const Carry& carry : form.tile->carries) {
      const Scalar type = carry.state->type.scalar;
      Expr value = lower(at_point({term_of_sum(carry)}, point), form, block)[0];
      if (counts) value = select(counts, value, constant(type, 0));
      // Within one vector, sums of bytes need only 16 bits.
      const bool small = is_integer(type) && value->range.within({-32768 / tiling_.lanes, 32767 / tiling_.lanes});
      const Scalar term_type = small && bytes_of(type) > 2 ? Scalar::I16 : type;
      const Expr terms = widener_.make_register("terms", term_type, tiling_.lanes);
      const Expr sum = widener_.make_register("sums", type, tiling_.lanes);
      Assign set_terms = widener_.widen({{{terms, simplify(cast(term_type, value))}}, {}, tile_.location()});
      std::vector<Expr> prefixes = prefix_sums_of_bytes(set_terms.sets[0].value, machine_);
      if (prefixes.empty()) {
        block.emplace_back(std::move(set_terms));
        prefixes = {prefix_sums(widener_.storage(terms))};
      }
      const Expr state = widener_.storage(point.at(carry.state));
      const int lanes = prefixes[0]->type.lanes;
      std::vector<int64_t> first_lanes(lanes);
      std::iota(first_lanes.begin(), first_lanes.end(), 0);
      Expr total = shuffled(state, state, std::move(first_lanes));
      for (Expr& prefix : prefixes) {
        const Expr own = cast(type, prefix);
        prefix = total + own;
        total = total + splat_lane(own, lanes - 1);
      }
      const Assign step{
          {{widener_.storage(sum), joined(prefixes)}, {state, joined(std::vector(prefixes.size(), total))}},
          {},
          tile_.location()};
      block.emplace_back(step);
      sums[carry.next] = sum;
    }
    Node rest = *form.tile;
    rest.carries.clear();
    return at_point(with_expressions(rest, substitute(expressions(rest), sums)), point);
  }

  /// One statement for all the copies. Each takes the given steps of the sequential axis, if there is one.
  void emit(const std::vector<ExprMap>& points, const std::vector<Expr>& steps, const Expr& sequence, const Form& form,
            Block& block) {
    Assign assign{.location = tile_.location()};
    for (const ExprMap& start : points) {
      ExprMap point = start;
      for (const Expr& step : steps) {
        if (sequence) point[sequence] = step;
        const Node copy = sums_along_lanes() ? sum_along_lanes(point, form, block) : at_point(*form.tile, point);
        for (const Write& write : copy.writes) {
          assign.stores.push_back({write.tensor, write.indices[0], write.value});
          assign.stores.back().guard = guard_at(point);
        }
        for (size_t c = 0; c < copy.carries.size(); ++c) point[copy.carries[c].state] = copy.carries[c].next;
      }
      for (const Carry& carry : tile_.carries) {
        if (!sums_along_lanes()) assign.sets.push_back({start.at(carry.state), point.at(carry.state)});
      }
    }
    Block statement{std::move(assign)};
    transform_expressions(statement, [&](const std::vector<Expr>& roots) { return lower(roots, form, block); });
    block.emplace_back(widener_.widen(std::get<Assign>(statement[0])));
  }

  const Node& tile_;
  const Tiling& tiling_;
  const Machine& machine_;
  Widener widener_;
  const Expr guard_ = variable("guard", Scalar::Bool);  ///< The key under which a point holds its guard.
  std::vector<std::vector<Piece>> fixed_;               ///< For each axis, unless it is bounded.
};

/// An axis with a constant number of points as a fixed one, wherever it starts.
Node with_constant_axes(Node tile) {
  for (size_t a = 0; a < tile.axes.size(); ++a) {
    const Axis axis = tile.axes[a];
    if (const std::optional<Wide> count = as_integer(length_of(axis)); is_bounded(axis) && count > 0) {
      tile.axes[a] = make_axis(axis.index->name, static_cast<int64_t>(*count), axis.kind);
      tile = simplify(tile, {{axis.index, axis.first + tile.axes[a].index}});
    }
  }
  return tile;
}

/// The index of a mirrored border, as the choice that it is. The axis is then cut where that changes.
std::vector<Expr> with_mirrors_as_choices(const std::vector<Expr>& roots) {
  return rewrite(roots, [](const Expr& old, const std::vector<Expr>& args) {
    const bool mirrors = old->op == Op::Abs && old->type == Scalar::I64 && !old->reads_memory && old->range.lo >= 0;
    return mirrors ? maximum(maximum(args[0], -args[0]), constant(old->type, old->range.lo)) : Expr();
  });
}

Node with_planned_extents(Node tile) {
  const int64_t trusted = tile.points() >= large_tile_points ? least_trusted_extent : least_planned_extent;
  for (Axis& axis : tile.axes) {
    const bool is_open = is_bounded(axis) && most_points(axis) >= open_extent && !axis.end->reads_memory;
    if (is_open && axis.extent < trusted) axis.extent = least_planned_extent;
  }
  return tile;
}

}  // namespace

Node flatten(const Node& tile) {
  Node flat = with_constant_axes(simplified_within_bounds(tile));
  flat = with_expressions(flat, with_flat_reads(with_mirrors_as_choices(expressions(flat))));
  for (Write& write : flat.writes) {
    write.indices = {flat_offset(*write.tensor, write.indices)};
    if (write.accumulate) write.value = load(write.tensor, write.value->type, write.indices[0]) + write.value;
  }
  const auto sequential = std::ranges::find(flat.axes, AxisKind::Sequential, &Axis::kind);
  if (sequential != flat.axes.end()) std::rotate(sequential, sequential + 1, flat.axes.end());
  ExprMap single;
  std::erase_if(flat.axes, [&](const Axis& axis) {
    return !is_bounded(axis) && axis.extent == 1 && axis.kind != AxisKind::Sequential &&
           single.emplace(axis.index, integer(0)).second;
  });
  return with_planned_extents(with_open_rows_joined(simplify(flat, single)));
}

bool is_prefix_sum(const Node& tile) {
  ExprMap sums;
  std::vector<Expr> independent;
  for (const Carry& carry : tile.carries) {
    independent.push_back(term_of_sum(carry));
    if (!independent.back()) return false;
    sums[carry.next] = variable("sum", carry.next->type);
  }
  for (const Write& write : tile.writes) independent.push_back(substitute(write.value, sums));
  return std::ranges::none_of(independent, [&](const Expr& e) {
    return std::ranges::any_of(tile.carries, [&](const Carry& carry) { return depends_on(e, carry.state); });
  });
}

Block build_nest(const Node& tile, const Tiling& tiling, const Machine& machine) {
  return NestBuilder(tile, tiling, machine).build(0, {{}}, {&tile});
}

}  // namespace kc::simd
