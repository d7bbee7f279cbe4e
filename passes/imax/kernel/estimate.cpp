// The cycle model, applied to a mapping without running its launches.
#include <algorithm>
#include <map>
#include <set>

#include "passes/cost.h"
#include "passes/imax/kernel/mapping.h"

namespace kc::imax::kernel {
namespace {

/// How many of the launches find a region moved.
int64_t moves(const Launches& launches, const Region& region) {
  int64_t count = 1, so_far = 1;
  for (const Axis& loop : launches.loops) {
    so_far *= loop.extent;
    if (launches.varies(region.top, loop)) count = so_far;
  }
  return count;
}

int64_t chips_of(const Launches& launches, const Expr& e) {
  return launches.varies(e, launches.chip) ? launches.chip.extent : 1;
}

/// The host writes the slots of a unit, its addresses and the bounds of each partition at every launch.
int64_t setup_cycles(const Launches& launches, const Block& block) {
  std::map<std::pair<int, int>, int64_t> addresses, ranges;
  std::map<int, std::set<int>> constants;
  for (const Instruction& one : block.instructions) {
    if (one.kind != Kind::Alu) {
      addresses[{one.unit.row, one.unit.column}] = chips_of(launches, one.base);
      const Region& region = block.regions[one.region];
      ranges[{one.unit.row, one.region}] = chips_of(launches, region.top) * (region.last_top ? 2 : 1);
    }
    for (int i = 0; i < std::ssize(one.operands); ++i) {
      if (block.takes_slot(one, i)) constants[one.unit.row].insert(one.operands[i].host);
    }
  }
  int64_t registers = 1, bounds = 0;
  for (const auto& [unit, chips] : addresses) registers += chips;
  for (const auto& [partition, chips] : ranges) bounds += chips;
  for (const auto& [row, hosts] : constants) {
    int64_t chips = 1;
    for (const int host : hosts) chips = std::max(chips, chips_of(launches, block.hosts[host].low));
    registers += chips * ceil_div(std::ssize(hosts), 2);
  }
  int64_t windows = 0;
  for (const Region& region : block.regions) {
    windows += chips_of(launches, region.top) * (region.has_gaps || region.last_top ? 2 : 1);
  }
  return register_cycles(registers) + range_cycles(bounds) + window_check_cycles(windows);
}

}  // namespace

int64_t fixed_cycles(const Options& options) {
  return configuration_cycles(options.depth) + drain_scan_cycles(options.depth);
}

int64_t estimate_cycles(const Launches& launches, const Block& block, const Options& options) {
  const int64_t count = launches.count(), iterations = block.inner_count * block.outer_count;
  // With the host's caches cold, the first launch takes about three times as long to set up.
  int64_t cycles = fixed_cycles(options) + (count + 2) * setup_cycles(launches, block);
  int64_t overlapped = 0;
  for (const Region& region : block.regions) {
    int64_t each = transfer_cycles(region.bytes, region.written);
    if (region.has_gaps) each += transfer_cycles(region.bytes, false);
    each *= chips_of(launches, region.top);
    cycles += each * (region.last_top ? 1 : moves(launches, region));
    if (region.last_top) overlapped += each;
  }
  return cycles + run_cycles(iterations, block.rows, false) +
         (count - 1) * run_cycles(iterations, block.rows, false, overlapped);
}

void order_loops(Launches& launches, const Block& block, const Options& options) {
  constexpr size_t most_permuted = 4;
  // The node's last axis was cut last, and is the innermost unless another order is better.
  Launches trial = launches;
  int64_t least = estimate_cycles(launches, block, options);
  if (trial.loops.size() > most_permuted) return;
  while (std::ranges::next_permutation(trial.loops, {}, &Axis::index).found) {
    if (const int64_t cycles = estimate_cycles(trial, block, options); cycles < least)
      std::tie(least, launches) = std::tie(cycles, trial);
  }
}

int64_t link_cycles(const std::vector<TensorRef>& inputs, const std::vector<TensorRef>& outputs) {
  int64_t cycles = 0;
  for (const TensorRef& input : inputs) cycles += input->rank() == 0 ? 0 : transfer_cycles(input->bytes(), false);
  for (const TensorRef& output : outputs) cycles += transfer_cycles(output->bytes(), true);
  return cycles;
}

int64_t ideal_cycles(const Node& node, const Options& options) {
  const double iterations = total_cost(node) / (2.0 * columns * options.depth * options.chips);
  return fixed_cycles(options) + link_cycles(inputs_of(node), outputs_of(node)) +
         run_cycles(static_cast<int64_t>(std::min(iterations, 1e15)), 1, false);
}

}  // namespace kc::imax::kernel
