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
      ranges[{one.unit.row, one.region}] = chips_of(launches, block.regions[one.region].top);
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
  return register_cycles(registers) + range_cycles(bounds);
}

}  // namespace

int64_t estimate_cycles(const Launches& launches, const Block& block, const Options& options) {
  const int64_t count = launches.count();
  int64_t waited = 0, overlapped = 0;
  for (const Region& region : block.regions) {
    int64_t each = transfer_cycles(region.bytes, region.written);
    if (region.has_gaps) each += transfer_cycles(region.bytes, false);
    each *= chips_of(launches, region.top);
    waited += each * (region.overlaps ? count / launches.loops.back().extent : moves(launches, region));
    if (region.overlaps) overlapped += each;
  }
  const int64_t iterations = block.inner_count * block.outer_count;
  const int64_t alone = overlapped == 0 ? count : count / launches.loops.back().extent;
  return configuration_cycles(options.depth) + waited + count * setup_cycles(launches, block) +
         alone * run_cycles(iterations, block.rows, false) +
         (count - alone) * run_cycles(iterations, block.rows, false, overlapped);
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

int64_t ideal_cycles(const Node& node, const Options& options) {
  int64_t cycles = configuration_cycles(options.depth);
  for (const TensorRef& input : inputs_of(node)) cycles += transfer_cycles(input->bytes(), false);
  for (const TensorRef& output : outputs_of(node)) cycles += transfer_cycles(output->bytes(), true);
  const double iterations = total_cost(node) / (2.0 * columns * options.depth * options.chips);
  return cycles + run_cycles(static_cast<int64_t>(std::min(iterations, 1e15)), 1, false);
}

}  // namespace kc::imax::kernel
