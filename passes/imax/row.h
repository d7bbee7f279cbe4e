#pragma once

#include <array>
#include <vector>

#include "passes/imax/constraints.h"

namespace kc::imax {

/// The operations of one unit, as indices, or -1.
struct UnitUse {
  int alu = -1;
  std::array<int, 2> ports{-1, -1};
  std::array<bool, 2> swapped{};  ///< The port takes its base as its offset, and the other way round.
  int transfer = -1;
  int window = -1;  ///< Of its partition.
  int quarters = 0;
  bool counts_loop = false;
  /// A word that it stores from the row above goes through its ALU if that is idle, and otherwise through the lanes
  /// that would pass values on.
  Operand fetched;
  bool lanes_taken = false;

  [[nodiscard]] bool copies() const { return fetched && alu < 0 && !counts_loop; }
};

/// Where the operations of a row sit.
struct Seating {
  std::array<UnitUse, columns> units;
  bool folded = false;
  bool borrows = false;  ///< As `partition_owner` takes it.
  bool waits = false;    ///< For an LDDMQ. The ports of the other units then delay all that these put out.

  /// Whether the unit's ALU could pass a value on.
  [[nodiscard]] bool has_idle_alu(int column) const {
    const UnitUse& unit = units[column];
    return unit.alu < 0 && !unit.fetched && !unit.counts_loop && !(folded && column == 0) &&
           !(waits && unit.transfer >= 0);
  }
};

struct Row : Seating {
  std::vector<int> operations;

  [[nodiscard]] const Seating& seating() const { return *this; }
};

/// Why operations cannot share a row.
enum class Misfit { None, Alus, Ports, Stores, Windows, Selectors, Fold, Room };

/// Finds columns and ports for the row's operations. Leaves the units as they were if there are none.
[[nodiscard]] Misfit pack(Row& row, const Constraints& constraints, int loop_counters);

}  // namespace kc::imax
