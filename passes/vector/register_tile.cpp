#include "passes/vector/register_tile.h"

#include <algorithm>
#include <limits>
#include <map>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "machines/cpu/products.h"
#include "passes/cost.h"
#include "passes/vector/pieces.h"

namespace kc::simd {
namespace {

constexpr size_t max_unrolled_axes = 3;
/// In instructions. What comes before and after the reductions is unrolled with them, and has to be compiled too.
constexpr double max_unrolled_size = 2000;
/// A loop with more arithmetic than this for each register has nothing left to gain from sharing loads.
constexpr double max_arithmetic_per_register = 16;
/// The registers that the intermediate values of one term are taken to need, at most.
constexpr double max_temporaries = 4;
/// A search, such as argmin, keeps the best value and its position.
constexpr int accumulators_of_search = 2;
/// A shorter axis whose bounds move is mostly a whole block.
constexpr int64_t least_varied_extent = 64;
/// A larger tile has to be quicker by more than rounding.
constexpr double clear_gain = 0.999;

/// A factor for each axis that may be unrolled, outermost first.
using Unrolling = std::vector<int>;
/// Some of those axes, as one bit each.
using AxisSet = unsigned;

bool contains(AxisSet set, size_t axis) { return (set >> axis & 1) != 0; }

/// How many times unrolling repeats what depends on these axes. The rest is shared.
double copies(AxisSet set, const Unrolling& unrolling) {
  double count = 1;
  for (size_t i = 0; i < unrolling.size(); ++i) count *= contains(set, i) ? unrolling[i] : 1;
  return count;
}

/// Whether the index picks a run-time stretch of a reduction's terms. Its points then share no loop.
bool numbers_parts(const Node& tile, const Expr& index) {
  return std::ranges::any_of(find_all(expressions(tile), Op::Reduce), [&](const Expr& e) {
    return std::ranges::any_of(find_all({e[2]}, Op::Mul), [&](const Expr& product) {
      return depends_on(product, index) && product[1]->op != Op::Const;
    });
  });
}

/// Whether the data gives each point of the axis a loop of its own, as it does the rows of a sparse matrix.
bool has_ragged_rows(const Node& tile, const Axis& axis) {
  const auto is_ragged = [&](const Expr& bound) { return bound->reads_memory && depends_on(bound, axis.index); };
  const std::vector<Expr> reductions = find_all(expressions(tile), Op::Reduce);
  return std::ranges::all_of(reductions, [&](const Expr& e) { return is_ragged(e[1]) || is_ragged(e[2]); });
}

/// Whether the rows along this axis of some operand all fall into one set of the first-level cache.
bool crowds_one_set(const Node& tile, const Axis& axis) {
  return std::ranges::any_of(find_all(expressions(tile), Op::Load), [&](const Expr& e) {
    const int64_t bytes = linear_form(e[0]).coefficient(axis.index) * bytes_of(e->tensor->element);
    return bytes != 0 && bytes % cpu::cache_way_bytes == 0;
  });
}

bool follows_a_counter(const Axis& axis) {
  return is_bounded(axis) && axis.extent >= least_varied_extent && !is_of_sizes(simplify(axis.end - axis.first));
}

/// Those that go into one accumulator, with the loops directly around this one.
double terms_in_nest(const Expr& inner, const std::vector<Expr>& reductions) {
  const auto outer = std::ranges::find_if(
      reductions, [&](const Expr& e) { return e[3] == inner && reduction_of(e) == reduction_of(inner); });
  return outer == reductions.end() ? expected_trips(inner) : expected_trips(inner) * terms_in_nest(*outer, reductions);
}

/// Whether each point of the axis reduces a short row of its own, so that a lane for each would take gathers.
bool has_short_rows(const Node& tile, const Tiling& tiling, const Machine& machine) {
  constexpr double most_vectors = 24;
  constexpr int64_t most_shuffled_stride = 4;
  const std::vector<Expr> reductions = find_all(expressions(tile), Op::Reduce);
  bool has_rows = false;
  for (const Expr& e : reductions) {
    if (e[3]->reduces) continue;
    if (tiling.lanes * bytes_of(e->type.scalar) != machine.vector_bytes || e[2]->reads_memory ||
        terms_in_nest(e, reductions) > most_vectors * tiling.lanes) {
      return false;
    }
    for (const Expr& access : find_all({e[3]}, Op::Load)) {
      if (!depends_on(access, e[0])) continue;
      const Linear offset = linear_form(access[0]);
      const Expr& index = tile.axes[tiling.axis].index;
      const int64_t stride = std::abs(offset.coefficient(index));
      if (offset.coefficient(e[0]) != 1 || (stride > 0 && stride <= most_shuffled_stride)) return false;
      has_rows = has_rows || depends_on(access, index);
    }
  }
  return has_rows;
}

/// What one axis may be unrolled by.
struct Factors {
  int64_t most = std::numeric_limits<int>::max();
  bool doubles = false;  ///< Only powers of two.
};

/// Of one step of the innermost reduction.
struct Work {
  double arithmetic = 0;    ///< In instructions.
  double loads = 0;         ///< In scalar loads.
  double accumulators = 0;  ///< In registers.
};

class RegisterTileSearch {
 public:
  RegisterTileSearch(const Node& tile, const Tiling& tiling, const Machine& machine)
      : tile_(tile), tiling_(tiling), machine_(machine), costs_(machine.vector_costs) {
    choose_axes(tile);
    count_work(tile);
  }

  Tiling best() && {
    try_all({});
    for (size_t i = 0; i < axes_.size(); ++i) tiling_.unroll[axes_[i]] = best_[i];
    // With too few accumulators to keep the pipes busy, each sum gets several that take turns.
    tiling_.spread.ways = std::max(1, static_cast<int>(sums_in_flight(machine_) / unrolled(best_).accumulators));
    return tiling_;
  }

 private:
  /// The vector axis, and the innermost of the other parallel axes.
  void choose_axes(const Node& tile) {
    size_t others_left = max_unrolled_axes - (tiling_.axis >= 0 ? 1 : 0);
    for (int a = static_cast<int>(tile.axes.size()) - 1; a >= 0; --a) {
      const bool is_vector_axis = a == tiling_.axis;
      if (tile.axes[a].kind != AxisKind::Parallel || (!is_vector_axis && others_left == 0)) continue;
      if (!may_step_together(tile, a, tiling_.lanes > 1 ? tiling_.axis : -1, machine_)) continue;
      if (!is_vector_axis && numbers_parts(tile, tile.axes[a].index)) continue;
      if (!is_vector_axis && has_ragged_rows(tile, tile.axes[a])) continue;
      if (!is_vector_axis) --others_left;
      axes_.insert(axes_.begin(), a);
      extents_.insert(extents_.begin(), ceil_div(tile.axes[a].extent, is_vector_axis ? tiling_.lanes : 1));
      factors_.insert(factors_.begin(), factors_for(tile, tile.axes[a], is_vector_axis));
    }
  }

  [[nodiscard]] Factors factors_for(const Node& tile, const Axis& axis, bool is_vector_axis) const {
    if (!machine_.has_caches) return {};
    // What a row of any length leaves over is taken by tiles of half the width, and half of that.
    if (is_vector_axis) return {.doubles = is_bounded(axis) && !machine_.has_masked_access};
    // One way of the cache is left for the other operands.
    const int64_t ways = std::max<int64_t>(machine_.near_bytes / cpu::cache_way_bytes - 1, 1);
    return crowds_one_set(tile, axis) ? Factors{ways} : Factors();
  }

  /// Sorts the work of the innermost reduction by the axes that it depends on.
  void count_work(const Node& tile) {
    const std::vector<Expr> roots = expressions(tile);
    const auto times = evaluations(roots);
    const auto term_of = [](const Expr& e) { return e->op == Op::Reduce ? e[3] : e; };
    double innermost_times = 0;
    for (const Expr& e : find_all(roots, Op::Reduce)) innermost_times = std::max(innermost_times, times.at(term_of(e)));

    std::unordered_map<Expr, AxisSet> axes_of;
    for (size_t i = 0; i < axes_.size(); ++i) axes_of[tile.axes[axes_[i]].index] = 1U << i;
    const size_t vector_axis = std::ranges::find(axes_, tiling_.axis) - axes_.begin();
    for (const Expr& e : postorder(roots)) {
      AxisSet& set = axes_of[e];
      for (const Expr& arg : e->args) set |= axes_of.at(arg);
      size_ += cost_of(e);
      if (times.at(term_of(e)) < innermost_times) continue;
      // Without a vector axis, the lanes lie along the reduction, and everything in it is a vector.
      const bool is_vector = vector_axis == axes_.size() || contains(set, vector_axis);
      add_work(e, is_vector, work_[e->op == Op::Load && is_vector ? set & ~shared_along(e, tile, times) : set]);
    }
  }

  /// The rows along which the next result finds this vector among its own loads, so that only the first loads it.
  [[nodiscard]] AxisSet shared_along(const Expr& load, const Node& tile,
                                     const std::unordered_map<Expr, double>& body) const {
    for (size_t i = 0; i < axes_.size(); ++i) {
      const Expr& index = tile.axes[axes_[i]].index;
      if (axes_[i] == tiling_.axis || !depends_on(load, index)) continue;
      if (body.contains(simplify(load, {{index, index + 1}}))) return 1U << i;
    }
    return 0;
  }

  void add_work(const Expr& e, bool is_vector, Work& work) const {
    const int bytes = bytes_of(e->type.scalar) * tiling_.lanes;
    const double registers = is_vector ? std::max(1, bytes / machine_.vector_bytes) : 1;
    if (e->op == Op::Reduce) {
      work.accumulators += registers * (reduction_of(e) > Reduction::Any ? accumulators_of_search : 1);
      const bool joins_product =
          (e[3]->op == Op::Mul && machine_.has_fma) || e[3]->op == Op::DotMixedBytes || e[3]->op == Op::DotSignedBytes;
      work.arithmetic += joins_product ? 0 : registers;
    } else if (e->op == Op::Load) {
      work.loads += is_vector ? costs_.streamed_load * registers : 1;
    } else {
      work.arithmetic += cost_of(e) * registers;
    }
  }

  [[nodiscard]] Work unrolled(const Unrolling& unrolling) const {
    Work sum;
    for (const auto& [set, work] : work_) {
      const double count = copies(set, unrolling);
      sum.arithmetic += work.arithmetic * count;
      sum.loads += work.loads * count;
      sum.accumulators += work.accumulators * count;
    }
    return sum;
  }

  /// A step goes along the outermost unrolled axis. What does not depend on that axis is loaded first and held, as the
  /// two vectors of b are in the header's example. The rest passes through a few temporaries.
  [[nodiscard]] bool fits(const Unrolling& unrolling) const {
    const size_t outermost = std::ranges::find_if(unrolling, [](int factor) { return factor > 1; }) - unrolling.begin();
    if (outermost == unrolling.size()) return true;
    const Work all = unrolled(unrolling);
    double registers = all.accumulators + 1;  // And the operand that is passing.
    for (const auto& [set, work] : work_) {
      const double operands = work.loads > 1 ? work.loads / costs_.streamed_load : work.loads;
      const double temporaries = std::clamp(work.arithmetic - work.accumulators, 0.0, max_temporaries);
      registers += contains(set, outermost) ? temporaries : operands * copies(set, unrolling);
    }
    return registers <= machine_.vector_registers && size_ * copies(~AxisSet{0}, unrolling) <= max_unrolled_size &&
           all.arithmetic <= max_arithmetic_per_register * machine_.vector_registers;
  }

  /// One step takes as long as its arithmetic, its loads or the wait for the last step's sums, in instructions.
  [[nodiscard]] double step_time(const Unrolling& unrolling) const {
    const Work work = unrolled(unrolling);
    return std::max({work.arithmetic, work.loads, sums_in_flight(machine_)}) + costs_.load_issue * work.loads;
  }

  /// One step for every result. Where a factor does not divide its axis, smaller register tiles take the remainder.
  [[nodiscard]] double total_time(const Unrolling& unrolling) const {
    double time = 0;
    for (AxisSet at_edge = 0; at_edge < 1U << unrolling.size(); ++at_edge) {
      Unrolling shape = unrolling;
      double count = 1;
      for (size_t i = 0; i < unrolling.size(); ++i) {
        const auto left = static_cast<int>(extents_[i] % unrolling[i]);
        const bool repeats = axes_[i] != tiling_.axis && ends_with_whole_tile(tile_.axes[axes_[i]], unrolling[i]);
        if (contains(at_edge, i) && !repeats) shape[i] = left;
        // The side of a triangle has many lengths, so its last tile repeats half of its rows on average.
        const double edges = repeats && follows_a_counter(tile_.axes[axes_[i]])
                                 ? (left + (unrolling[i] - 1) / 2.0) / unrolling[i]
                                 : std::min(left, 1);
        const int64_t whole = extents_[i] / unrolling[i];
        count *= contains(at_edge, i) ? edges : static_cast<double>(whole);
      }
      time += count * step_time(shape);
    }
    return time;
  }

  [[nodiscard]] int largest_factor() const {
    if (axes_.size() == 1 && axes_[0] == tiling_.axis) return costs_.most_lone_row_vectors;
    return tiling_.spread.across_lanes ? costs_.most_dot_product_rows : costs_.most_rows;
  }

  /// Every unrolling that starts with these factors.
  void try_all(Unrolling unrolling) {
    if (unrolling.size() < axes_.size()) {
      const Factors factors = factors_[unrolling.size()];
      const auto most = std::min<int64_t>({extents_[unrolling.size()], largest_factor(), factors.most});
      for (unrolling.push_back(1); unrolling.back() <= most;
           unrolling.back() += factors.doubles ? unrolling.back() : 1) {
        try_all(unrolling);
      }
    } else if (fits(unrolling)) {
      const double time = total_time(unrolling);
      if (time < best_time_ * clear_gain) std::tie(best_, best_time_) = std::pair(unrolling, time);
    }
  }

  const Node& tile_;
  Tiling tiling_;
  const Machine& machine_;
  const VectorCosts& costs_;
  std::vector<int> axes_;         ///< Those of the tile that may be unrolled.
  std::vector<int64_t> extents_;  ///< In vectors, for the vector axis.
  std::vector<Factors> factors_;
  std::map<AxisSet, Work> work_;
  double size_ = 0;  ///< The instructions of one result, inside and outside its reductions.
  Unrolling best_;
  double best_time_ = std::numeric_limits<double>::infinity();
};

}  // namespace

double sums_in_flight(const Machine& machine) {
  return machine.vector_costs.latency * machine.vector_costs.float_pipes;
}

Tiling with_register_tile(const Node& tile, const Tiling& tiling, const Machine& machine) {
  if (!machine.has_caches || tiling.axis < 0 || !has_short_rows(tile, tiling, machine)) {
    return RegisterTileSearch(tile, tiling, machine).best();
  }
  Tiling by_rows = tiling;
  by_rows.spread = {.across_lanes = true,
                    .ways = std::max(static_cast<int>(sums_in_flight(machine)) / tiling.lanes, 1)};
  return by_rows;
}

}  // namespace kc::simd
