// The cycle model, applied to a mapping without running its launches.
#include <algorithm>
#include <map>
#include <set>

#include "machines/imax/description.h"
#include "passes/cost.h"
#include "passes/imax/kernel/mapping.h"

namespace kc::imax::kernel {
namespace {

int64_t chips_of(const Launches& launches, const Expr& e) {
  return launches.varies(e, launches.chip) ? launches.chip.extent : 1;
}

/// The host writes the slots of a unit, its addresses and the bounds of each partition at every launch. These are the
/// cycles of so many warm launches, and of the first if that `is_cold`.
int64_t setup_cycles(const Launches& launches, const Block& block, int64_t warm, bool is_cold) {
  std::set<std::pair<int, int>> addressed_units, constants;
  std::map<std::pair<int, int>, int64_t> ranges;
  // A register that differs between chips is written again for each.
  int64_t registers = 1, addresses = 0;
  for (const Instruction& one : block.instructions) {
    if (one.kind != Kind::Alu) {
      registers += addressed_units.emplace(one.unit.row, one.unit.column).second;
      registers += (chips_of(launches, one.base) - 1) * (one.unaligned ? 2 : 1);
      addresses += (one.operands[offset_operand].flows() ? 1 : 2) * (one.unaligned ? 2 : 1);
      const Region& region = block.regions[one.region];
      if (!region.is_scratch)
        ranges[{one.unit.row, one.region}] = chips_of(launches, region.top) * (region.other_top ? 2 : 1);
    }
    for (int i = 0; i < std::ssize(one.operands); ++i) {
      const int host = one.operands[i].host;
      if (block.takes_slot(one, i) && constants.emplace(one.unit.row, host).second) {
        registers += chips_of(launches, block.hosts[host].low);
      }
    }
  }
  int64_t bounds = 0;
  for (const auto& [partition, chips] : ranges) bounds += chips;
  int64_t windows = 0;
  for (const Region& region : block.regions) {
    if (!region.is_scratch)
      windows += chips_of(launches, region.top) * (region.has_gaps && !is_covered_in_place(region, launches) ? 2 : 1);
  }
  const int64_t of_windows = range_cycles(bounds) + window_check_cycles(windows);
  return warm * (register_cycles(registers, addresses) + of_windows) +
         (is_cold ? cold_register_factor * register_cycles(registers) + cold_window_factor * of_windows : 0);
}

/// Where the ring turns, each row that reads a region prefetches it by itself.
int64_t overlapped_transfers(const Block& block, int region) {
  if (block.mapdist == 0) return 1;
  std::set<int> rows;
  for (const Instruction& one : block.instructions) {
    if (one.kind == Kind::Load && one.region == region) rows.insert(one.unit.row);
  }
  return std::max<int64_t>(1, std::ssize(rows));
}

}  // namespace

int64_t cycles_of(const Mappings& mappings) {
  int64_t cycles = 0;
  for (const Mapping& mapping : mappings) cycles += mapping.cycles;
  return cycles;
}

int64_t fixed_cycles(const Options& options) {
  return next_configuration_cycles(options.depth) + drain_scan_cycles(options.depth);
}

int64_t launch_setup_cycles(const Launches& launches, const Block& block) {
  return setup_cycles(launches, block, 1, false);
}

int64_t estimate_cycles(const Launches& launches, const Block& block, const Options& options) {
  const int64_t count = launches.count(), iterations = block.inner_count * block.outer_count;
  int64_t cycles = fixed_cycles(options) + setup_cycles(launches, block, count - 1, true);
  std::map<int64_t, int64_t, std::greater<>> overlapped{{0, 0}};  // By the number of launches that have them.
  for (const Region& region : block.regions) {
    const int64_t chips = chips_of(launches, region.top), moves = launches.changes(region.top);
    if (region.is_resident || region.is_scratch) continue;
    const int64_t each = chips * transfer_cycles(region.bytes, region.written);
    if (region.has_gaps) {
      // What a forced launch has written goes home at the next, even if the window stays.
      const int64_t fill = chips * transfer_cycles(region.bytes, false);
      cycles += is_covered_in_place(region, launches) ? moves * each
                : gathers_results(region, launches)   ? moves * (fill + 2 * each)
                                                      : count * (fill + each);
    } else if (region.other_top) {
      cycles += region.waits * each;
      const int64_t transfers = overlapped_transfers(block, static_cast<int>(&region - block.regions.data()));
      overlapped[moves - region.waits] += transfers * each;
      overlapped[count] += window_check_cycles(transfers * chips);
    } else {
      cycles += each * (region.kept_from >= 0 ? region.waits : moves);
    }
  }
  int64_t launches_left = count, busy = 0;
  for (const auto& [times, each] : overlapped) {
    cycles += (launches_left - times) * run_cycles(iterations, block.rows, false, busy);
    launches_left = times;
    busy += each;
  }
  return cycles + (block.mapdist > 0 ? (count - 1) * turn_cycles(block.mapdist) : 0);
}

bool may_be_resident(const Tensor& tensor, const Options& options) {
  return tensor.role == Role::Input && std::ranges::count(options.resident, tensor.name) > 0;
}

void order_loops(Launches& launches, const Block& block, const Options& options) {
  constexpr size_t most_permuted = 4;
  // The node's last axis was cut last, and is the innermost unless another order is better.
  Launches trial = launches;
  int64_t least = estimate_cycles(launches, block, options);
  if (trial.loops.size() > most_permuted) return;
  while (std::ranges::next_permutation(trial.loops, {}, &Axis::index).found) {
    if (const int64_t cycles = estimate_cycles(trial, block, options); cycles < least) {
      std::tie(least, launches) = std::tie(cycles, trial);
    }
  }
}

int64_t link_cycles(const std::vector<TensorRef>& inputs, const std::vector<TensorRef>& outputs) {
  int64_t cycles = 0;
  for (const TensorRef& input : inputs) cycles += input->rank() == 0 ? 0 : transfer_cycles(input->bytes(), false);
  for (const TensorRef& output : outputs) cycles += transfer_cycles(output->bytes(), true);
  return cycles;
}

int64_t ideal_cycles(const Node& node, const Options& options) {
  const double iterations = total_cost(node) / (lanes_per_alu * columns * options.depth * options.chips);
  return fixed_cycles(options) + link_cycles(inputs_of(node), outputs_of(node)) +
         run_cycles(static_cast<int64_t>(std::min(iterations, 1e15)), 1, false);
}

}  // namespace kc::imax::kernel
