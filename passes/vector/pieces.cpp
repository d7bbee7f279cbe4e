#include "passes/vector/pieces.h"

#include <algorithm>
#include <functional>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/extents.h"
#include "passes/rewrite/turns.h"
#include "passes/vector/borders.h"
#include "passes/vector/guards.h"
#include "passes/vector/interior.h"
#include "passes/vector/reduction_groups.h"
#include "passes/vector/shuffles.h"

namespace kc::simd {
namespace {

/// After steps that are unrolled so often, one of half the size takes most of what is left.
constexpr int least_halved_unroll = 4;
/// The ends of an axis with so many whole steps make no difference to an estimate.
constexpr int64_t least_sketched_steps = 2;
/// With so many, the rows that a last step repeats are a small share of the work.
constexpr int64_t least_clamped_steps = 4;
/// An axis that is never longer is not worth the code for lower tiles.
constexpr int64_t most_short_rows = 32;
/// A wider border goes one point at a time, since each of its vectors has code of its own.
constexpr int64_t most_border_vectors = 2;
/// A single scan is quicker by itself than in a vector with dear masks.
constexpr int64_t least_guarded_scans = 2;
/// In expressions. A larger tile hardly notices how its addresses are found.
constexpr size_t most_peeled_size = 200;

/// Whether points of the axis may be computed twice.
bool is_repeatable(const Node& tile, const Axis& axis) {
  const std::vector<TensorRef> written = outputs_of(tile);
  const auto is_written = [&](const Expr& e) {
    return std::ranges::count(written, e->tensor) > 0 && !reads_last_turn(e);
  };
  return axis.kind == AxisKind::Parallel && std::ranges::none_of(find_all(expressions(tile), Op::Load), is_written);
}

/// Without cheap masks, the last vector of an axis moves back, and computes some points again.
bool may_overlap(const Node& tile, const Axis& axis, int lanes, const Machine& machine) {
  return !machine.has_masked_access && axis.extent >= lanes && is_repeatable(tile, axis);
}

bool can_guard(const Node& tile, const Machine& machine) {
  std::vector<Expr> accesses = expressions(tile);
  for (const Write& write : tile.writes) accesses.push_back(load(write.tensor, write.value->type, write.indices[0]));
  return has_guards_for(accesses, machine);
}

/// Whether the ends of a bounded axis are guarded vectors. Dear masks do not pay where the last step can move back.
bool takes_guards(const Node& tile, const Axis& axis, const Machine& machine) {
  return can_guard(tile, machine) && (machine.has_masked_access || !is_repeatable(tile, axis));
}

bool is_split_of(const Expr& e, const Expr& index) {
  return (e->op == Op::Div || e->op == Op::Mod) && !e->reads_memory && e->type == Scalar::I64 && depends_on(e, index);
}

Expr whole_vector(const Stride& stride, Widener& widener) {
  if (!stride.is_vector) return integer(0);
  const Expr lane = widener.lane(widener.lanes());
  return stride.pair_bytes > 0 ? pair_at(lane, widener.lanes(), stride.pair_bytes) : lane;
}

/// After how many points the tile's quotients of the index start again, if that divides the lanes. Otherwise the lanes.
int64_t period_of(const Node& tile, const Expr& index, int lanes) {
  int64_t period = 1;
  for (const Expr& e : postorder(expressions(tile))) {
    if (!is_split_of(e, index)) continue;
    const auto divisor = static_cast<int64_t>(as_integer(e[1]).value_or(0));
    if (divisor < 1 || lanes % divisor != 0 || linear_form(e[0]).coefficient(index) == 0) return lanes;
    period = std::max(period, divisor);
  }
  return period;
}

/// Counts in units. Those are single points, unless steps must start at multiples of their length: masked vectors do so
/// to be aligned, as do the steps of a scan and all in a local store, and any do so that a quotient of the index is the
/// same for known neighbours.
class BoundedCutter {
 public:
  BoundedCutter(const Node& tile, const Stride& stride, const std::vector<ExprMap>& copies, Widener& widener,
                const Machine& machine)
      : tile_(tile),
        axis_(tile.axes[stride.position]),
        stride_(stride),
        copies_(copies),
        widener_(widener),
        lanes_(stride.is_vector ? widener.lanes() : 1),
        masks_(lanes_ > 1 && takes_guards(tile, axis_, machine)),
        machine_(machine),
        is_aligned_(masks_ || (lanes_ > 1 && !machine.has_caches)) {}

  std::vector<Piece> run() && {
    Interior interior = find_interior();
    const bool is_scan = lanes_ == 1 && axis_.kind == AxisKind::Sequential && machine_.has_caches;
    if (is_aligned_ || is_scan) {
      unit_ = lanes_ > 1 ? lanes_ : stride_.unroll;
    } else if (splits_index(interior.tile, axis_.index)) {
      unit_ = lanes_ > 1 ? period_of(interior.tile, axis_.index, lanes_) : stride_.unroll;
    }
    const int64_t size = int64_t{stride_.unroll} * lanes_;
    const auto inner = std::make_shared<const Node>(std::move(interior.tile));
    if (stride_.is_sketch && axis_.extent >= least_sketched_steps * size) return {sketch(inner, size)};
    const bool is_all_interior = interior.firsts.size() + interior.ends.size() == 2;
    if (is_all_interior && repeats_last_point()) return clamped_steps();
    if (const std::optional<Borders> borders = is_all_interior ? std::nullopt : constant_borders(interior)) {
      return with_vectors_at_ends(*borders, inner);
    }
    guards_steps_ = interior.ends.size() == 1 && may_guard_steps();
    const Expr first = keep_unless_linear("first", over_copies(Op::Min, {axis_.first}));
    const Expr end = keep("end", maximum(over_copies(Op::Max, {axis_.end}), first), axis_.extent);
    const Expr inner_first = keep_unless_linear("inside", units_to(over_copies(Op::Max, interior.firsts)));
    const Expr inner_end = guards_steps_ ? units_to(end) : over_copies(Op::Min, interior.ends) / unit_;
    const Expr whole = keep("whole", maximum(inner_end - inner_first, integer(0)), axis_.extent / unit_);
    Expr left = whole;
    Expr reached = inner_first;
    const std::vector<int> factors = unrollings();
    for (const int unroll : factors) {
      const int64_t units = int64_t{unroll} * lanes_ / unit_;
      if (unroll == factors.back() && units > 1 && !masks_ && (unit_ == 1 || unit_ < lanes_) &&
          is_repeatable(tile_, axis_)) {
        const Expr taken = keep("taken", select(less(whole, integer(units)), integer(0), left), usual_value(left));
        add_overlapping_steps(inner, reached, taken, unroll);
        reached = keep("reached", reached + taken, 0);
        left = integer(0);
      } else if (unroll == stride_.unroll && is_all_interior && moves_last_vector_back()) {
        const Expr steps = keep("steps", (left + (lanes_ - 1)) / units, usual_value(left) / units);
        add_whole_steps(inner, reached, steps, unroll, end, true);
        const Expr taken = keep("taken", minimum(steps * units, left), usual_value(left) / units * units);
        reached = keep("reached", reached + taken, 0);
        left = keep("left", clamp(left - taken, 0, units - lanes_), 0);
      } else {
        add_whole_steps(inner, reached, left / units, unroll, end);
        reached = keep("reached", reached + left / units * units, 0);
        left = keep("left", left % units, usual_value(left) % units);
      }
    }
    if (is_all_interior && left == integer(0) && guards_short_axis()) {
      add_short_axis(first, end - reached);
    } else if (is_all_interior && left == integer(0) && !tile_.carries.empty() && can_guard_short_axis()) {
      const Expr points =
          keep("short", select(less(end - reached, integer(least_guarded_scans)), integer(0), end - reached), 0);
      add_short_axis(first, points);
      add_edges(first, end, inner_first, reached + points, 0);
    } else {
      // Where the last step moves back, only an axis that is shorter than a step has an edge.
      const bool has_none = is_all_interior && left == integer(0) && axis_.extent >= size;
      add_edges(first, end, inner_first, reached, has_none ? 0 : usual_value(left) * (masks_ ? 1 : unit_) + 1);
    }
    if (!pieces_.empty()) pieces_.front().before = std::move(registers_);
    return std::move(pieces_);
  }

 private:
  /// Unrolled rows have one too, since only without their clamps do they share loads.
  [[nodiscard]] Interior find_interior() const {
    if (lanes_ > 1 || stride_.unroll > 1) {
      Interior interior = interior_of(tile_, stride_.position);
      const Expr length = over_copies(Op::Min, interior.ends) - over_copies(Op::Max, interior.firsts);
      if (widener_.active_lanes(length) == 0) return interior;
    }
    return {tile_, {axis_.first}, {axis_.end}};
  }

  /// The points before and after the interior.
  struct Borders {
    int64_t before = 0;
    int64_t after = 0;
  };

  /// Nothing unless whole vectors at the two ends of the axis can take them, for want of masks.
  [[nodiscard]] std::optional<Borders> constant_borders(const Interior& interior) const {
    if (lanes_ == 1 || is_aligned_ || unit_ > 1 || stride_.unroll > 1 || axis_.first != integer(0) ||
        !is_of_sizes(axis_.end) || as_integer(axis_.end) || has_reduction(tile_) || !is_repeatable(tile_, axis_)) {
      return std::nullopt;
    }
    const Range before = tight_range(over_copies(Op::Max, interior.firsts));
    const Range after = tight_range(simplify(axis_.end - over_copies(Op::Min, interior.ends)));
    if (before.lo < 0 || after.lo < 0 || std::max(before.hi, after.hi) > most_border_vectors * lanes_) {
      return std::nullopt;
    }
    return Borders{static_cast<int64_t>(before.hi), static_cast<int64_t>(after.hi)};
  }

  /// An axis that is too short for that goes one point at a time.
  std::vector<Piece> with_vectors_at_ends(Borders borders, const std::shared_ptr<const Node>& inner) {
    const int64_t head = round_up(borders.before, lanes_);
    const int64_t tail = round_up(std::max<int64_t>(borders.after, 1), lanes_);
    const Expr& end = axis_.end;
    AxisEnd ends[] = {at_end(tile_, axis_, integer(0), std::max<int64_t>(head, 1)),
                      at_end(tile_, axis_, end - tail, tail)};
    const int64_t least =
        std::max({ends[0].least_end, ends[1].least_end, head, tail, borders.before + lanes_ + borders.after});
    const Expr fits = less(integer(least - 1), end);
    const auto add_end = [&](AxisEnd& own, const Expr& origin, int64_t points) {
      Piece piece{loop_of(select(fits, integer(1), integer(0)), points > 0 ? 1 : 0, 1)};
      piece.tile = std::make_shared<const Node>(std::move(own.tile));
      piece.values = step_from(origin, points);
      if (piece.loop) pieces_.push_back(std::move(piece));
    };
    add_end(ends[0], integer(0), head);
    const Expr vectors = select(fits, maximum(end - head - tail + (lanes_ - 1), integer(0)) / lanes_, integer(0));
    if (tail - borders.after >= lanes_ - 1) {
      add_whole_steps(inner, integer(head), vectors, 1, {});
    } else {
      const Expr points = minimum(vectors * lanes_, maximum(end - borders.after - head, integer(0)));
      add_overlapping_steps(inner, integer(head), keep("taken", points, axis_.extent), 1);
    }
    add_end(ends[1], end - tail, tail);
    add_edge(pieces_.size(), select(fits, integer(0), minimum(end, integer(least))), 0, std::identity());
    pieces_.front().before = std::move(registers_);
    return std::move(pieces_);
  }

  /// Whole steps over about the usual extent.
  Piece sketch(const std::shared_ptr<const Node>& tile, int64_t size) {
    // The terms of a triangle follow the index, which must therefore keep its usual value.
    const int64_t usual = std::max<int64_t>(usual_value(axis_.index) / size, 1);
    const Expr step = variable_around(axis_.index->name, {1, std::max(axis_.extent, usual)}, usual);
    Piece piece{For{step, integer(0), integer(ceil_div(axis_.extent, size))}};
    piece.tile = tile;
    piece.values = step_from(step * size, size);
    return piece;
  }

  [[nodiscard]] bool is_shared(const Expr& bound) const {
    return over_copies(Op::Min, {bound}) == over_copies(Op::Max, {bound});
  }

  [[nodiscard]] bool moves_a_reduction() const {
    return std::ranges::any_of(find_all(expressions(tile_), Op::Reduce), [&](const Expr& e) {
      return depends_on(e[1], axis_.index) || depends_on(e[2], axis_.index);
    });
  }

  /// The last vector of each register tile has a guard, which is worked out once for all its terms. A row of 56 floats
  /// is then one tile of four vectors, and not one of two followed by two narrow ones.
  [[nodiscard]] bool may_guard_steps() const {
    return masks_ && machine_.has_masked_access && copies_.size() > 1 && stride_.unroll > 1 && has_reduction(tile_) &&
           tile_.carries.empty() && is_shared(axis_.end) && !moves_a_reduction();
  }

  /// The same without cheap masks. A row of 12 floats is then one tile of two vectors, and not two of one.
  [[nodiscard]] bool moves_last_vector_back() const {
    const std::vector<Expr> reductions = find_all(expressions(tile_), Op::Reduce);
    const auto is_nest = [](const Expr& e) { return e[3]->reduces; };
    return lanes_ > 1 && !masks_ && unit_ == 1 && copies_.size() > 1 && stride_.unroll > 1 && !reductions.empty() &&
           std::ranges::none_of(reductions, is_nest) && tile_.carries.empty() && is_repeatable(tile_, axis_) &&
           is_shared(axis_.first) && is_shared(axis_.end) && !moves_a_reduction();
  }

  /// The rows of a register tile need no code for a remainder: the last step computes the last row several times, which
  /// stores the same values again.
  [[nodiscard]] bool repeats_last_point() const {
    // Rows that lie at known distances can share their loads, and the terms of a reduction that moves with them.
    return has_many_steps_of_rows() && !moves_a_reduction() && !steps_share_loads(expressions(tile_), axis_.index);
  }

  [[nodiscard]] bool has_many_steps_of_rows() const {
    return lanes_ == 1 && unit_ == 1 && stride_.unroll > 1 && has_reduction(tile_) && tile_.carries.empty() &&
           ends_with_whole_tile(axis_, stride_.unroll);
  }

  std::vector<Piece> clamped_steps() {
    const Expr first = keep_unless_linear("first", over_copies(Op::Min, {axis_.first}));
    const Expr end = keep("end", over_copies(Op::Max, {axis_.end}), axis_.extent);
    const Expr count = (end - first + (stride_.unroll - 1)) / stride_.unroll;
    Piece piece{loop_of(count, count->range.hi, ceil_div(axis_.extent, stride_.unroll))};
    if (!piece.loop) return {};
    Assign rows{.location = tile_.location()};
    for (int row = 0; row < stride_.unroll; ++row) {
      piece.values.push_back(variable_around(axis_.index->name, axis_.index->range, usual_value(axis_.index)));
      rows.sets.push_back(
          {piece.values.back(), simplify(minimum(first + piece.loop->index * stride_.unroll + row, end - 1))});
    }
    piece.start = {std::move(rows)};
    piece.before = std::move(registers_);
    return {std::move(piece)};
  }

  [[nodiscard]] Expr units_to(const Expr& point) const { return (point + (unit_ - 1)) / unit_; }

  [[nodiscard]] Expr over_copies(Op op, const std::vector<Expr>& bounds) const {
    Expr result;
    for (const ExprMap& copy : copies_) {
      for (const Expr& bound : simplify(bounds, copy)) result = result ? simplify(make(op, {result, bound})) : bound;
    }
    return result;
  }

  /// In a register, a bound stays out of every offset that is simplified from here on.
  Expr keep(const std::string& name, const Expr& value, int64_t usual) {
    Expr simple = simplify(value);
    if (simple->op == Op::Const) return simple;
    const Expr kept = variable_around(name, simple->range, usual);
    registers_.emplace_back(Assign{{{kept, simple}}, {}, tile_.location()});
    return kept;
  }

  /// A sum of variables may cancel against one in an offset, as the origin of a packed block does.
  Expr keep_unless_linear(const std::string& name, const Expr& value) {
    Expr simple = simplify(value);
    const auto is_variable = [](const auto& term) { return term.first->op == Op::Var; };
    return std::ranges::all_of(linear_form(simple).terms, is_variable) ? simple : keep(name, simple, 0);
  }

  [[nodiscard]] std::vector<int> unrollings() const {
    std::vector<int> factors{stride_.unroll};
    if (has_many_steps_of_rows()) return factors;
    while (factors.back() >= least_halved_unroll && has_reduction(tile_) && unit_ <= lanes_) {
      factors.push_back(factors.back() / 2);
    }
    if (stride_.unroll > 1 && lanes_ > 1 && !masks_) factors.push_back(1);
    return factors;
  }

  /// Nothing if it can have no iteration.
  std::optional<For> loop_of(const Expr& count, Wide most, int64_t usual) {
    const Expr trips = simplify(count);
    most = std::min(most, trips->range.hi);
    if (most <= 0) return std::nullopt;
    return For{variable(axis_.index->name, Scalar::I64, Range{0, most - 1}), integer(0), keep("steps", trips, usual)};
  }

  void add_whole_steps(const std::shared_ptr<const Node>& tile, const Expr& from, const Expr& count, int unroll,
                       const Expr& end, bool moves_back = false) {
    const int64_t size = int64_t{unroll} * lanes_;
    const Wide reach = axis_.index->range.hi + (guards_steps_ || moves_back ? lanes_ : 1);
    Piece piece{loop_of(count, (reach - from->range.lo * unit_) / size, usual_value(count))};
    if (!piece.loop) return;
    const Expr start = from * unit_ + piece.loop->index * size;
    piece.tile = tile;
    piece.values = step_from(start, size);
    piece.narrowing = stride_.unroll / unroll;
    if (moves_back) {
      const Expr last =
          variable(axis_.index->name, Scalar::I64, Range{axis_.index->range.lo, axis_.index->range.hi + 1 - lanes_});
      piece.start = {Assign{{{last, simplify(minimum(start + (size - lanes_), end - lanes_))}}, {}, tile_.location()}};
      piece.values.back() = last + whole_vector(stride_, widener_);
    }
    if (guards_steps_) {
      piece.guards.resize(unroll);
      piece.guards.back() = is_among_first(widener_.lane(lanes_), end - (start + (size - lanes_)), lanes_);
    }
    pieces_.push_back(std::move(piece));
  }

  /// The last step moves back, and computes some points again. Needs: there are no `points`, or a whole step may end
  /// with them. It may then start before `from`.
  void add_overlapping_steps(const std::shared_ptr<const Node>& tile, const Expr& from, const Expr& points,
                             int unroll) {
    const int64_t size = int64_t{unroll} * lanes_ / unit_;
    if (lanes_ == 1 || unit_ > 1 || has_reduction(*tile) || !tile->carries.empty() ||
        postorder(expressions(*tile)).size() > most_peeled_size) {
      const auto start = [&](const Expr& step) { return from + minimum(step * size, points - size); };
      return add_steps_at(tile, (points + (size - 1)) / size, size, start);
    }
    // A short body is worth a second copy, so that all steps but the outer two are aligned and evenly spaced.
    const Expr lead = keep_unless_linear("lead", (from + (lanes_ - 1)) / lanes_ * lanes_ - from);
    const Expr middle = maximum(points - lead, integer(0));
    add_whole_steps(tile, from + lead, middle / size, unroll, {});
    const Expr heads = keep("heads", minimum(minimum(lead, points), integer(1)), 1);
    const Expr last = from + points - size;
    const auto start = [&](const Expr& step) { return select(less(step, heads), minimum(from, last), last); };
    add_steps_at(tile, heads + minimum(middle % size, integer(1)), size, start);
  }

  void add_steps_at(const std::shared_ptr<const Node>& tile, const Expr& count, int64_t size,
                    const std::function<Expr(const Expr&)>& start_of) {
    const Range starts{floor_div(axis_.index->range.lo, unit_), floor_div(axis_.index->range.hi + 1, unit_) - size};
    Piece piece{loop_of(count, starts.lo <= starts.hi ? count->range.hi : 0, usual_value(count))};
    if (!piece.loop) return;
    const Expr start = variable(axis_.index->name, Scalar::I64, starts);
    piece.start = {Assign{{{start, simplify(start_of(piece.loop->index))}}, {}, tile_.location()}};
    piece.tile = tile;
    piece.values = step_from(start * unit_, size * unit_);
    pieces_.push_back(std::move(piece));
  }

  std::vector<Expr> step_from(const Expr& start, int64_t size) {
    std::vector<Expr> values;
    for (int64_t done = 0; done < size; done += lanes_)
      values.push_back(start + done + whole_vector(stride_, widener_));
    return values;
  }

  /// Even a dear mask costs less than a reduction for each point.
  [[nodiscard]] bool guards_short_axis() const { return has_reduction(tile_) && can_guard_short_axis(); }

  [[nodiscard]] bool can_guard_short_axis() const {
    return lanes_ > 1 && !masks_ && unit_ == 1 && can_guard(tile_, machine_) && is_shared(axis_.first) &&
           is_shared(axis_.end);
  }

  /// One guarded vector, for an axis with too few points for a step to move back. Any other leaves no `points`.
  void add_short_axis(const Expr& first, const Expr& points) {
    Piece piece{loop_of(clamp(points, 0, 1), 1, 0)};
    if (!piece.loop) return;
    piece.values = {first + widener_.lane(lanes_)};
    piece.guards = {is_among_first(widener_.lane(lanes_), axis_.end - first, lanes_)};
    piece.narrowing = stride_.unroll;
    pieces_.push_back(std::move(piece));
  }

  /// What lies before `inner_first` and from `inner_end` on. One loop does both, unless the order matters.
  void add_edges(const Expr& first, const Expr& end, const Expr& inner_first, const Expr& inner_end,
                 int64_t usual_tail) {
    if (lanes_ == 1 && stride_.unroll == 1) return;
    const int64_t scale = masks_ ? 1 : unit_;
    const Expr from = simplify(masks_ ? first / unit_ : first);
    const Expr to = masks_ ? select(less(first, end), units_to(end), from) : end;
    const bool has_head = simplify(inner_first * scale) != from;
    const Expr head =
        has_head ? keep("head", maximum(minimum(inner_first * scale, to) - from, integer(0)), 1) : integer(0);
    const Expr tail = maximum(to - inner_end * scale, integer(0));
    const Expr tail_from = inner_end * scale;
    if (has_head && axis_.kind != AxisKind::Sequential) {
      add_edge(pieces_.size(), head + tail, usual_value(head) + usual_tail,
               [&](const Expr& i) { return select(less(i, head), from + i, tail_from + i - head); });
      return;
    }
    add_edge(pieces_.size(), tail, usual_tail, [&](const Expr& i) { return tail_from + i; });
    add_edge(0, head, 1, [&](const Expr& i) { return from + i; });
  }

  void add_edge(size_t place, const Expr& count, int64_t usual, const std::function<Expr(const Expr&)>& number_of) {
    Piece piece{loop_of(count, count->range.hi, usual)};
    if (!piece.loop) return;
    const int64_t points = masks_ ? lanes_ : 1;
    const Range all = axis_.index->range;
    const Expr number =
        variable(axis_.index->name, Scalar::I64, Range{floor_div(all.lo, points), floor_div(all.hi, points)});
    piece.start = {Assign{{{number, simplify(number_of(piece.loop->index))}}, {}, tile_.location()}};
    const Expr origin = number * points;
    piece.values = {masks_ ? origin + widener_.lane(lanes_) : origin};
    piece.narrowing = stride_.unroll;
    if (masks_) {
      const Expr lane = widener_.lane(lanes_);
      const bool starts_whole = is_shared(axis_.first) && simplify(axis_.first % lanes_) == integer(0);
      piece.guards = {both(starts_whole ? Expr() : make(Op::Not, {is_among_first(lane, axis_.first - origin, lanes_)}),
                           is_among_first(lane, axis_.end - origin, lanes_))};
      if (is_shared(axis_.first) && is_shared(axis_.end)) {
        piece.tile = std::make_shared<const Node>(at_border(tile_, axis_, origin, lanes_));
      }
    }
    pieces_.insert(pieces_.begin() + static_cast<ptrdiff_t>(place), std::move(piece));
  }

  const Node& tile_;
  const Axis& axis_;
  const Stride& stride_;
  const std::vector<ExprMap>& copies_;
  Widener& widener_;
  int lanes_;
  bool masks_;
  const Machine& machine_;
  bool is_aligned_;
  int64_t unit_ = 1;
  bool guards_steps_ = false;
  Block registers_;
  std::vector<Piece> pieces_;
};

}  // namespace

std::vector<Piece> fixed_pieces(const Node& tile, const Stride& stride, Widener& widener, const Machine& machine) {
  const Axis& axis = tile.axes[stride.position];
  const int lanes = stride.is_vector ? widener.lanes() : 1;
  const int64_t size = int64_t{lanes} * stride.unroll;
  const std::vector<int64_t> cuts = border_cuts(stride.is_vector ? tile : Node{}, axis, size);
  std::vector<Piece> pieces;
  for (size_t i = 0; i + 1 < cuts.size(); ++i) {
    Piece& piece = pieces.emplace_back();
    Expr group = integer(cuts[i]);
    if (cuts[i + 1] - cuts[i] > 1) {
      group = variable(axis.index->name, Scalar::I64, Range{cuts[i], cuts[i + 1] - 1});
      piece.loop = For{group, integer(cuts[i]), integer(cuts[i + 1])};
    }
    const int64_t points = std::min(size, axis.extent - cuts[i] * size);
    for (int64_t first = 0; first < points; first += lanes) {
      const int active = static_cast<int>(std::min<int64_t>(lanes, points - first));
      const int lanes_used = active < lanes && may_overlap(tile, axis, lanes, machine) ? lanes : active;
      const Expr start = group * size + (first + active - lanes_used);
      piece.values.push_back(start + (lanes_used == lanes ? whole_vector(stride, widener) : widener.lane(lanes_used)));
    }
  }
  return pieces;
}

std::vector<Piece> bounded_pieces(const Node& tile, const Stride& stride, const std::vector<ExprMap>& copies,
                                  Widener& widener, const Machine& machine) {
  return BoundedCutter(tile, stride, copies, widener, machine).run();
}

bool ends_with_whole_tile(const Axis& axis, int rows) {
  return is_bounded(axis) && (axis.extent >= least_clamped_steps * rows || most_points(axis) <= most_short_rows);
}

bool may_step_together(const Node& tile, int position, int vector_axis, const Machine& machine) {
  const Expr& index = tile.axes[position].index;
  for (int a = position + 1; a < std::ssize(tile.axes); ++a) {
    const Axis& axis = tile.axes[a];
    if (!is_bounded(axis) || (!depends_on(axis.first, index) && !depends_on(axis.end, index))) continue;
    // Guards switch off the lanes that lie outside each copy's own bounds.
    if (a != vector_axis || axis.kind != AxisKind::Parallel || !takes_guards(tile, axis, machine)) return false;
  }
  return true;
}

bool splits_index(const Node& tile, const Expr& index) {
  return std::ranges::any_of(postorder(expressions(tile)), [&](const Expr& e) { return is_split_of(e, index); });
}

}  // namespace kc::simd
