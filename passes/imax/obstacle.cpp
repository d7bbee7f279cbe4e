#include "passes/imax/obstacle.h"

#include <fmt/core.h>

#include <set>

#include "ir/text.h"

namespace kc::imax {
namespace {

std::string list_lines(const UnitGraph& graph, const std::vector<int>& operations) {
  std::set<int> lines;
  for (const int index : operations) lines.insert(graph.operations[index].location.line);
  return (lines.size() == 1 ? "line " : "lines ") + join(lines, ", ", [](int line) { return std::to_string(line); });
}

struct Wording {
  std::string_view need;
  std::string_view help;
};

constexpr Wording misfits[] = {
    {},
    {"ALU", "a unit has one ALU, and the loop counters take the first of row 0"},
    {"memory port",
     "a unit makes two loads, or a load and a store; a comparing mex needs column 2 or 3, STRQ and TR a row's "
     "stores, and LDDMQ all its ports"},
    {"store port", "a unit makes one store, and all stores to one window need one row, so there can be four"},
    {"window", "the two ports of a unit share one window: the same top, len and force"},
    {"address selector",
     "the two ports of a unit share one flowing base and one flowing offset, and a folded store needs its own"},
    {"store timing",
     "if a row has a folded store, all its stores are folded, none steps a pointer, and column 0 does nothing else"},
    {"LMM partition",
     "two windows get half of a row's LMM each if they keep to columns 0-1 and 2-3, and otherwise a quarter"},
};

Diagnostic unit_conflict(const Obstacle& obstacle, const UnitGraph& graph) {
  const Operation& op = graph.operations[obstacle.operation];
  const Wording& wording = misfits[static_cast<int>(obstacle.misfit)];
  std::vector<int> rivals, in_unit;
  for (const int index : obstacle.rivals) {
    const Operation& other = graph.operations[index];
    if (index == obstacle.operation ||
        (obstacle.misfit != Misfit::Fold && (other.kind == Kind::Alu) != (obstacle.misfit == Misfit::Alus))) {
      continue;
    }
    rivals.push_back(index);
    if (op.pin && other.pin.column == op.pin.column) in_unit.push_back(index);
  }
  const std::string where = op.pin ? "unit " + to_string(op.pin) : fmt::format("row {}", obstacle.row);
  Diagnostic fault{"unit-conflict", op.location,
                   fmt::format("{} has no {} left for this {}", where, wording.need, mnemonic(op))};
  if (!rivals.empty()) {
    fault.notes.push_back("it competes with " + list_lines(graph, in_unit.empty() ? rivals : in_unit));
  }
  fault.notes.emplace_back(wording.help);
  fault.help = op.pin ? "pin it to another unit, use a variable in place of the register, or pass --repack"
                      : "spread the accesses over more windows, or split the block";
  return fault;
}

Diagnostic too_many_values(const Obstacle& obstacle, const UnitGraph& graph) {
  const size_t count = obstacle.rivals.size() + obstacle.constants.size();
  Diagnostic fault{
      "too-many-values", graph.operations[obstacle.operation].location,
      count > slots_per_row
          ? fmt::format("{} values would have to leave row {}, and it has {} slots", count, obstacle.row, slots_per_row)
          : fmt::format("{} values would have to leave row {}, and its stores, prefetches and four-word "
                        "loads leave too few slots for them",
                        count, obstacle.row)};
  fault.notes.push_back(fmt::format("{} come from {}", obstacle.rivals.size(), list_lines(graph, obstacle.rivals)));
  const std::string constants = join(obstacle.constants, ", ", [&](int host) { return graph.hosts[host].text; });
  if (!constants.empty()) {
    fault.notes.push_back("the next row reads these host values, which take slots too: " + constants);
  }
  fault.help = "load each value nearer to its use, combine values sooner, or pass --repack if pins hold them apart";
  return fault;
}

}  // namespace

Diagnostic explain(const Obstacle& obstacle, const Outcome& outcome, const UnitGraph& graph, const Options& options) {
  const Operation& op = graph.operations[obstacle.operation];
  switch (obstacle.cause) {
    case Obstacle::Cause::Unit: return unit_conflict(obstacle, graph);
    case Obstacle::Cause::Slots: return too_many_values(obstacle, graph);
    case Obstacle::Cause::Order: {
      const Operation& source = graph.operations[obstacle.rivals[0]];
      const int row = outcome.row_of[obstacle.rivals[0]];
      return {
          "pin-order",
          op.location,
          fmt::format("this {} is in row {}, but it reads {}, which line {} makes in row {}", mnemonic(op),
                      obstacle.row, source.name, source.location.line, row),
          {"values only move down, one row at a time"},
          fmt::format("pin it to row {} or below, use a variable in place of the register, or pass --repack", row + 1)};
    }
    case Obstacle::Cause::Cycle:
      return {"unit-conflict",
              op.location,
              fmt::format("{} need one row, because they share a window that is written, but one depends on another",
                          list_lines(graph, obstacle.rivals)),
              {},
              "store to another window, or split the block"};
    default:
      return {"too-many-rows",
              op.location,
              fmt::format("this {} would be in row {}, and the chip's last is {}", mnemonic(op), obstacle.row,
                          options.depth - 1),
              {},
              "split the block, make fewer copies of its body, or pass --repack if pins spread it out"};
  }
}

}  // namespace kc::imax
