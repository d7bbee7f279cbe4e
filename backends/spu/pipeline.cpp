#include "backends/spu/pipeline.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "backends/spu/schedule.h"

namespace kc::spu {
namespace {

/// For the allocator's gaps.
constexpr int spare_registers = 3;
/// With these to spare as well, it seldom has to move a value out of another's way.
constexpr int comfortable_spare = 4;
constexpr int near_window = 64;
constexpr int max_repairs = 10;
/// Where a long body is cut, in sixteenths. The middle comes first, since what loads and stores a register tile around
/// the loop then has half an iteration to hide behind.
constexpr int cuts[] = {8, 10, 6, 12, 4, 14, 2};
constexpr size_t long_body = 150;
/// Past this, the ends of an iteration are too small a part of it to be worth a second copy.
constexpr size_t longest_body = 2400;

/// The cycles of an iteration of scheduled code that follows others.
int steady_length(const std::vector<Inst>& kernel) {
  std::unordered_map<Reg, int> ready;
  int now = 0, start = 0;
  for (int iteration = 0; iteration < 3; ++iteration) {
    start = now;
    int planned = -1;
    for (const Inst& inst : kernel) {
      if (std::exchange(planned, inst.cycle) != inst.cycle) ++now;
      for (const Reg r : inst.in) now = r == no_register ? now : std::max(now, ready[r]);
      ready[inst.result] = now + latency(inst.op);
    }
    if (is_odd(kernel.back().op)) ++now;  // The branch.
  }
  return now - start;
}

/// The registers that the code reads before it writes them, and these.
RegSet with_inputs(const std::vector<Inst>& code, RegSet live) {
  RegSet written(live.size());
  for (const Inst& inst : code) {
    for (const Reg r : inst.in) {
      if (r != no_register && !written[r]) live[r] = true;
    }
    if (inst.result != no_register) written[inst.result] = true;
  }
  return live;
}

int count_invariants(const std::vector<Inst>& body, RegSet live) {
  for (const Inst& inst : body) {
    if (inst.result != no_register) live[inst.result] = false;
  }
  return static_cast<int>(std::count(live.begin(), live.end(), true));
}

class Pipeliner {
 public:
  Pipeliner(const std::vector<Inst>& body, const RegSet& carried, int max_stages, int64_t max_count)
      : body_(body),
        carried_registers_(carried),
        live_(with_inputs(body, carried)),
        registers_(free_registers - spare_registers - count_invariants(body, live_)),
        max_stages_(max_stages),

        carried_(carried_dependences(body, static_cast<int>(std::min<int64_t>(max_stages, max_count - 1)))),
        scheduler_(body, live_, carried_) {}

  [[nodiscard]] std::optional<Pipeline> search(int least_interval) const {
    if (peak_pressure(body_, live_) > registers_) return std::nullopt;
    std::optional<Pipeline> best;
    int to_beat = std::ranges::max(*scheduler_.run({registers_})) + 2;
    // Cutting a schedule has operands loaded ahead, and cutting the given order needs fewer registers.
    const std::vector<int> scheduled = *scheduler_.run({registers_ - comfortable_spare, false, near_window});
    std::vector<int> given(body_.size());
    std::iota(given.begin(), given.end(), 0);
    for (const int cut : cuts) {
      for (const std::vector<int>& order : {scheduled, given}) {
        if (body_.size() < long_body || to_beat <= least_interval) break;
        Pipeline rotated = rotate(order, cut);
        const int length = steady_length(rotated.kernel);
        if (length >= to_beat) continue;
        best = std::move(rotated);
        to_beat = length - length / 128;  // What comes first is worth about that much.
      }
    }
    for (int interval = least_interval; interval < to_beat; interval += 1 + (interval - least_interval) / 3) {
      for (const bool by_height : {true, false}) {
        if (auto found = attempt(interval, by_height)) return found;
      }
    }
    return best;
  }

 private:
  /// Two stages, scheduled together as one block. That keeps within the registers, which a long body may fill.
  [[nodiscard]] Pipeline rotate(std::vector<int> places, int sixteenths) const {
    const int length = std::ranges::max(places) + 1;
    for (int& place : places) place += length - length * sixteenths / 16;
    Pipeline result = unfold(places, length, 2);
    schedule(result.kernel, with_inputs(result.kernel, carried_registers_), registers_ - comfortable_spare);
    return result;
  }

  /// Schedules one iteration, and again with what it broke held back, until the iterations fit together.
  [[nodiscard]] std::optional<Pipeline> attempt(int interval, bool by_height) const {
    Scheduler::Goal goal{.registers = registers_,
                         .by_height = by_height,
                         .interval = interval,
                         .earliest = std::vector<int>(body_.size())};
    for (int repair = 0; repair < max_repairs; ++repair) {
      const auto cycles = scheduler_.run(goal);
      if (!cycles) break;
      const int stages = *std::max_element(cycles->begin(), cycles->end()) / interval + 1;
      if (stages > max_stages_) break;
      if (hold_back(*cycles, goal)) continue;
      Pipeline result = unfold(*cycles, interval, stages);
      const int excess = peak_pressure(result.kernel, with_inputs(result.kernel, carried_registers_)) - registers_;
      if (excess <= 0) return result;
      goal.registers -= std::max(excess, 4);
      if (goal.registers < registers_ / 2) break;
    }
    return std::nullopt;
  }

  bool hold_back(const std::vector<int>& cycles, Scheduler::Goal& goal) const {
    bool broken = false;
    for (const Dependence& d : carried_) {
      const int earliest = cycles[d.from] + d.latency - d.distance * goal.interval;
      if (cycles[d.to] >= earliest) continue;
      goal.earliest[d.to] = std::max(goal.earliest[d.to], earliest);
      broken = true;
    }
    return broken;
  }

  /// Appends one interval, of the stages from `first` to `last`, as the given step of the loop.
  void add_step(const std::vector<int>& cycles, int interval, int first, int last, int step,
                std::vector<Inst>& out) const {
    std::vector<Inst> code;
    std::vector<int> slots;
    for (size_t i = 0; i < body_.size(); ++i) {
      const int stage = cycles[i] / interval;
      if (stage < first || stage > last) continue;
      Access& access = code.emplace_back(body_[i]).access;
      if (!access.steady) access.base = Access::unknown_base;
      access.first += (step - stage) * access.stride;
      access.end += (step - stage) * access.stride;
      slots.push_back(cycles[i] % interval);
    }
    sort_by_cycle(code, slots);
    out.insert(out.end(), code.begin(), code.end());
  }

  [[nodiscard]] Pipeline unfold(const std::vector<int>& cycles, int interval, int stages) const {
    Pipeline result{.stages = stages};
    add_step(cycles, interval, 0, stages - 1, 0, result.kernel);
    for (int step = 1; step < stages; ++step) {
      add_step(cycles, interval, 0, step - 1, step, result.prologue);
      add_step(cycles, interval, step, stages - 1, step, result.epilogue);
    }
    return result;
  }

  const std::vector<Inst>& body_;
  const RegSet& carried_registers_;
  RegSet live_;
  int registers_;
  int max_stages_;

  std::vector<Dependence> carried_;
  Scheduler scheduler_;
};

}  // namespace

std::optional<Pipeline> pipeline(std::vector<Inst> body, const RegSet& carried, int max_stages, int64_t max_count) {
  // Double precision stops both pipes, which leaves nothing to overlap, and channels keep their order.
  const auto serial = [](const Inst& inst) {
    return info(inst.op).unit == Unit::Double || info(inst.op).unit == Unit::Channel;
  };
  if (body.empty() || body.size() > longest_body || std::any_of(body.begin(), body.end(), serial)) return std::nullopt;
  const int least_interval = balance_pipes(body);
  lower_pressure(body, with_inputs(body, carried));
  return Pipeliner(body, carried, max_stages, max_count).search(least_interval);
}

}  // namespace kc::spu
