#include "passes/imax/row.h"

#include <algorithm>

namespace kc::imax {
namespace {

using Units = std::array<UnitUse, columns>;

/// Tries the columns for each access in turn, and backs up when one has none.
class Packer {
 public:
  Packer(Row& row, const Constraints& constraints) : row_(row), constraints_(constraints) {}

  Misfit run(int loop_counters) {
    if (const Misfit misfit = count(loop_counters); misfit != Misfit::None) return misfit;
    if (folded_ && loop_counters > 0) return Misfit::Fold;
    Units units;
    for (int column = 0; column < loop_counters; ++column) units[column].counts_loop = true;
    for (const int index : row_.operations) {
      if (op(index).kind == Kind::Alu && demand(index).column >= 0 && !seat_alu(units, index, demand(index).column)) {
        return misfit_;
      }
    }
    const auto rank = [&](int index) {
      return std::tuple(demand(index).column < 0, !compares(op(index).step), op(index).kind == Kind::Load,
                        op(index).window, index);
    };
    std::ranges::sort(accesses_, {}, rank);
    return search(units, 0) ? Misfit::None : misfit_;
  }

 private:
  const Operation& op(int index) const { return constraints_.graph.operations[index]; }
  const Demand& demand(int index) const { return constraints_.demands[index]; }
  bool in_row(int index) const { return std::ranges::find(row_.operations, index) != row_.operations.end(); }

  /// Remembers the obstacle that the search met furthest on.
  bool refuse(Misfit misfit) {
    misfit_ = std::max(misfit_, misfit);
    return false;
  }

  /// What no choice of columns can mend.
  Misfit count(int alus) {
    std::array<int, 2 * columns + 1> windows{}, ports{}, room{};
    int distinct = 0, used_ports = 0, stores = 0, folded_stores = 0;
    for (const int index : row_.operations) {
      const Operation& one = op(index);
      alus += one.kind == Kind::Alu;
      if (one.kind == Kind::Alu) continue;
      if (one.partner < 0 || one.pin.port == 1) accesses_.push_back(index);
      stores += one.kind == Kind::Store ? one.words() : 0;
      folded_stores += one.kind == Kind::Store && one.folded ? one.words() : 0;
      has_mex_ |= compares(one.step);
      waits_ |= one.access == Access::Lddmq;
      used_ports += one.is_access();
      const auto at = std::find(windows.begin(), windows.begin() + distinct, one.window) - windows.begin();
      if (at == distinct) ++distinct;
      if (distinct > columns) return Misfit::Windows;
      windows[at] = one.window;
      ports[at] += one.kind == Kind::Transfer ? 2 : 1;
      room[at] = std::max(room[at], demand(index).least_quarters);
    }
    int units = 0, quarters = 0;
    for (int i = 0; i < distinct; ++i) {
      units += (ports[i] + 1) / 2;
      quarters += room[i];
    }
    folded_ = folded_stores > 0;
    if (alus > columns) return Misfit::Alus;
    if (stores > columns) return Misfit::Stores;
    if (units > columns + (has_mex_ ? 2 : 0) || (waits_ && used_ports > 1)) return Misfit::Ports;
    if (folded_ && folded_stores != stores) return Misfit::Fold;
    return quarters > columns ? Misfit::Room : Misfit::None;
  }

  bool has_alu(const UnitUse& unit) const {
    return unit.alu < 0 && !unit.counts_loop && !(waits_ && unit.transfer >= 0);
  }

  /// Column 0 sets the time of a row's stores, and its ALU keeps that time.
  bool seat_alu(Units& units, int index, int column) {
    if (units[column].alu == index) return true;
    if (!has_alu(units[column])) return refuse(Misfit::Alus);
    if (std::ranges::count(units, index, &UnitUse::alu) > 0) return refuse(Misfit::Stores);
    if (folded_ && ((column == 0 && !op(index).folded) || (op(index).folded && op(index).gated))) {
      return refuse(Misfit::Fold);
    }
    units[column].alu = index;
    return true;
  }

  bool seat_data(Units& units, Operand data, int column) {
    if (data.flows() && in_row(data.operation)) return seat_alu(units, data.operation, column);
    if (folded_) return refuse(Misfit::Fold);
    units[column].fetched = data;
    return true;
  }

  /// The ports share a selector for bases and one for offsets. A folded store turns those that it uses to its own row.
  bool share_selectors(UnitUse& unit) const {
    if (unit.ports[0] < 0 || unit.ports[1] < 0) return true;
    const Operation &second = op(unit.ports[0]), &first = op(unit.ports[1]);
    const auto may_swap = [](const Operation& one) {
      return keeps_address(one.mask) && one.step == Step::Nop && one.access != Access::Strq;
    };
    for (const auto& [swap_second, swap_first] : {std::pair(0, 0), {1, 0}, {0, 1}}) {
      if ((swap_second && !may_swap(second)) || (swap_first && !may_swap(first))) continue;
      bool fits = true;
      for (const int selector : {base_input, offset_input}) {
        const Operand a = second.inputs[selector ^ swap_second], b = first.inputs[selector ^ swap_first];
        fits &= !a.flows() || !b.flows() || (a == b && !second.folded);
      }
      unit.swapped = {swap_second != 0, swap_first != 0};
      if (fits) return true;
    }
    return false;
  }

  bool seat_port(Units& units, int index, int column, int port) {
    const Operation& one = op(index);
    UnitUse& unit = units[column];
    if (unit.ports[port] >= 0) {
      return refuse(one.kind == Kind::Store && op(unit.ports[0]).kind == Kind::Store ? Misfit::Stores : Misfit::Ports);
    }
    if (unit.transfer >= 0 || (port == 0 && units[0].ports[0] >= 0 && op(units[0].ports[0]).access == Access::Strq)) {
      return refuse(Misfit::Ports);
    }
    if (const int other = unit.ports[1 - port]; other >= 0 && (asks_host(one.access) || asks_host(op(other).access))) {
      return refuse(Misfit::Ports);
    }
    // Without a turn, a window's prefetch needs port 0 of its own unit. A load that insists on it costs the overlap.
    if (port == 0 && one.pin.port != 0 && one.kind == Kind::Load && constraints_.graph.mapdist == 0 &&
        constraints_.graph.windows[one.window].other_top >= 0) {
      return refuse(Misfit::Ports);
    }
    if (!has_mex_ && unit.window >= 0 && unit.window != one.window) return refuse(Misfit::Windows);
    if (folded_ && port == 0 && (one.kind == Kind::Load ? column == 0 : one.step != Step::Nop)) {
      return refuse(Misfit::Fold);
    }
    unit.ports[port] = index;
    unit.window = one.window;
    if (unit.ports[0] >= 0 && unit.ports[1] >= 0 && op(unit.ports[0]).kind == Kind::Load &&
        op(unit.ports[1]).words() == 4) {
      return refuse(Misfit::Ports);
    }
    return share_selectors(unit) || refuse(Misfit::Selectors);
  }

  bool seat(Units& units, int index, int column, int port) {
    const Operation& one = op(index);
    UnitUse& unit = units[column];
    if (one.kind == Kind::Transfer) {
      if (unit.window >= 0) return refuse(Misfit::Windows);
      if (waits_ && !has_alu(unit)) return refuse(Misfit::Alus);
      unit.transfer = index;
      unit.window = one.window;
      return true;
    }
    const auto uses_port_0 = [](const UnitUse& other) { return other.ports[0] >= 0; };
    if (one.access == Access::Strq && (column != 0 || std::ranges::any_of(units, uses_port_0))) {
      return refuse(Misfit::Ports);
    }
    if ((compares(one.step) && column < 2) || (one.access == Access::Tr && column + 1 != one.data_words())) {
      return refuse(Misfit::Ports);
    }
    if (!seat_port(units, index, column, port) || (one.partner >= 0 && !seat_port(units, one.partner, column, 0))) {
      return false;
    }
    for (int word = 0; word < one.data_words(); ++word) {
      if (!seat_data(units, one.inputs[data_inputs + word], one.data_column(column, word))) return false;
    }
    return true;
  }

  bool search(const Units& units, size_t next) {
    if (next == accesses_.size()) return finish(units);
    const int index = accesses_[next];
    const Operation& one = op(index);
    // Beside its own window first, and then where the text has it, which tends to keep a window in one column.
    std::array<int, columns> order{0, 1, 2, 3};
    std::ranges::sort(order, {}, [&](int column) {
      return (units[column].window == one.window ? 0 : columns) + (column ^ one.written.column);
    });
    for (const int column : order) {
      if (demand(index).column >= 0 && column != demand(index).column) continue;
      for (const int port : {1, 0}) {
        const int wanted = one.kind == Kind::Store                          ? 0
                           : one.pin.port >= 0                              ? one.pin.port
                           : one.kind == Kind::Transfer || one.words() == 4 ? 1
                                                                            : -1;
        if (wanted >= 0 ? port != wanted : port == 0 && units[column].ports[1] < 0) continue;
        if (++steps_ > most_steps) return false;
        Units trial = units;
        if (seat(trial, index, column, port) && search(trial, next + 1)) return true;
      }
    }
    return refuse(Misfit::Ports);
  }

  bool assign_windows(Units& units, bool borrows) {
    for (UnitUse& unit : units) unit.window = unit.transfer >= 0 ? op(unit.transfer).window : -1;
    for (int column = 0; column < columns; ++column) {
      for (const int port : {0, 1}) {
        const int index = units[column].ports[port];
        if (index < 0) continue;
        int& window = units[partition_owner(column, port, borrows)].window;
        if (window >= 0 && window != op(index).window) return refuse(Misfit::Windows);
        window = op(index).window;
      }
    }
    return true;
  }

  bool divide_lmm(Units& units, bool borrows) {
    std::array<int, columns> quarters =
        natural_quarters({units[0].window, units[1].window, units[2].window, units[3].window});
    if (waits_) quarters.fill(1);
    const auto each_access = [&](auto visit) {
      for (int column = 0; column < columns; ++column) {
        const UnitUse& unit = units[column];
        if (unit.transfer >= 0) visit(demand(unit.transfer), column);
        for (const int port : {0, 1}) {
          if (unit.ports[port] >= 0) visit(demand(unit.ports[port]), partition_owner(column, port, borrows));
        }
      }
    };
    each_access([&](const Demand& wanted, int owner) {
      while (wanted.exact_quarters > 0 && quarters[owner] > wanted.exact_quarters) {
        const int size = quarters[owner];
        std::fill_n(quarters.begin() + (owner & -size), size, size / 2);
      }
    });
    bool fits = true;
    each_access([&](const Demand& wanted, int owner) {
      fits &= quarters[owner] >= std::max(wanted.least_quarters, wanted.exact_quarters);
    });
    for (int column = 0; column < columns; ++column) {
      const int window = units[column].window;
      units[column].quarters = quarters[column];
      for (int other = 0; window >= 0 && constraints_.is_single[window] && other < column; ++other) {
        fits &= units[other].window != window || (other & -quarters[other]) == (column & -quarters[column]);
      }
    }
    return fits || refuse(Misfit::Room);
  }

  /// Four loaded words, or two with their bases, leave no slot for the ALU.
  bool is_crowded(const UnitUse& unit) const {
    return unit.ports[1] >= 0 &&
           (op(unit.ports[1]).words() == 4 || (op(unit.ports[1]).step != Step::Nop && op(unit.ports[1]).partner >= 0));
  }

  bool finish(Units units) {
    const bool borrows = units[2].ports[0] >= 0 && compares(op(units[2].ports[0]).step);
    if (!assign_windows(units, borrows) || !divide_lmm(units, borrows)) return false;
    for (const int index : row_.operations) {
      if (op(index).kind != Kind::Alu || std::ranges::count(units, index, &UnitUse::alu) > 0) continue;
      const auto cost = [&](int column) {
        const UnitUse& unit = units[column];
        const bool taken = !has_alu(unit) || (folded_ && column == 0);
        return std::tuple(taken, is_crowded(unit), static_cast<bool>(unit.fetched), column ^ op(index).written.column);
      };
      if (!seat_alu(units, index, std::ranges::min({0, 1, 2, 3}, {}, cost))) return false;
    }
    for (UnitUse& unit : units) {
      const bool prefetches = unit.transfer >= 0 && op(unit.transfer).access == Access::Prefetch;
      unit.lanes_taken = (unit.fetched && !unit.copies()) || prefetches || (waits_ && unit.window >= 0);
    }
    static_cast<Seating&>(row_) = {units, folded_, borrows, waits_};
    return true;
  }

  static constexpr int most_steps = 2000;
  Row& row_;
  const Constraints& constraints_;
  std::vector<int> accesses_;  ///< Of a pair, only the load on port 1.
  bool folded_ = false;
  bool has_mex_ = false;
  bool waits_ = false;
  int steps_ = 0;
  Misfit misfit_ = Misfit::Alus;
};

}  // namespace

Misfit pack(Row& row, const Constraints& constraints, int loop_counters) {
  return Packer(row, constraints).run(loop_counters);
}

}  // namespace kc::imax
