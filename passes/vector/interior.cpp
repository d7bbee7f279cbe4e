#include "passes/vector/interior.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "ir/bounds.h"
#include "ir/footprint.h"
#include "ir/linear.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/extents.h"
#include "passes/vector/guards.h"

namespace kc::simd {
namespace {

/// A comparison costs little where it stays, so it is taken out only if that leaves all but this share of the axis.
constexpr int64_t least_axis_per_border = 8;
constexpr int64_t widest_filter = 256;

/// The index is at least `bound`, or else below it.
struct Limit {
  Expr bound;
  bool is_lower = true;
};

using Term = std::pair<Expr, int64_t>;

std::optional<Term> only_term_with(const Linear& form, const Expr& index) {
  const auto has_index = [&](const Term& term) { return depends_on(term.first, index); };
  if (std::ranges::count_if(form.terms, has_index) != 1) return std::nullopt;
  return *std::ranges::find_if(form.terms, has_index);
}

/// Where `gap` is at least 0. Nothing unless it rises or falls steadily with the index.
std::optional<Limit> solve(const Expr& gap, const Expr& index) {
  const Linear form = linear_form(simplify(gap));
  const std::optional<Term> term = exact_range(form) ? only_term_with(form, index) : std::nullopt;
  if (!term) return std::nullopt;
  const auto& [atom, factor] = *term;
  const Expr rest = to_expr(add(form, {{*term}}, -1));
  const Expr bound = simplify(factor > 0 ? (-rest + (factor - 1)) / factor : rest / -factor + 1);
  if (atom == index) return Limit{bound, factor > 0};
  if (atom->op != Op::Div || as_integer(atom[1]).value_or(0) <= 0) return std::nullopt;
  return solve(factor > 0 ? atom[0] - bound * atom[1] : bound * atom[1] - 1 - atom[0], index);
}

bool is_decision(const Expr& e) {
  return (is_comparison(e->op) || e->op == Op::Min || e->op == Op::Max) && e[0]->type == Scalar::I64 &&
         !e->reads_memory && (e[0] - e[1])->range != full_range(Scalar::I64);
}

/// What a decision gives if its first operand is the greater, or the lesser, and what is then at least 0.
std::pair<Expr, Expr> outcome(const Expr& e, bool is_greater) {
  const Expr gap = is_greater ? e[0] - e[1] : e[1] - e[0];
  if (!is_comparison(e->op)) return {e[(e->op == Op::Max) == is_greater ? 0 : 1], gap};
  const bool takes_ties = e->op == (is_greater ? Op::Lt : Op::Le);
  const bool holds = e->op == Op::Ne || (e->op != Op::Eq && !is_greater);
  return {constant(Scalar::Bool, holds ? 1 : 0), takes_ties ? gap : gap - 1};
}

void add_reductions(const Node& tile, Tile& variables) {
  for (const Expr& e : find_all(expressions(tile), Op::Reduce)) {
    const auto [entry, is_new] = variables.try_emplace(e[0], Span{e[1], simplify(e[2] - 1)});
    if (!is_new) entry->second = join(entry->second, {e[1], simplify(e[2] - 1)});
  }
}

class InteriorFinder {
 public:
  InteriorFinder(const Node& tile, size_t position) : axis_(tile.axes[position]), carries_(tile.carries) {
    inner_ = spans_of({tile.axes.begin() + static_cast<ptrdiff_t>(position) + 1, tile.axes.end()});
    add_reductions(tile, inner_);
    for (const Expr& e : find_all(expressions(tile), Op::Reduce)) {
      terms_.insert(e[0]);
      for (const Expr& part : postorder({e[1], e[2]})) {
        if (follows_outer_loop(part)) block_bounds_.insert(part);
      }
    }
    interior_.firsts = {axis_.first};
    interior_.ends = {axis_.end};
    const auto rule = [&](const Expr& old, const std::vector<Expr>& args) {
      return depends_on(old, axis_.index) && !block_bounds_.contains(old) ? decided(with_args(old, args)) : Expr();
    };
    interior_.tile = simplify(with_expressions(tile, rewrite(expressions(tile), rule)));
  }

  Interior take() && { return std::move(interior_); }

 private:
  [[nodiscard]] bool follows_outer_loop(const Expr& e) const {
    return std::ranges::any_of(find_all({e}, Op::Var), [&](const Expr& var) {
      return var != axis_.index && !is_size(var) && !inner_.contains(var);
    });
  }

  /// A comparison with another long axis, such as a causal mask, leaves borders of any width.
  [[nodiscard]] bool is_diagonal(const Expr& e) const {
    return is_comparison(e->op) && std::ranges::any_of(find_all({e}, Op::Var), [&](const Expr& var) {
             return var != axis_.index && !is_size(var) && !terms_.contains(var) &&
                    var->range.hi - var->range.lo > widest_filter;
           });
  }

  Expr decided(const Expr& e) {
    if (e->op == Op::Mod && e->type == Scalar::I64 && !e->reads_memory && is_of_sizes(e[1]) && !as_integer(e[1])) {
      const Expr rest = e[0] - e[1] * usual_value(e[0] / e[1]);
      return assume({rest, e[1] - 1 - rest}, false) ? rest : e;
    }
    if (!is_decision(e) || is_diagonal(e)) return e;
    const auto [value, gap] = outcome(e, usual_value(e[0] - e[1]) > 0);
    return assume({gap}, is_comparison(e->op)) ? value : e;
  }

  /// Narrows the interior to where all the gaps are at least 0, if it can.
  bool assume(const std::vector<Expr>& gaps, bool only_short_borders) {
    std::vector<Limit> limits;
    for (const Expr& gap : gaps) {
      std::optional<Limit> limit = solve(gap, axis_.index);
      if (!limit) return false;
      const Expr& bound = limit->bound = (limit->is_lower ? greatest_over : least_over)(limit->bound, inner_);
      const auto is_carried = [&](const Carry& carry) { return depends_on(bound, carry.state); };
      if (depends_on(bound, axis_.index) || std::ranges::any_of(carries_, is_carried)) return false;
      const int64_t border = usual_value(limit->is_lower ? bound - axis_.first : axis_.end - bound);
      if (only_short_borders && border > std::max<int64_t>(axis_.extent / least_axis_per_border, 1)) return false;
      limits.push_back(*limit);
    }
    for (const Limit& limit : limits) {
      std::vector<Expr>& bounds = limit.is_lower ? interior_.firsts : interior_.ends;
      if (std::ranges::count(bounds, limit.bound) == 0) bounds.push_back(limit.bound);
    }
    return true;
  }

  const Axis& axis_;
  const std::vector<Carry>& carries_;
  Tile inner_;
  std::unordered_set<Expr> terms_;  ///< The indices of the reductions.
  /// Where a triangle's terms are cut to a block, either side of the cut may be most of the axis, so neither is a
  /// border.
  std::unordered_set<Expr> block_bounds_;
  Interior interior_;
};

/// An offset that follows the index in the middle, and stands still before and after that.
struct ClampedOffset {
  Expr unclamped;
  std::vector<Limit> middle;
};

/// Nothing unless the index comes in by one way, through nothing but sums and clamps.
std::optional<ClampedOffset> take_clamps_off(const Expr& e, const Expr& index) {
  const Linear form = linear_form(e);
  const std::optional<Term> term = only_term_with(form, index);
  if (!term || term->first->reads_memory) return std::nullopt;
  const Expr& atom = term->first;
  if (atom->op != Op::Min && atom->op != Op::Max) return ClampedOffset{e};
  const size_t moving = depends_on(atom[0], index) ? 0 : 1;
  const Expr& limit = atom[1 - moving];
  std::optional<ClampedOffset> inner = depends_on(limit, index) ? std::nullopt : take_clamps_off(atom[moving], index);
  if (!inner) return std::nullopt;
  const std::optional<Limit> middle =
      solve(atom->op == Op::Max ? inner->unclamped - limit : limit - inner->unclamped, index);
  if (!middle) return std::nullopt;
  inner->middle.push_back(*middle);
  inner->unclamped = simplify(to_expr(add(form, {{*term}}, -1)) + inner->unclamped * term->second);
  return inner;
}

/// A load at `(index + shift) % period` as the lanes before it wraps and those after. Empty for any other, and if the
/// axis could wrap twice.
Expr around_the_end(const Expr& access, const Axis& axis, const Expr& origin, int lanes) {
  const Linear form = linear_form(access[0]);
  const std::optional<Term> term = only_term_with(form, axis.index);
  if (!term || term->first->op != Op::Mod || term->first->reads_memory) return {};
  const Expr& period = term->first[1];
  if (only_term_with(linear_form(term->first[0]), axis.index) != Term{axis.index, 1} || period->range.lo < 1 ||
      depends_on(period, axis.index) || axis.index->range.lo < 0 || tight_range(simplify(period - axis.end)).lo < 0) {
    return {};
  }
  const Expr start = substitute(term->first, {{axis.index, origin}});
  const Expr lane = axis.index - origin;
  const Expr before = is_among_first(lane, period - start, lanes);
  const auto from = [&](const Expr& first, const Expr& guard) {
    const Expr offset = to_expr(add(form, {{*term}}, -1)) + (first + lane) * term->second;
    return guarded_load(access->tensor, access->type, offset, guard);
  };
  return select(before, from(start, before), from(start - period, make(Op::Not, {before})));
}

/// A load at `min(x / 3 + 2, W - 1) * 3 + x % 3`, as a stencil has whose lanes are the channels of pixels. Near the
/// border each pixel reads 2, 1 or 0 pixels ahead, and each of those is consecutive lanes. Empty for any other.
Expr by_whole_pixels(const Expr& access, const Axis& axis, const Expr& origin, int lanes) {
  constexpr Wide widest_reach = 8;
  const Linear form = linear_form(access[0]);
  const auto clamp = std::ranges::find_if(form.terms, [&](const Term& term) {
    return (term.first->op == Op::Min || term.first->op == Op::Max) && depends_on(term.first, axis.index);
  });
  if (clamp == form.terms.end() || clamp->first->reads_memory) return {};
  const Expr& atom = clamp->first;
  const size_t moving = depends_on(atom[0], axis.index) ? 0 : 1;
  const Linear tap = linear_form(atom[moving]);
  if (tap.terms.size() != 1 || tap.terms[0].second != 1 || depends_on(atom[1 - moving], axis.index)) return {};
  const Expr& pixel = tap.terms[0].first;
  const Expr room = simplify(atom[1 - moving] - pixel);
  const Tile along = spans_of({axis});
  const Range reach = atom->op == Op::Min ? Range{tight_range(least_over(room, along)).lo, tap.offset}
                                          : Range{tap.offset, tight_range(greatest_over(room, along)).hi};
  if (reach.hi < reach.lo || reach.hi - reach.lo > widest_reach) return {};
  Expr value;
  Expr reaches_further;
  for (auto ahead = static_cast<int64_t>(reach.hi); ahead >= reach.lo; --ahead) {
    const Expr offset = simplify(to_expr(add(form, {{*clamp}}, -1)) + (pixel + ahead) * clamp->second);
    const std::optional<Limit> limit = solve(room - ahead, axis.index);
    if (only_term_with(linear_form(offset), axis.index) != Term{axis.index, 1} || !limit || limit->is_lower) return {};
    const Expr reaches = ahead > reach.lo ? is_among_first(axis.index - origin, limit->bound - origin, lanes) : Expr();
    const Expr these = both(reaches, reaches_further ? make(Op::Not, {reaches_further}) : Expr());
    const Expr loaded = guarded_load(access->tensor, access->type, offset, these);
    value = value ? select(reaches_further, value, loaded) : loaded;
    reaches_further = reaches;
  }
  return value;
}

/// A comparison of the index as one of the lanes' numbers, which are narrow. Empty for any other expression.
Expr among_lanes(const Expr& e, const Axis& axis, const Expr& origin, int lanes) {
  if ((e->op != Op::Lt && e->op != Op::Le) || !is_decision(e)) return {};
  const std::optional<Limit> limit = solve(outcome(e, false).second, axis.index);
  if (!limit || depends_on(limit->bound, axis.index)) return {};
  const Expr below = is_among_first(axis.index - origin, limit->bound - origin, lanes);
  return limit->is_lower ? make(Op::Not, {below}) : below;
}

}  // namespace

Interior interior_of(const Node& tile, size_t position) { return InteriorFinder(tile, position).take(); }

AxisEnd at_end(const Node& tile, const Axis& axis, const Expr& origin, int64_t points) {
  const Expr place = index_variable("place", points);
  // The end is `scale * size + end.offset`. Where the lanes are channels, the decisions count pixels, as `size` does.
  const Linear end = linear_form(axis.end);
  int64_t scale = 0;
  for (const auto& term : end.terms) scale = std::gcd(scale, term.second);
  Linear size{end.terms};
  for (auto& term : size.terms) term.second /= scale;
  const auto is_local = [&](const Expr& e) { return find_all({e}, Op::Var) == std::vector{place}; };
  AxisEnd result;
  const auto rule = [&](const Expr& old, const std::vector<Expr>& args) {
    if (old == axis.index) return origin + place;
    const bool wraps = old->op == Op::Mod && old[1] == axis.end;
    if (!depends_on(old, axis.index) || !(wraps || is_decision(with_args(old, args)))) return Expr();
    const Linear gap = linear_form(simplify(args[0] - args[1]));
    const int64_t sizes = gap.coefficient(size.terms[0].first) / size.terms[0].second;
    const Expr rest = to_expr(wraps ? add(gap, end, -sizes / scale) : add(gap, size, -sizes));
    if (!is_local(rest)) return Expr();
    const auto require_end = [&](Wide least) {
      result.least_end = std::max(result.least_end, static_cast<int64_t>(least));
    };
    if (wraps) {
      require_end(std::max(-rest->range.lo, rest->range.hi + 1));
      return rest + cast(Scalar::I64, less(rest, integer(0))) * axis.end;
    }
    if (sizes == 0) {
      const Expr local = make(old->op, {rest, integer(0)});
      return is_comparison(old->op) ? local : args[1] + local;
    }
    const Wide shortfall = 1 + (sizes > 0 ? -rest->range.lo : rest->range.hi);
    require_end(-floor_div(-shortfall, std::abs(sizes)) * scale + end.offset);
    return outcome(with_args(old, args), sizes > 0).first;
  };
  const std::vector<Expr> roots = rewrite(expressions(tile), rule);
  result.tile = with_expressions(tile, substitute(roots, {{place, axis.index - origin}}));
  return result;
}

Node at_border(const Node& tile, const Axis& axis, const Expr& origin, int lanes) {
  const auto rule = [&](const Expr& old, const std::vector<Expr>& args) {
    if (old->op != Op::Load) return among_lanes(with_args(old, args), axis, origin, lanes);
    if (Expr wrapped = around_the_end(with_args(old, args), axis, origin, lanes)) return wrapped;
    const std::optional<ClampedOffset> offset = take_clamps_off(args[0], axis.index);
    if (!offset) return by_whole_pixels(with_args(old, args), axis, origin, lanes);
    if (offset->middle.empty()) return Expr();
    Expr before;
    Expr not_after;
    for (const Limit& limit : offset->middle) {
      const Expr below = is_among_first(axis.index - origin, limit.bound - origin, lanes);
      if (limit.is_lower) before = before ? make(Op::Or, {before, below}) : below;
      if (!limit.is_lower) not_after = both(not_after, below);
    }
    const auto at = [&](const Expr& point) {
      return load(old->tensor, old->type, substitute(args[0], {{axis.index, point}}));
    };
    const Expr inside = both(before ? make(Op::Not, {before}) : Expr(), not_after);
    Expr value = guarded_load(old->tensor, old->type, offset->unclamped, inside);
    if (not_after) value = select(not_after, value, at(axis.end - 1));
    return before ? select(before, at(axis.first), value) : value;
  };
  return with_expressions(tile, rewrite(expressions(tile), rule));
}

}  // namespace kc::simd
