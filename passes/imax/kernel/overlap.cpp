#include "passes/imax/kernel/overlap.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <numeric>
#include <set>

#include "ir/simplify.h"
#include "passes/imax/kernel/regions.h"

namespace kc::imax::kernel {
namespace {

int64_t last_top(const Region& region, int64_t bytes) { return round_up(region.tensor->bytes(), 4) - bytes; }

std::vector<int64_t> later_launches(const Launches& launches) {
  std::vector<int64_t> numbers(launches.count() - 1);
  std::iota(numbers.begin(), numbers.end(), 1);
  return numbers;
}

/// The launches in which each counter is 0, 1 or at its end, but for the first. An affine top makes all its steps in
/// them.
std::vector<int64_t> telling_launches(const Launches& launches) {
  std::set<int64_t> numbers{0};
  for (const Axis& loop : launches.loops) {
    for (const int64_t outer : std::exchange(numbers, {})) {
      for (const int64_t counter : {int64_t{0}, int64_t{1}, loop.extent - 1}) {
        numbers.insert(outer * loop.extent + counter);
      }
    }
  }
  return {std::next(numbers.begin()), numbers.end()};
}

/// Works out the tops of the launches.
class Walker {
 public:
  explicit Walker(const Launches& launches) : launches_(launches) {}

  int64_t at(const Expr& top, int64_t launch, int chip = 0) {
    const auto [entry, added] = variables_.try_emplace({launch, chip});
    if (added) entry->second = launches_.variables_at(launch, chip);
    return evaluate(top, entry->second);
  }

  /// Whether it depends on the launch and the chip alone, and not on data or on a loop around the node.
  bool knows(const Expr& top) {
    std::ignore = at(top, 0);
    const auto is_own = [&](const Expr& variable) { return variables_.begin()->second.contains(variable); };
    return !top->reads_memory && std::ranges::all_of(find_all({top}, Op::Var), is_own);
  }

  /// Every distance that the top moves from one launch to the next. None if there is no telling.
  const std::set<int64_t>& steps(const Expr& top) {
    const auto [entry, added] = steps_.try_emplace(linear_form(top).terms);
    const bool affine = is_affine(top);
    if (!added || (!affine && (!knows(top) || launches_.count() > most_checked_launches))) return entry->second;
    const std::vector<int64_t> numbers = affine ? telling_launches(launches_) : later_launches(launches_);
    for (int chip = 0; chip < (affine ? 1 : launches_.chip.extent); ++chip) {
      for (const int64_t launch : numbers) entry->second.insert(at(top, launch, chip) - at(top, launch - 1, chip));
    }
    return entry->second;
  }

 private:
  const Launches& launches_;
  std::map<std::pair<int64_t, int>, Variables> variables_;
  std::map<decltype(Linear::terms), std::set<int64_t>> steps_;
};

/// The least partition in which a window never meets the last launch's, or 0. An LMM's index is the address modulo its
/// partition, so what stays apart in one does so in the larger ones. Inputs may overlap at the same addresses.
int64_t room_for_two(const std::set<int64_t>& steps, int64_t bytes, bool written, const Options& options) {
  auto room = std::max<int64_t>(options.lmm_bytes / columns, std::bit_ceil<uint64_t>(2 * bytes));
  const auto stays_apart = [&](int64_t step) {
    const auto apart = static_cast<int64_t>(floor_mod(step, room));
    return std::min(apart, room - apart) >= bytes || (!written && std::abs(step) < bytes);
  };
  while (room <= options.lmm_bytes && !std::ranges::all_of(steps, stays_apart)) room *= 2;
  return steps.empty() || room > options.lmm_bytes ? 0 : room;
}

/// The vendor's library cannot force a window that prefetches, so a call's first launch would take what the last call
/// left if the tops were equal. They never are: buffers start on a multiple of 8, and so does this region in the first
/// launch, but in the last it starts 4 bytes off one. Fails if the region cannot be made so, or has no room.
bool make_safe_to_prefetch(Region& region, const Launches& launches, Walker& walker, const Options& options) {
  constexpr int most_added = 8;
  const std::set<int64_t>& steps = walker.steps(region.top);
  region.room = room_for_two(steps, region.bytes + 3 * most_added, false, options);
  region.bytes += last_top(region, region.bytes) % 8 == 0 ? 4 : most_added;
  if (region.room == 0 || last_top(region, region.bytes) < 0 || !walker.knows(region.top)) return false;
  Expr counters = integer(0);
  for (const Axis& loop : launches.loops) {
    if (launches.varies(region.top, loop)) counters = counters + loop.index;
  }
  const Expr offset = minimum(counters, integer(1)) * 4;
  region.top = simplify(clamp((region.top - offset) / 8 * 8 + offset, 0, last_top(region, region.bytes)));
  for (int chip = 0; chip < launches.chip.extent; ++chip) {
    if (walker.at(region.top, 0, chip) % 8 != 0 || walker.at(region.top, launches.count() - 1, chip) % 8 != 4) {
      return false;
    }
  }
  return true;
}

/// Gives the regions that `prepare` accepts the top of the launch `step` away as their other top. A transfer would
/// upset any other window that has the same bytes, so it takes all the regions of a tensor or none.
bool overlap_in_partitions(std::vector<Region>& regions, Launches& launches, int step,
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

/// Finds the regions that lie about where others lay in the launch before, and widens them until they do so exactly.
class LineKeeper {
 public:
  LineKeeper(std::vector<Region>& regions, const Launches& launches, Walker& walker)
      : regions_(regions), walker_(walker), sweep_(launches.loops.back().extent), sweeps_(launches.count() / sweep_) {}

  void run(const Options& options) {
    std::vector<bool> is_taken(regions_.size());
    std::vector<int> sources(regions_.size(), -1);
    for (size_t i = 0; i < regions_.size(); ++i) {
      for (size_t other = 0; other < regions_.size() && sources[i] < 0; ++other) {
        if (other == i || is_taken[other] || !follows(regions_[i], regions_[other])) continue;
        sources[i] = static_cast<int>(other);
        is_taken[other] = true;
      }
    }
    for (int first = 0; first < std::ssize(regions_); ++first) {
      if (is_taken[first] || sources[first] < 0) continue;
      std::vector<int> chain;
      for (int index = first; index >= 0; index = sources[index]) chain.push_back(index);
      align(chain, options);
    }
  }

 private:
  /// In a launch halfway through the innermost loop, or `later` than that.
  int64_t top_of(const Region& region, int later = 0) { return walker_.at(region.top, (sweep_ - 1) / 2 + later); }

  bool follows(const Region& region, const Region& source) {
    if (region.written || region.tensor != source.tensor) return false;
    const int64_t start = top_of(region, 1) - top_of(source), end = start + region.bytes - source.bytes;
    return 3 * (std::abs(start) + std::abs(end)) <= std::max(region.bytes, source.bytes);
  }

  /// Each region of the chain is kept from the next.
  void align(const std::vector<int>& chain, const Options& options) {
    std::vector<int64_t> leads{0};
    for (size_t i = 1; i < chain.size(); ++i) {
      leads.push_back(leads.back() + top_of(regions_[chain[i]]) - top_of(regions_[chain[i - 1]], 1));
    }
    const int64_t least = std::ranges::min(leads);
    int64_t bytes = 0;
    for (size_t i = 0; i < chain.size(); ++i) bytes = std::max(bytes, leads[i] - least + regions_[chain[i]].bytes);
    if (bytes > options.lmm_bytes || last_top(regions_[chain[0]], bytes) < 0) return;
    for (size_t i = 0; i < chain.size(); ++i) {
      Region& region = regions_[chain[i]];
      region.top = simplify(clamp(region.top - (leads[i] - least), 0, last_top(region, bytes)));
      region.bytes = region.room = bytes;
    }
    for (size_t i = 0; i + 1 < chain.size(); ++i) {
      Region& region = regions_[chain[i]];
      const auto misses = [&](int64_t launch) {
        return walker_.at(region.top, launch) != walker_.at(regions_[chain[i + 1]].top, launch - 1);
      };
      // Besides the start of a sweep, only a border or a remainder is out of step.
      region.waits = sweeps_ * std::min<int64_t>(sweep_, 1 + misses(1) + misses(sweep_ - 1));
      region.kept_from = chain[i + 1];
    }
  }

  std::vector<Region>& regions_;
  Walker& walker_;
  int64_t sweep_;
  int64_t sweeps_;
};

/// A remainder is the last launch of the innermost loop, whose tiles may have moved back.
enum class Meeting { Never, AtRemainder, Elsewhere };

/// Where regions meet those that the launch before used. A transfer reaches every unit whose window has the address, so
/// it cannot go on beside a launch that uses the same bytes.
Meeting find_meetings(const std::vector<Region>& transferred, const std::vector<Region>& used, const Launches& launches,
                      Walker& walker) {
  const int64_t sweep = launches.loops.back().extent;
  const bool affine = move_alike(used);
  if (!affine && launches.count() > most_checked_launches) return Meeting::Elsewhere;
  Meeting found = Meeting::Never;
  for (const int64_t launch : affine ? telling_launches(launches) : later_launches(launches)) {
    std::map<const Tensor*, std::map<int64_t, int64_t>> ends_by_top;
    for (int chip = 0; chip < launches.chip.extent; ++chip) {
      for (const Region& region : used) {
        const int64_t top = walker.at(region.top, launch - 1, chip);
        int64_t& end = ends_by_top[region.tensor.get()][top];
        end = std::max(end, top + region.bytes);
      }
    }
    for (int chip = 0; chip < launches.chip.extent; ++chip) {
      for (const Region& region : transferred) {
        const int64_t top = walker.at(region.top, launch, chip);
        const auto meets = [&](const auto& other) { return other.first < top + region.bytes && top < other.second; };
        if (std::ranges::none_of(ends_by_top[region.tensor.get()], meets)) continue;
        if (launch % sweep != sweep - 1) return Meeting::Elsewhere;
        found = Meeting::AtRemainder;
      }
    }
  }
  return found;
}

/// In a block that turns, drains the written regions late, or prefetches the others that are not kept.
bool overlap_beside_turn(std::vector<Region>& regions, Launches& launches, bool written, Walker& walker) {
  const auto is_transferred = [&](const Region& region) { return region.written == written && region.kept_from < 0; };
  std::vector<Region> transferred = regions, used = regions;
  std::erase_if(transferred, std::not_fn(is_transferred));
  std::erase_if(used, [&](const Region& region) { return region.written != written; });
  const Meeting meeting = find_meetings(transferred, used, launches, walker);
  if (meeting == Meeting::Elsewhere) return false;
  // The first launch has nothing to drain. It is forced, and then the vendor's library skips a prefetch yet counts on
  // it.
  const auto either = [](const Expr& a, const Expr& b, int64_t value) {
    return make(Op::Or, {a, equal(b, integer(value))});
  };
  Expr skips = equal(launches.number(), integer(0));
  if (!written) skips = either(skips, launches.number(), launches.count() - 1);
  const Axis inner = launches.loops.back();
  if (meeting == Meeting::AtRemainder) skips = either(skips, inner.index, inner.extent - (written ? 1 : 2));
  const int64_t waits = (written ? 1 : 2) + (meeting == Meeting::AtRemainder ? launches.count() / inner.extent : 0);
  const ExprMap neighbour = launches.add_neighbour(written ? -1 : 1);
  for (Region& region : regions) {
    if (!is_transferred(region)) continue;
    region.other_top = substitute(region.top, neighbour);
    region.skips_other = skips;
    region.waits = std::min(waits, launches.count());
  }
  return true;
}

}  // namespace

bool drain_late(std::vector<Region>& regions, Launches& launches, const Options& options) {
  Walker walker(launches);
  return overlap_in_partitions(regions, launches, -1, [&](Region& region) {
    if (!region.written || region.has_gaps || !is_affine(region.top)) return false;
    region.room = room_for_two(walker.steps(region.top), region.bytes, true, options);
    return region.room > 0;
  });
}

bool prefetch(std::vector<Region>& regions, Launches& launches, const Options& options) {
  Walker walker(launches);
  return overlap_in_partitions(regions, launches, 1, [&](Region& region) {
    return !region.written && launches.changes(region.top) > 1 &&
           make_safe_to_prefetch(region, launches, walker, options);
  });
}

bool turn_ring(std::vector<Region>& regions, Launches& launches, bool prefetches, const Options& options) {
  const auto can_turn = [&](const Region& region) {
    return launches.changes(region.top) == launches.count() &&
           (!region.written || (!region.has_gaps && is_affine(region.top)));
  };
  if (launches.count() <= 2 || !std::ranges::all_of(regions, can_turn) ||
      std::ranges::all_of(regions, &Region::written)) {
    return false;
  }
  Walker walker(launches);
  LineKeeper(regions, launches, walker).run(options);
  // The ring turns only if the first window that is read has moved, and any may come first.
  const auto always_moves = [&](const Region& region) {
    const std::set<int64_t>& steps = walker.steps(region.top);
    return !steps.empty() && !steps.contains(0);
  };
  const bool keeps_any = std::ranges::any_of(regions, [](const Region& region) { return region.kept_from >= 0; });
  if ((!prefetches && !keeps_any) || !std::ranges::all_of(regions, always_moves)) return false;
  return overlap_beside_turn(regions, launches, true, walker) &&
         (!prefetches || overlap_beside_turn(regions, launches, false, walker));
}

bool could_lose_transfer(const Block& block, const Launches& launches) {
  if (launches.count() == 1) return false;
  // It knows a window by the first of its units in its last row.
  std::vector<Position> places(block.regions.size());
  for (const Instruction& one : block.instructions) {
    if (one.kind == Kind::Alu) continue;
    Position& place = places[one.region];
    if (std::pair(one.unit.row, -one.unit.column) > std::pair(place.row, -place.column)) place = one.unit;
  }
  Walker walker(launches);
  const auto adjoins = [&](const Region& upper, const Expr& top) {
    std::vector<int64_t> numbers = telling_launches(launches);
    numbers.push_back(0);
    return std::ranges::any_of(
        numbers, [&](int64_t launch) { return walker.at(upper.top, launch) + upper.bytes == walker.at(top, launch); });
  };
  const auto move_together = [&](const Region& a, const Region& b) {
    return a.kept_from < 0 && b.kept_from < 0 && !a.other_top == !b.other_top && a.has_gaps == b.has_gaps &&
           launches.changes(a.top) == launches.changes(b.top);
  };
  for (size_t a = 0; a < places.size(); ++a) {
    for (size_t b = 0; b < places.size(); ++b) {
      const Region &upper = block.regions[a], &lower = block.regions[b];
      const int gap = places[b].row - places[a].row - 1;
      if (upper.tensor != lower.tensor || places[a].column != places[b].column) continue;
      if (gap == 0 && !move_together(upper, lower) && adjoins(upper, lower.top)) return true;
      if (block.mapdist > 0 && gap == -block.mapdist && lower.is_prefetched() && adjoins(upper, lower.other_top)) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace kc::imax::kernel
