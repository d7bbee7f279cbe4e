#pragma once

#include <optional>

#include "backends/spu/code.h"

namespace kc::spu {

struct Dependence {
  int from = 0;
  int to = 0;
  int latency = 0;
  int distance = 0;  ///< In iterations.
};

[[nodiscard]] std::vector<Dependence> dependences(const std::vector<Inst>& code);
/// Those between iterations of a loop with this body, up to a distance.
[[nodiscard]] std::vector<Dependence> carried_dependences(const std::vector<Inst>& code, int max_distance);

/// The most registers that the code needs at once, in this order, beyond those that only pass through it.
[[nodiscard]] int peak_pressure(const std::vector<Inst>& code, const RegSet& live_out);

/// The cycles that the busier pipe needs. Moves go to the other.
int balance_pipes(std::vector<Inst>& code);

/// Gives each instruction a cycle, with one instruction a cycle in each pipe.
class Scheduler {
 public:
  struct Goal {
    int registers = free_registers;  ///< As for peak_pressure. Only the given order may need more.
    bool by_height = true;           ///< The longest path first, or else the given order.
    int window = 768;                ///< How far ahead of the given order an instruction may start a new value.

    int interval = 0;  ///< If not 0, the schedule repeats after so many cycles.

    std::vector<int> earliest;  ///< For each instruction, if not empty.
  };

  Scheduler(const std::vector<Inst>& code, const RegSet& live_out, std::vector<Dependence> carried = {});

  /// Fails only if an interval has no room. The carried dependences guide it, but may be broken.
  [[nodiscard]] std::optional<std::vector<int>> run(const Goal& goal) const;

  /// An order that does at once whatever frees as many registers as it takes, such as the rest of a butterfly.
  [[nodiscard]] std::vector<int> thrifty_order() const;

 private:
  class Attempt;
  class Thrift;

  /// One definition of a register, or what it holds at the start.
  struct Lifetime {
    int definition = -1;
    std::vector<int> users;
    bool live_out = false;
  };

  [[nodiscard]] std::vector<int> priorities(const Goal& goal) const;

  const std::vector<Inst>& code_;
  std::vector<Dependence> carried_;
  std::vector<std::vector<Dependence>> successors_;
  std::vector<int> predecessor_count_;
  std::vector<Lifetime> lifetimes_;
  std::vector<std::vector<int>> operands_;  ///< The lifetimes that each instruction reads.
  std::vector<int> pressure_;               ///< After each instruction.
};

/// Orders the code by these cycles, with the even pipe first in each.
void sort_by_cycle(std::vector<Inst>& code, const std::vector<int>& cycles);

/// Reorders code that needs many registers, if another order needs fewer.
void lower_pressure(std::vector<Inst>& code, const RegSet& live_out);

/// Reorders a block for speed, within so many registers.
void schedule(std::vector<Inst>& code, const RegSet& live_out, int registers);

}  // namespace kc::spu
