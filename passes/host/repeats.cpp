#include "passes/host/repeats.h"

#include <algorithm>

#include "ir/dataflow.h"
#include "passes/prepare.h"
#include "passes/unroll.h"

namespace kc::host {
namespace {

/// In expressions, which is what compile time follows.
constexpr int64_t whole_loop_size = 1200;
constexpr int64_t iteration_size = 300;
constexpr int64_t most_iterations = 10;

int64_t size_of(const std::vector<Step>& steps) {
  constexpr int64_t loop_overhead = 10;
  int64_t size = 1;
  for (const Step& step : steps) {
    const auto* node = std::get_if<Node>(&step);
    size += node ? loop_overhead + static_cast<int64_t>(postorder(expressions(*node)).size()) : whole_loop_size;
  }
  return size;
}

/// The same loop, doing `factor` iterations at a time, for as many as that divides.
Repeat unrolled_by(const Repeat& repeat, int64_t factor, const Machine& machine) {
  Repeat loop{
      make_axis(repeat.counter.index->name, repeat.counter.extent / factor), repeat.carried, {}, repeat.location};
  std::vector<TensorRef> state;
  state.reserve(loop.carried.size());
  for (const Carried& carried : loop.carried) state.push_back(carried.current);
  for (int64_t i = 0; i < factor; ++i) append_iteration(repeat, loop.counter.index * factor + i, state, loop.body);
  std::vector<TensorRef> nexts;
  const Dataflow flow(loop.body);
  for (size_t i = 0; i < state.size(); ++i) {
    const bool is_own = flow.producer(state[i]) && std::ranges::count(nexts, state[i]) == 0;
    nexts.push_back(is_own ? state[i] : temporary_like(*state[i]));
    if (!is_own) loop.body.emplace_back(copy_node(state[i], nexts[i]));
    loop.carried[i].next = nexts[i];
    loop.carried[i].result = temporary_like(*loop.carried[i].result);
  }
  loop.body = unroll_repeats(loop.body, nexts, machine);
  return loop;
}

}  // namespace

std::vector<Step> unroll_repeats(const std::vector<Step>& steps, const std::vector<TensorRef>& results,
                                 const Machine& machine) {
  Graph graph{.outputs = results};
  for (const Step& step : steps) {
    const auto* repeat = std::get_if<Repeat>(&step);
    if (repeat == nullptr) {
      graph.steps.push_back(step);
      continue;
    }
    std::vector<TensorRef> state = initials_of(*repeat);
    const int64_t count = repeat->counter.extent;
    const int64_t size = size_of(repeat->body);
    int64_t done = 0;
    if (count > whole_loop_size / size) {
      const int64_t factor = std::clamp<int64_t>(iteration_size / size, 1, most_iterations);
      Repeat loop = unrolled_by(*repeat, factor, machine);
      for (size_t i = 0; i < state.size(); ++i) state[i] = loop.carried[i].result;
      done = loop.counter.extent * factor;
      graph.steps.emplace_back(std::move(loop));
    }
    for (; done < count; ++done) append_iteration(*repeat, integer(done), state, graph.steps);
    for (size_t i = 0; i < state.size(); ++i) graph.steps.emplace_back(copy_node(state[i], repeat->carried[i].result));
  }
  Remarks ignored;
  return fuse(std::move(graph), ignored, machine).steps;
}

}  // namespace kc::host
