#include "passes/vector/reductions.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/cost.h"
#include "passes/extents.h"
#include "passes/rewrite/accuracy.h"
#include "passes/rewrite/lower_search.h"
#include "passes/rewrite/split_reduction.h"
#include "passes/vector/common_terms.h"
#include "passes/vector/guards.h"
#include "passes/vector/reduction_groups.h"
#include "passes/vector/runs.h"
#include "passes/vector/shuffles.h"

namespace kc::simd {
namespace {

/// The terms of one accumulator in each block of a long float sum. The sum of the blocks adds an error of its own.
constexpr int64_t block_terms = accurate_terms / 4;
/// Inner loops with fewer terms are written out.
constexpr int64_t least_loop_terms = 8;
constexpr int64_t least_open_ways = 4;

bool is_simple(const Expr& e) { return reduction_of(e) <= Reduction::Any; }
Expr count_of(const Expr& e) { return simplify(maximum(e[2] - e[1], integer(0))); }
Expr identity_of(const Expr& e) { return constant_bits(e[3]->type, identity(reduction_of(e), e[3]->type.scalar)); }

Scalar narrowest(const Expr& index) { return index->range.within(full_range(Scalar::I32)) ? Scalar::I32 : Scalar::I64; }

/// The index of a loop that takes `count` steps through a reduction.
Expr counter_for(const Expr& reduction, const Expr& count) {
  const Range range{0, count->range.hi - 1};
  return has_usual_value(count) ? variable_around(reduction[0]->name, range, usual_value(count) / 2)
                                : variable(reduction[0]->name, Scalar::I64, range);
}

/// Whether the term clamps or compares the index.
bool decides_on(const Expr& term, const Expr& index) {
  return std::ranges::any_of(postorder({term}), [&](const Expr& e) {
    return (e->op == Op::Min || e->op == Op::Max || is_comparison(e->op)) && !e->reads_memory && depends_on(e, index);
  });
}

class ReductionLoops {
 public:
  ReductionLoops(Spread spread, Widener& widener, const Machine& machine, Location location)
      : spread_(spread), widener_(widener), machine_(machine), location_(location) {}

  std::vector<Expr> lower(std::vector<Expr> roots, Block& block) {
    roots = with_common_terms(roots, widener_);
    while (std::ranges::any_of(roots, [](const Expr& e) { return e->reduces; })) {
      ExprMap results;
      for (const Group& group : ready_groups(roots)) {
        const std::optional<Nest> counted = nest_in_runs(group);
        const std::vector<Expr> values = goes_by_rows(group)     ? by_rows(group, block)
                                         : counted               ? run(group, *counted, block)
                                         : block_size(group) > 0 ? in_blocks(group)
                                                                 : run(group, shared_nest(group), block);
        for (size_t i = 0; i < group.size(); ++i) results[group[i]] = values[i];
      }
      roots = substitute(roots, results);
    }
    return roots;
  }

 private:
  /// The registers of one reduction. A simple one has one for each way, and a scalar one last if it crosses lanes. A
  /// search has a pair in place of each: the best index and the best term. A complex product has its two parts.
  struct State {
    Expr reduction;
    std::vector<Expr> registers;
  };

  /// The loops that share a group's accumulators.
  struct Nest {
    int depth = 0;              ///< Those inside the group's own.
    Spread spread;              ///< Of the innermost.
    Expr counted;               ///< If set, the index of the loop that counts the terms for `runs`.
    int64_t terms_in_step = 1;  ///< That one of its steps gives an accumulator.
    const Runs* runs = nullptr;
  };

  void emit(std::vector<Set> sets, Block& block) const {
    block.emplace_back(widener_.widen({std::move(sets), {}, location_}));
  }

  [[nodiscard]] bool has_uniform_bounds(const Expr& e) const {
    return widener_.active_lanes(e[1]) == 0 && widener_.active_lanes(e[2]) == 0;
  }

  [[nodiscard]] Spread spread_for(const Group& group) const {
    const bool plain =
        std::ranges::all_of(group, [](const Expr& e) { return (is_simple(e) || is_search(e)) && !e[3]->reduces; });
    if (!plain || !has_uniform_bounds(group[0])) return {};
    double trips = expected_trips(group[0]);
    const auto varies = [&](const Expr& e) { return widener_.active_lanes(e) > 0; };
    const bool across = spread_.across_lanes && trips > 2 && std::ranges::none_of(group, varies);
    const int lanes = across ? widener_.lanes() : 1;
    // A row of several vectors may be far longer in another call, and would then wait for a single accumulator.
    if (across && most_trips(group[0]) > tolerated_terms && is_open_ended(group[0]) &&
        trips >= least_loop_terms * lanes) {
      trips = std::max<double>(trips, least_open_ways * least_loop_terms * lanes);
    }
    const bool is_regular = !count_of(group[0])->reads_memory;
    // Where the length is open, several ways need a second loop for the terms that are left.
    const double least_steps = is_open_ended(group[0]) ? least_loop_terms : 2;
    return {across,
            is_regular ? static_cast<int>(std::clamp<double>(trips / lanes / least_steps, 1, spread_.ways)) : 1};
  }

  [[nodiscard]] int64_t stride_of(Spread spread) const {
    return spread.ways * (spread.across_lanes ? widener_.lanes() : 1);
  }

  /// The reductions directly inside the group, if they are of the same kind and could go on with its accumulators.
  [[nodiscard]] std::optional<Group> nested(const Group& group) const {
    Group inner;
    for (const Expr& e : group) {
      const Expr& term = e[3];
      if (!is_simple(e) || term->op != Op::Reduce || reduction_of(term) != reduction_of(e)) return std::nullopt;
      inner.push_back(term);
      if (!same_loop(term, inner[0])) return std::nullopt;
    }
    const bool plain_bounds = !inner[0][1]->reduces && !inner[0][2]->reduces && has_uniform_bounds(group[0]);
    return plain_bounds && !blocked_.contains(inner[0][0]) ? std::optional(inner) : std::nullopt;
  }

  /// The terms that one accumulator would take if the whole nest shared it.
  [[nodiscard]] double terms_in_a_row(const Group& group) const {
    const auto count = static_cast<double>(count_of(group[0])->range.hi);
    if (const auto inner = nested(group)) return count * terms_in_a_row(*inner);
    return std::ceil(count / static_cast<double>(stride_of(spread_for(group))));
  }

  /// The iterations in each block, or 0 if the group is accurate as it is.
  [[nodiscard]] int64_t block_size(const Group& group) const {
    if (!std::ranges::all_of(group, is_simple) || std::ranges::none_of(group, is_float_sum) ||
        blocked_.contains(group[0][0])) {
      return 0;
    }
    // Short inner loops go on sharing the accumulators of a block. Long ones have their own anyway.
    const std::optional<Group> inner = nested(group);
    if (inner && terms_in_a_row(*inner) <= block_terms && terms_in_a_row(group) > tolerated_terms) {
      const auto fitting = static_cast<uint64_t>(accurate_terms / terms_in_a_row(*inner));
      return std::min(static_cast<int64_t>(std::bit_floor(fitting)), block_terms);
    }
    const int64_t stride = stride_of(spread_for(group));
    if (over_blocks_.contains(group[0][0]) && is_open_ended(group[0])) {
      return most_trips(group[0]) > tolerated_terms ? tolerated_terms : 0;
    }
    return most_trips(group[0]) > accurate_terms * stride ? block_terms * stride : 0;
  }

  /// Each reduction as one over blocks of its terms.
  std::vector<Expr> in_blocks(const Group& group) {
    const Expr& loop = group[0];
    const ReductionSplit split(loop, block_size(group),
                               constant_trips(loop) ? LastTerms::Peeled : LastTerms::ShortPart);
    blocked_.insert(split.within.index);
    // Sizes could need five levels of blocks, but three serve any sum that fits a memory.
    if (over_blocks_.contains(loop[0]) && is_open_ended(loop)) blocked_.insert(split.part.index);
    over_blocks_.insert(split.part.index);
    std::vector<Expr> sums;
    for (const Expr& e : group) {
      const Expr term = substitute(e[3], {{loop[0], within_range(loop[0], loop)}});
      sums.push_back(split.total(e, split.partial(with_args(e, {e[0], e[1], e[2], term}))));
    }
    return sums;
  }

  /// For float sums that some call may make too long. The innermost loop of unknown length counts their terms.
  [[nodiscard]] std::optional<Nest> nest_in_runs(const Group& group) const {
    if (!machine_.has_caches || !std::ranges::all_of(group, is_simple) || std::ranges::none_of(group, is_float_sum)) {
      return std::nullopt;
    }
    std::vector<Group> loops{group};
    while (const std::optional<Group> inner = nested(loops.back())) loops.push_back(*inner);
    const auto counted = std::find_if(loops.rbegin(), loops.rend(), [&](const Group& one) {
      return !constant_trips(one[0]) && has_uniform_bounds(one[0]);
    });
    if (counted == loops.rend() || blocked_.contains(counted->front()[0])) return std::nullopt;
    Nest nest{.counted = counted->front()[0]};
    const double inside = counted == loops.rbegin() ? 1 : terms_in_a_row(*std::prev(counted));
    if (inside <= block_terms) nest.terms_in_step = std::max<int64_t>(static_cast<int64_t>(inside), 1);
    double terms = static_cast<double>(nest.terms_in_step);
    for (auto loop = counted; loop != loops.rend(); ++loop) terms *= static_cast<double>(most_trips(loop->front()));
    // Long inner loops have accumulators of their own.
    if (inside > block_terms) loops.erase(counted.base(), loops.end());
    nest.depth = static_cast<int>(loops.size()) - 1;
    nest.spread = spread_for(loops.back());
    const bool is_long =
        nest.depth > 0 ? terms > tolerated_terms : terms > static_cast<double>(accurate_terms * stride_of(nest.spread));
    return is_long ? std::optional(nest) : std::nullopt;
  }

  [[nodiscard]] Nest shared_nest(Group group) const {
    const bool shares = std::ranges::none_of(group, is_float_sum) || terms_in_a_row(group) <= tolerated_terms;
    int depth = 0;
    for (std::optional<Group> inner; shares && (inner = nested(group)); ++depth) group = *inner;
    return {depth, spread_for(group)};
  }

  /// Where the bounds differ between lanes, a lane that is done goes on with any index that is safe.
  [[nodiscard]] Expr within_range(const Expr& k, const Expr& loop) const {
    return has_uniform_bounds(loop) ? k : minimum(k, constant(k->type, loop[0]->range.hi));
  }

  /// Whether each lane is a point whose terms are to fill vectors of their own.
  [[nodiscard]] bool goes_by_rows(const Group& group) const {
    const auto suits = [&](const Expr& e) { return reduction_of(e) <= Reduction::Max && widener_.active_lanes(e) > 0; };
    if (!spread_.across_lanes || !std::ranges::all_of(group, suits) || !has_uniform_bounds(group[0])) return false;
    ExprMap first_lane;
    for (const Expr& var : find_all(group, Op::Var)) {
      if (widener_.active_lanes(var) > 0) first_lane[var] = variable(var->name, var->type, var->range);
    }
    const Group row = substitute(group, first_lane);
    const std::optional<Nest> counted = nest_in_runs(row);
    const Nest loops = counted.value_or(shared_nest(row));
    return loops.spread.across_lanes && (counted || block_size(row) == 0);
  }

  /// The group as one lane sees it.
  Group in_lane(const Group& group, int lane, Block& block) {
    ExprMap values;
    for (const Expr& var : find_all(group, Op::Var)) {
      if (widener_.active_lanes(var) == 0) continue;
      const Expr value = lane_of(widener_.storage(var), lane);
      values[var] = value->op == Op::Const ? value : variable(var->name, var->type, var->range);
      if (values[var] != value) block.emplace_back(Assign{{{values[var], value}}, {}, location_});
    }
    return substitute(group, values);
  }

  std::vector<Expr> by_rows(const Group& group, Block& block) {
    int active = widener_.lanes();
    for (const Expr& e : group) active = std::min(active, widener_.active_lanes(e));
    const int rows_together = std::max(machine_.vector_registers / 2 / static_cast<int>(group.size()), 1);
    std::vector<std::vector<Expr>> vectors(group.size());
    for (int first = 0; first < active; first += rows_together) {
      Group rows;
      for (int lane = first; lane < std::min(first + rows_together, active); ++lane) {
        std::ranges::copy(in_lane(group, lane, block), std::back_inserter(rows));
      }
      Nest loops = nest_in_runs(rows).value_or(shared_nest(rows));
      loops.spread.keeps_lanes = true;
      const std::vector<Expr> totals = run(rows, loops, block);
      for (size_t i = 0; i < totals.size(); ++i) vectors[i % group.size()].push_back(widener_.storage(totals[i]));
    }
    std::vector<Expr> results;
    for (size_t i = 0; i < group.size(); ++i) {
      const Expr& e = group[i];
      vectors[i].resize(widener_.lanes(), vectors[i].back());
      results.push_back(widener_.make_register("total", e->type.scalar, active, e->range));
      const Expr totals = horizontals(combiner(reduction_of(e)), vectors[i]);
      block.emplace_back(Assign{{{widener_.storage(results.back()), totals}}, {}, location_});
    }
    return results;
  }

  std::vector<Expr> run(const Group& group, Nest loops, Block& block) {
    std::vector<State> states;
    std::vector<Set> initial;
    for (const Expr& e : group) states.push_back(start(e, loops.spread, initial));
    emit(std::move(initial), block);
    if (loops.counted) {
      const Runs runs(float_sums_of(states, loops.spread), location_);
      loops.runs = &runs;
      Block code;
      nest(group, loops, states, code);
      code = runs.around(std::move(code));
      // The rows of a sparse matrix are nearly all short, and need no counting.
      if (const Expr count = group[0][2] - group[0][1]; loops.depth == 0 && count->reads_memory) {
        const int64_t most = run_terms / loops.terms_in_step * stride_of(loops.spread);
        If choice{simplify(less(integer(most), count)), std::move(code)};
        nest(group, {.spread = loops.spread}, states, choice.otherwise);
        code = {std::move(choice)};
      }
      append(block, std::move(code));
    } else {
      nest(group, loops, states, block);
    }
    std::vector<Expr> results;
    results.reserve(states.size());
    for (const State& state : states) results.push_back(finish(state, loops.spread, block));
    return results;
  }

  [[nodiscard]] std::vector<std::vector<Expr>> float_sums_of(const std::vector<State>& states, Spread spread) const {
    std::vector<std::vector<Expr>> sums;
    for (const State& state : states) {
      if (!is_float_sum(state.reduction)) continue;
      std::vector<Expr>& ways = sums.emplace_back();
      for (int way = 0; way < spread.ways; ++way) ways.push_back(widener_.storage(state.registers[way]));
      if (spread.across_lanes) sums.push_back({state.registers.back()});
    }
    return sums;
  }

  /// The loop that counts terms, in parts that are each no longer than a run.
  void counted_loop(const Group& group, Nest loops, const std::vector<State>& states, Block& block) {
    const Expr& loop = group[0];
    const Runs& runs = *std::exchange(loops.runs, nullptr);
    const int64_t stride = loops.depth == 0 ? stride_of(loops.spread) : 1;
    const auto take = [&](const Group& part, Block& body) {
      const Expr count = count_of(part[0]);
      append(body, runs.make_room((count / stride + count % stride) * loops.terms_in_step));
      nest(part, loops, states, body);
    };
    const int64_t size = run_terms / loops.terms_in_step * stride;
    if (most_trips(loop) <= size) return take(group, block);
    const ReductionSplit split(loop, size, LastTerms::ShortPart);
    For parts{split.part.index, integer(0), simplify((count_of(loop) + (size - 1)) / size)};
    Group part;
    for (const Expr& e : group) part.push_back(split.partial(e));
    take(part, parts.body);
    block.emplace_back(std::move(parts));
  }

  State start(const Expr& e, Spread spread, std::vector<Set>& initial) {
    State state{e};
    const auto add = [&](const Expr& value, int active) {
      state.registers.push_back(
          widener_.make_register(std::string(name_of(reduction_of(e))), value->type.scalar, active));
      initial.push_back({state.registers.back(), value});
    };
    const int active = widener_.active_lanes(e);
    if (is_simple(e) || is_search(e)) {
      const auto add_way = [&](int lanes) {
        if (is_search(e)) add(simplify(cast(narrowest(e), select(less(e[1], e[2]), e[1], integer(0)))), lanes);
        add(identity_of(e), lanes);
      };
      for (int way = 0; way < spread.ways; ++way) add_way(spread.across_lanes ? widener_.lanes() : active);
      if (spread.across_lanes) add_way(0);
    } else {
      add(constant(e->type, 1), active);
      add(constant(e->type, 0), active);
    }
    return state;
  }

  /// The values of all ways and lanes, combined in a register. With lanes, the last value is the scalar one.
  Expr combined(Op op, const std::vector<Expr>& values, Spread spread, int active, std::optional<Range> range,
                Block& block) {
    Expr total = values[0];
    const Scalar type = total->type.scalar;
    for (int way = 1; way < spread.ways; ++way) total = make(op, {total, values[way]});
    Expr result = widener_.make_register("total", type, active, range);
    if (!spread.across_lanes) {
      emit({{result, total}}, block);
      return result;
    }
    Expr lanes = widener_.make_register("lanes", type, widener_.lanes());
    emit({{lanes, total}}, block);
    if (spread.keeps_lanes) return lanes;
    block.emplace_back(
        Assign{{{result, make(op, {horizontal(op, widener_.storage(lanes)), values.back()})}}, {}, location_});
    return result;
  }

  Expr finish(const State& state, Spread spread, Block& block) {
    const Expr& e = state.reduction;
    const std::vector<Expr>& r = state.registers;
    const Op op = combiner(reduction_of(e));
    const int active = widener_.active_lanes(e);
    if (reduction_of(e) == Reduction::ProdImag) return combined(op, {r[1]}, spread, active, e->range, block);
    if (!is_search(e)) return combined(op, r, spread, active, e->range, block);
    std::vector<Expr> places{r[0]};
    if (r.size() > 2) {
      std::vector<Expr> terms;
      for (size_t i = 1; i < r.size(); i += 2) terms.push_back(r[i]);
      const Expr best = combined(op, terms, spread, active, {}, block);
      places.clear();
      for (size_t i = 0; i < r.size(); i += 2) {
        places.push_back(select(is_best(r[i + 1], best), r[i], constant(r[i]->type, e->range.hi)));
      }
    }
    return cast(Scalar::I64, combined(Op::Min, places, spread, active, e->range, block));
  }

  /// The terms of each reduction at one value of the index.
  static std::vector<Expr> terms_at(const Group& group, const Expr& k) {
    std::vector<Expr> terms;
    for (const Expr& e : group) terms.insert(terms.end(), e->args.begin() + 3, e->args.end());
    return simplify(terms, {{group[0][0], k}});
  }

  /// Runs `body` for each of `count` values, in a loop or, if that is short, written out.
  void repeat(const Expr& loop, const Expr& count, bool write_out, const std::vector<State>& states, Block& block,
              const std::function<void(const Expr&, Block&)>& body) {
    if (const auto trips = as_integer(count); trips && (write_out || *trips <= 1)) {
      for (int64_t i = 0; i < *trips; ++i) body(integer(i), block);
      return;
    }
    if (count->range.hi <= 0) return;
    For statement{counter_for(loop, count), integer(0), count};
    body(statement.index, statement.body);
    // A test across lanes costs more than a few plain terms do.
    const auto is_loop = [](const Stmt& inner) { return std::holds_alternative<For>(inner); };
    if (count->range.hi >= least_loop_terms || std::ranges::any_of(statement.body, is_loop)) {
      statement.condition = undecided(states);
    }
    block.emplace_back(std::move(statement));
  }

  /// Whether more terms can still change some `all` or `any`. Empty if there is another kind of reduction.
  Expr undecided(const std::vector<State>& states) {
    Expr open;
    for (const State& state : states) {
      const Reduction kind = reduction_of(state.reduction);
      if (kind != Reduction::All && kind != Reduction::Any) return {};
      const int active = widener_.active_lanes(state.reduction);
      const Expr value = widener_.storage(state.registers[0]);
      const Expr lanes = kind == Reduction::All ? value : make(Op::Not, {value});
      const Expr test = active == 0 ? horizontal(Op::And, lanes)
                                    : horizontal(Op::Or, first_lanes(lanes, active, constant(lanes->type, 0)));
      open = open ? make(Op::Or, {open, test}) : test;
    }
    return open;
  }

  void nest(const Group& group, Nest loops, const std::vector<State>& states, Block& block) {
    const Expr& loop = group[0];
    if (loops.runs != nullptr && loop[0] == loops.counted) return counted_loop(group, loops, states, block);
    const bool is_inner = loop[0] != states[0].reduction[0];
    // Written out, a full register tile would spill what its steps share. Borders, though, need their positions known.
    const bool write_out =
        is_inner && constant_trips(loop).value_or(least_loop_terms) < least_loop_terms &&
        (2 * states.size() <= machine_.vector_registers || decides_on(loop[3], loop[0]) ||
         (machine_.has_caches && loops.depth == 0 && !loop[3]->reduces && !steps_share_loads(group, loop[0])));
    if (loops.depth-- > 0) {
      repeat(loop, count_of(loop), write_out && loops.depth == 0 && loops.runs == nullptr, states, block,
             [&](const Expr& i, Block& body) {
               Group inner;
               for (const Expr& e : group) {
                 const Expr& term = e[3];
                 const std::vector<Expr> args =
                     simplify({term->args.begin() + 1, term->args.end()}, {{loop[0], loop[1] + i}});
                 inner.push_back(reduce(reduction_of(term), term[0], args[0], args[1], {args[2]}));
               }
               nest(inner, loops, states, body);
             });
    } else if (const int together = has_uniform_bounds(loop) ? terms_together(group, machine_) : 1; together > 1) {
      jammed_loop(group, together, states, block);
    } else if (has_uniform_bounds(loop)) {
      uniform_loop(constant_trips(loop) ? group : without_idle_clamps(group), loops.spread, write_out, states, block);
    } else {
      ragged_loop(group, states, block);
    }
  }

  void uniform_loop(const Group& group, Spread spread, bool write_out, const std::vector<State>& states, Block& block) {
    const Expr& loop = group[0];
    const int lanes = spread.across_lanes ? widener_.lanes() : 1;
    const int64_t stride = stride_of(spread);
    const Expr count = count_of(loop);
    const auto step = [&](const Expr& first, int way, int active, Block& body) {
      const Expr k = spread.across_lanes ? first + widener_.lane(active) : first;
      if (active == 1 && spread.keeps_lanes) {
        add_terms(group, k, states, way, {equal(widener_.lane(lanes), integer(0)), true}, active, body);
      } else {
        add_terms(group, k, states, active == 1 && lanes > 1 ? spread.ways : way, {}, active, body);
      }
    };
    // No branch can foresee a count from data, so the guarded step is always taken, and may be a full one.
    const bool ends_guarded =
        stride == lanes && lanes > 1 && count->reads_memory && machine_.has_caches && has_guards_for(group, machine_);
    const Expr steps = simplify((ends_guarded ? loop[2] - loop[1] - 1 : count) / stride);
    repeat(loop, steps, write_out, states, block, [&](const Expr& i, Block& body) {
      for (int way = 0; way < spread.ways; ++way) step(loop[1] + i * stride + way * lanes, way, lanes, body);
    });
    const Expr done = ends_guarded ? maximum(steps, integer(0)) * stride : count - simplify(count % stride);
    const Expr rest = simplify(ends_guarded ? loop[2] - loop[1] - done : count % stride);
    const Expr first = loop[1] + done;
    if (const auto left = as_integer(rest)) {
      for (int way = 0; way * lanes < *left; ++way) {
        step(first + way * lanes, way, std::min(lanes, static_cast<int>(*left) - way * lanes), block);
      }
    } else if (lanes > 1 && has_guards_for(group, machine_)) {
      repeat(loop, ends_guarded ? integer(1) : simplify((rest + (lanes - 1)) / lanes), false, states, block,
             [&](const Expr& i, Block& body) {
               const Expr lane = widener_.lane(lanes);
               const Expr enabled = simplify(is_among_first(lane, rest - i * lanes, lanes));
               add_terms(group, first + i * lanes + lane, states, 0, {enabled, false}, 0, body);
             });
    } else {
      const Expr vectors = lanes > 1 ? simplify(rest / lanes) : integer(0);
      repeat(loop, vectors, false, states, block,
             [&](const Expr& i, Block& body) { step(first + i * lanes, 0, lanes, body); });
      Expr left = simplify(rest - vectors * lanes);
      if (lanes > 1 && machine_.has_caches) left = last_vector_moved_back(group, left, states, block);
      repeat(loop, left, false, states, block,
             [&](const Expr& i, Block& body) { step(first + vectors * lanes + i, 0, 1, body); });
    }
  }

  /// Adds the last `left` terms as the end of a whole vector, if the loop has one. Gives how many are then left.
  Expr last_vector_moved_back(const Group& group, const Expr& left, const std::vector<State>& states, Block& block) {
    const Expr& loop = group[0];
    const int lanes = widener_.lanes();
    const Expr is_short = less(count_of(loop), integer(lanes));
    const Expr vectors = simplify(select(is_short, integer(0), minimum(left, integer(1))));
    repeat(loop, vectors, false, states, block, [&](const Expr&, Block& body) {
      const Expr lane = widener_.lane(lanes);
      const Expr is_new = make(Op::Not, {is_among_first(lane, integer(lanes) - left, lanes)});
      add_terms(group, loop[2] - lanes + lane, states, 0, {.lanes = simplify(is_new), .are_all_terms = true}, 0, body);
    });
    return simplify(select(is_short, left, integer(0)));
  }

  /// Several terms at a time, whose own reductions then share a loop and its loads, and keep the pipes busy.
  void jammed_loop(const Group& group, int together, const std::vector<State>& states, Block& block) {
    const Expr& loop = group[0];
    const int ways = std::exchange(spread_.ways, 1);
    const auto steps = [&](const Expr& first, int count, Block& body) {
      std::vector<Expr> terms;
      for (int i = 0; i < count; ++i) std::ranges::copy(terms_at(group, first + i), std::back_inserter(terms));
      terms = lower(std::move(terms), body);
      auto term = terms.cbegin();
      for (int i = 0; i < count; ++i) emit(advance_all(states, 0, simplify(first + i), term), body);
    };
    const Expr whole = simplify(count_of(loop) / together);
    repeat(loop, whole, false, states, block,
           [&](const Expr& i, Block& body) { steps(loop[1] + i * together, together, body); });
    repeat(loop, simplify(count_of(loop) % together), false, states, block,
           [&](const Expr& i, Block& body) { steps(loop[1] + whole * together + i, 1, body); });
    spread_.ways = ways;
  }

  /// The lanes after the first may usually lie past the end of their axis, and have no terms.
  [[nodiscard]] int64_t usual_longest(const Expr& length) const {
    ExprMap first_lane;
    for (const Expr& var : find_all({length}, Op::Var)) {
      if (var->type == Scalar::I64 && widener_.active_lanes(var) > 0)
        first_lane[var] = constant(var->type, var->range.lo);
    }
    return std::max({usual_value(length), usual_value(simplify(length, first_lane)), int64_t{1}});
  }

  /// Each lane has bounds of its own, and the loop runs until the longest is done.
  void ragged_loop(const Group& group, const std::vector<State>& states, Block& block) {
    const Expr& loop = group[0];
    const Expr length = count_of(loop);
    const auto keep = [&](const Expr& value) {
      return value->reads_memory
                 ? widener_.make_register("bound", Scalar::I64, widener_.active_lanes(value), value->range)
                 : value;
    };
    const Expr first = keep(loop[1]);
    const int active = std::max(widener_.active_lanes(loop[1]), widener_.active_lanes(loop[2]));
    const Expr count = widener_.make_register("count", narrowest(length), active, length->range);
    const Expr longest = is_open_ended(loop) ? variable_around("longest", length->range, usual_longest(length))
                                             : variable("longest", Scalar::I64, length->range);
    std::vector<Set> bounds{{count, cast(count->type.scalar, length)}};
    if (first != loop[1]) bounds.push_back({first, loop[1]});
    emit(std::move(bounds), block);
    const Expr counts = widener_.storage(count);
    const Expr most = horizontal(Op::Max, first_lanes(counts, active, constant(counts->type, 0)));
    block.emplace_back(Assign{{{longest, cast(Scalar::I64, most)}}, {}, location_});
    repeat(loop, longest, false, states, block, [&](const Expr& i, Block& body) {
      add_terms(group, within_range(first + i, loop), states, 0, {less(cast(count->type.scalar, i), count), true}, 0,
                body);
    });
  }

  /// The lanes that have a term, if that is decided at run time.
  struct Enabled {
    Expr lanes;
    bool keeps_index_in_range = false;  ///< In the others too.
    bool are_all_terms = false;         ///< The others are terms as well, which have been added before.
  };

  /// Adds the terms at `k` to the registers of one way, in the lanes that are `enabled`, or in the first `active`.
  void add_terms(const Group& group, const Expr& k, const std::vector<State>& states, int way, const Enabled& enabled,
                 int active, Block& block) {
    std::vector<Expr> terms = terms_at(group, k);
    if (enabled.lanes && !enabled.are_all_terms) {
      const auto varies = [&](const Expr& e) { return widener_.active_lanes(e) > 0; };
      terms = guarded(terms, {enabled.lanes, varies, has_guards_for(group, machine_), enabled.keeps_index_in_range});
    }
    terms = lower(std::move(terms), block);
    const bool partial = active > 1 && active < widener_.lanes();
    const Expr mask = partial ? less(widener_.lane(widener_.lanes()), integer(active)) : enabled.lanes;
    auto term = terms.cbegin();
    std::vector<Set> sets = advance_all(states, way, simplify(k), term);
    for (Set& set : sets) set.value = mask ? select(mask, set.value, set.variable) : set.value;
    emit(std::move(sets), block);
  }

  std::vector<Set> advance_all(const std::vector<State>& states, int way, const Expr& k,
                               std::vector<Expr>::const_iterator& terms) const {
    std::vector<Set> sets;
    for (const State& state : states) std::ranges::move(advance(state, way, k, terms), std::back_inserter(sets));
    return sets;
  }

  std::vector<Set> advance(const State& state, int way, const Expr& k, std::vector<Expr>::const_iterator& terms) const {
    const Reduction kind = reduction_of(state.reduction);
    const std::vector<Expr>& r = state.registers;
    const Expr& term = *terms++;
    if (is_float_sum(state.reduction) && term->op == Op::Mul && machine_.has_fma) {
      return {{r[way], make(Op::Fma, {term[0], term[1], r[way]})}};
    }
    // Where an extreme has to test for NaN, it tests its first operand, so the next term need not wait for that.
    if (kind == Reduction::Min || kind == Reduction::Max) return {{r[way], make(combiner(kind), {term, r[way]})}};
    if (is_simple(state.reduction)) return {{r[way], make(combiner(kind), {r[way], term})}};
    if (kind < Reduction::ArgMin) {
      const Expr& imaginary = *terms++;
      return {{r[0], r[0] * term - r[1] * imaginary}, {r[1], r[0] * imaginary + r[1] * term}};
    }
    const Expr& place = r[2 * static_cast<size_t>(way)];
    const Expr& best = r[2 * static_cast<size_t>(way) + 1];
    // "Not at least as bad" holds for a NaN term, and nothing displaces a NaN.
    const Expr no_better = kind == Reduction::ArgMin ? make(Op::Le, {best, term}) : make(Op::Le, {term, best});
    const Expr better = make(Op::And, {make(Op::Not, {no_better}), equal(best, best)});
    return {{place, select(better, cast(place->type.scalar, k), place)}, {best, select(better, term, best)}};
  }

  Spread spread_;
  Widener& widener_;
  const Machine& machine_;
  Location location_;
  std::unordered_set<Expr> blocked_;      ///< The indices that run within one block of a long sum.
  std::unordered_set<Expr> over_blocks_;  ///< Those that number such blocks.
};

}  // namespace

std::vector<Expr> lower_reductions(std::vector<Expr> roots, Spread spread, Widener& widener, const Machine& machine,
                                   Location location, Block& block) {
  return ReductionLoops(spread, widener, machine, location).lower(std::move(roots), block);
}

}  // namespace kc::simd
