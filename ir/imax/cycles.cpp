#include "ir/imax/cycles.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kc::imax {
namespace {

// Read from csim's pipeline.
constexpr int cycles_per_iteration = 4;
constexpr int cycles_per_row = 8;
constexpr int cycles_for_last_fold = 4;

// Fitted to conv-c2c's launch code on csim, whose host runs two cycles to one of the array.
constexpr int load_start = 50;
constexpr int drain_start = 210;
constexpr double drain_per_byte = 0.034;
constexpr int per_window_check = 105;
constexpr int drain_scan_per_row = 38;
constexpr int configuration_per_row = 440;
constexpr double per_register = 7.5;
constexpr double per_range = 4.7;
constexpr int per_range_entry = 9;
constexpr int run_start = 36;
// The host's caches are cold in the first launch of a block.
constexpr int cold_load = 1600;
constexpr int cold_load_per_entry = 80;
constexpr int cold_per_register = 32;
constexpr int cold_range_per_entry = 60;

/// The DMAs of a plan, each in the phase that makes it.
Cycles transfers_of(const kc_state& state) {
  Cycles cycles;
  for (int i = 0; i < state.transfer_count;) {
    const kc_transfer& first = state.transfers[i];
    int64_t bytes = first.bytes;
    for (++i; i < state.transfer_count && state.transfers[i].joined; ++i) bytes += state.transfers[i].bytes;
    constexpr Phase phases[] = {Phase::Drain, Phase::Load, Phase::Exec};
    cycles[phases[first.phase]] += transfer_cycles(bytes, first.to_host);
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
  return to_host ? drain_start + std::llround(drain_per_byte * static_cast<double>(bytes))
                 : load_start + bytes / link_bytes_per_cycle;
}

int64_t window_check_cycles(int64_t windows) { return per_window_check * windows; }
int64_t drain_scan_cycles(int depth) { return drain_scan_per_row * depth; }
int64_t configuration_cycles(int depth) { return configuration_per_row * depth; }
int64_t turn_cycles(int mapdist) { return cycles_per_row * mapdist + 4 + run_start; }
int64_t register_cycles(int64_t writes) { return std::llround(per_register * static_cast<double>(writes)); }
int64_t range_cycles(int64_t writes) { return std::llround(per_range * static_cast<double>(writes)); }

int64_t run_cycles(int64_t iterations, int rows, bool last_row_folds, int64_t overlapped_cycles) {
  const int64_t array =
      cycles_per_iteration * iterations + cycles_per_row * rows + (last_row_folds ? cycles_for_last_fold : 0);
  return std::max(array, overlapped_cycles) + run_start;
}

Cycles drain_cycles(const Executable& executable, const kc_state& state) {
  Cycles cycles = transfers_of(state);
  if (state.transfer_count > 0) cycles[Phase::Drain] += drain_scan_cycles(executable.options.depth);
  return cycles;
}

Cycles launch_cycles(const Executable& executable, const kc_state& state, int64_t iterations) {
  Cycles cycles = transfers_of(state);
  cycles.launches = 1;
  cycles.iterations = iterations;
  int64_t bounds = 0, entries = 0;
  for (const kc_range& range : executable.ranges) {
    if (!(range.flags & kc_scratch)) bounds += range.flags & kc_per_chip ? executable.block.chips : 1;
  }
  for (int i = 0; i < std::ssize(executable.entries); ++i) {
    const kc_held& held = state.held[state.current][i];
    if (held.flags & kc_scratch || executable.entries[i].twin != i) continue;
    ++entries;
    if (held.flags & kc_writes && !state.configures) cycles[Phase::Drain] += per_window_check;
    if (held.flags & kc_reads || (held.flags & kc_writes && held.source == kc_filled))
      cycles[Phase::Load] += per_window_check;
    if (held.flags & (kc_prefetches | kc_drains_late)) cycles[Phase::Exec] += per_window_check;
  }
  cycles[Phase::Regv] = register_cycles(executable.register_writes);
  cycles[Phase::Range] = range_cycles(bounds) + per_range_entry * entries;
  cycles[Phase::Exec] = run_cycles(iterations, executable.rows, executable.last_row_folds, cycles[Phase::Exec]);
  if (state.turns) cycles[Phase::Conf] = turn_cycles(executable.block.mapdist);
  if (state.configures) {
    cycles[Phase::Conf] = configuration_cycles(executable.options.depth);
    cycles[Phase::Regv] += cold_per_register * executable.register_writes;
    cycles[Phase::Range] += cold_range_per_entry * entries;
    cycles[Phase::Load] += cold_load + cold_load_per_entry * entries;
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
