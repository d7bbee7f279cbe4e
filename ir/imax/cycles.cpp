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

// Fitted to csim, whose host runs two cycles to one of the array.
constexpr double load_start = 300;
constexpr double load_per_byte = 0.25;
constexpr double drain_start = 500;
constexpr double drain_per_byte = 0.5;
constexpr double configuration_per_row = 440;
constexpr double per_register = 25;
constexpr double per_range = 25;
constexpr double run_start = 50;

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
  const auto size = static_cast<double>(bytes);
  return std::llround(to_host ? drain_start + drain_per_byte * size : load_start + load_per_byte * size);
}

double link_bytes_per_cycle() { return 1 / load_per_byte; }
double iterations_per_cycle() { return 1.0 / cycles_per_iteration; }

int64_t configuration_cycles(int depth) { return std::llround(configuration_per_row * depth); }
int64_t turn_cycles(int mapdist) { return cycles_per_row * mapdist + 4 + std::llround(run_start); }
int64_t register_cycles(int64_t writes) { return std::llround(per_register * static_cast<double>(writes)); }
int64_t range_cycles(int64_t writes) { return std::llround(per_range * static_cast<double>(writes)); }

int64_t run_cycles(int64_t iterations, int rows, bool last_row_folds, int64_t overlapped_cycles) {
  const int64_t array =
      cycles_per_iteration * iterations + cycles_per_row * rows + (last_row_folds ? cycles_for_last_fold : 0);
  return std::max(array, overlapped_cycles) + std::llround(run_start);
}

Cycles drain_cycles(const kc_state& state) {
  Cycles cycles;
  for (int i = 0; i < state.transfer_count;) {
    const kc_transfer& first = state.transfers[i];
    int64_t bytes = first.bytes;
    while (++i < state.transfer_count && state.transfers[i].joined) bytes += state.transfers[i].bytes;
    constexpr Phase phases[] = {Phase::Drain, Phase::Load, Phase::Exec};
    cycles[phases[first.phase]] += transfer_cycles(bytes, first.to_host);
    (first.to_host ? cycles.bytes_drained : cycles.bytes_loaded) += bytes;
  }
  return cycles;
}

Cycles launch_cycles(const Executable& executable, const kc_state& state, int64_t iterations) {
  Cycles cycles = drain_cycles(state);
  cycles.launches = 1;
  cycles.iterations = iterations;
  if (state.configures) cycles[Phase::Conf] = configuration_cycles(executable.options.depth);
  if (state.turns) cycles[Phase::Conf] = turn_cycles(executable.block.mapdist);
  cycles[Phase::Regv] = register_cycles(executable.register_writes);
  int64_t bounds = 0;
  for (const kc_range& range : executable.ranges) {
    if (!(range.flags & kc_scratch)) bounds += range.flags & kc_per_chip ? executable.block.chips : 1;
  }
  cycles[Phase::Range] = range_cycles(bounds);
  cycles[Phase::Exec] = run_cycles(iterations, executable.rows, executable.last_row_folds, cycles[Phase::Exec]);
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
