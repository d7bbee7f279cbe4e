#include "passes/imax/kernel/beam.h"

#include <algorithm>
#include <deque>
#include <map>
#include <random>
#include <span>
#include <unordered_set>

#include "machines/imax/description.h"
#include "passes/imax/kernel/assembler.h"
#include "passes/imax/kernel/grid.h"

namespace kc::imax::kernel {
namespace {

constexpr int beam_width = 64;
constexpr int rows_tried = 6;  ///< Above each way.

/// What tells a promising way from another, in tenths of an ALU that is still to be placed. None suits all blocks.
struct Taste {
  Sharing sharing;
  int row;         ///< For each row of the longest chain that is left.
  int host_write;  ///< For each register that the host must write.
  bool by_height;  ///< Whether the longest chain goes first, and otherwise the last instruction.
};
constexpr int alu_cost = 10, access_cost = 2, repeated_counter_cost = 4;
constexpr Taste tastes[] = {{Sharing::All, 5, 2, false},
                            {Sharing::WithinCopies, 0, 0, false},
                            {Sharing::All, 10, 0, true},
                            {Sharing::All, 0, 0, false},
                            {Sharing::WithinCopies, 5, 1, false}};
/// Each share of the beam minds the pressure on the slots so much, lest all of it run into one dead end.
constexpr int pressure_costs[] = {1, 3, 6, 16};

/// A row is made by chance. Each of these happens one time in so many.
namespace odds {
constexpr int early_stores = 3, odd_column = 8, other_order = 2, spared_slots = 2;
constexpr int skipped_alu = 12, skipped_last_load = 16, skipped_load = 3, repeated_counter = 4;
}  // namespace odds
constexpr int most_spared_slots = 4;

/// A few distinct numbers, with no allocation.
class Few {
 public:
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] const int* begin() const { return items_.data(); }
  [[nodiscard]] const int* end() const { return begin() + size_; }
  [[nodiscard]] std::span<int> items() { return {items_.data(), static_cast<size_t>(size_)}; }

  void add(int item) {
    if (std::find(begin(), end(), item) == end()) items_.at(size_++) = item;
  }
  void remove(int item) {
    if (const int* found = std::find(begin(), end(), item); found != end()) items_[found - begin()] = items_[--size_];
  }

 private:
  std::array<int, 3 * slots_per_row> items_;
  int size_ = 0;
};

/// What a row needs in the slots above it.
struct Needs {
  Few wanted;
  Few constants;

  [[nodiscard]] int slots() const { return wanted.size() + constants.size(); }
};

struct Seat {
  int instruction;
  int column;
};

/// A row, and through `below` all the rows under it.
struct FilledRow {
  const FilledRow* below = nullptr;
  std::array<Seat, 3 * columns> seats;
  int count = 0;

  [[nodiscard]] std::span<const Seat> taken() const { return {seats.data(), static_cast<size_t>(count)}; }
};

/// One way to fill the last rows.
struct Way {
  const FilledRow* top = nullptr;
  Needs needs;
  std::vector<int16_t> readers_left;  ///< For each instruction.
  std::vector<int8_t> home_columns;   ///< For each region.
  int groups_left = 0;                ///< Of stores.
  int alus_left = 0;
  int work_left = 0;
  uint64_t done = 0;  ///< A hash of the instructions that need no other unit, and of the columns.
};

/// A row that could go on top of a way.
struct Offer {
  const Way* way;
  FilledRow row;
  Grid::Row use;
  Needs needs;
  int spare_slots;  ///< Below the row.
  int groups_left;
  int alus_left;
  int work_left;
  uint64_t done;
  int cost = 0;
  int pressure = 0;  ///< Four for each wanted result of an ALU, and less for what a slot is sooner rid of.
};

uint64_t hash_of(int number) {
  constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  const uint64_t bits = (static_cast<uint64_t>(number) + 1) * golden_ratio;
  return (bits ^ bits >> 32) * golden_ratio;
}

class Beam {
 public:
  Beam(const Block& block, const Taste& taste, const Options& options)
      : block_(block),
        taste_(taste),
        options_(options),
        rules_(block, options),
        heights_(block.instructions.size()),
        scratch_loads_(block.regions.size()) {
    std::vector<int> group_of(block.regions.size(), none);
    for (int i = 0; i < std::ssize(heights_); ++i) {
      heights_[i] = 1;
      for (const Value operand : at(i).operands) {
        if (operand.flows())
          heights_[i] = std::max(heights_[i], heights_[operand.instruction] + !at(i).stores(operand));
      }
      if (reads_scratch(i)) {
        scratch_loads_[at(i).region].push_back(i);
        for (const int store : groups_[group_of[at(i).region]]) heights_[i] = std::max(heights_[i], heights_[store]);
      }
      if (at(i).kind != Kind::Store) continue;
      int& group = group_of[at(i).region];
      if (group == none) {
        group = static_cast<int>(groups_.size());
        groups_.emplace_back();
      }
      groups_[group].push_back(i);
    }
    for (const std::vector<int>& group : groups_) {
      group_heights_.push_back(group_heights_.back());
      for (const int store : group) group_heights_.back() = std::max(group_heights_.back(), heights_[store]);
    }
  }

  std::optional<Block> search() && {
    std::vector<Way> ways{first_way()};
    std::vector<Offer> offers;
    for (int rows_left = options_.depth - 1; rows_left >= 0 && !ways.empty(); --rows_left) {
      offers.clear();
      for (const Way& way : ways) {
        for (int i = 0; i < rows_tried * beam_width / std::ssize(ways); ++i) {
          Offer offer = offer_for(way, rows_left == 0);
          if (!is_sound(offer)) continue;
          if (offer.groups_left == 0 && offer.needs.wanted.size() == 0) {
            // The loops count in the first row, and their counts and step stand above it.
            if (offer.needs.slots() + block_.loops() + 1 > routable_slots) continue;
            return result(offer.row, rows_left == 0 ? 0 : 1);
          }
          if (appraise(offer, rows_left)) offers.push_back(offer);
        }
      }
      ways = best_of(offers);
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] const Instruction& at(int index) const { return block_.instructions[index]; }
  [[nodiscard]] bool one_in(int choices) { return dice_() % choices == 0; }
  [[nodiscard]] int cost_of(int index) const { return at(index).kind == Kind::Alu ? alu_cost : access_cost; }
  [[nodiscard]] bool reads_scratch(int index) const {
    return at(index).kind == Kind::Load && block_.regions[at(index).region].is_scratch;
  }
  [[nodiscard]] bool is_counter(int index) const {
    return at(index).kind == Kind::Alu && std::ranges::none_of(at(index).operands, &Value::flows);
  }

  [[nodiscard]] Way first_way() const {
    Way way{.readers_left = std::vector<int16_t>(heights_.size()),
            .home_columns = std::vector<int8_t>(block_.regions.size(), none),
            .groups_left = static_cast<int>(groups_.size())};
    for (int i = 0; i < std::ssize(heights_); ++i) {
      for (const Value operand : at(i).operands) {
        if (operand.flows() && !at(i).stores(operand)) ++way.readers_left[operand.instruction];
      }
      way.alus_left += at(i).kind == Kind::Alu;
      way.work_left += cost_of(i);
    }
    return way;
  }

  void add_needs(Needs& needs, int index) const {
    const Instruction& one = at(index);
    for (int i = 0; i < std::ssize(one.operands); ++i) {
      const Value operand = one.operands[i];
      if (operand.flows() && !one.stores(operand)) needs.wanted.add(operand.instruction);
      if (block_.takes_slot(one, i)) needs.constants.add(Grid::constant_of(one, index, i));
    }
  }

  /// Puts the instruction into the row, unless the slots above would then be more than `most_slots`.
  bool seat(Offer& offer, int index, int column, int most_slots) const {
    Needs needs = offer.needs;
    const auto reads_it = [&](const Seat& other) {
      return std::ranges::count(at(other.instruction).operands, index, &Value::instruction) > 0;
    };
    if (std::ranges::none_of(offer.row.taken(), reads_it)) needs.wanted.remove(index);
    add_needs(needs, index);
    if (needs.slots() > std::max(most_slots, offer.needs.slots())) return false;
    offer.needs = needs;
    offer.row.seats[offer.row.count++] = {index, column};
    if (at(index).kind == Kind::Alu) offer.use.units[column].alu = Grid::Computes;
    if (offer.way->readers_left[index] == 0) {
      offer.alus_left -= at(index).kind == Kind::Alu;
      offer.work_left -= cost_of(index);
      offer.done += hash_of(index);
    } else {
      offer.work_left += at(index).kind == Kind::Alu ? repeated_counter_cost : 0;
    }
    return true;
  }

  /// Those into scratch wait until their row can make its loads for good.
  bool takes_stores(const Way& way) {
    const std::vector<int>& loads = scratch_loads_[at(groups_[way.groups_left - 1][0]).region];
    if (loads.empty()) return way.needs.wanted.size() == 0 || one_in(odds::early_stores);
    return std::ranges::all_of(loads, [&](int load) { return way.readers_left[load] == 0; }) &&
           !one_in(odds::skipped_alu);
  }

  void add_stores(Offer& offer) {
    const std::vector<int>& stores = groups_[--offer.groups_left];
    const int count = static_cast<int>(stores.size());
    const std::vector<int>& loads = scratch_loads_[at(stores[0]).region];
    int column = loads.empty() ? static_cast<int>(dice_() % (columns / count)) * count : 0;
    for (int place = 0; const int load : loads) {
      offer.use.units[place] = {.region = at(load).region, .ports = 2};
      seat(offer, load, place++, INT16_MAX);
    }
    for (const int store : stores) {
      offer.use.units[column] = {.region = at(store).region, .ports = at(store).ports()};
      seat(offer, at(store).operands[data_operand].instruction, column, INT16_MAX);
      seat(offer, store, column++, INT16_MAX);
    }
  }

  /// The column of the region's transfer, if the way or the row has settled it.
  [[nodiscard]] int home_of(const Offer& offer, int region) const {
    if (offer.way->home_columns[region] != none) return offer.way->home_columns[region];
    const auto found = std::ranges::find(offer.use.units, region, &Grid::Unit::region);
    return found == offer.use.units.end() ? none : static_cast<int>(found - offer.use.units.begin());
  }

  void add_load(Offer& offer, int index) {
    const Instruction& load = at(index);
    int home = home_of(offer, load.region);
    const bool is_new = home == none;
    if (is_new) {
      const bool takes_all = block_.regions[load.region].room > options_.lmm_bytes / 2;
      home = takes_all ? 0 : static_cast<int>(dice_() % 2 * 2 + one_in(odds::odd_column));
    }
    for (int column = home; column < (home % 2 == 0 ? columns : home + 1); ++column) {
      const Grid::Unit before = offer.use.units[column];
      // The ALUs of the row may yet win back a slot in each unit that prefetches.
      if (Grid::join_unit(offer.use.units[column], load) && rules_.lmm_suffices(offer.use) &&
          rules_.blocked_slots(offer.use) + load.unaligned <= offer.spare_slots + idle_prefetchers(offer.use) &&
          seat(offer, index, column, routable_slots)) {
        offer.spare_slots -= load.unaligned;
        if (is_new) offer.done += hash_of(-1 - load.region * columns - home);
        return;
      }
      offer.use.units[column] = before;
      if (before.region != load.region) return;
    }
  }

  [[nodiscard]] bool is_idle_prefetcher(const Grid::Unit& unit) const {
    return unit.alu == Grid::Idle && rules_.prefetches_in_place(unit.region);
  }
  [[nodiscard]] int idle_prefetchers(const Grid::Row& use) const {
    return static_cast<int>(
        std::ranges::count_if(use.units, [&](const auto& unit) { return is_idle_prefetcher(unit); }));
  }

  void add_alu(Offer& offer, int index, int most_slots) const {
    const auto& units = offer.use.units;
    auto unit = std::ranges::find_if(units, [&](const auto& one) { return is_idle_prefetcher(one); });
    if (unit == units.end()) unit = std::ranges::find(units, Grid::Idle, &Grid::Unit::alu);
    if (unit != units.end()) seat(offer, index, static_cast<int>(unit - units.begin()), most_slots);
  }

  /// A row that does most of what it can, in about the order of the taste.
  Offer offer_for(const Way& way, bool is_first_row) {
    Offer offer{.way = &way,
                .row = {.below = way.top},
                .needs = {.wanted = way.needs.wanted},
                .spare_slots = routable_slots - way.needs.slots(),
                .groups_left = way.groups_left,
                .alus_left = way.alus_left,
                .work_left = way.work_left,
                .done = way.done};
    for (int column = 0; is_first_row && column < block_.loops(); ++column) {
      offer.use.units[column].alu = Grid::CountsLoop;
    }
    if (way.groups_left > 0 && !is_first_row && takes_stores(way)) add_stores(offer);
    Few order = way.needs.wanted;
    const std::span<int> wanted = order.items();
    if (wanted.size() > 1 && one_in(odds::other_order))
      std::swap(wanted[dice_() % wanted.size()], wanted[dice_() % wanted.size()]);
    const size_t first_load = wanted.empty() || !one_in(odds::other_order) ? 0 : dice_() % wanted.size();
    for (size_t i = 0; i < wanted.size(); ++i) {
      const int index = wanted[(first_load + i) % wanted.size()];
      if (at(index).kind == Kind::Load && !reads_scratch(index) &&
          !one_in(way.readers_left[index] == 0 ? odds::skipped_last_load : odds::skipped_load))
        add_load(offer, index);
    }
    const int most_slots =
        routable_slots - static_cast<int>(one_in(odds::spared_slots) ? dice_() % (most_spared_slots + 1) : 0);
    for (const int index : wanted) {
      if (at(index).kind == Kind::Alu && way.readers_left[index] == 0 && !one_in(odds::skipped_alu))
        add_alu(offer, index, most_slots);
    }
    for (const int index : wanted) {
      if (way.readers_left[index] > 0 && is_counter(index) && one_in(odds::repeated_counter))
        add_alu(offer, index, most_slots);
    }
    return offer;
  }

  [[nodiscard]] bool is_sound(const Offer& offer) const {
    return offer.row.count > 0 && offer.needs.slots() <= routable_slots && rules_.lmm_suffices(offer.use) &&
           rules_.blocked_slots(offer.use) <= offer.spare_slots;
  }

  /// Sets its cost, or returns false if the rows that are left cannot be enough.
  bool appraise(Offer& offer, int rows_left) const {
    int height = group_heights_[offer.groups_left];
    offer.pressure = offer.needs.constants.size();
    for (const int index : offer.needs.wanted) {
      height = std::max(height, heights_[index]);
      offer.pressure += at(index).kind == Kind::Alu && !is_counter(index) ? 4 : 2;
    }
    // The host writes a register for each constant, and for each unit that has accesses.
    const auto has_access = [](const Grid::Unit& unit) { return unit.region != none; };
    offer.work_left += taste_.host_write * (offer.needs.constants.size() +
                                            static_cast<int>(std::ranges::count_if(offer.use.units, has_access)));
    offer.cost = offer.work_left + taste_.row * height;
    return height <= rows_left && offer.alus_left + block_.loops() <= columns * rows_left;
  }

  Way accept(const Offer& offer) {
    Way way{&rows_.emplace_back(offer.row),
            offer.needs,
            offer.way->readers_left,
            offer.way->home_columns,
            offer.groups_left,
            offer.alus_left,
            offer.work_left,
            offer.done};
    for (const auto& [index, column] : offer.row.taken()) {
      const Instruction& one = at(index);
      if (one.kind == Kind::Load) way.home_columns[one.region] = static_cast<int8_t>(home_of(offer, one.region));
      if (offer.way->readers_left[index] > 0) continue;
      for (const Value operand : one.operands) {
        if (operand.flows() && !one.stores(operand)) --way.readers_left[operand.instruction];
      }
    }
    std::ranges::sort(way.needs.wanted.items(), std::greater<>(),
                      [&](int index) { return std::pair(taste_.by_height ? heights_[index] : 0, index); });
    return way;
  }

  std::vector<Way> best_of(const std::vector<Offer>& offers) {
    std::vector<Way> ways;
    std::unordered_set<uint64_t> seen;
    size_t most = 0;
    for (const int pressure_cost : pressure_costs) {
      most += beam_width / std::size(pressure_costs);
      std::vector<std::pair<int, size_t>> ranks;
      ranks.reserve(offers.size());
      for (const Offer& offer : offers) ranks.emplace_back(offer.cost + pressure_cost * offer.pressure, ranks.size());
      std::ranges::sort(ranks);
      for (auto rank = ranks.begin(); rank != ranks.end() && ways.size() < most; ++rank) {
        const Offer& offer = offers[rank->second];
        uint64_t key = offer.done;
        for (const int index : offer.needs.wanted) key += hash_of(index) >> 1;
        if (seen.insert(key).second) ways.push_back(accept(offer));
      }
    }
    return ways;
  }

  /// Each reader takes the nearest copy of its operand above it.
  [[nodiscard]] Block result(const FilledRow& top, int first_row) const {
    Block placed = block_;
    placed.instructions.clear();
    placed.rows = first_row;
    std::vector<int> above(heights_.size(), none);
    for (const FilledRow* row = &top; row != nullptr; row = row->below, ++placed.rows) {
      const int first = static_cast<int>(placed.instructions.size());
      for (const auto& [index, column] : row->taken()) {
        Instruction one = at(index);
        one.unit = {placed.rows, column};
        for (Value& operand : one.operands) {
          if (!operand.flows()) continue;
          const int last = static_cast<int>(placed.instructions.size()) - 1;
          operand.instruction = at(index).stores(operand) ? last : above[operand.instruction];
        }
        placed.instructions.push_back(std::move(one));
      }
      for (int i = 0; i < row->count; ++i) above[row->seats[i].instruction] = first + i;
    }
    return placed;
  }

  const Block& block_;
  const Taste& taste_;
  const Options& options_;
  Grid rules_;
  std::vector<int> heights_;  ///< For each instruction, the rows of the longest chain that ends with it.
  std::vector<std::vector<int>> scratch_loads_;  ///< For each region.
  std::vector<std::vector<int>> groups_;         ///< The stores of each region, which share a row.
  std::vector<int> group_heights_{0};            ///< The greatest among so many of the first groups.
  std::deque<FilledRow> rows_;
  std::minstd_rand dice_;  // NOLINT(cert-msc32-c,cert-msc51-cpp): a plan must be the same on every run.
};

/// Whether one row can make all the accesses of each scratch region.
bool has_ports_for_scratch(const Block& block) {
  std::map<std::pair<int, Kind>, int> accesses;
  return std::ranges::all_of(block.instructions, [&](const Instruction& one) {
    return one.kind == Kind::Alu || !block.regions[one.region].is_scratch ||
           (!one.unaligned && ++accesses[{one.region, one.kind}] <= columns);
  });
}

}  // namespace

bool is_worth_a_search(const Block& block, const Options& options) {
  constexpr int most_alus_percent = 92;
  return 100 * std::ranges::count(block.instructions, Kind::Alu, &Instruction::kind) <=
         most_alus_percent * columns * options.depth;
}

std::optional<Block> search_rows(const Block& shared, const Options& options) {
  if (shared.mapdist > 0 || std::ranges::any_of(shared.instructions, &Instruction::folded)) return std::nullopt;
  if (!has_ports_for_scratch(shared)) return std::nullopt;
  for (const Taste& taste : tastes) {
    const Block block = with_sharing(shared, taste.sharing);
    if (taste.sharing != Sharing::All && block.instructions.size() == shared.instructions.size()) continue;
    if (std::optional<Block> placed = Beam(block, taste, options).search()) return placed;
  }
  return std::nullopt;
}

}  // namespace kc::imax::kernel
