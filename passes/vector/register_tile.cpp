#include "passes/vector/register_tile.h"

#include <algorithm>
#include <limits>
#include <map>

#include "passes/cost.h"

namespace kc::simd {
namespace {

/// Independent additions that keep two pipes busy.
constexpr int chains_wanted = 8;
/// In scalar loads. Whole vectors often come from the next cache out, and scalars are used up a line at a time.
constexpr double vector_load_cost = 1.6;
constexpr size_t max_unrolled_axes = 3;
/// What comes before and after the reductions is unrolled with them, and has to be compiled too.
constexpr double max_unrolled_size = 2000;

/// The work of the innermost loop that depends on one set of axes.
struct Work {
  double arithmetic = 0;
  double loads = 0;
  double accumulators = 0;
};

class TileSearch {
 public:
  TileSearch(const Node& tile, const Tiling& tiling, const Machine& machine)
      : tiling_(tiling), registers_(machine.vector_registers) {
    for (int a = static_cast<int>(tile.axes.size()) - 1; a >= 0; --a) {
      const bool room = axes_.size() + (a > tiling.axis && tiling.axis >= 0 ? 1 : 0) < max_unrolled_axes;
      if (tile.axes[a].kind != AxisKind::Parallel || (!room && a != tiling.axis)) continue;
      axes_.insert(axes_.begin(), a);
      extents_.insert(extents_.begin(), ceil_div(tile.axes[a].extent, a == tiling.axis ? tiling.lanes : 1));
    }
    measure(tile, machine);
  }

  Tiling best() {
    std::vector<int> unroll;
    search(unroll);
    for (size_t i = 0; i < axes_.size(); ++i) tiling_.unroll[axes_[i]] = best_[i];
    tiling_.spread.ways = std::max(1, static_cast<int>(chains_wanted / total(best_, &Work::accumulators)));
    return tiling_;
  }

 private:
  void measure(const Node& tile, const Machine& machine) {
    const std::vector<Expr> roots = expressions(tile);
    const auto times = evaluations(roots);
    double hottest = 0;
    for (const Expr& e : find_all(roots, Op::Reduce)) hottest = std::max(hottest, times.at(e[3]));
    std::unordered_map<Expr, unsigned> masks;
    for (size_t i = 0; i < axes_.size(); ++i) masks[tile.axes[axes_[i]].index] = 1U << i;
    const auto vector_axis = std::ranges::find(axes_, tiling_.axis);
    for (const Expr& e : postorder(roots)) {
      unsigned mask = masks[e];
      for (const Expr& arg : e->args) mask |= masks[arg];
      masks[e] = mask;
      size_ += cost_of(e);
      if (times.at(e->op == Op::Reduce ? e[3] : e) < hottest) continue;
      const bool varies = vector_axis == axes_.end() || (mask >> (vector_axis - axes_.begin()) & 1) != 0;
      const double width = varies ? std::max(1, bytes_of(e->type.scalar) * tiling_.lanes / machine.vector_bytes) : 1;
      Work& work = work_[mask];
      if (e->op == Op::Reduce) {
        work.accumulators += width * (reduction_of(e) > Reduction::Any ? 3 : 1);
        work.arithmetic += e[3]->op == Op::Mul && machine.has_fma ? 0 : width;
      } else if (e->op == Op::Load) {
        work.loads += varies ? vector_load_cost * width : 1;
      } else {
        work.arithmetic += cost_of(e) * width;
      }
    }
  }

  [[nodiscard]] static double copies(unsigned mask, const std::vector<int>& unroll) {
    double count = 1;
    for (size_t i = 0; i < unroll.size(); ++i) count *= (mask >> i & 1) != 0 ? unroll[i] : 1;
    return count;
  }

  [[nodiscard]] double total(const std::vector<int>& unroll, double Work::* part) const {
    double sum = 0;
    for (const auto& [mask, work] : work_) sum += work.*part * copies(mask, unroll);
    return sum;
  }

  /// What does not depend on the outermost unrolled axis stays in registers while that axis goes by.
  [[nodiscard]] bool fits(const std::vector<int>& unroll) const {
    const auto outermost = std::ranges::find_if(unroll, [](int factor) { return factor > 1; }) - unroll.begin();
    if (outermost == unroll.size()) return true;
    double needed = total(unroll, &Work::accumulators) + 1;
    for (const auto& [mask, work] : work_) {
      const double temporaries = std::clamp(work.arithmetic - work.accumulators, 0.0, 4.0);
      needed += (mask >> outermost & 1) != 0
                    ? temporaries
                    : (work.loads > 1 ? work.loads / vector_load_cost : work.loads) * copies(mask, unroll);
    }
    return needed <= registers_ && size_ * copies(~0U, unroll) <= max_unrolled_size &&
           total(unroll, &Work::arithmetic) <= 16.0 * registers_;
  }

  /// The cycles of one step of the reduction over the whole tile, remainders included.
  [[nodiscard]] double cycles(const std::vector<int>& unroll) const {
    double sum = 0;
    for (unsigned remainders = 0; remainders < 1U << unroll.size(); ++remainders) {
      std::vector<int> shape = unroll;
      double count = 1;
      for (size_t i = 0; i < unroll.size(); ++i) {
        const bool is_remainder = (remainders >> i & 1) != 0;
        if (is_remainder) shape[i] = static_cast<int>(extents_[i] % unroll[i]);
        count *= static_cast<double>(is_remainder ? std::min(shape[i], 1) : extents_[i] / unroll[i]);
      }
      const double loads = total(shape, &Work::loads);
      sum += count * (std::max({total(shape, &Work::arithmetic), loads, 1.0 * chains_wanted}) + 0.2 * loads);
    }
    return sum;
  }

  void search(std::vector<int>& unroll) {
    if (unroll.size() == axes_.size()) {
      const double cost = fits(unroll) ? cycles(unroll) : best_cycles_;
      if (cost < best_cycles_ * 0.999) std::tie(best_, best_cycles_) = std::pair(unroll, cost);
      return;
    }
    // More rows than a cache has ways evict each other, but one long row is the best that a prefetcher can get.
    const bool lone_row = axes_.size() == 1 && axes_[0] == tiling_.axis;
    const int limit = registers_ > 32 ? 16 : lone_row ? registers_ : tiling_.spread.across_lanes ? 8 : 12;
    const int64_t most = std::min<int64_t>(extents_[unroll.size()], limit);
    for (unroll.push_back(1); unroll.back() <= most; ++unroll.back()) search(unroll);
    unroll.pop_back();
  }

  Tiling tiling_;
  int registers_;
  double size_ = 0;
  std::vector<int> axes_;
  std::vector<int64_t> extents_;  ///< In vectors, for the vector axis.
  std::map<unsigned, Work> work_;
  std::vector<int> best_;
  double best_cycles_ = std::numeric_limits<double>::infinity();
};

}  // namespace

Tiling with_register_tile(const Node& tile, const Tiling& tiling, const Machine& machine) {
  return TileSearch(tile, tiling, machine).best();
}

}  // namespace kc::simd
