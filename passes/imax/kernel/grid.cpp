#include "passes/imax/kernel/grid.h"

#include <algorithm>

#include "machines/imax/description.h"
#include "passes/imax/constraints.h"

namespace kc::imax::kernel {

Grid::Grid(const Block& block, const Options& options)
    : block_(block),
      options_(options),
      rows_(options.depth),
      units_of_(block.instructions.size()),
      readers_to_come_(block.instructions.size()),
      last_reading_row_(block.instructions.size()) {
  for (int column = 0; column < block.loops(); ++column) rows_[0].units[column].alu = CountsLoop;
  for (const Instruction& one : block.instructions) {
    for (const Value operand : one.operands) {
      if (operand.flows()) ++readers_to_come_[operand.instruction];
    }
  }
}

void Grid::undo(size_t checkpoint) {
  for (; log_.size() > checkpoint; log_.pop_back()) *log_.back().first = log_.back().second;
}

void Grid::add_live_values(int from_row, int change) {
  for (int row = from_row; row < options_.depth; ++row) set(rows_[row].live_values, rows_[row].live_values + change);
}

void Grid::add_constant(Row& row, int host) {
  if (std::count(row.constants.begin(), row.constants.begin() + row.constant_count, host) > 0) return;
  set(row.constants[row.constant_count], host);
  set(row.constant_count, row.constant_count + 1);
}

/// A load that loses its last reader before it has a row is never made, and reads no offset.
void Grid::remove_reader(int instruction) {
  set(readers_to_come_[instruction], readers_to_come_[instruction] - 1);
  if (readers_to_come_[instruction] > 0) return;
  if (units_of_[instruction].row != none) return add_live_values(last_reading_row_[instruction], -1);
  const Value offset = block_.instructions[instruction].operands[offset_operand];
  if (offset.flows()) remove_reader(offset.instruction);
}

int Grid::end_of_life(int instruction) const {
  return readers_to_come_[instruction] > 0 ? options_.depth : last_reading_row_[instruction];
}

void Grid::share_load(int load, int equal, int reader_row) {
  const int first_new_row = std::min(end_of_life(equal), reader_row);
  set(units_of_[load].row, units_of_[equal].row);
  set(last_reading_row_[load], first_new_row);
  add_live_values(first_new_row, 1);
  const Value offset = block_.instructions[load].operands[offset_operand];
  if (offset.flows()) remove_reader(offset.instruction);
}

/// A result keeps a slot down to the last row until all its readers have rows, so that it can reach any of them.
void Grid::settle(int instruction, int row, int column) {
  const Instruction& one = block_.instructions[instruction];
  set(units_of_[instruction].row, row);
  set(units_of_[instruction].column, column);
  if (one.kind != Kind::Store) add_live_values(row, 1);
  const bool loads_another_word = one.unaligned || (one.folded && one.kind == Kind::Store);
  if (loads_another_word) set(rows_[row].live_values, rows_[row].live_values + 1);

  const int reading_row = one.folded ? row + 1 : row;
  for (int i = 0; i < std::ssize(one.operands); ++i) {
    const Value operand = one.operands[i];
    if (const int source = operand.instruction; operand.flows()) {
      set(last_reading_row_[source], std::max(last_reading_row_[source], one.stores(operand) ? row : reading_row));
      remove_reader(source);
    } else if (block_.takes_slot(one, i)) {
      add_constant(rows_[reading_row], constant_of(one, instruction, i));
    }
  }
}

bool Grid::prefetches_in_place(int region) const {
  return region != none && block_.mapdist == 0 && block_.regions[region].is_prefetched();
}

/// The slots that hold no live value and yet are lost. conv-c2c passes no value through a unit that prefetches, and
/// keeps a slot for each ALU, even one that only counts or stores.
int Grid::blocked_slots(const Row& row) const {
  int blocked = 0;
  for (int column = 0; column < columns; ++column) {
    const Unit& unit = row.units[column];
    const int results = unit.alu == Computes ? 1 : 0;
    if (column == 0 && row.in_transit != none && !block_.regions[row.in_transit].written) {
      blocked += slots_per_unit - results;
    } else if (prefetches_in_place(unit.region)) {
      blocked += slots_per_unit - results - 1;  // One has what the unit loads.
    } else {
      const bool stores_or_holds = unit.region != none && (unit.ports == 0 || block_.regions[unit.region].written);
      blocked += unit.alu == CountsLoop || stores_or_holds ? 1 : 0;
    }
  }
  return blocked;
}

/// A row's constants share the slots above it with the live values. Above the first row are the loops' counts and step.
bool Grid::slots_suffice() const {
  for (int row = 0; row < options_.depth; ++row) {
    const int above = row == 0 ? block_.loops() + 1 : rows_[row - 1].live_values + blocked_slots(rows_[row - 1]);
    if (above + rows_[row].constant_count > routable_slots) return false;
  }
  return true;
}

/// The regions of a row part its LMM among them. Each needs its room, and may have only one partition.
bool Grid::partitions_suffice(const Row& row) const {
  const auto& units = row.units;
  const auto quarters = natural_quarters({units[0].region, units[1].region, units[2].region, units[3].region});
  for (int column = 0; column < columns; ++column) {
    const int region = units[column].region;
    if (region == none) continue;
    if (block_.regions[region].room > options_.lmm_bytes / columns * quarters[column]) return false;
    const int partition_start = column / quarters[column] * quarters[column];
    if (std::ranges::count(units.begin(), units.begin() + partition_start, region, &Unit::region) > 0) return false;
  }
  return true;
}

/// A prefetch comes in through port 0, which the whole row must leave idle. On several chips, the same goes for a late
/// drain and port 1, which every load takes.
bool Grid::leaves_ports_for_transfers(const Row& row) const {
  bool prefetches = false, drains = false, uses_port_0 = false, uses_port_1 = false;
  for (const Unit& unit : row.units) {
    if (unit.region == none) continue;
    const Region& region = block_.regions[unit.region];
    prefetches |= prefetches_in_place(unit.region);
    drains |= region.written && region.other_top && block_.chips > 1;
    uses_port_0 |= unit.ports == 2;
    uses_port_1 |= !region.written;
  }
  return !(prefetches && uses_port_0) && !(drains && uses_port_1);
}

/// With a `mapdist`, LMMs move up by that many rows between launches (see ring.h), so a region has a whole one. It also
/// needs the LMM below that will come to it, or the one above in which its last results have gone.
bool Grid::take_whole_lmm(int region, int row) {
  const auto is_free = [&](int other) { return region_at(other, 0) == none && rows_[other].in_transit == none; };
  if (!is_free(row)) return region_at(row, 0) == region;
  set(rows_[row].units[0].region, region);
  const Region& taken = block_.regions[region];
  if (taken.kept_from < 0 && !taken.other_top) return true;
  const int partner = taken.written ? row - block_.mapdist : row + block_.mapdist;
  // The slots of the last row hold the constants of the first.
  if (partner < 0 || partner >= options_.depth - 1) return false;
  if (taken.kept_from >= 0) return take_whole_lmm(taken.kept_from, partner);
  if (!is_free(partner)) return false;
  set(rows_[partner].in_transit, region);
  return true;
}

bool Grid::join_unit(Unit& unit, const Instruction& access) {
  const int ports = unit.ports + access.ports();
  const int offset = access.operands[offset_operand].instruction;
  const auto differ = [](int a, int b) { return a != none && b != none && a != b; };
  if (ports > 2 || differ(unit.region, access.region) || differ(unit.offset, offset)) return false;
  unit = {unit.alu, access.region, ports, offset == none ? unit.offset : offset};
  return true;
}

bool Grid::take_ports(const Instruction& access, int row, int column) {
  Unit& unit = rows_[row].units[column];
  Unit joined = unit;
  if (!join_unit(joined, access)) return false;
  const size_t before = checkpoint();
  if (block_.mapdist == 0 || take_whole_lmm(access.region, row)) {
    set(unit.ports, joined.ports);
    set(unit.region, joined.region);
    set(unit.offset, joined.offset);
    if (lmm_suffices(rows_[row])) return true;
  }
  undo(before);
  return false;
}

}  // namespace kc::imax::kernel
