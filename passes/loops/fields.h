#pragma once

#include <vector>

#include "ir/graph.h"
#include "ir/machine.h"

// Prepares a loop that steps fields in time for being unrolled, so that one pass over memory makes several steps of all
// the fields. Each keeps every result.
namespace kc::loops {

/// The loop with a node for each update, if those cover most of their fields and read neighbours. Such nodes can stand
/// in one pipeline, and start their rows on a vector.
///
///   u[1 <= i < N - 1] = f(u[i - 1])      u[i] = 1 <= i && i < N - 1 ? f(u[max(i - 1, 0)]) : u[i]
[[nodiscard]] Repeat with_whole_fields(Repeat loop, const Machine& machine);

/// Whether the body is stencils over fields that are too large for the nearest cache, so that several iterations in one
/// pipeline would save passes over memory.
[[nodiscard]] bool sweeps_large_fields(const Repeat& loop, const Machine& machine);

/// Gives a node of its own to each row or column of a `var` that all points of its next value read. In an unrolled
/// loop, that next value can then be fused into the one after it.
void copy_shared_lines(Repeat& loop);

/// Makes one node of two with the same points that read the same large tensor, where neither needs the other. Outside
/// a loop that pays only for outputs, since a pipeline takes care of the rest.
enum class Siblings { Any, Outputs };
void join_siblings(std::vector<Step>& steps, const Machine& machine, Siblings which);

/// Lets the last node write each result that an earlier one both defines and hands on. That one's rows then need to be
/// kept only for a while.
void write_results_last(std::vector<Step>& steps, const std::vector<TensorRef>& results, const Machine& machine);

}  // namespace kc::loops
