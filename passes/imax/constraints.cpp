#include "passes/imax/constraints.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>

namespace kc::imax {
namespace {

class Finder {
 public:
  Finder(const UnitGraph& graph, const Options& options, Strictness strictness)
      : result_{graph}, graph_(result_.graph), demands_(result_.demands), options_(options), strictness_(strictness) {}

  Constraints run() && {
    if (graph_.mapdist > 0 && strictness_ == Strictness::KeepsReuse) add_transfers();
    for (int i = 0; i < graph_.size(); ++i) demands_.push_back({i, 0, op(i).pin.column});
    result_.is_single.resize(graph_.windows.size());
    for (const Operation& one : graph_.operations) {
      if (one.is_access() && (one.kind == Kind::Store || graph_.windows[one.window].scratch)) {
        result_.is_single[one.window] = true;
      }
    }
    written_quarters_ = quarters_at(&Operation::written);
    join_rows();
    ask_for_room();
    if (graph_.mapdist > 0 && strictness_ == Strictness::KeepsReuse) keep_reuse();
    fix_rows();
    return std::move(result_);
  }

 private:
  const Operation& op(int index) const { return graph_.operations[index]; }

  /// After the ring has turned, each row has the LMM of the row `mapdist` below it.
  void add_transfers() {
    std::map<int, int> other_windows;
    std::map<std::pair<int, int>, int> transfer_of_unit;
    for (int i = 0, count = graph_.size(); i < count; ++i) {
      Window window = graph_.windows[std::max(op(i).window, 0)];
      if (!op(i).names_other || window.other_top < 0) continue;
      const bool stores = std::ranges::any_of(graph_.operations, [&](const Operation& other) {
        return other.kind == Kind::Store && other.window == op(i).window;
      });
      const auto [entry, added] = other_windows.try_emplace(op(i).window, static_cast<int>(graph_.windows.size()));
      if (added) {
        graph_.windows.push_back(
            {window.other_top, window.other_words, graph_.constant(0).host, -1, -1, false, window.location});
      }
      const Position at = op(i).written;
      const auto [unit, is_new] = transfer_of_unit.try_emplace({at.row, at.column}, graph_.size());
      transfers_.emplace_back(i, unit->second);
      if (!is_new) continue;
      Operation transfer{.kind = Kind::Transfer, .location = op(i).location, .order = op(i).order};
      transfer.written = {at.row + (stores ? -graph_.mapdist : graph_.mapdist), at.column};
      transfer.access = stores ? Access::LateDrain : Access::Prefetch;
      transfer.window = entry->second;
      graph_.operations.push_back(std::move(transfer));
    }
  }

  /// For each operation that has such a position, the quarters that its window would get there.
  std::vector<int> quarters_at(Position Operation::* place) const {
    std::map<int, std::array<int, columns>> windows;
    std::map<int, bool> borrows;
    const auto counts = [&](const Operation& one) { return one.window >= 0 && (one.*place).column >= 0; };
    const auto owner = [&](const Operation& one) {
      return partition_owner((one.*place).column, (one.*place).port, borrows[(one.*place).row]);
    };
    for (const Operation& one : graph_.operations) {
      borrows[(one.*place).row] |= compares(one.step) && (one.*place).column == 2;
    }
    for (const Operation& one : graph_.operations) {
      if (counts(one)) {
        windows.try_emplace((one.*place).row, std::array{-1, -1, -1, -1}).first->second[owner(one)] = one.window;
      }
    }
    std::vector<int> quarters;
    quarters.reserve(graph_.size());
    for (const Operation& one : graph_.operations) {
      quarters.push_back(counts(one) ? natural_quarters(windows[(one.*place).row])[owner(one)] : columns);
    }
    return quarters;
  }

  /// Makes `b` stand `distance` rows below `a`, unless they already have a distance.
  void join(int a, int b, int distance) {
    const Demand moved = demands_[b], kept = demands_[a];
    if (moved.body == kept.body) return;
    for (Demand& demand : demands_) {
      if (demand.body != moved.body) continue;
      demand.body = kept.body;
      demand.offset += kept.offset + distance - moved.offset;
    }
  }

  void join_rows() {
    std::vector<int> first_access(graph_.windows.size(), -1);
    for (int i = 0; i < graph_.size(); ++i) {
      if (op(i).partner >= 0) join(op(i).partner, i, 0);
      for (int word = 0; (op(i).folded || asks_host(op(i).access)) && word < op(i).data_words(); ++word) {
        const Operand data = op(i).inputs[data_inputs + word];
        if (data.flows()) join(data.operation, i, 0);
      }
      if (!op(i).is_access() || !result_.is_single[op(i).window]) continue;
      int& first = first_access[op(i).window];
      if (first < 0) first = i;
      join(first, i, 0);
    }
  }

  /// A window whose length is not known keeps the room that the text gives it.
  void ask_for_room() {
    const std::vector<int> pinned_quarters = quarters_at(&Operation::pin);
    for (int i = 0; i < graph_.size(); ++i) {
      if (op(i).window < 0) continue;
      const Window& window = graph_.windows[op(i).window];
      const auto words = window.scratch ? std::nullopt : graph_.known_number(window.words);
      const int copies = window.other_top >= 0 && graph_.mapdist == 0 ? 2 : 1;
      int quarters = strictness_ == Strictness::Bare ? 1 : written_quarters_[i];
      if (words) {
        const int64_t bytes =
            4 * std::clamp<int64_t>(*words, 1, options_.lmm_bytes) * (strictness_ == Strictness::Bare ? 1 : copies);
        quarters = static_cast<int>(std::bit_ceil<uint64_t>(ceil_div(bytes, options_.lmm_bytes / columns)));
      }
      demands_[i].least_quarters = std::min(quarters, pinned_quarters[i]);
    }
  }

  void keep_partition(int index) {
    demands_[index].column = op(index).written.column;
    demands_[index].exact_quarters = written_quarters_[index];
    demands_[index].least_quarters = 1;
    result_.has_reuse = true;
  }

  /// Both ends of a prefetch take the smaller of their partitions, which may split their rows further.
  void match_transfer_partitions() {
    for (bool changed = true; changed;) {
      changed = false;
      const auto shrink = [&](int index, int quarters) {
        const Position at = op(index).written;
        const int before = written_quarters_[index];
        for (int i = 0; i < graph_.size() && quarters < before; ++i) {
          if (op(i).window < 0 || op(i).written.row != at.row || ((op(i).written.column ^ at.column) & -before) != 0) {
            continue;
          }
          written_quarters_[i] = std::min(written_quarters_[i], quarters);
          changed = true;
        }
      };
      for (const auto& [access, transfer] : transfers_) {
        shrink(access, written_quarters_[transfer]);
        shrink(transfer, written_quarters_[access]);
      }
    }
  }

  /// The text does not show which window a row will find after a turn, so every pair that could match is kept.
  void keep_reuse() {
    match_transfer_partitions();
    const auto link = [&](int a, int b) {
      join(a, b, op(b).written.row - op(a).written.row);
      keep_partition(a);
      keep_partition(b);
    };
    for (const auto& [access, transfer] : transfers_) link(access, transfer);
    const auto may_stay = [&](int i) {
      if (!op(i).is_access()) return false;
      const Window& window = graph_.windows[op(i).window];
      return window.scratch ||
             (!result_.is_single[op(i).window] && graph_.hosts[window.force].constant.value_or(0) == 0);
    };
    for (int a = 0; a < graph_.size(); ++a) {
      for (int b = 0; may_stay(a) && b < graph_.size(); ++b) {
        const int quarters = written_quarters_[a];
        if (op(b).written.row != op(a).written.row + graph_.mapdist || !may_stay(b) ||
            written_quarters_[b] != quarters || ((op(a).written.column ^ op(b).written.column) & -quarters) != 0) {
          continue;
        }
        const auto length = [&](int i) { return graph_.hosts[graph_.windows[op(i).window].words].constant; };
        if (!length(a) || !length(b) || length(a) == length(b)) link(a, b);
      }
    }
  }

  void fix_rows() {
    result_.body_rows.assign(graph_.size(), Constraints::floating);
    std::vector<int> fixed_by(graph_.size());
    for (int i = 0; i < graph_.size(); ++i) {
      if (!op(i).pin) continue;
      const int body = demands_[i].body, row = op(i).pin.row - demands_[i].offset;
      if (result_.body_rows[body] != Constraints::floating && result_.body_rows[body] != row) {
        const Operation& other = op(fixed_by[body]);
        throw Error({"unit-conflict",
                     op(i).location,
                     fmt::format("this is pinned to row {}, but it needs the LMM that line {} has in row {}",
                                 op(i).pin.row, other.location.line, other.pin.row),
                     {"what is written to a window stays in the LMM of one row until it is drained"},
                     "pin both to one row, or give them windows that do not overlap"});
      }
      result_.body_rows[body] = row;
      fixed_by[body] = i;
    }
  }

  Constraints result_;
  UnitGraph& graph_;
  std::vector<Demand>& demands_;
  const Options& options_;
  Strictness strictness_;
  std::vector<std::pair<int, int>> transfers_;  ///< An access, and the Transfer that serves it.
  std::vector<int> written_quarters_;
};

}  // namespace

std::array<int, columns> natural_quarters(const std::array<int, columns>& windows) {
  const auto agree = [](int a, int b) { return a < 0 || b < 0 || a == b; };
  const bool left = agree(windows[0], windows[1]), right = agree(windows[2], windows[3]);
  if (left && right && agree(std::max(windows[0], windows[1]), std::max(windows[2], windows[3]))) return {4, 4, 4, 4};
  return {1 + left, 1 + left, 1 + right, 1 + right};
}

Constraints find_constraints(const UnitGraph& graph, const Options& options, Strictness strictness) {
  return Finder(graph, options, strictness).run();
}

}  // namespace kc::imax
