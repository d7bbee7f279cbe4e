#include "passes/cell/phases.h"

#include <fmt/core.h>

#include <algorithm>

#include <set>
#include <unordered_map>

#include "ir/dataflow.h"
#include "passes/cell/search.h"
#include "passes/split.h"
#include "passes/unroll.h"

namespace kc::cell {
namespace {

constexpr size_t most_stages = 16;
/// Planning a group takes time for each window, and beside so many, one more stage has little to save.
constexpr size_t most_windows = 64;
constexpr int64_t most_iterations_at_once = 8;
/// Twice the iterations take twice the code, so they must cut the cycles to this share.
constexpr double worth_unrolling = 0.85;
/// Where they take more than this share, computing has become the bound, and still more would not help.
constexpr double still_halving = 0.6;

bool contains(const std::vector<TensorRef>& tensors, const TensorRef& tensor) {
  return std::ranges::find(tensors, tensor) != tensors.end();
}

/// The estimated cycles of one iteration of an innermost loop, when `factor` of them are planned together.
double iteration_score(const Repeat& repeat, int64_t factor, const Planning& planning) {
  std::vector<Step> steps;
  append_unrolled(repeat, factor, steps);
  const Repeat& loop = std::get<Repeat>(steps.back());
  Remarks unused;
  double score = 0;
  for (const Planned& phase :
       plan_phases(loop.body, nexts_of(loop), {planning.limits, planning.split, planning.resident, unused})) {
    score += std::get<Plan>(phase).score + round_of_signals;
  }
  return score / static_cast<double>(factor);
}

/// How many iterations to plan together. What passes between them can then stay in the local stores.
int64_t iterations_at_once(const Repeat& repeat, const Planning& planning) {
  const auto is_loop = [](const Step& step) { return std::holds_alternative<Repeat>(step); };
  if (repeat.body.empty() || std::ranges::any_of(repeat.body, is_loop)) return 1;
  const int64_t most = std::min(
      {most_iterations_at_once, repeat.counter.extent, static_cast<int64_t>(most_stages / repeat.body.size())});
  if (most < 2) return 1;
  int64_t factor = 1;
  for (double score = iteration_score(repeat, 1, planning); 2 * factor <= most; factor *= 2) {
    const double doubled = iteration_score(repeat, 2 * factor, planning);
    if (doubled > worth_unrolling * score) break;
    if (doubled > still_halving * score) return 2 * factor;
    score = doubled;
  }
  return factor;
}

std::vector<Step> with_loops_unrolled(const std::vector<Step>& steps, const Planning& planning) {
  std::vector<Step> result;
  for (const Step& step : steps) {
    const auto* repeat = std::get_if<Repeat>(&step);
    if (!repeat) {
      result.push_back(step);
      continue;
    }
    const int64_t factor = iterations_at_once(*repeat, planning);
    if (factor > 1) planning.remarks.push_back({repeat->location, fmt::format("runs {} iterations at a time", factor)});
    append_unrolled(*repeat, factor, result);
  }
  return result;
}

/// Grows each group backwards from its last stage, for as long as that is cheaper than a phase more.
class Grouper {
 public:
  Grouper(const std::vector<Step>& steps, const std::vector<TensorRef>& results, const Planning& planning)
      : planning_(planning) {
    const Dataflow flow(steps);
    for (const Step& step : steps) {
      if (const auto* repeat = std::get_if<Repeat>(&step)) {
        add({{}, repeat}, step);
        continue;
      }
      const Node& node = std::get<Node>(step);
      const TensorRef& result = node.writes[0].tensor;
      const std::vector<int> readers = flow.consumers(result);
      const Node* reader =
          readers.size() == 1 && !contains(results, result) ? std::get_if<Node>(&steps[readers[0]]) : nullptr;
      for (const Stage& stage : stages_of(node, reader, planning.limits.spes)) add_stage(stage);
    }
    for (const TensorRef& tensor : results) readers_[tensor].push_back(-1);
  }

  std::vector<Planned> run() {
    std::vector<Planned> phases;
    for (int last = static_cast<int>(items_.size()) - 1; last >= 0; --last) {
      if (const Repeat* loop = items_[last].repeat) {
        phases.emplace_back(PlannedRepeat{loop->counter, loop->carried,
                                          plan_phases(loop->body, nexts_of(*loop), planning_), loop->location});
      } else if (!items_[last].taken) {
        phases.emplace_back(grow(last));
      }
    }
    std::ranges::reverse(phases);
    return phases;
  }

 private:
  struct Item {
    Stage stage;
    const Repeat* repeat = nullptr;
    std::vector<TensorRef> inputs;
    std::vector<TensorRef> outputs;
    std::optional<Plan> alone;
    bool taken = false;
  };

  void add(Item item, const Step& step) {
    const int number = static_cast<int>(items_.size());
    item.inputs = inputs_of(step);
    item.outputs = outputs_of(step);
    for (const TensorRef& tensor : item.inputs) readers_[tensor].push_back(number);
    for (const TensorRef& tensor : item.outputs) producers_[tensor] = number;
    items_.push_back(std::move(item));
  }

  [[nodiscard]] Plan planned(const Stage& stage) const {
    return plan_alone(stage, planning_.resident, planning_.limits);
  }

  void add_stage(const Stage& stage) {
    Plan plan = planned(stage);
    std::vector<TensorRef> far;
    for (const Window& window : plan.group.windows) {
      if (window.far) far.push_back(window.storage);
    }
    const std::vector<Stage> parts = isolate_lookups(stage, far);
    if (parts.empty()) add({.stage = stage, .alone = std::move(plan)}, stage.node);
    for (const Stage& part : parts) add({.stage = part, .alone = planned(part)}, part.node);
  }

  [[nodiscard]] const Plan& alone(int number) const { return *items_[number].alone; }

  bool serves_only(int number, const std::set<int>& members) {
    return std::ranges::all_of(items_[number].outputs, [&](const TensorRef& tensor) {
      return std::ranges::all_of(readers_[tensor], [&](int reader) { return members.contains(reader); });
    });
  }

  /// What was far for either part stays far.
  std::optional<Plan> merged(const std::set<int>& members, const Plan& old, const Plan& added) const {
    std::vector<TensorRef> far;
    bool far_writes = false;
    for (const Plan* part : {&old, &added}) {
      for (const Window& window : part->group.windows) {
        if (window.far) far.push_back(window.storage);
        far_writes |= window.far && window.kind == Window::Kind::Out;
      }
    }
    if (far_writes) return std::nullopt;
    std::vector<Stage> stages;
    stages.reserve(members.size());
    for (const int member : members) stages.push_back(items_[member].stage);
    Group group(std::move(stages), planning_.resident, false);
    for (Window& window : group.windows) window.far = window.kind == Window::Kind::In && contains(far, window.storage);
    return best_plan(std::move(group), planning_.limits);
  }

  Plan grow(int last) {
    Plan plan = alone(last);
    std::set<int> members = {last};
    std::set<int> waiting;
    const auto take = [&](int number) {
      items_[number].taken = true;
      items_[number].alone.reset();
      for (const TensorRef& tensor : items_[number].inputs) {
        if (producers_.contains(tensor)) waiting.insert(producers_[tensor]);
      }
    };
    for (take(last); !waiting.empty() && members.size() < most_stages && plan.group.windows.size() < most_windows;) {
      const int number = waiting.extract(std::prev(waiting.end())).value();
      if (items_[number].repeat || !serves_only(number, members)) continue;
      members.insert(number);
      std::optional<Plan> larger = merged(members, plan, alone(number));
      if (larger && larger->score <= plan.score + alone(number).score + round_of_signals) {
        plan = std::move(*larger);
        take(number);
      } else {
        members.erase(number);
      }
    }
    return plan;
  }

  const Planning& planning_;
  std::vector<Item> items_;
  std::unordered_map<TensorRef, std::vector<int>> readers_;  ///< -1 stands for whatever follows the steps.
  std::unordered_map<TensorRef, int> producers_;
};

}  // namespace

std::vector<TensorRef> inputs_of(const Planned& planned) {
  std::vector<TensorRef> inputs;
  if (const auto* plan = std::get_if<Plan>(&planned)) {
    for (const Window& window : plan->group.windows) {
      if (window.kind == Window::Kind::In) inputs.push_back(window.storage);
    }
    return inputs;
  }
  const auto& repeat = std::get<PlannedRepeat>(planned);
  for (const Carried& carried : repeat.carried) inputs.push_back(carried.initial);
  for (const Planned& inner : repeat.body) std::ranges::copy(inputs_of(inner), std::back_inserter(inputs));
  return inputs;
}

std::vector<Planned> plan_phases(const std::vector<Step>& steps, const std::vector<TensorRef>& results,
                                 const Planning& planning) {
  const std::vector<Step> unrolled = with_loops_unrolled(steps, planning);
  std::vector<Planned> phases = Grouper(unrolled, results, planning).run();
  connect_phases(phases, results, planning);
  return phases;
}

}  // namespace kc::cell
