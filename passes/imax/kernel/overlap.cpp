#include "passes/imax/kernel/overlap.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "passes/imax/kernel/motion.h"

namespace kc::imax::kernel {
namespace {

constexpr int64_t word_bytes = 4;
/// Every buffer starts on a multiple of this.
constexpr int64_t buffer_alignment = 8;

/// The vendor's library cannot force the fill of a window that prefetches. If a call's first top, or the second, which
/// it prefetches at once, were equal to the last top of the call before, it would keep that call's data. So the region
/// is widened, and made to start on a multiple of 8 in those two launches and 4 bytes off one in the last: no choice of
/// buffers makes those equal. Fails if it cannot.
bool tell_calls_apart(Region& region, const Launches& launches, Motion& motion) {
  // The last launch's top is often the greatest, which must then be off a multiple too.
  region.bytes += last_top(region, region.bytes) % buffer_alignment == 0 ? word_bytes : buffer_alignment;
  if (last_top(region, region.bytes) < 0 || !motion.is_known(region.top)) return false;
  Expr steps_left = integer(0);
  for (const Axis& loop : launches.loops) {
    if (launches.varies(region.top, loop)) steps_left = steps_left + (integer(loop.extent - 1) - loop.index);
  }
  const Expr offset = (integer(1) - minimum(steps_left, integer(1))) * word_bytes;
  const Expr moved_back = (region.top - offset) / buffer_alignment * buffer_alignment + offset;
  region.top = simplify(clamp(moved_back, 0, last_top(region, region.bytes)));
  for (int chip = 0; chip < launches.chip.extent; ++chip) {
    const auto excess = [&](int64_t launch) { return motion.at(region.top, launch, chip) % buffer_alignment; };
    if (excess(0) != 0 || excess(1) != 0 || excess(launches.count() - 1) != word_bytes) return false;
  }
  return true;
}

/// Gives the regions that `prepare` accepts the top of the launch `step` away as their other top. A transfer would
/// upset any other window that has the same bytes, so it takes all the regions of a tensor or none.
bool double_buffer(std::vector<Region>& regions, Launches& launches, int step,
                   const std::function<bool(Region&)>& prepare) {
  std::vector<Region> prepared = regions;
  std::set<TensorRef> refused;
  for (Region& region : prepared) {
    if (!refused.contains(region.tensor) && !prepare(region)) refused.insert(region.tensor);
  }
  ExprMap neighbour;
  for (size_t i = 0; i < regions.size(); ++i) {
    if (refused.contains(regions[i].tensor)) continue;
    if (neighbour.empty()) neighbour = launches.add_neighbour(step);
    regions[i] = prepared[i];
    regions[i].other_top = substitute(regions[i].top, neighbour);
  }
  return !neighbour.empty();
}

/// The vendor's library knows each region by the first of its units in its last row.
std::vector<Position> units_of_regions(const Block& block) {
  std::vector<Position> units(block.regions.size());
  for (const Instruction& one : block.instructions) {
    if (one.kind == Kind::Alu) continue;
    Position& unit = units[one.region];
    if (std::pair(one.unit.row, -one.unit.column) > std::pair(unit.row, -unit.column)) unit = one.unit;
  }
  return units;
}

}  // namespace

int64_t room_for_two(const std::set<int64_t>& steps, int64_t bytes, bool written, const Options& options) {
  auto room = std::max<int64_t>(options.lmm_bytes / columns, std::bit_ceil<uint64_t>(2 * bytes));
  const auto stays_apart = [&](int64_t step) {
    const auto apart = static_cast<int64_t>(floor_mod(step, room));
    return std::min(apart, room - apart) >= bytes || (!written && std::abs(step) < bytes);
  };
  while (room <= options.lmm_bytes && !std::ranges::all_of(steps, stays_apart)) room *= 2;
  return steps.empty() || room > options.lmm_bytes ? 0 : room;
}

bool drain_late(std::vector<Region>& regions, Launches& launches, const Options& options) {
  Motion motion(launches);
  return double_buffer(regions, launches, -1, [&](Region& region) {
    if (!region.written || region.has_gaps || !is_affine(region.top)) return false;
    region.room = room_for_two(motion.steps(region.top), region.bytes, true, options);
    return region.room > 0;
  });
}

bool prefetch(std::vector<Region>& regions, Launches& launches, const Options& options,
              std::span<const TensorRef> only) {
  // For tell_calls_apart, which widens a window and moves both it and the next, each by less than an alignment.
  constexpr int64_t margin = 3 * buffer_alignment;
  Motion motion(launches);
  return double_buffer(regions, launches, 1, [&](Region& region) {
    if (region.written || launches.changes(region.top) == 1 ||
        (!only.empty() && std::ranges::count(only, region.tensor) == 0))
      return false;
    region.room = room_for_two(motion.steps(region.top), region.bytes + margin, false, options);
    return region.room > 0 && tell_calls_apart(region, launches, motion);
  });
}

bool could_lose_transfer(const Block& block, const Launches& launches) {
  if (launches.count() == 1) return false;
  Motion motion(launches);
  const auto ever_ends_at = [&](const Region& region, const Expr& top) {
    const auto ends_there = [&](int64_t launch) {
      return motion.at(region.top, launch) + region.bytes == motion.at(top, launch);
    };
    return ends_there(0) || std::ranges::any_of(motion.launches_to_check(true), ends_there);
  };
  const auto move_together = [&](const Region& a, const Region& b) {
    return a.kept_from < 0 && b.kept_from < 0 && !a.other_top == !b.other_top && a.has_gaps == b.has_gaps &&
           launches.changes(a.top) == launches.changes(b.top);
  };
  const std::vector<Position> units = units_of_regions(block);
  for (size_t a = 0; a < units.size(); ++a) {
    for (size_t b = 0; b < units.size(); ++b) {
      const Region &upper = block.regions[a], &lower = block.regions[b];
      if (upper.tensor != lower.tensor || units[a].column != units[b].column) continue;
      const int next_row = units[a].row + 1;
      if (units[b].row == next_row && !move_together(upper, lower) && ever_ends_at(upper, lower.top)) return true;
      // Where the ring turns, a prefetch is a window of the row `mapdist` further down.
      const bool prefetches_there =
          block.mapdist > 0 && lower.is_prefetched() && units[b].row + block.mapdist == next_row;
      if (prefetches_there && ever_ends_at(upper, lower.other_top)) return true;
    }
  }
  return false;
}

}  // namespace kc::imax::kernel
