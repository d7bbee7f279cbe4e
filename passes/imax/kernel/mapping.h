#pragma once

#include <string>

#include "ir/imax/cycles.h"
#include "passes/imax/kernel/block.h"

namespace kc::imax::kernel {

/// A node as launches of one block.
struct Mapping {
  std::string name;
  Location location;
  Launches launches;
  Block block;
  int lanes = 1;
  int copies = 1;
  int64_t trips = 1;   ///< Iterations of the inner loop that go into one result.
  int64_t cycles = 0;  ///< Estimated.
};

/// What any block costs, however little it does.
[[nodiscard]] int64_t fixed_cycles(const Options& options);

/// The cycles of all launches. Of a block that has only its regions, it counts only the transfers.
[[nodiscard]] int64_t estimate_cycles(const Launches& launches, const Block& block, const Options& options);

/// Orders the host's loops so that regions stay in the LMMs for longest.
void order_loops(Launches& launches, const Block& block, const Options& options);

/// What the host link alone needs to move each array once.
[[nodiscard]] int64_t link_cycles(const std::vector<TensorRef>& inputs, const std::vector<TensorRef>& outputs);

/// The cycles that the node would take if each byte crossed the link once, and every ALU was busy.
[[nodiscard]] int64_t ideal_cycles(const Node& node, const Options& options);

/// Searches, within a budget of steps, for the lanes, chain length, copies, chips and tiles with the fewest modelled
/// cycles. The result is the same on every run. Needs: no missing operation. Throws Unmappable.
[[nodiscard]] Mapping map_node(const Node& node, const Options& options);

}  // namespace kc::imax::kernel
