#pragma once

#include "ir/diagnostic.h"
#include "ir/graph.h"
#include "ir/machine.h"

// The rewrites of the dataflow graph that every target starts with, in the order in which they run.
namespace kc {

/// Unrolls each short `for` and each short reduction, simplifies every expression, computes what depends on no input
/// into tables, and removes copies and dead steps. Keeps every result, but for the order of a reduction's terms.
/// With `has_few_registers`, a float filter keeps its loops sooner, since a register tile then shares more loads.
[[nodiscard]] Graph specialize(Graph graph, bool has_few_registers = false);

/// For a machine without a fused multiply-add: gives each Fma a multiplication and an addition of its own. No later
/// pass can then fold it to the fused result in one reader and not in another.
[[nodiscard]] Graph split_multiply_adds(Graph graph);

/// Replaces each Transform by one node for each radix stage, with radices and layouts that suit the machine.
[[nodiscard]] Graph expand_transforms(Graph graph, const Machine& machine, Remarks& remarks);

/// Computes a node inside its consumers when recomputing it costs less than storing it. Keeps every result.
/// For a machine with caches, a node that must be stored also shares the loop of the first node that reads it.
[[nodiscard]] Graph fuse(Graph graph, Remarks& remarks, const Machine& machine = {.has_caches = false});

/// Turns loops into axes, reductions, scans, wavefronts or blocks, and a node behind a condition on its indices into an
/// update of that part: see passes/loops/. Needs: a fused graph, which it leaves fused. Keeps every result, but for the
/// order of a reduction's terms.
[[nodiscard]] Graph reshape_loops(Graph graph, const Machine& machine, Remarks& remarks);

}  // namespace kc
