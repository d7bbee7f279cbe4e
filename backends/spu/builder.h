#pragma once

#include <map>
#include <optional>
#include <stdexcept>

#include "backends/spu/code.h"
#include "backends/spu/data.h"

namespace kc::spu {

/// Builds structured machine code. A pure instruction is computed once, outside every loop that it does not vary in.
/// Each register has one definition, except a home, which carries a value around a loop or out of a branch.
class Builder {
 public:
  Builder(std::string name, Data& data);

  Reg pure(Opcode op, Reg a, Reg b = no_register, Reg c = no_register);
  Reg immediate(Opcode op, Reg a, int32_t value);
  Reg constant(const Quadword& value);
  Reg splat(uint32_t word);
  Reg add(Reg a, int32_t value);
  /// A pure instruction, or a load of what nothing has written since.
  Reg compute(Inst inst);
  /// A store or channel instruction, which stays where it is.
  Reg effect(Inst inst, bool has_result = false);

  /// The instruction that defines a register; a Nop for a home.
  [[nodiscard]] Inst definition(Reg r) const { return registers_[r].definition; }
  /// The register that this one is the complement of.
  [[nodiscard]] std::optional<Reg> inverse_of(Reg r) const;
  /// The word in all four slots of a constant.
  [[nodiscard]] std::optional<uint32_t> splat_value(Reg r) const { return registers_[r].splat; }
  /// The depth of the scope that a register belongs to.
  [[nodiscard]] int level(Reg r) const { return registers_[r].level; }
  [[nodiscard]] int depth() const { return static_cast<int>(scopes_.size()) - 1; }
  /// The depth of the innermost loop, or 0.
  [[nodiscard]] int loop_depth() const;

  /// A register of the current scope, with no value yet.
  Reg home();
  /// Sets all homes at once: {home, value}.
  void assign(const std::vector<std::pair<Reg, Reg>>& moves);

  void open_if(Reg condition);
  void open_else();
  void close_if();

  /// `written` lists the spaces that the body writes.
  void open_loop(double trips, const std::vector<int>& written, const std::vector<Reg>& homes);
  /// Starts at `start` and grows by `step` in each iteration of the open loop at this depth. Streams stay apart.
  Reg induction(int loop, Reg start, int32_t step, int stream = 0);
  /// Leaves the innermost loop unless the condition holds.
  void leave_unless(Reg condition);
  /// The body runs `count` times, which is from `max_stages` to `max_count`. With more than 1 stage it is pipelined.
  void close_loop(Reg count, int max_stages, int64_t max_count);
  void close_endless_loop();

  /// No access to a buffer moves across this place.
  void fence();
  void call(int routine);
  /// Ends the code, with a return if it is a routine.
  Code finish(bool returns);

  Data& data;
  Location location;  ///< Of the instructions to come.

 private:
  using Key = std::array<int, 7>;

  struct Register {
    int level = 0;
    Inst definition;
    std::optional<uint32_t> splat;
  };
  struct Scope {
    int block = 0;  ///< The last block at this depth.
    int first_block = 0;
    int fork = 0;  ///< Of a branch: the block that jumps over what is open.
    bool loop = false;
    std::map<Key, Reg> values;
    std::vector<Reg> homes;
    std::map<std::array<int, 3>, Reg> inductions;
    std::vector<int> leavers;
  };
  struct Space {
    int version = 0;
    int level = 0;  ///< No load of it may move to a shallower scope.
  };

  [[nodiscard]] Exit branch_unless(Reg condition) const;
  Reg fresh(int level);
  void append(int scope, Inst inst);
  void start_block(double weight);
  void open_scope(bool loop, double weight);
  Scope close_scope();
  Space& state_of(int space);
  void note_write(int space);
  void step_inductions();
  std::vector<Reg> share_counter(std::vector<Inst>& body);
  BasicBlock& current() { return code_.blocks.back(); }

  Code code_;
  std::vector<Register> registers_;
  std::vector<Scope> scopes_;
  std::map<int, Space> spaces_;
};

}  // namespace kc::spu
