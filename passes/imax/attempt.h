#pragma once

#include <optional>
#include <vector>

#include "passes/imax/row.h"

namespace kc::imax {

/// The constraints, indexed for many attempts.
struct Problem {
  /// Operations that share a row.
  struct Cluster {
    std::vector<int> operations;
    std::vector<int> successors;
    int predecessors = 0;
  };
  struct Reader {
    int operation;
    int input;
  };
  Constraints constraints;
  std::vector<Cluster> clusters;
  std::vector<int> cluster_of;
  std::vector<std::vector<int>> clusters_of_body;
  std::vector<std::vector<Reader>> readers;  ///< For each value.

  explicit Problem(Constraints given);
  [[nodiscard]] const UnitGraph& graph() const { return constraints.graph; }
  /// The fewest rows between the operation that gives an input and the one that reads it.
  [[nodiscard]] int delay(const Operation& reader, int input) const;
};

constexpr int value_index(Operand operand) { return operand.operation * parts + operand.part; }
/// Whether an input of the operation comes through a slot, if it is a host value.
[[nodiscard]] bool takes_slot(const UnitGraph& graph, const Operation& op, int input);

struct Strategy {
  std::vector<double> priority;  ///< For each operation. Of those that are ready, the lowest goes first.
  int depth = 64;
  int last_row = 63;
  bool follows_text = false;  ///< Nothing stands above its written row.
  /// A value is taken to live only until its readers so far, and not until all are placed. That can pack a row that is
  /// full of values, but it can also leave no way for a later reader.
  bool optimistic = false;
  bool sinks = false;           ///< A load moves down to its reader.
  std::vector<int> body_delay;  ///< Rows that each body waits before it is first tried.
};

/// Why an attempt stopped.
struct Obstacle {
  enum class Cause { Cycle, Order, Depth, Unit, Slots };
  Cause cause = Cause::Depth;
  int operation = 0;
  int row = 0;
  Misfit misfit = Misfit::None;
  std::vector<int> rivals;     ///< The operations that it competes with, or whose values fill the slots.
  std::vector<int> constants;  ///< The host values in those slots.
};

struct Outcome {
  std::vector<Row> rows;
  std::vector<int> row_of;
  std::optional<Obstacle> obstacle;
  int64_t steps = 0;
};

/// Puts the clusters in one at a time, each into the first row that has units for it and slots for its values.
[[nodiscard]] Outcome attempt(const Problem& problem, const Strategy& strategy);

}  // namespace kc::imax
