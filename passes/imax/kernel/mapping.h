#pragma once

#include <map>

#include "machines/imax/cycles.h"
#include "passes/imax/kernel/nest.h"

namespace kc::imax::kernel {

/// A point of the search for a mapping. Each member is an index into the choices for it.
struct Shape {
  int lanes = 0;
  int trips = 0;
  int copy_axis = 0;
  int chip_axis = 0;
  int region_bytes = 0;
  int arrangement = 0;
  int copies = 0;
  int overlap = 0;
  int abreast = 0;                 ///< Copies that take turns along the last axis, for each copy along another.
  bool has_word_products = false;  ///< One search keeps this as it is.

  [[nodiscard]] Arrangement arranged() const { return static_cast<Arrangement>(arrangement); }
  auto operator<=>(const Shape&) const = default;
};

/// A shape that fits the rows, as far as a choice of phases needs to know it: see phases.h.
struct Fit {
  Shape shape;
  int rows = 0;  ///< As a phase.
  int64_t cycles = 0;
  int64_t launches = 0;
  int64_t idle_cycles = 0;  ///< What it would add to each launch of another phase.
  bool may_share = false;
};

/// What the other phases of a block leave to one, and what they cost it.
struct Share {
  int rows = 0;
  int64_t idle_cycles = 0;  ///< In each of its launches.
  int64_t launches = 0;     ///< Theirs, in which it is idle.
};

/// What a search has learnt of a node.
struct Trials {
  std::map<Shape, int64_t> cycles;
  std::vector<Shape> crowded;  ///< Those whose instructions did not fit the rows.
  std::vector<Fit> fits;
};

/// A node as launches of one block.
struct Mapping {
  Node node;
  std::vector<Node> earlier;  ///< In a pipeline, the nodes before it. No search has then been made.
  Shape shape;
  std::shared_ptr<const Trials> tried;
  Launches launches;
  Block block;
  int lanes = 1;
  int copies = 1;
  int64_t trips = 1;   ///< Iterations of the inner loop that go into one result.
  int64_t cycles = 0;  ///< Estimated.
  int phase = 0;       ///< How many of the mappings before it share its block,
  int phases = 1;      ///< and how many do in all.
};

using Mappings = std::vector<Mapping>;

[[nodiscard]] int64_t cycles_of(const Mappings& mappings);

/// What one more block costs, however little it does.
[[nodiscard]] int64_t fixed_cycles(const Options& options);

/// The cycles of all launches. For a block that has no instructions yet, it is a lower bound.
[[nodiscard]] int64_t estimate_cycles(const Launches& launches, const Block& block, const Options& options);

/// What the host does for the block's registers and windows in each launch but the first.
[[nodiscard]] int64_t launch_setup_cycles(const Launches& launches, const Block& block);

[[nodiscard]] Fit fit_of(const Mapping& mapping);

/// Whether the user lets the tensor stay in the LMMs from call to call.
[[nodiscard]] bool may_be_resident(const Tensor& tensor, const Options& options);

/// Orders the host's loops so that regions stay in the LMMs for longest.
void order_loops(Launches& launches, const Block& block, const Options& options);

/// What the host link alone needs to move each array once.
[[nodiscard]] int64_t link_cycles(const std::vector<TensorRef>& inputs, const std::vector<TensorRef>& outputs);

/// The cycles that the node would take if each byte crossed the link once, and every ALU was busy.
[[nodiscard]] int64_t ideal_cycles(const Node& node, const Options& options);

/// A quick search for the lanes, chain length, copies, chips and tiles with the fewest modelled cycles. The result is
/// the same on every run. Needs: no missing operation. Throws Unmappable.
[[nodiscard]] Mapping map_node(const Node& node, const Options& options);

/// Searches on from each mapping, now with prefetches and `mapdist` too. They share a budget of steps by what each has
/// to gain, counting the number of times that it runs.
void refine(const std::vector<std::pair<Mapping*, double>>& mappings, const Options& options);

/// The mapping as a phase with that share of a block: with the shape of the fit, or if it `searches`, the best that is
/// found from there.
[[nodiscard]] std::optional<Mapping> within_share(const Mapping& mapping, const Fit& fit, const Share& share,
                                                  bool searches, const Options& options);

}  // namespace kc::imax::kernel
