#include "passes/imax/kernel/rows.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "passes/imax/kernel/assembler.h"
#include "passes/imax/kernel/grid.h"

namespace kc::imax::kernel {
namespace {

/// How many rows above its first reader a load or a counter may stand.
constexpr int longest_lead = 12;
/// A region with more loads than this should start a pair of columns, so that it can spread into the second.
constexpr int few_loads = 3;
/// A loaded value keeps its slot for so many more rows to serve another reader. One further down loads it again.
constexpr int longest_wait = 2;

/// A way to fill the rows. None suits all blocks.
struct Style {
  /// How many copies go down the rows together. With 0, each value is finished before the next is begun.
  int copies_in_step = 0;
  /// How many rows higher than its store needs it an ALU may stand. Its result holds a slot all that way.
  int head_start = INT16_MAX;
  /// Whether a counter stands well above its first load, since the next may find no LMM as far down.
  bool has_early_counters = false;
};
constexpr int all_copies = INT16_MAX;
/// The first suits long expansions, whose copies then share their constants.
constexpr Style styles[] = {{.copies_in_step = columns, .head_start = 1},
                            {},
                            {.copies_in_step = all_copies},
                            {.copies_in_step = 2, .head_start = 1},
                            {.copies_in_step = 1, .head_start = 1},
                            {.has_early_counters = true},
                            {.copies_in_step = all_copies, .has_early_counters = true}};

/// For each load, the first that gives the same value.
std::vector<int> first_equal_loads(const Block& block) {
  std::vector<int> firsts(block.instructions.size());
  std::map<std::tuple<int, const ExprNode*, int, Access, Mask>, int> seen;
  for (int i = 0; i < std::ssize(firsts); ++i) {
    const Instruction& one = block.instructions[i];
    const Value offset = one.operands[offset_operand];
    const std::tuple key(one.region, one.base.get(), offset.flows() ? firsts[offset.instruction] : none, one.access,
                         one.mask);
    firsts[i] = one.kind == Kind::Load ? seen.try_emplace(key, i).first->second : i;
  }
  return firsts;
}

/// For each instruction, the most rows from it down to a store.
std::vector<int> distances_to_stores(const Block& block) {
  std::vector<int> distances(block.instructions.size());
  for (int i = std::ssize(distances) - 1; i >= 0; --i) {
    for (const Value operand : block.instructions[i].operands) {
      if (operand.flows()) distances[operand.instruction] = std::max(distances[operand.instruction], distances[i] + 1);
    }
  }
  return distances;
}

/// In groups of so many copies, and in each the farthest from a store first, so that parallel chains go down the rows
/// together and share their loads and constants. With no copies it is the block's own order, which is depth first.
std::vector<int> order_of(const Block& block, const std::vector<int>& distances, int copies_in_step) {
  std::vector<int> order(distances.size()), groups(distances.size());
  std::iota(order.begin(), order.end(), 0);
  if (copies_in_step == 0) return order;
  for (int i = std::ssize(order) - 1, group = 0; i >= 0; --i) {
    if (block.instructions[i].kind == Kind::Store) group = block.instructions[i].copy / copies_in_step;
    groups[i] = group;
  }
  std::ranges::sort(order, {}, [&](int index) { return std::tuple(groups[index], -distances[index], index); });
  return order;
}

/// Each `try_` and `place` function either puts an instruction and all that it waits for into the grid, or returns
/// false; its caller then takes back what is left.
class RowFiller {
 public:
  RowFiller(const Block& block, Style style, const Options& options)
      : block_(block),
        style_(style),
        options_(options),
        grid_(block, options),
        home_columns_(block.regions.size(), none),
        ports_to_come_(block.regions.size()),
        first_equal_(first_equal_loads(block)),
        equal_loads_(block.instructions.size()),
        makers_(block.instructions.size()) {
    std::iota(makers_.begin(), makers_.end(), 0);
    for (int i = 0; i < std::ssize(makers_); ++i) {
      if (at(i).kind != Kind::Load) continue;
      ports_to_come_[at(i).region] += at(i).ports();
      equal_loads_[first_equal_[i]].push_back(i);
    }
  }

  /// Loads and counters go in with their first reader, and the stores of a region, with their ALUs, with the last.
  std::optional<Block> fill() && {
    const std::vector<int> distances = distances_to_stores(block_);
    const std::vector<int> order = order_of(block_, distances, style_.copies_in_step);
    int store_row = 0;  // The first that the ALUs so far allow to the next store.
    std::vector<bool> is_stored(order.size());
    std::vector<std::vector<int>> stores(block_.regions.size());
    for (int i = 0; i < std::ssize(order); ++i) {
      if (at(i).kind != Kind::Store) continue;
      is_stored[at(i).operands[data_operand].instruction] = true;
      stores[at(i).region].push_back(i);
    }
    std::vector<size_t> stores_seen(stores.size());
    for (const int index : order) {
      const Instruction& one = at(index);
      const bool computes = one.kind == Kind::Alu && std::ranges::any_of(one.operands, &Value::flows);
      if (computes && !is_stored[index]) {
        if (!place({index}, std::max(store_row - distances[index] - style_.head_start, 0))) return std::nullopt;
        store_row = std::max(store_row, row_of(index) + distances[index]);
        if (store_row > options_.depth) return std::nullopt;
      }
      if (one.kind == Kind::Store) store_row = 0;
      const bool is_last_store = one.kind == Kind::Store && ++stores_seen[one.region] == stores[one.region].size();
      if (is_last_store && !place(stores[one.region], 0)) return std::nullopt;
    }
    return result();
  }

 private:
  [[nodiscard]] const Instruction& at(int index) const { return block_.instructions[index]; }
  [[nodiscard]] int row_of(int index) const { return grid_.unit_of(index).row; }

  /// The first row that its operands allow.
  [[nodiscard]] int first_row(int index) const {
    int row = 0;
    for (const Value operand : at(index).operands) {
      if (!operand.flows()) continue;
      const int source = operand.instruction;
      const int source_row = row_of(source) == none ? first_row(source) : row_of(source);
      row = std::max(row, at(index).stores(operand) ? source_row : source_row + 1);
    }
    return row;
  }

  /// One ALU, or the stores of a region, in the first row from `row` on that works.
  bool place(const std::vector<int>& group, int row) {
    for (const int index : group) row = std::max(row, first_row(index));
    // Once its loads too are below all rows in use, one row is as good as the next.
    for (const int end = std::min(options_.depth, std::max(row, rows_used_) + longest_lead); row < end; ++row) {
      const size_t before = grid_.checkpoint();
      const bool has_units = at(group[0]).kind == Kind::Store ? try_stores(group, row) : try_any_alu(group[0], row);
      if (has_units && grid_.slots_suffice()) {
        rows_used_ = std::max(rows_used_, row + 1);
        grid_.commit();
        return true;
      }
      grid_.undo(before);
    }
    return false;
  }

  /// From the right, since stores start from the left.
  bool try_any_alu(int index, int row) {
    for (int column = columns - 1; column >= 0; --column) {
      if (grid_.has_idle_alu(row, column)) return try_alu(index, row, column);
    }
    return false;
  }

  bool try_alu(int index, int row, int column) {
    if (!grid_.has_idle_alu(row, column)) return false;
    grid_.take_alu(row, column);
    return try_operands(index, row, column);
  }

  /// All the stores of a region stand side by side in one row, each with its ALU. Those that fold, or have a whole LMM,
  /// start from column 0.
  bool try_stores(const std::vector<int>& stores, int row) {
    const int count = static_cast<int>(stores.size());
    const bool folds = at(stores[0]).folded;
    if (folds && row + 1 == options_.depth) return false;
    const int last_start = block_.mapdist > 0 || folds ? 0 : columns - count;
    for (int start = 0; start <= last_start; start += count) {
      const size_t before = grid_.checkpoint();
      int done = 0;
      while (done < count && try_store(stores[done], row, start + done)) ++done;
      if (done == count) return true;
      grid_.undo(before);
    }
    return false;
  }

  bool try_store(int index, int row, int column) {
    return grid_.take_ports(at(index), row, column) &&
           try_alu(at(index).operands[data_operand].instruction, row, column) && try_operands(index, row, column);
  }

  bool try_load(int index, int row) {
    const Instruction& load = at(index);
    for (const int column : columns_for(load.region, row)) {
      if (!grid_.take_ports(load, row, column)) continue;
      if (home_columns_[load.region] == none) grid_.set(home_columns_[load.region], column);
      grid_.set(ports_to_come_[load.region], ports_to_come_[load.region] - load.ports());
      return try_operands(index, row, column);
    }
    return false;
  }

  /// Where a load from the region may stand, the best first.
  [[nodiscard]] std::vector<int> columns_for(int region, int row) const {
    if (const int home = block_.mapdist > 0 ? 0 : home_columns_[region]; home != none) {
      // A partition that starts in an even column can take in the next ones, with no further transfer.
      std::vector<int> choices{home};
      for (int next = home + 1; home % 2 == 0 && next < columns && grid_.region_at(row, next - 1) == region; ++next) {
        choices.push_back(next);
      }
      return choices;
    }
    if (block_.regions[region].room > options_.lmm_bytes / 2) return {0};
    // A new region goes to the pair of columns that has the fewest loads to come.
    std::array<int, 2> to_come{};
    for (size_t other = 0; other < home_columns_.size(); ++other) {
      if (home_columns_[other] != none) to_come[home_columns_[other] / 2] += ports_to_come_[other];
    }
    const int quiet = to_come[1] < to_come[0] ? 2 : 0, busy = 2 - quiet;
    if (ports_to_come_[region] <= few_loads) return {quiet, busy, quiet + 1, busy + 1};
    return {quiet, busy};
  }

  /// Sees that all operands stand above the row, and then settles their reader in its unit.
  bool try_operands(int reader, int row, int column) {
    std::array<Value, 5> operands = at(reader).operands;
    // A load whose region has a column has the least choice, and so goes first.
    std::ranges::sort(operands, {}, [&](Value value) {
      const Instruction* source = value.flows() ? &at(value.instruction) : nullptr;
      const bool has_home = source && source->kind == Kind::Load && home_columns_[source->region] != none;
      return std::pair(!has_home, value);
    });
    for (const Value operand : operands) {
      if (!operand.flows() || at(reader).stores(operand)) continue;
      const int source = operand.instruction;
      if (row_of(source) == none ? !place_above(source, row) : row_of(source) >= row) return false;
    }
    grid_.settle(reader, row, column);
    return true;
  }

  /// Takes the value of an equal load, if one is still in a slot above the reader, or nearly so.
  bool try_sharing(int load, int reader_row) {
    int best = none;
    for (const int other : equal_loads_[first_equal_[load]]) {
      if (row_of(other) == none || row_of(other) >= reader_row) continue;
      if (best == none || grid_.end_of_life(other) > grid_.end_of_life(best)) best = other;
    }
    if (best == none || grid_.end_of_life(best) + longest_wait < reader_row) return false;
    grid_.share_load(load, best, reader_row);
    grid_.set(makers_[load], makers_[best]);
    grid_.set(ports_to_come_[at(load).region], ports_to_come_[at(load).region] - at(load).ports());
    return true;
  }

  /// As near to its reader as it can be. Where a region takes a whole LMM, a row that already has it comes first.
  bool place_above(int source, int reader_row) {
    const bool loads = at(source).kind == Kind::Load;
    if (loads && try_sharing(source, reader_row)) return true;
    const auto try_row = [&](int row) {
      const size_t before = grid_.checkpoint();
      const bool fits = loads ? try_load(source, row) : try_any_alu(source, row);
      if (!fits) grid_.undo(before);
      return fits;
    };
    const int highest = std::max(first_row(source), reader_row - longest_lead);
    for (int row = reader_row - 1; row >= highest && loads && block_.mapdist > 0; --row) {
      if (grid_.region_at(row, 0) == at(source).region && try_row(row)) return true;
    }
    for (int row = highest; row < reader_row && !loads && style_.has_early_counters; ++row) {
      if (try_row(row)) return true;
    }
    for (int row = reader_row - 1; row >= highest; --row) {
      if (try_row(row)) return true;
    }
    return false;
  }

  [[nodiscard]] Block result() const {
    Block placed = block_;
    for (int i = 0; i < std::ssize(placed.instructions); ++i) {
      placed.instructions[i].unit = grid_.unit_of(i);
      for (Value& operand : placed.instructions[i].operands) {
        if (operand.flows()) operand.instruction = makers_[operand.instruction];
      }
    }
    placed = with_sharing(std::move(placed), Sharing::All);
    for (int row = 0; row < options_.depth; ++row) {
      if (!grid_.only_holds(row)) continue;
      // Only a load makes an LMM hold a window, so the row gets one whose value nothing reads.
      const int region = grid_.region_at(row, 0);
      placed.instructions.push_back({.kind = Kind::Load,
                                     .unit = {row, 0},
                                     .access = Access::Ldwr,
                                     .region = region,
                                     .base = block_.regions[region].top});
    }
    for (const Instruction& one : placed.instructions) placed.rows = std::max(placed.rows, one.unit.row + 1);
    return placed;
  }

  const Block& block_;
  Style style_;
  const Options& options_;
  Grid grid_;
  // For each region.
  std::vector<int> home_columns_;   ///< The column of its first load, and so of its transfer.
  std::vector<int> ports_to_come_;  ///< For the loads that have no row yet.
  // For each instruction.
  std::vector<int> first_equal_;
  std::vector<std::vector<int>> equal_loads_;  ///< Only at the first of them.
  std::vector<int> makers_;                    ///< Itself, or the load whose value it shares.
  int rows_used_ = 0;
};

}  // namespace

std::optional<Block> assign_rows(const Block& shared, const Options& options) {
  // A value with readers far apart holds a slot between them. If the slots run out, it is made again for each.
  for (const Sharing sharing : {Sharing::All, Sharing::NoLoads, Sharing::WithinCopies}) {
    const Block block = with_sharing(shared, sharing);
    const auto alus = std::ranges::count(block.instructions, Kind::Alu, &Instruction::kind);
    if (alus + block.loops() > columns * options.depth) break;
    if (sharing != Sharing::All && block.instructions.size() == shared.instructions.size()) continue;
    const int copies = block.instructions.back().copy + 1;
    for (const Style style : styles) {
      if (style.copies_in_step > copies && style.copies_in_step != all_copies) continue;
      if (style.has_early_counters && block.mapdist == 0) continue;
      if (std::optional<Block> placed = RowFiller(block, style, options).fill()) return placed;
    }
  }
  return std::nullopt;
}

}  // namespace kc::imax::kernel
