#include "passes/cell/phases.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "ir/cell/mfc.h"
#include "passes/unroll.h"

namespace kc::cell {
namespace {

constexpr size_t most_stages = 16;
constexpr double round_of_signals = 2 * transfer_latency;

bool contains(const std::vector<TensorRef>& tensors, const TensorRef& tensor) {
  return std::ranges::find(tensors, tensor) != tensors.end();
}

PlannedRepeat plan_repeat(Repeat repeat, const Planning& planning) {
  std::vector<TensorRef> defined;
  for (const Step& step : repeat.body) std::ranges::copy(outputs_of(step), std::back_inserter(defined));
  std::vector<TensorRef> results;
  for (Carried& carried : repeat.carried) {
    if (!contains(defined, carried.next) || contains(results, carried.next)) {
      const TensorRef own = make_tensor(*carried.current);
      repeat.body.emplace_back(copy_node(carried.next, own, repeat.location));
      carried.next = own;
    }
    results.push_back(carried.next);
  }
  return {repeat.counter, repeat.carried, plan_phases(repeat.body, results, planning), repeat.location};
}

/// Grows each group backwards from its last stage, for as long as that is cheaper than a phase more.
class Grouper {
 public:
  Grouper(const std::vector<Step>& steps, const std::vector<TensorRef>& results, const Planning& planning)
      : planning_(planning) {
    for (const Step& step : steps) {
      if (const auto* repeat = std::get_if<Repeat>(&step)) {
        add({{}, repeat}, step);
        continue;
      }
      for (const Stage& stage : stages_of(std::get<Node>(step), planning.limits.spes)) add_stage(stage);
    }
    for (const TensorRef& tensor : results) readers_[tensor].push_back(-1);
  }

  std::vector<Planned> run() {
    std::vector<Planned> phases;
    for (int last = static_cast<int>(items_.size()) - 1; last >= 0; --last) {
      if (items_[last].repeat) {
        phases.emplace_back(plan_repeat(*items_[last].repeat, planning_));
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
    for (take(last); !waiting.empty() && members.size() < most_stages;) {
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

/// Decides how each phase hands its results to the next.
class Connector {
 public:
  Connector(std::vector<Planned>& phases, const std::vector<TensorRef>& results, const Planning& planning)
      : phases_(phases), planning_(planning) {
    for (const TensorRef& tensor : results) ++uses_[tensor];
    for (const Planned& phase : phases) {
      for (const TensorRef& tensor : inputs_of(phase)) ++uses_[tensor];
    }
  }

  void run() {
    for (size_t next = 1; next < phases_.size(); ++next) {
      if (!plan_at(next - 1) || !plan_at(next)) continue;
      if (planning_.split != Split::Gather && plan_at(next + 1)) spare_an_exchange(next);
      if (!connect(*plan_at(next - 1), *plan_at(next), private_inputs(*plan_at(next)), planning_)) continue;
      // The SPE that has gathered a tensor goes on alone for as long as that is all in one piece.
      const Limits one{1, planning_.limits.buffers, planning_.limits.room};
      while (std::optional<Plan> both = plan_at(next + 1) ? with_following(next, one) : std::nullopt)
        merge(next, *both);
    }
  }

 private:
  [[nodiscard]] Plan* plan_at(size_t i) const { return i < phases_.size() ? std::get_if<Plan>(&phases_[i]) : nullptr; }

  std::vector<TensorRef> private_inputs(const Plan& plan) {
    std::vector<TensorRef> tensors;
    for (const Window& window : plan.group.windows) {
      if (window.kind == Window::Kind::In && uses_[window.storage] == 1) tensors.push_back(window.storage);
    }
    return tensors;
  }

  /// Phase `i` and the next as one, if only that uses its results.
  std::optional<Plan> with_following(size_t i, const Limits& limits) {
    std::vector<Stage> stages = plan_at(i)->group.members;
    const std::vector<TensorRef> handed = private_inputs(*plan_at(i + 1));
    const auto stays = [&](const TensorRef& tensor) { return contains(handed, tensor); };
    if (!std::ranges::all_of(outputs_of(stages.back().node), stays)) return std::nullopt;
    std::ranges::copy(plan_at(i + 1)->group.members, std::back_inserter(stages));
    return best_plan(Group(std::move(stages), planning_.resident, false), limits);
  }

  void merge(size_t i, Plan& both) {
    phases_[i] = std::move(both);
    phases_.erase(phases_.begin() + static_cast<ptrdiff_t>(i + 1));
  }

  /// The score of a run of phases once they are connected; infinite unless the first two exchange.
  double connected_score(std::vector<Plan> plans) {
    Remarks unused;
    const Planning quiet{planning_.limits, planning_.split, planning_.resident, unused};
    double score = 0;
    for (size_t i = 0; i + 1 < plans.size(); ++i) connect(plans[i], plans[i + 1], private_inputs(plans[i + 1]), quiet);
    for (const Plan& plan : plans) score += plan.score + round_of_signals;
    return plans[1].areas.inbox > 0 ? score : INFINITY;
  }

  /// Groups were grown as if their inputs came from memory. With an inbox, two may be better off as one.
  void spare_an_exchange(size_t i) {
    std::optional<Plan> both = with_following(i, planning_.limits);
    if (!both) return;
    const double merged = connected_score({*plan_at(i - 1), *both});
    if (std::isinf(merged)) return;
    if (merged < connected_score({*plan_at(i - 1), *plan_at(i), *plan_at(i + 1)})) merge(i, *both);
  }

  std::vector<Planned>& phases_;
  const Planning& planning_;
  std::unordered_map<TensorRef, int> uses_;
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
  std::vector<Planned> phases = Grouper(steps, results, planning).run();
  Connector(phases, results, planning).run();
  return phases;
}

}  // namespace kc::cell
