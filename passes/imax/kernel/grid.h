#pragma once

#include "passes/imax/kernel/block.h"

namespace kc::imax::kernel {

/// No row, column, instruction or region.
constexpr int none = -1;

/// The rows of a chip while a block is put into them, and the rules of what they can hold. Every change is logged, so
/// that a choice which leads nowhere can be taken back.
class Grid {
 public:
  enum AluUse { Idle, CountsLoop, Computes };

  struct Unit {
    int alu = Idle;
    int region = none;
    int ports = 0;      ///< In use, of its two.
    int offset = none;  ///< The instruction that both ports take their offset from.
  };

  struct Row {
    std::array<Unit, columns> units;
    int live_values = 0;    ///< In the slots below the row.
    int in_transit = none;  ///< The region that another row prefetches or drains through this LMM.
    int constant_count = 0;
    std::array<int, 4 * columns> constants{};  ///< The host words that it reads from the slots above.
  };

  Grid(const Block& block, const Options& options);

  // The rules of one row.
  /// Adds an access to those of a unit, if their ports, regions and offsets allow it.
  [[nodiscard]] static bool join_unit(Unit& unit, const Instruction& access);
  /// Whether the row's regions have their partitions, and the ports for what moves during the run.
  [[nodiscard]] bool lmm_suffices(const Row& row) const {
    return partitions_suffice(row) && leaves_ports_for_transfers(row);
  }
  [[nodiscard]] bool prefetches_in_place(int region) const;
  [[nodiscard]] int blocked_slots(const Row& row) const;
  /// Equal constants share a slot, and so this number, but each self-loop's seed is a variable of its own.
  [[nodiscard]] static int constant_of(const Instruction& one, int index, int operand) {
    return operand == 0 && one.self_loop ? -1 - index : one.operands[operand].host;
  }

  [[nodiscard]] Position unit_of(int instruction) const { return units_of_[instruction]; }
  [[nodiscard]] int region_at(int row, int column) const { return rows_[row].units[column].region; }
  [[nodiscard]] bool has_idle_alu(int row, int column) const { return rows_[row].units[column].alu == Idle; }
  /// Whether the row's LMM only holds a region for the turn of the ring, and no access uses it.
  [[nodiscard]] bool only_holds(int row) const { return region_at(row, 0) != none && rows_[row].units[0].ports == 0; }

  void take_alu(int row, int column) { set(rows_[row].units[column].alu, Computes); }
  /// Takes the ports and the part of the LMM that a load or store needs. Changes nothing if it cannot.
  [[nodiscard]] bool take_ports(const Instruction& access, int row, int column);
  /// Notes the unit of an instruction whose operands all have theirs, and takes slots for its result and constants.
  void settle(int instruction, int row, int column);
  /// The first row in which the result of a settled instruction has no slot, as far as its readers are known.
  [[nodiscard]] int end_of_life(int instruction) const;
  /// Settles a load in the unit of an equal one, whose value then keeps its slot for longer. It takes no port.
  void share_load(int load, int equal, int reader_row);
  [[nodiscard]] bool slots_suffice() const;

  /// Assigns to any int, in a way that `undo` takes back.
  void set(int& variable, int value) { log_.emplace_back(&variable, std::exchange(variable, value)); }
  [[nodiscard]] size_t checkpoint() const { return log_.size(); }
  void undo(size_t checkpoint);
  /// Keeps all changes so far for good.
  void commit() { log_.clear(); }

 private:
  void add_live_values(int from_row, int change);
  void remove_reader(int instruction);
  void add_constant(Row& row, int host);
  [[nodiscard]] bool take_whole_lmm(int region, int row);
  [[nodiscard]] bool partitions_suffice(const Row& row) const;
  [[nodiscard]] bool leaves_ports_for_transfers(const Row& row) const;

  const Block& block_;
  const Options& options_;
  std::vector<Row> rows_;
  // For each instruction.
  std::vector<Position> units_of_;
  std::vector<int> readers_to_come_;
  std::vector<int> last_reading_row_;
  std::vector<std::pair<int*, int>> log_;
};

}  // namespace kc::imax::kernel
