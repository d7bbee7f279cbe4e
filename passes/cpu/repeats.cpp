#include "passes/cpu/repeats.h"

#include <algorithm>

#include "passes/loops/fields.h"
#include "passes/loops/periodic.h"
#include "passes/prepare.h"
#include "passes/rewrite/unroll.h"

namespace kc::cpu {
namespace {

/// In expressions, which is what compile time follows.
constexpr int64_t whole_loop_size = 1200;
constexpr int64_t iteration_size = 300;
constexpr int64_t most_iterations = 10;
/// Where the count is open, the last round may compute all but one of these for nothing.
constexpr int64_t most_open_iterations = 5;

int64_t size_of(const std::vector<Step>& steps) {
  constexpr int64_t loop_overhead = 10;
  int64_t size = 1;
  for (const Step& step : steps) {
    const auto* node = std::get_if<Node>(&step);
    size += node ? loop_overhead + static_cast<int64_t>(postorder(expressions(*node)).size()) : whole_loop_size;
  }
  return size;
}

std::vector<Step> fused(std::vector<Step> steps, const std::vector<TensorRef>& results, const Machine& machine) {
  Remarks ignored;
  return fuse({.outputs = results, .steps = std::move(steps)}, ignored, machine).steps;
}

template <typename Kind>
bool is(const Step& step) {
  return std::holds_alternative<Kind>(step);
}

/// How many iterations one pass over memory makes of a loop whose count is known only at run time.
int64_t open_factor(const Repeat& loop, int64_t size, const Machine& machine) {
  if (is_counted(loop) || loop.condition || loop.counter.first != integer(0) ||
      !loops::sweeps_large_fields(loop, machine)) {
    return 1;
  }
  return std::min({iteration_size / size, most_open_iterations, loop.counter.extent / 2});
}

std::vector<Step> unrolled(const std::vector<Step>& steps, const std::vector<TensorRef>& results,
                           const Machine& machine) {
  std::vector<Step> done;
  for (const Step& step : steps) {
    if (!is<Repeat>(step)) {
      done.push_back(step);
      continue;
    }
    Repeat repeat = loops::with_whole_fields(std::get<Repeat>(step), machine);
    if (std::ranges::all_of(repeat.body, is<Node>)) {
      repeat.body = fused(std::move(repeat.body), nexts_of(repeat), machine);
      loops::join_siblings(repeat.body, machine, loops::Siblings::Any);
    }
    const int64_t size = size_of(repeat.body);
    if (const int64_t factor = open_factor(repeat, size, machine); factor > 1) {
      Repeat loop = unrolled_with_idle_steps(repeat, factor);
      loop.body = fused(std::move(loop.body), nexts_of(loop), machine);
      loops::write_results_last(loop.body, nexts_of(loop), machine);
      done.emplace_back(std::move(loop));
      continue;
    }
    if (!is_counted(repeat) || std::ranges::any_of(repeat.body, is<Update>)) {
      repeat.body = unroll_repeats(repeat.body, nexts_of(repeat), machine);
      done.emplace_back(std::move(repeat));
      continue;
    }
    loops::copy_shared_lines(repeat);
    if (repeat.counter.extent <= whole_loop_size / size) {
      append_all_iterations(repeat, done);
      continue;
    }
    append_unrolled(repeat, std::clamp<int64_t>(iteration_size / size, 1, most_iterations), done);
    auto& loop = std::get<Repeat>(done.back());
    loop.body = unrolled(loop.body, nexts_of(loop), machine);
    loops::write_results_last(loop.body, nexts_of(loop), machine);
    loops::unwrap_rows(loop.body, nexts_of(loop));
  }
  return fused(std::move(done), results, machine);
}

}  // namespace

std::vector<Step> unroll_repeats(const std::vector<Step>& steps, const std::vector<TensorRef>& results,
                                 const Machine& machine) {
  std::vector<Step> done = unrolled(steps, results, machine);
  loops::unwrap_rows(done, results);
  loops::join_siblings(done, machine, loops::Siblings::Outputs);
  return done;
}

}  // namespace kc::cpu
