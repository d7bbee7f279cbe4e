#include "machines/imax/cycles.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace kc::imax {
namespace {

// Read from csim's pipeline.
constexpr int cycles_per_row = 8;
constexpr int cycles_for_last_fold = 4;

// Fitted to conv-c2c's launch code on csim, whose host runs two cycles to one of the array.
constexpr int launch_start = 77;
constexpr int load_start = 75;
constexpr int per_joined_window = 19;
constexpr int drain_start = 115;
constexpr int per_window_check = 89;
constexpr int drain_scan_per_row = 15;
constexpr int configuration_per_row = 67;
constexpr double per_register = 6.1;
constexpr double per_address = 1.15;  ///< To put it into the write of all four of a unit.
constexpr int range_start = 23;
constexpr double per_range = 3.8, per_range_of_later_chip = 6.5, per_range_entry = 4.5;
constexpr int per_shared_range = 11;
constexpr int run_start = 24;

/// What a first run adds, by the same fit: about 108 cycles for each line of 64 bytes that comes from memory.
namespace cold {
constexpr int library_fill = 2450;
constexpr int library_write_back = 1340;
constexpr int table_per_row = 194;                  ///< The library's record of the windows, which CONF clears.
constexpr int table_per_entry = table_per_row / 2;  ///< The launch has just written its line.
constexpr int words_per_row = 210;
constexpr int drain_scan = 790;
constexpr int relaunch = 110, relaunch_per_writer = 64;
constexpr int registers = 137, per_register = 26;
constexpr int ranges = 35, per_range = 7, per_range_entry = 51, per_shared_range = 101;
constexpr int fills = 127, per_fill = 35;
constexpr int run = 36;
}  // namespace cold

int64_t times(double cycles, int64_t count) { return std::llround(cycles * static_cast<double>(count)); }

/// What the host goes through in a launch, counted over all chips.
struct Chores {
  int64_t bounds = 0;         ///< Written in RANGE.
  int64_t later_bounds = 0;   ///< Those of them that are not for chip 0.
  int64_t shared_bounds = 0;  ///< Written just before the run, for a prefetch or late drain in its window's partition.
  int64_t entries = 0;
  int64_t entries_of_chip_0 = 0;
  int64_t writers = 0;
  int64_t readers = 0;
  int64_t overlapped = 0;
};

Chores chores_of(const Executable& executable, const kc_state& state) {
  const auto is_overlapped = [](int flags) { return (flags & (kc_prefetches | kc_drains_late)) != 0; };
  const auto shares = [&](int flags) { return is_overlapped(flags) && executable.block.mapdist == 0; };
  Chores chores;
  for (const kc_range& range : executable.ranges) {
    if (range.flags & kc_scratch) continue;
    const int chips = range.flags & kc_per_chip ? executable.block.chips : 1;
    (shares(range.flags) ? chores.shared_bounds : chores.bounds) += chips;
    chores.later_bounds += shares(range.flags) ? 0 : chips - 1;
  }
  for (int i = 0; i < std::ssize(executable.entries); ++i) {
    const kc_held& held = state.held[state.current][i];
    if (held.flags & kc_scratch || executable.entries[i].twin != i) continue;
    chores.entries += !shares(held.flags);
    chores.entries_of_chip_0 += executable.entries[i].chip == 0;
    chores.writers += (held.flags & kc_writes) != 0;
    chores.readers += held.flags & kc_reads || (held.flags & kc_writes && held.source == kc_filled);
    chores.overlapped += is_overlapped(held.flags);
  }
  return chores;
}

void add_first_launch(Cycles& cycles, const Executable& executable, const Chores& chores) {
  cycles[Phase::Conf] += cold::words_per_row * executable.options.depth;
  cycles[Phase::Regv] += cold::registers + cold::per_register * executable.register_writes;
  cycles[Phase::Range] += cold::ranges + cold::per_range * chores.bounds + cold::per_range_entry * chores.entries;
  cycles[Phase::Load] += cold::fills + cold::per_fill * chores.readers;
  cycles[Phase::Exec] += cold::run + cold::per_shared_range * chores.shared_bounds;
}

/// The DMAs of a plan, each in the phase that makes it.
Cycles transfers_of(const kc_state& state) {
  Cycles cycles;
  for (int i = 0; i < state.transfer_count;) {
    const kc_transfer& first = state.transfers[i];
    int64_t bytes = first.bytes;
    int joined = 0;
    for (++i; i < state.transfer_count && state.transfers[i].joined; ++i, ++joined) bytes += state.transfers[i].bytes;
    constexpr Phase phases[] = {Phase::Drain, Phase::Load, Phase::Exec};
    cycles[phases[first.phase]] += transfer_cycles(bytes, first.to_host) + per_joined_window * joined;
    (first.to_host ? cycles.bytes_drained : cycles.bytes_loaded) += bytes;
  }
  return cycles;
}

}  // namespace

int64_t Cycles::total() const { return std::accumulate(phases.begin(), phases.end(), int64_t{0}); }

Cycles& Cycles::operator+=(const Cycles& more) {
  for (size_t i = 0; i < phases.size(); ++i) phases[i] += more.phases[i];
  launches += more.launches;
  iterations += more.iterations;
  bytes_loaded += more.bytes_loaded;
  bytes_drained += more.bytes_drained;
  return *this;
}

int64_t transfer_cycles(int64_t bytes, bool to_host) {
  return (to_host ? drain_start : load_start) + bytes / link_bytes_per_cycle;
}

int64_t window_check_cycles(int64_t windows) { return per_window_check * windows; }
int64_t drain_scan_cycles(int depth) { return drain_scan_per_row * depth + cold::drain_scan; }
int64_t configuration_cycles(int depth) { return configuration_per_row * depth; }
int64_t next_configuration_cycles(int depth) { return (configuration_per_row + cold::words_per_row) * depth; }
int64_t turn_cycles(int mapdist) { return cycles_per_row * mapdist + 4 + run_start; }
int64_t register_cycles(int64_t writes, int64_t addresses) {
  return times(per_register, writes) + times(per_address, addresses);
}
int64_t range_cycles(int64_t writes) { return times(per_range, writes); }

int64_t run_cycles(int64_t iterations, int rows, bool last_row_folds, int64_t overlapped_cycles) {
  const int64_t array =
      cycles_per_iteration * iterations + cycles_per_row * rows + (last_row_folds ? cycles_for_last_fold : 0);
  return std::max(array, overlapped_cycles) + run_start;
}

bool WarmCode::enter(Part part, const Executable* block) {
  unsigned& parts = parts_[block];
  return !(std::exchange(parts, parts | 1U << part) >> part & 1);
}

Cycles drain_cycles(const Executable& executable, const kc_state& state, WarmCode& warm) {
  Cycles cycles = transfers_of(state);
  if (state.transfer_count == 0) return cycles;
  cycles[Phase::Drain] += drain_scan_per_row * executable.options.depth + window_check_cycles(state.transfer_count);
  if (warm.enter(WarmCode::drain, &executable)) cycles[Phase::Drain] += cold::drain_scan;
  if (warm.enter(WarmCode::write_back)) cycles[Phase::Drain] += cold::library_write_back;
  return cycles;
}

Cycles launch_cycles(const Executable& executable, const kc_state& state, int64_t iterations, WarmCode& warm) {
  const Chores chores = chores_of(executable, state);
  const int depth = executable.options.depth;
  Cycles cycles = transfers_of(state);
  cycles.launches = 1;
  cycles.iterations = iterations;
  if (cycles[Phase::Drain] > 0 && warm.enter(WarmCode::write_back)) cycles[Phase::Drain] += cold::library_write_back;
  cycles[Phase::Drain] += launch_start + (state.configures ? 0 : window_check_cycles(chores.writers));
  cycles[Phase::Conf] = state.configures ? configuration_cycles(depth)
                        : state.turns    ? turn_cycles(executable.block.mapdist)
                                         : 0;
  cycles[Phase::Regv] = register_cycles(executable.register_writes, executable.address_registers);
  cycles[Phase::Range] = range_start + range_cycles(chores.bounds - chores.later_bounds) +
                         times(per_range_of_later_chip, chores.later_bounds) + times(per_range_entry, chores.entries);
  cycles[Phase::Load] += window_check_cycles(chores.readers);
  const int64_t overlapped = cycles[Phase::Exec] + window_check_cycles(chores.overlapped);
  cycles[Phase::Exec] = per_shared_range * chores.shared_bounds +
                        run_cycles(iterations, executable.rows, executable.last_row_folds, overlapped);
  if (warm.enter(WarmCode::launch, &executable)) add_first_launch(cycles, executable, chores);
  if (!state.configures && warm.enter(WarmCode::relaunch, &executable)) {
    cycles[Phase::Drain] += cold::relaunch + cold::relaunch_per_writer * chores.writers;
  }
  if (warm.enter(WarmCode::fill)) {
    cycles[Phase::Conf] +=
        std::max<int64_t>(cold::table_per_row * depth - cold::table_per_entry * chores.entries_of_chip_0, 0);
    cycles[Phase::Load] += cold::library_fill;
  }
  return cycles;
}

std::string to_string(const Cycles& cycles) {
  std::string text;
  for (size_t i = 0; i < cycles.phases.size(); ++i) {
    text += fmt::format("{}{} {}", i == 0 ? "" : ", ", phase_names[i], cycles.phases[i]);
  }
  return text;
}

}  // namespace kc::imax
