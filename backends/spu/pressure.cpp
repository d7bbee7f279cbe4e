#include <algorithm>

#include "backends/spu/schedule.h"

namespace kc::spu {
namespace {

/// The given order has the more independent work side by side, so it stays unless it needs many more registers.
constexpr int high_pressure = 72;
constexpr int least_saving = 12;
/// A complex product and a butterfly, with their loads.
constexpr size_t largest_group = 12;

}  // namespace

class Scheduler::Thrift {
 public:
  explicit Thrift(const Scheduler& graph)
      : graph_(graph), predecessors_(graph.code_.size()), result_(graph.code_.size()), done_(graph.code_.size()) {
    for (const std::vector<Dependence>& all : graph.successors_) {
      for (const Dependence& d : all) predecessors_[d.to].push_back(d.from);
    }
    for (const Lifetime& lifetime : graph.lifetimes_) {
      if (lifetime.definition >= 0) result_[lifetime.definition] = &lifetime;
    }
  }

  std::vector<int> run() {
    for (int next = 0; next < std::ssize(done_); ++next) {
      if (!done_[next] && !can_wait(next)) emit(next);
      while (!candidates_.empty()) {
        const int candidate = candidates_.back();
        candidates_.pop_back();
        if (!done_[candidate] && is_ready(candidate) && !take({candidate})) take(group_of(candidate));
      }
    }
    return order_;
  }

 private:
  [[nodiscard]] bool is_ready(int i) const {
    return std::ranges::all_of(predecessors_[i], [&](int before) { return done_[before]; });
  }
  [[nodiscard]] bool is_live(const Lifetime& value) const { return value.definition < 0 || done_[value.definition]; }

  /// A load that is used here is better made just before that.
  [[nodiscard]] bool can_wait(int i) const {
    return info(graph_.code_[i].op).unit == Unit::Load && !result_[i]->users.empty();
  }

  void emit(int i) {
    for (const int before : predecessors_[i]) {
      if (!done_[before]) emit(before);
    }
    done_[i] = true;
    order_.push_back(i);
    for (const Dependence& d : graph_.successors_[i]) candidates_.push_back(d.to);
    for (const int operand : graph_.operands_[i]) {
      const Lifetime& value = graph_.lifetimes_[operand];
      if (!value.live_out && value.users.size() <= largest_group) {
        candidates_.insert(candidates_.end(), value.users.begin(), value.users.end());
      }
    }
  }

  /// All that must be done to end the values that an instruction reads; nothing if that is much.
  [[nodiscard]] std::vector<int> group_of(int first) const {
    std::vector<int> group{first};
    const auto add = [&](const std::vector<int>& more) {
      for (const int i : more) {
        if (!done_[i] && group.size() <= largest_group && std::ranges::count(group, i) == 0) group.push_back(i);
      }
    };
    for (size_t at = 0; at < group.size(); ++at) {
      if (group.size() > largest_group) return {};
      const int member = group[at];
      add(predecessors_[member]);
      for (const int operand : graph_.operands_[member]) {
        const Lifetime& value = graph_.lifetimes_[operand];
        if (!value.live_out && is_live(value)) add(value.users);
      }
    }
    std::ranges::sort(group);
    return group;
  }

  /// Emits a group unless that leaves more values live.
  bool take(const std::vector<int>& group) {
    const auto ends = [&](const Lifetime& value) {
      return !value.live_out && std::ranges::all_of(value.users, [&](int user) {
        return done_[user] || std::ranges::count(group, user) > 0;
      });
    };
    std::vector<int> ended;
    size_t started = 0;
    for (const int i : group) {
      if (result_[i] != nullptr && !ends(*result_[i])) ++started;
      for (const int operand : graph_.operands_[i]) {
        const Lifetime& value = graph_.lifetimes_[operand];
        if (is_live(value) && ends(value) && std::ranges::count(ended, operand) == 0) ended.push_back(operand);
      }
    }
    if (started > ended.size()) return false;
    for (const int i : group) {
      if (!done_[i]) emit(i);
    }
    return true;
  }

  const Scheduler& graph_;
  std::vector<std::vector<int>> predecessors_;
  std::vector<const Lifetime*> result_;
  std::vector<bool> done_;
  std::vector<int> candidates_;
  std::vector<int> order_;
};

std::vector<int> Scheduler::thrifty_order() const { return Thrift(*this).run(); }

void lower_pressure(std::vector<Inst>& code, const RegSet& live_out) {
  const int before = peak_pressure(code, live_out);
  if (before < high_pressure) return;
  std::vector<Inst> reordered;
  for (const int i : Scheduler(code, live_out).thrifty_order()) reordered.push_back(code[i]);
  if (peak_pressure(reordered, live_out) + least_saving <= before) code = std::move(reordered);
}

}  // namespace kc::spu
