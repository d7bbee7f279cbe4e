#include "passes/vector/choose.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "machines/cpu/products.h"
#include "passes/cost.h"
#include "passes/extents.h"
#include "passes/rewrite/split_axis.h"
#include "passes/terms/words.h"
#include "passes/vector/blocks.h"
#include "passes/vector/column_tables.h"
#include "passes/vector/cut_loads.h"
#include "passes/vector/digits.h"
#include "passes/vector/estimate.h"
#include "passes/vector/join_statements.h"
#include "passes/vector/nest.h"
#include "passes/vector/pieces.h"
#include "passes/vector/register_tile.h"
#include "passes/vector/regroup.h"
#include "passes/vector/row_choices.h"
#include "passes/vector/shuffles.h"
#include "passes/vector/siblings.h"
#include "passes/vector/taps.h"

namespace kc::simd {
namespace {

/// Bounds the code of one iteration, and so the time that LLVM takes.
constexpr size_t max_unrolled_expressions = 1600;
/// The same, in instructions, for a transpose whose values each fill several registers.
constexpr size_t max_transposed_size = 4000;
/// Instructions that a math function becomes, or a division by a variable, which goes lane by lane.
constexpr size_t long_operation_size = 60;
/// Past these sizes of a tile, in expressions, it is not worth building its scalar form, sharing loads between its rows
/// or writing out its loop.
constexpr size_t max_scalar_size = 200;
constexpr size_t max_row_size = 300;
/// Where the weights of a filter outnumber the registers, even larger rows have to share them.
constexpr size_t max_cramped_row_size = 400;
constexpr size_t max_written_out_size = 600;
/// An unrolled loop should still take so many steps.
constexpr int64_t least_steps = 4;
/// Of a running sum in each step. The sums within them are long chains, which take turns.
constexpr int running_vectors = 4;
constexpr int most_step_rows = 6;
constexpr int64_t short_stride = 4;
/// A few more streams cost more than the estimate sees, so the gain has to be clear.
constexpr double clear_gain = 0.93;

bool can_join(const Node& tile, size_t outer) {
  return tile.axes[outer].kind == AxisKind::Parallel && tile.axes[outer + 1].kind == AxisKind::Parallel &&
         !is_bounded(tile.axes[outer + 1]);
}

/// Whether the two axes are one run of memory in every access, at least away from the borders.
bool joins_cleanly(const Node& tile, size_t outer, bool except_at_borders) {
  const int64_t rows = tile.axes[outer].extent;
  const int64_t width = tile.axes[outer + 1].extent;
  const int64_t row = usual_value(first_of(tile.axes[outer])) + rows / 2;
  const Range middle{(row - 1) * width, (row + 1) * width - 1};
  const Node trial = join_axes(tile, outer, 2);
  const Expr& all = trial.axes[outer].index;
  const Expr index = except_at_borders ? variable(all->name, Scalar::I64, middle) : all;
  const Node rest = simplify(trial, {{all, index}});
  return !splits_index(except_at_borders ? with_expressions(rest, as_usual(expressions(rest))) : rest, index);
}

/// How far each access moves when an index does, in the middle of its range. Nothing for one that depends on data.
std::vector<std::optional<int64_t>> strides(const std::vector<Expr>& offsets, const Expr& index) {
  const int64_t middle = usual_value(index) & ~int64_t{1};
  const std::vector<Expr> here = simplify(offsets, {{index, integer(middle)}});
  const std::vector<Expr> next = simplify(offsets, {{index, integer(middle + 1)}});
  std::vector<std::optional<int64_t>> result;
  for (size_t i = 0; i < offsets.size(); ++i) {
    const Expr change = simplify(next[i] - here[i]);
    Range step = tight_range(change);
    // Only the sizes tell that a point lies away from the borders. A stride that is a size is never a short one.
    if (step.hi - step.lo > short_stride && step.lo <= 0) step = tight_range(as_usual({change})[0]);
    const Wide size = std::max(-step.lo, step.hi);
    result.push_back(change->reads_memory && size != 0 ? std::nullopt : std::optional(static_cast<int64_t>(size)));
  }
  return result;
}

bool joins_running_sums(const Node& tile, const Machine& machine) {
  return shuffles_within_blocks(machine) && !tile.carries.empty() && is_prefix_sum(tile) && !has_reduction(tile);
}

bool is_short(const std::optional<int64_t>& stride) { return stride && *stride > 0 && *stride <= short_stride; }

/// Whether floats that move with the index decide the offset.
bool is_warped(const Expr& offset, const Expr& index) {
  return std::ranges::any_of(find_all({offset}, Op::Cast),
                             [&](const Expr& e) { return is_float(e[0]->type.scalar) && depends_on(e, index); });
}

/// Whether its float operations and gathers wait for each other so long that even the next few points cannot fill the
/// pipes.
bool is_one_long_chain(const std::vector<Expr>& body) {
  constexpr int least_depth = 10;
  constexpr int depth_of_gather = 2;
  std::unordered_map<Expr, int> depths;
  int deepest = 0;
  int operations = 0;
  for (const Expr& e : body) {
    int depth = 0;
    for (const Expr& arg : e->args) depth = std::max(depth, depths[arg]);
    const bool gathers = e->op == Op::Load && e[0]->reads_memory;
    const int own = gathers ? depth_of_gather : is_lanewise(e->op) && is_float(e->type.scalar) ? 1 : 0;
    operations += own;
    deepest = std::max(deepest, depths[e] = depth + own);
  }
  return deepest >= least_depth && 2 * deepest >= operations;
}

bool is_long_operation(const Expr& e) {
  const bool divides = (e->op == Op::Div || e->op == Op::Mod) && is_integer(e->type.scalar);
  return is_transcendental(e->op) || (divides && e[1]->op != Op::Const);
}

class Search {
 public:
  Search(const Machine& machine, const Node& tile) : machine_(machine) {
    const std::vector<Expr> body = postorder(expressions(tile));
    size_ = body.size();
    expanded_size_ = size_ + long_operation_size * std::ranges::count_if(body, is_long_operation);
    reduces_ = has_reduction(tile);
    is_chain_ = is_one_long_chain(body);
    int narrowest = 8;
    int widest = 1;
    for (const Write& write : tile.writes) narrowest = std::min(narrowest, bytes_of(write.tensor->element));
    for (const Expr& e : body) {
      if (is_transcendental(e->op) && !tile.axes.empty() && depends_on(e, tile.axes.back().index)) ++calls_;
      if (e->reads_memory && e->type != Scalar::I64) widest = std::max(widest, bytes_of(e->type.scalar));
      warps_ = warps_ || (e->op == Op::Load && !tile.axes.empty() && is_warped(e[0], tile.axes.back().index));
      // Tables count too: a permute searches one for a whole vector at the price of one lane.
      if (e->op == Op::Load && !reduces_) narrowest = std::min(narrowest, bytes_of(e->type.scalar));
    }
    full_lanes_ = std::max(1, machine.vector_bytes / std::min(narrowest, widest == 1 ? narrowest : widest));
    wide_lanes_ = std::max(1, machine.vector_bytes / (widest == 1 ? narrowest : widest));
  }

  void explore(const Node& tile) {
    std::vector<Expr> offsets;
    offsets.reserve(tile.writes.size());
    for (const Write& write : tile.writes) offsets.push_back(write.indices[0]);
    for (const Expr& e : find_all(expressions(tile), Op::Load)) offsets.push_back(e[0]);
    std::vector<std::vector<std::optional<int64_t>>> steps;
    steps.reserve(tile.axes.size());
    for (const Axis& axis : tile.axes) steps.push_back(strides(offsets, axis.index));
    const auto is_dense = [](const auto& along) { return std::ranges::any_of(along, is_short); };
    for (int axis = static_cast<int>(tile.axes.size()) - 1; axis >= 0; --axis) {
      if (tile.axes[axis].kind == AxisKind::Sequential && !is_prefix_sum(tile)) continue;
      if (!may_step_together(tile, axis, axis, machine_)) continue;
      // Where the innermost axis is short or missing, the next may still fill vectors through shuffles.
      const bool is_next = axis + 1 == tile.axes.size() || (axis + 2 == tile.axes.size() && is_poor(tile.axes.back()));
      if (!is_dense(steps[axis]) && !is_next) continue;
      const double before = best_cycles_;
      try_axis(tile, axis, steps);
      if (best_cycles_ < before) try_more_sequences(tile, best_tiling_, axis);
    }
    if (reduces_) {
      consider(tile, with_register_tile(tile, {-1, wide_lanes_, plain(tile), {.across_lanes = true}}, machine_));
    }
    if (size_ < max_scalar_size || best_.loops.empty()) consider_scalar(tile);
  }

  /// Keeps the form if its estimate is below `margin` times the best so far.
  bool consider(const Node& tile, const Tiling& tiling, double margin = 0.99) {
    Tiling trial = tiling;
    trial.is_sketch = has_bounded_axis(tile);
    Block loops = build_nest(tile, trial, machine_);
    const double cycles = estimate_cycles(loops, machine_);
    if (cycles >= best_cycles_ * margin) return false;
    best_cycles_ = cycles;
    best_tiling_ = tiling;
    best_ = {std::move(loops), describe(tile, tiling)};
    sketched_ = trial.is_sketch ? std::optional(std::pair(tile, tiling)) : std::nullopt;
    return true;
  }

  /// For a last axis that was joined from rows of this width: as many vectors in a step as end with a row.
  void consider_whole_rows(const Node& tile, int64_t width) {
    constexpr int64_t most_vectors = 9;
    Tiling tiling{static_cast<int>(tile.axes.size()) - 1, wide_lanes_, plain(tile)};
    const int64_t vectors = width / std::gcd(width, tiling.lanes);
    tiling.unroll.back() = static_cast<int>(vectors);
    if (vectors <= most_vectors && size_ * vectors <= max_unrolled_expressions && !reduces_ &&
        full_lanes_ == wide_lanes_ && tile.axes.back().extent >= least_steps * vectors * tiling.lanes) {
      consider(tile, tiling);
    }
  }

  void consider_scalar(const Node& tile) {
    const Tiling scalar{-1, 1, plain(tile)};
    consider(tile, reduces_ ? with_register_tile(tile, scalar, machine_) : scalar);
    if (tile.axes.size() > 1) try_more_sequences(tile, scalar, static_cast<int>(tile.axes.size()) - 2);
  }

  [[nodiscard]] bool is_poor(const Axis& axis) const {
    return axis.extent < wide_lanes_ || axis.kind != AxisKind::Parallel;
  }
  [[nodiscard]] int lanes() const { return full_lanes_; }
  [[nodiscard]] int lanes_for(const Axis& axis) const {
    return static_cast<int>(std::min<uint64_t>(full_lanes_, std::bit_ceil<uint64_t>(most_points(axis))));
  }
  Choice take() {
    if (sketched_) best_.loops = build_nest(sketched_->first, sketched_->second, machine_);
    return std::move(best_);
  }

 private:
  static std::vector<int> plain(const Node& tile) { return std::vector<int>(tile.axes.size(), 1); }

  /// A math function or a warp is a long chain of operations, and several must be under way to keep the pipes busy.
  [[nodiscard]] int vectors_for_chains(const Axis& axis, int lanes) const {
    constexpr int registers_for_a_chain = 8;
    // With 16 registers even two chains spill, and enough of them to fill the pipes are then quickest.
    constexpr int spilling_chains = 4;
    const bool is_chain = calls_ > 0 || (is_chain_ && lanes == full_lanes_) ||
                          (warps_ && machine_.has_few_registers() && !machine_.has_masked_access);
    if (!is_chain || !machine_.has_caches || size_ >= max_scalar_size || lanes < wide_lanes_) return 1;
    const int chains = machine_.vector_registers > 16
                           ? machine_.vector_registers / registers_for_a_chain / std::max(calls_, 1)
                           : spilling_chains;
    int vectors = std::max(chains / (lanes / wide_lanes_), 1);
    while (vectors > 1 && axis.extent < least_steps * vectors * lanes) vectors /= 2;
    return vectors;
  }

  void try_axis(const Node& tile, int axis, const std::vector<std::vector<std::optional<int64_t>>>& steps) {
    std::vector<int> widths{lanes_for(tile.axes[axis])};
    // Running sums of bytes fill a vector with 16-bit terms.
    if (tile.axes[axis].kind == AxisKind::Sequential && joins_running_sums(tile, machine_) &&
        2 * wide_lanes_ < widths[0])
      widths.push_back(2 * wide_lanes_);
    if (wide_lanes_ < widths[0]) widths.push_back(wide_lanes_);
    const bool splits_pairs =
        tile.carries.empty() && std::ranges::count(steps[axis], 2) > std::ranges::count(steps[axis], 1);
    for (const int lanes : widths) {
      const double before = best_cycles_;
      Tiling base{axis, lanes, plain(tile)};
      // Without a loop, a small buffer can live in registers.
      const int64_t vectors = ceil_div(tile.points(), lanes);
      if (vectors <= 4 && tile.axes.size() == 1 && !has_bounded_axis(tile) && !reduces_ &&
          size_ * vectors < max_written_out_size) {
        base.unroll[axis] = static_cast<int>(vectors);
      }
      if (reduces_ && tile.carries.empty()) {
        consider(tile, with_register_tile(tile, base, machine_));
        continue;
      }
      if (base.unroll[axis] == 1 && tile.carries.empty())
        base.unroll[axis] = vectors_for_chains(tile.axes[axis], lanes);
      if (tile.axes[axis].kind == AxisKind::Sequential && joins_running_sums(tile, machine_)) {
        base.unroll[axis] = tile.axes[axis].extent >= least_steps * running_vectors * lanes ? running_vectors : 1;
      }
      consider(tile, base);
      if (const int bytes = bytes_of(tile.writes[0].tensor->element); splits_pairs && lanes * bytes > block_bytes) {
        const Tiling paired{axis, lanes, base.unroll, {}, bytes};
        if (consider(tile, paired) && shuffles_within_blocks(machine_)) base = paired;
      }
      for (int other = 0; other < tile.axes.size(); ++other) {
        if (other == axis || !may_step_together(tile, other, lanes > 1 ? axis : -1, machine_)) continue;
        try_unrolling(tile, base, other, steps[axis], steps[other]);
      }
      if (best_cycles_ < before) try_rows_of_pixels(tile);
    }
  }

  /// Where the best form deals the channels of pixels, a few rows may still share their work, or their lines of memory.
  void try_rows_of_pixels(const Node& tile) {
    constexpr int most_rows = 4;
    Tiling tiling = best_tiling_;
    const int last = static_cast<int>(tile.axes.size()) - 1;
    if (!machine_.has_caches || last < 2 || tiling.axis + 1 != last || tiling.unroll[last] == 1 ||
        !tile.carries.empty() || !may_step_together(tile, last - 2, tiling.axis, machine_)) {
      return;
    }
    for (int rows = 2; rows <= std::min<int64_t>(most_rows, tile.axes[last - 2].extent); rows *= 2) {
      tiling.unroll[last - 2] = rows;
      if (size_ * rows * tiling.unroll[last] > max_unrolled_expressions || !consider(tile, tiling, clear_gain)) return;
    }
  }

  /// Each step of a scan waits for the last, unless several sequences take turns.
  void try_more_sequences(const Node& tile, Tiling tiling, int axis) {
    constexpr int most_sequences = 4;
    if (tile.carries.empty() || reduces_ || !machine_.has_caches || tile.axes[axis].kind != AxisKind::Parallel ||
        !may_step_together(tile, axis, tiling.axis, machine_)) {
      return;
    }
    const int64_t most = std::min<int64_t>(most_sequences, tile.axes[axis].extent / tiling.lanes);
    const auto copies = [&] { return std::reduce(tiling.unroll.begin(), tiling.unroll.end(), 2U, std::multiplies()); };
    while (tiling.unroll[axis] < most && size_ * copies() <= max_unrolled_expressions) {
      tiling.unroll[axis] = static_cast<int>(std::min<int64_t>(int64_t{2} * tiling.unroll[axis], most));
      if (!consider(tile, tiling, clear_gain)) return;
    }
  }

  /// A transpose that takes half of a line may lose it before it returns for the rest. So a large and light one takes
  /// whole lines both ways.
  [[nodiscard]] int vectors_for_whole_lines(const Node& tile, const Tiling& tiling, const Axis& other) const {
    constexpr size_t max_light_size = 32;
    const int bytes = bytes_of(tile.writes[0].tensor->element);
    const bool halves_lines = machine_.has_caches && bytes >= 4 && 2 * tiling.lanes * bytes == machine_.line_bytes;
    const bool is_large = tile.writes[0].tensor->bytes() > machine_.near_bytes && !has_bounded_axis(tile) &&
                          other.extent >= 2 * tiling.lanes &&
                          tile.axes[tiling.axis].extent >= least_steps * 2 * tiling.lanes;
    return halves_lines && is_large && size_ < max_light_size && tile.carries.empty() ? 2 : 1;
  }

  /// Another axis is worth unrolling if it completes the vectors that this one crosses (a transpose), if it shares
  /// loads between neighbours (a stencil), or if it brings independent carries.
  void try_unrolling(const Node& tile, Tiling tiling, int other,
                     const std::vector<std::optional<int64_t>>& along_vector,
                     const std::vector<std::optional<int64_t>>& along_other) {
    bool transposes = false;
    for (size_t i = 0; i < along_vector.size(); ++i) {
      transposes = transposes || (is_short(along_other[i]) && along_vector[i] > along_other[i]);
    }
    const Axis& axis = tile.axes[other];
    const size_t max_size = machine_.has_few_registers() ? max_cramped_row_size : max_row_size;
    const bool is_row = other + 1 == tiling.axis && axis.kind == AxisKind::Parallel && size_ < max_size;
    std::vector<int> factors;
    if (transposes) factors = {tiling.lanes};
    if (is_row && !transposes) factors = {2, 4, 8};
    // The few rows of a pipeline's step share loads that lie further apart too.
    const bool has_few_rows = machine_.has_few_registers() && is_row && !transposes && axis.extent <= most_step_rows;
    if (has_few_rows) factors = {2, most_step_rows};
    // Rows of results that fall into one set of the cache must leave it a way for the operands.
    const int64_t pitch = along_other[0].value_or(0) * bytes_of(tile.writes[0].tensor->element);
    if (machine_.has_caches && !transposes && pitch > 0 && pitch % cpu::cache_way_bytes == 0) {
      std::erase_if(factors, [&](int rows) { return rows * cpu::cache_way_bytes >= machine_.near_bytes; });
    }
    if (axis.kind == AxisKind::Sequential && (reduces_ || !transposes)) return;
    if (const int vectors = transposes ? vectors_for_whole_lines(tile, tiling, axis) : 1; vectors > 1) {
      factors = {vectors * tiling.lanes};
      tiling.unroll[tiling.axis] = vectors;
    }
    const size_t registers = std::max(tiling.lanes * bytes_of(tile.writes[0].tensor->element) / machine_.vector_bytes,
                                      tiling.lanes / wide_lanes_);
    for (const int factor : factors) {
      tiling.unroll[other] = static_cast<int>(std::min<int64_t>(factor, axis.extent));
      if (size_ * tiling.unroll[other] > max_unrolled_expressions) break;
      if (transposes && registers > 1 && expanded_size_ * tiling.unroll[other] * registers > max_transposed_size) break;
      if (!consider(tile, tiling, has_few_rows ? 0.99 : clear_gain) && !has_few_rows) break;
    }
  }

  static std::string describe(const Node& tile, const Tiling& tiling) {
    std::string text = tiling.spread.across_lanes ? fmt::format("{} lanes along its reduction", tiling.lanes)
                       : tiling.axis < 0
                           ? "scalar"
                           : fmt::format("{} lanes along {}", tiling.lanes, tile.axes[tiling.axis].index->name);
    for (size_t a = 0; a < tile.axes.size(); ++a) {
      if (tiling.unroll[a] > 1) text += fmt::format(", {} unrolled by {}", tile.axes[a].index->name, tiling.unroll[a]);
    }
    return text;
  }

  const Machine& machine_;
  size_t expanded_size_;
  size_t size_ = 0;
  bool reduces_ = false;
  bool warps_ = false;
  bool is_chain_ = false;
  int calls_ = 0;       ///< Of math functions, at each point.
  int full_lanes_ = 1;  ///< Fills a vector with the narrowest type in memory.
  int wide_lanes_ = 1;  ///< Fills one with the widest type computed.
  Choice best_;
  Tiling best_tiling_;
  std::optional<std::pair<Node, Tiling>> sketched_;  ///< The best form, if its loops are only a sketch.
  double best_cycles_ = std::numeric_limits<double>::infinity();
};

/// Whether the points along this axis all add into different elements, wherever the data sends them.
bool keeps_writes_apart(const Node& tile, const Axis& axis) {
  const Expr& first = tile.writes[0].indices[0];
  const Linear form = linear_form(first);
  const auto hides_axis = [&](const auto& term) {
    return term.first != axis.index && depends_on(term.first, axis.index);
  };
  const int64_t stride = std::abs(form.coefficient(axis.index));
  return std::ranges::none_of(form.terms, hides_axis) && std::ranges::all_of(tile.writes, [&](const Write& write) {
           const std::optional<Wide> gap = as_integer(simplify(write.indices[0] - first));
           return gap && *gap >= 0 && *gap < stride;
         });
}

/// Gives each scalar store of a scatter a statement of its own, which becomes one instruction that adds to memory.
void add_one_at_a_time(Block& block) {
  Block result;
  for (Stmt& stmt : block) {
    for (Block* inner : blocks_of(stmt)) add_one_at_a_time(*inner);
    const auto* assign = std::get_if<Assign>(&stmt);
    const auto is_count = [](const Store& store) {
      return store.value->type.lanes == 1 && is_integer(store.value->type.scalar) && store.value->op == Op::Add &&
             std::ranges::count(find_all({store.value}, Op::Load), store.buffer,
                                [](const Expr& e) { return e->tensor; }) == 1;
    };
    if (assign == nullptr || !assign->sets.empty() || !std::ranges::all_of(assign->stores, is_count)) {
      result.push_back(std::move(stmt));
      continue;
    }
    for (const Store& store : assign->stores) result.emplace_back(Assign{{}, {store}, assign->location});
  }
  block = std::move(result);
}

/// Two points of a scatter may add into one element, so only those that cannot are computed together.
Choice scatter_form(const Node& tile, const Machine& machine) {
  constexpr int most_unrolled = 8;
  Search search(machine, tile);
  Tiling scalar{-1, 1, std::vector<int>(tile.axes.size(), 1)};
  const int last = static_cast<int>(tile.axes.size()) - 1;
  if (last >= 0 && keeps_writes_apart(tile, tile.axes[last])) {
    search.consider(tile, {last, search.lanes_for(tile.axes[last]), scalar.unroll});
  }
  if (last >= 0 && tile.axes[last].kind == AxisKind::Parallel && tile.axes[last].extent <= most_unrolled &&
      !is_bounded(tile.axes[last])) {
    scalar.unroll[last] = static_cast<int>(tile.axes[last].extent);
  }
  search.consider(tile, scalar);
  Choice choice = search.take();
  if (machine.has_caches) add_one_at_a_time(choice.loops);
  return choice;
}

/// Tries the tile as it is, and with its last two axes as one.
void explore_with_pixels(Search& search, const Node& flat, const Machine& machine) {
  const size_t outer = flat.axes.size() - 2;
  const int64_t width = flat.axes.size() > 1 && can_join(flat, outer) ? flat.axes.back().extent : 0;
  const bool has_pixels = width > 0 && width < search.lanes();
  const bool joins_inside = has_pixels && joins_cleanly(flat, outer, true);
  // Where every channel of a row of bytes does the same, nothing is gained by dealing them.
  const bool is_plain_row = joins_inside && machine.has_caches && !has_reduction(flat) &&
                            bytes_of(flat.writes[0].tensor->element) == 1 && flat.axes[outer].extent >= search.lanes();
  if (!is_plain_row) search.explore(flat);
  if (joins_inside || (has_pixels && search.lanes() % width == 0)) {
    search.explore(join_axes(flat, outer, 2));
  } else if (machine.has_caches && width % search.lanes() != 0 && !is_bounded(flat.axes[outer])) {
    search.consider_whole_rows(join_axes(flat, outer, 2), width);
  }
  if (joins_inside || flat.axes.empty() || !shuffles_within_blocks(machine) || has_reduction(flat)) return;
  if (const std::optional<Node> tabled = with_column_tables(has_pixels ? join_axes(flat, outer, 2) : flat, machine)) {
    const int axes = static_cast<int>(tabled->axes.size());
    search.consider(*tabled, {axes - 1, machine.vector_bytes, std::vector<int>(axes, 1)});
  }
}

Choice form_of_whole(const Node& tile, const Machine& machine) {
  Node flat = with_siblings_joined(flatten(with_sums_by_rows(tile)));
  if (std::ranges::any_of(flat.writes, &Write::accumulate)) return scatter_form(flat, machine);
  // The machines with caches are little-endian, and load from any address.
  if (machine.has_caches) {
    flat = with_expressions(flat, terms::with_word_loads(expressions(flat)));
    if (!flat.axes.empty()) {
      flat = with_expressions(flat, terms::with_fields_of_words(expressions(flat), flat.axes.back().index));
    }
  }
  while (flat.axes.size() > 1 && can_join(flat, flat.axes.size() - 2) &&
         joins_cleanly(flat, flat.axes.size() - 2, false)) {
    flat = join_axes(flat, flat.axes.size() - 2, 2);
  }
  if (machine.has_caches) flat = with_taps_joined(flat, machine);
  Search search(machine, flat);
  explore_with_pixels(search, flat, machine);
  Choice choice = search.take();
  if (shuffles_within_blocks(machine)) cut_taps_from_loads(choice.loops, machine);
  if (machine.has_caches) take_choices_out_of_loops(choice.loops);
  if (joins_running_sums(flat, machine)) join_statements(choice.loops);
  return choice;
}

bool goes_lane_by_lane(const Block& loops) {
  bool has_vectors = false;
  bool gathers = false;
  for_each_statement(loops, [&](const Stmt& stmt) {
    for (const Expr& e : postorder(expressions(stmt))) {
      has_vectors = has_vectors || e->type.lanes > 1;
      gathers = gathers || e->op == Op::Gather;
    }
  });
  return gathers || !has_vectors;
}

}  // namespace

Choice best_vector_form(const Node& tile, const Machine& machine) {
  Choice whole = form_of_whole(tile, machine);
  const std::vector<Node> parts = with_digits_apart(tile);
  if (parts.empty() || !goes_lane_by_lane(whole.loops)) return whole;
  Choice apart = form_of_whole(parts[0], machine);
  if (parts.size() > 1) append(apart.loops, form_of_whole(parts[1], machine).loops);
  return estimate_cycles(apart.loops, machine) < estimate_cycles(whole.loops, machine) ? apart : whole;
}

}  // namespace kc::simd
