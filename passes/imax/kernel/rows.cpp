#include "passes/imax/kernel/rows.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "passes/imax/constraints.h"
#include "passes/imax/kernel/assembler.h"

namespace kc::imax::kernel {
namespace {

constexpr int none = -1;
/// How far above its first reader a load or a counter may stand.
constexpr int longest_lead = 12;

/// conv-c2c routes first fit, and refuses some blocks that need every slot of a row.
constexpr int usable_slots = slots_per_row - 1;

struct Seat {
  int alu = none;
  int region = none;
  int ports = 0;
  int offset = none;  ///< The instruction that both ports take their offset from.
};

struct RowUse {
  std::array<Seat, columns> seats;
  int crossing = 0;     ///< Values in the slots below the row.
  int transfer = none;  ///< The region that another row prefetches or drains through this LMM.
  int constant_count = 0;
  std::array<int, 4 * columns> constants{};  ///< The host words that it reads from the slots above.
};

/// Puts each ALU into the first row with room. Loads and counters wait for their first reader, and go just above it.
class Scheduler {
 public:
  Scheduler(const Block& block, const Options& options)
      : block_(block),
        options_(options),
        rows_(options.depth),
        row_of_(size(), none),
        column_of_(size()),
        waiting_(size()),
        last_read_(size()),
        homes_(block.regions.size(), none),
        loads_left_(block.regions.size()),
        stores_(block.regions.size()) {
    for (int column = 0; column < block.loops(); ++column) rows_[0].seats[column].alu = size();
    for (int i = 0; i < size(); ++i) {
      for (const Value operand : at(i).operands) {
        if (operand.flows()) ++waiting_[operand.instruction];
      }
      if (at(i).kind == Kind::Load) loads_left_[at(i).region] += at(i).unaligned ? 2 : 1;
      if (at(i).kind == Kind::Store) stores_[at(i).region].push_back(i);
    }
  }

  bool run(const std::vector<int>& order) {
    std::vector<bool> is_stored(size());
    for (const Instruction& one : block_.instructions) {
      if (one.kind == Kind::Store) is_stored[one.operands[data_operand].instruction] = true;
    }
    std::vector<size_t> stores_seen(stores_.size());
    return std::ranges::all_of(order, [&](int index) {
      if (at(index).kind != Kind::Store) return is_stored[index] || waits(index) || place({index});
      return ++stores_seen[at(index).region] < stores_[at(index).region].size() || place(stores_[at(index).region]);
    });
  }

  [[nodiscard]] Block result() const {
    Block placed = block_;
    for (int i = 0; i < size(); ++i) placed.instructions[i].unit = {row_of_[i], column_of_[i]};
    for (int row = 0; row < options_.depth; ++row) {
      const Seat& seat = rows_[row].seats[0];
      if (seat.region == none || seat.ports > 0) continue;
      // Only a load makes an LMM hold a window.
      placed.instructions.push_back({.kind = Kind::Load,
                                     .unit = {row, 0},
                                     .access = Access::Ldwr,
                                     .region = seat.region,
                                     .base = block_.regions[seat.region].top});
    }
    for (const Instruction& one : placed.instructions) placed.rows = std::max(placed.rows, one.unit.row + 1);
    return placed;
  }

 private:
  [[nodiscard]] int size() const { return static_cast<int>(block_.instructions.size()); }
  [[nodiscard]] const Instruction& at(int index) const { return block_.instructions[index]; }
  [[nodiscard]] bool waits(int index) const {
    return at(index).kind == Kind::Load || std::ranges::none_of(at(index).operands, &Value::flows);
  }

  /// Whether the operand is a store's data, which its own unit makes.
  [[nodiscard]] bool is_beside(int reader, Value operand) const {
    return at(reader).kind == Kind::Store && operand == at(reader).operands[data_operand];
  }

  void set(int& place, int value) { log_.emplace_back(&place, std::exchange(place, value)); }
  bool undo(size_t mark) {
    for (; log_.size() > mark; log_.pop_back()) *log_.back().first = log_.back().second;
    return false;
  }
  void count_crossing(int from, int change) {
    for (int row = from; row < options_.depth; ++row) set(rows_[row].crossing, rows_[row].crossing + change);
  }

  [[nodiscard]] int first_row(int index) const {
    int row = 0;
    for (const Value operand : at(index).operands) {
      const int source = operand.instruction;
      if (source < 0) continue;

      row = std::max(
          row, (row_of_[source] == none ? first_row(source) : row_of_[source]) + (is_beside(index, operand) ? 0 : 1));
    }
    return row;
  }

  /// A value that has readers to come keeps its slot to the last row, so that there is always a way on.
  void record(int index, int row, int column) {
    set(row_of_[index], row);
    set(column_of_[index], column);
    if (at(index).kind != Kind::Store) count_crossing(row, 1);
    const bool loads_more = at(index).unaligned || (at(index).folded && at(index).kind == Kind::Store);
    if (loads_more) set(rows_[row].crossing, rows_[row].crossing + 1);
    const int reading_row = at(index).folded ? row + 1 : row;
    RowUse& use = rows_[reading_row];
    for (int i = 0; i < std::ssize(at(index).operands); ++i) {
      const Value operand = at(index).operands[i];
      if (operand.flows()) {
        const int source = operand.instruction;
        set(last_read_[source], std::max(last_read_[source], is_beside(index, operand) ? row : reading_row));
        set(waiting_[source], waiting_[source] - 1);
        if (waiting_[source] == 0) count_crossing(last_read_[source], -1);
      } else if (block_.takes_slot(at(index), i)) {
        // Each self-loop's seed is a variable of its own.
        const int host = i == 0 && at(index).self_loop ? -1 - index : operand.host;
        if (std::count(use.constants.begin(), use.constants.begin() + use.constant_count, host) > 0) continue;
        set(use.constants[use.constant_count], host);
        set(use.constant_count, use.constant_count + 1);
      }
    }
  }

  [[nodiscard]] bool prefetches_beside(int region) const {
    return region != none && block_.mapdist == 0 && block_.regions[region].is_prefetched();
  }

  /// conv-c2c passes no value through a unit that prefetches, and keeps a slot for each ALU, even one that only counts
  /// or stores.
  [[nodiscard]] int blocked_slots(int row) const {
    const int transfer = rows_[row].transfer;
    int blocked = 0;
    for (int column = 0; column < columns; ++column) {
      const Seat& seat = rows_[row].seats[column];
      const bool counts = seat.alu == size(), has_result = seat.alu != none && !counts;
      if (column == 0 && transfer != none && !block_.regions[transfer].written) {
        blocked += slots_per_unit - has_result;
      } else if (prefetches_beside(seat.region)) {
        blocked += slots_per_unit - 1 - has_result;
      } else {
        blocked += counts || (seat.region != none && (seat.ports == 0 || block_.regions[seat.region].written));
      }
    }
    return blocked;
  }

  [[nodiscard]] bool slots_suffice() const {
    for (int row = 0; row < options_.depth; ++row) {
      const int above = row == 0 ? block_.loops() + 1 : rows_[row - 1].crossing + blocked_slots(row - 1);
      if (above + rows_[row].constant_count > usable_slots) return false;
    }
    return true;
  }

  /// Each region has room, and only one partition of the row.
  [[nodiscard]] bool partitions_suffice(const RowUse& row) const {
    const auto& seats = row.seats;
    const auto quarters = natural_quarters({seats[0].region, seats[1].region, seats[2].region, seats[3].region});
    for (int column = 0; column < columns; ++column) {
      if (seats[column].region == none) continue;
      if (block_.regions[seats[column].region].room > options_.lmm_bytes / columns * quarters[column]) return false;
      for (int other = 0; other < (column & -quarters[column]); ++other) {
        if (seats[other].region == seats[column].region) return false;
      }
    }
    return true;
  }

  /// A prefetch comes in through port 0, which the whole row must leave idle. On several chips, the same goes for a
  /// late drain and port 1, which every load takes.
  [[nodiscard]] bool ports_suffice(const RowUse& row) const {
    bool prefetches = false, drains = false, uses_port_0 = false, uses_port_1 = false;
    for (const Seat& seat : row.seats) {
      if (seat.region == none) continue;
      const Region& region = block_.regions[seat.region];
      prefetches |= prefetches_beside(seat.region);
      drains |= region.written && region.other_top && block_.chips > 1;
      uses_port_0 |= seat.ports == 2;
      uses_port_1 |= !region.written;
    }
    return !(prefetches && uses_port_0) && !(drains && uses_port_1);
  }

  /// In a block that turns, gives a region the whole LMM of a row. The turn brings it the LMM of the row `mapdist`
  /// below, so that row gets what it will need then, and it leaves its results to the row as far above.
  bool claim(int index, int row) {
    RowUse& use = rows_[row];
    if (use.seats[0].region != none || use.transfer != none) return use.seats[0].region == index;
    set(use.seats[0].region, index);
    const Region& region = block_.regions[index];
    if (region.kept_from < 0 && !region.other_top) return true;
    // The slots of the last row hold the constants of the first.
    const int other = region.written ? row - block_.mapdist : row + block_.mapdist;
    if (other < 0 || other >= options_.depth - 1) return false;
    if (region.kept_from >= 0) return claim(region.kept_from, other);
    if (rows_[other].seats[0].region != none || rows_[other].transfer != none) return false;
    set(rows_[other].transfer, index);
    return true;
  }

  bool seat_access(int index, int row, int column) {
    const Instruction& one = at(index);
    Seat& seat = rows_[row].seats[column];
    const int ports = seat.ports + (one.kind == Kind::Store || one.unaligned ? 2 : 1);
    const int offset = one.operands[offset_operand].instruction;
    if (ports > 2 || (seat.region != none && seat.region != one.region)) return false;
    if (offset != none && seat.offset != none && seat.offset != offset) return false;
    const size_t mark = log_.size();
    if (block_.mapdist > 0 && !claim(one.region, row)) return undo(mark);
    set(seat.ports, ports);
    set(seat.region, one.region);
    if (offset != none) set(seat.offset, offset);
    return (partitions_suffice(rows_[row]) && ports_suffice(rows_[row])) || undo(mark);
  }

  /// A new region goes to the pair of columns that has the fewest loads to come.
  [[nodiscard]] std::vector<int> columns_for(int region, int row) const {
    const int home = block_.mapdist > 0 ? 0 : homes_[region];
    if (home != none) {
      std::vector<int> choices{home};
      const int end = home % 2 == 0 ? columns : home + 1;
      for (int next = home + 1; next < end && rows_[row].seats[next - 1].region == region; ++next) {
        choices.push_back(next);
      }
      return choices;
    }
    if (block_.regions[region].room * 2 > options_.lmm_bytes) return {0};
    std::array<int, 2> to_come{};
    for (size_t other = 0; other < homes_.size(); ++other) {
      if (homes_[other] != none) to_come[homes_[other] / 2] += loads_left_[other];
    }
    const int first = to_come[1] < to_come[0] ? 2 : 0;
    if (loads_left_[region] <= 3) return {first, 2 - first, first + 1, 3 - first};
    return {first, 2 - first};
  }

  bool try_source(int index, int row) {
    const Instruction& one = at(index);
    if (one.kind == Kind::Alu) return try_alu(index, row, free_alu(row));
    const size_t mark = log_.size();
    for (const int column : columns_for(one.region, row)) {
      if (!seat_access(index, row, column)) continue;
      if (homes_[one.region] == none) set(homes_[one.region], column);
      set(loads_left_[one.region], loads_left_[one.region] - (one.unaligned ? 2 : 1));
      if (!place_sources(index, row)) return undo(mark);
      record(index, row, column);
      return true;
    }
    return false;
  }

  /// As near to its reader as it can be. Where a window takes a whole LMM, a row that already has it comes first.
  bool place_above(int source, int reader_row) {
    const int highest = std::max(first_row(source), reader_row - longest_lead);
    for (int row = reader_row - 1; row >= highest && block_.mapdist > 0 && at(source).kind == Kind::Load; --row) {
      if (rows_[row].seats[0].region == at(source).region && try_source(source, row)) return true;
    }
    for (int row = reader_row - 1; row >= highest; --row) {
      if (try_source(source, row)) return true;
    }
    return false;
  }

  bool place_sources(int reader, int row) {
    std::array<Value, 5> operands = at(reader).operands;
    // A region that already has its column goes first.
    std::ranges::sort(operands, {}, [&](Value value) {
      const bool has_home =
          value.flows() && at(value.instruction).kind == Kind::Load && homes_[at(value.instruction).region] != none;
      return std::pair(!has_home, value);
    });
    for (const Value operand : operands) {
      const int source = operand.instruction;
      if (source < 0 || is_beside(reader, operand)) continue;
      if (row_of_[source] == none ? !place_above(source, row) : row_of_[source] >= row) return false;
    }
    return true;
  }

  /// From the right, since stores start from the left.
  [[nodiscard]] int free_alu(int row) const {
    int column = columns - 1;
    while (column >= 0 && rows_[row].seats[column].alu != none) --column;
    return column;
  }

  bool try_alu(int index, int row, int column) {
    if (column < 0 || rows_[row].seats[column].alu != none) return false;
    const size_t mark = log_.size();
    set(rows_[row].seats[column].alu, index);
    if (!place_sources(index, row)) return undo(mark);
    record(index, row, column);
    return true;
  }

  /// All the stores of a region stand in one row, each beside its ALU.
  bool try_stores(const std::vector<int>& stores, int row) {
    const size_t mark = log_.size();
    const int count = static_cast<int>(stores.size());
    const bool folds = at(stores[0]).folded;
    if (folds && row + 1 == options_.depth) return false;
    for (int first = 0; first + count <= (block_.mapdist > 0 || folds ? count : columns); first += count) {
      int done = 0;
      for (; done < count; ++done) {
        const int store = stores[done], column = first + done;
        if (!seat_access(store, row, column) || !try_alu(at(store).operands[data_operand].instruction, row, column) ||
            !place_sources(store, row)) {
          break;
        }
        record(store, row, column);
      }
      if (done == count) return true;
      undo(mark);
    }
    return false;
  }

  bool place(const std::vector<int>& group) {
    int row = 0;
    for (const int index : group) row = std::max(row, first_row(index));
    // Below the rows in use, one row is as good as the next.
    for (const int end = std::min(options_.depth, std::max(row, rows_used_) + longest_lead); row < end; ++row) {
      log_.clear();
      const bool seated =
          at(group[0]).kind == Kind::Store ? try_stores(group, row) : try_alu(group[0], row, free_alu(row));
      if (seated && slots_suffice()) {
        rows_used_ = std::max(rows_used_, row + 1);
        return true;
      }
      undo(0);
    }
    return false;
  }

  const Block& block_;
  const Options& options_;
  std::vector<RowUse> rows_;
  std::vector<int> row_of_;
  std::vector<int> column_of_;
  std::vector<int> waiting_;  ///< Readers that have no row yet.
  std::vector<int> last_read_;
  std::vector<int> homes_;  ///< The column of each region's transfer.
  std::vector<int> loads_left_;
  std::vector<std::vector<int>> stores_;
  std::vector<std::pair<int*, int>> log_;
  int rows_used_ = 0;
};

/// The farthest from a store first, so that parallel chains go down the rows together and share their loads.
std::vector<int> in_lockstep(const Block& block, std::vector<int> order) {
  std::vector<int> distances(order.size());
  for (int i = std::ssize(order) - 1; i >= 0; --i) {
    for (const Value operand : block.instructions[i].operands) {
      if (operand.flows()) distances[operand.instruction] = std::max(distances[operand.instruction], distances[i] + 1);
    }
  }
  std::ranges::sort(order, {}, [&](int index) { return std::pair(-distances[index], index); });
  return order;
}

}  // namespace

std::optional<Block> assign_rows(const Block& shared, const Options& options) {
  for (const Sharing sharing : {Sharing::All, Sharing::NoLoads, Sharing::WithinCopies}) {
    const Block block = with_sharing(shared, sharing);
    const auto alus = std::ranges::count(block.instructions, Kind::Alu, &Instruction::kind);
    if (alus + block.loops() > columns * options.depth) break;
    if (sharing != Sharing::All && block.instructions.size() == shared.instructions.size()) continue;
    std::vector<int> depth_first(block.instructions.size());
    std::iota(depth_first.begin(), depth_first.end(), 0);
    for (const std::vector<int>& order : {depth_first, in_lockstep(block, depth_first)}) {
      if (Scheduler scheduler(block, options); scheduler.run(order)) return scheduler.result();
    }
  }
  return std::nullopt;
}

}  // namespace kc::imax::kernel
