#include "passes/imax/attempt.h"

#include <algorithm>
#include <map>
#include <queue>
#include <utility>

namespace kc::imax {
namespace {

constexpr int unplaced = Constraints::floating;

/// The slots below one row.
struct Boundary {
  int made = 0;    ///< Values that the row computes or loads.
  int passed = 0;  ///< Values from further up.
  int passable = slots_per_row;
  bool clashes = false;                        ///< Two results want slot 2 of one unit.
  std::vector<std::pair<int, int>> constants;  ///< A host value, and how many inputs read it here.

  [[nodiscard]] bool fits() const {
    return !clashes && passed <= passable && made + passed + std::ssize(constants) <= slots_per_row;
  }
};

class Attempt {
 public:
  Attempt(const Problem& problem, const Strategy& strategy)
      : problem_(problem),
        graph_(problem.graph()),
        strategy_(strategy),
        depth_(strategy.depth),
        boundaries_(depth_),
        placed_(graph_.size()),
        lives_(graph_.size() * parts) {
    outcome_.rows.resize(depth_);
    outcome_.row_of.assign(graph_.size(), unplaced);
    std::ignore = pack(outcome_.rows[0], problem.constraints, graph_.loops());
    for (const int host : {graph_.inner_count, graph_.outer_count, graph_.host_of(-1)}) {
      if (host >= 0) count_constant(depth_ - 1, host, 1);
    }
  }

  Outcome run() && {
    if (reserve_pinned() && place_all()) outcome_.obstacle.reset();
    return std::move(outcome_);
  }

 private:
  struct Life {
    int from = 0;
    int until = 0;  ///< The last row that reads it from the row above.
  };

  const Operation& op(int index) const { return graph_.operations[index]; }
  const std::vector<int>& members(int cluster) const { return problem_.clusters[cluster].operations; }
  const Demand& demand_of(int cluster) const { return problem_.constraints.demands[members(cluster)[0]]; }
  int& row_of(int index) { return outcome_.row_of[index]; }
  int wrapped(int row) const { return (row % depth_ + depth_) % depth_; }

  bool fail(Obstacle obstacle) {
    outcome_.obstacle = std::move(obstacle);
    return false;
  }

  void count_constant(int row, int host, int change) {
    auto& constants = boundaries_[row].constants;
    auto entry = std::ranges::find(constants, host, &std::pair<int, int>::first);
    if (entry == constants.end()) entry = constants.insert(entry, {host, 0});
    entry->second += change;
    if (entry->second == 0) constants.erase(entry);
  }

  bool leaves_row(int index, int part) const {
    if (index < 0 || op(index).kind == Kind::Store) return false;
    const Life& life = lives_[value_index({index, part})];
    return life.until > life.from;
  }

  void recount(int row) {
    Boundary& boundary = boundaries_[row];
    boundary.made = boundary.passable = 0;
    boundary.clashes = false;
    for (int column = 0; column < columns; ++column) {
      const UnitUse& unit = outcome_.rows[row].units[column];
      const bool bases = leaves_row(unit.ports[0], cursor_part) || leaves_row(unit.ports[1], cursor_part);
      int made = leaves_row(unit.alu, 0) + leaves_row(unit.ports[0], 0) + (bases ? 2 : 0);
      for (int part = 0; part < cursor_part; ++part) made += leaves_row(unit.ports[1], part);
      const bool slot_2_loaded = bases || leaves_row(unit.ports[1], 2);
      boundary.clashes |= slot_2_loaded && leaves_row(unit.alu, 0);
      boundary.made += made;
      boundary.passable +=
          unit.lanes_taken ? outcome_.rows[row].has_idle_alu(column) && !slot_2_loaded : slots_per_unit - made;
    }
  }

  void update_life(Operand value) {
    Life now;
    if (placed_[value.operation]) {
      now = {row_of(value.operation), row_of(value.operation)};
      for (const auto& [reader, input] : problem_.readers[value_index(value)]) {
        const int open = strategy_.optimistic ? now.from + problem_.delay(op(reader), input) : depth_ - 1;
        now.until = std::max(now.until, row_of(reader) == unplaced ? open : row_of(reader) + op(reader).folded);
      }
      // A folded store takes its ALU's result directly.
      if (op(value.operation).folded) now.until = now.from;
    }
    const Life before = std::exchange(lives_[value_index(value)], now);
    if (before.from == now.from && before.until == now.until) return;
    for (int row = before.from + 1; row < before.until; ++row) --boundaries_[row].passed;
    for (int row = now.from + 1; row < now.until; ++row) ++boundaries_[row].passed;
    recount(before.from);
    recount(now.from);
  }

  void update_lives_around(int cluster) {
    for (const int index : members(cluster)) {
      for (const Operand input : op(index).inputs) {
        if (input.flows()) update_life(input);
      }
      for (int part = 0; part < parts; ++part) {
        if (!problem_.readers[value_index({index, part})].empty()) update_life({index, part});
      }
    }
  }

  /// Gives a cluster its units.
  bool reserve(int cluster, int wanted_row) {
    const int first = members(cluster)[0];
    const bool only_transfers =
        std::ranges::all_of(members(cluster), [&](int index) { return op(index).kind == Kind::Transfer; });
    const int row = only_transfers ? wrapped(wanted_row) : wanted_row;
    if (row < 0 || (row > strategy_.last_row && !only_transfers)) return fail({Obstacle::Cause::Depth, first, row});
    Row& target = outcome_.rows[row];
    const size_t before = target.operations.size();
    target.operations.insert(target.operations.end(), members(cluster).begin(), members(cluster).end());
    ++outcome_.steps;
    if (const Misfit misfit = pack(target, problem_.constraints, row == 0 ? graph_.loops() : 0);
        misfit != Misfit::None) {
      if (!outcome_.obstacle || outcome_.obstacle->cause != Obstacle::Cause::Slots) {
        fail({Obstacle::Cause::Unit, members(cluster).back(), row, misfit, target.operations});
      }
      target.operations.resize(before);
      return false;
    }
    for (const int index : members(cluster)) row_of(index) = row;
    recount(row);
    return true;
  }

  void release(int cluster) {
    const int row = row_of(members(cluster)[0]);
    Row& target = outcome_.rows[row];
    const auto leaves = [&](int index) { return index >= 0 && problem_.cluster_of[index] == cluster; };
    std::erase_if(target.operations, leaves);
    for (const int index : members(cluster)) row_of(index) = unplaced;
    static_cast<Seating&>(target) = saved_seats_[cluster];
    recount(row);
  }

  /// Counts the cluster's values and constants in or out.
  void account(int cluster, bool present) {
    for (const int index : members(cluster)) {
      placed_[index] = present;
      for (int input = 0; input < std::ssize(op(index).inputs); ++input) {
        if (op(index).inputs[input].host < 0 || !takes_slot(graph_, op(index), input)) continue;
        count_constant(wrapped(row_of(index) - !op(index).folded), op(index).inputs[input].host, present ? 1 : -1);
      }
    }
  }

  bool slots_suffice(int cluster) {
    const auto full = std::ranges::find_if_not(boundaries_, &Boundary::fits);
    if (full == boundaries_.end()) return true;
    if (outcome_.obstacle && outcome_.obstacle->cause == Obstacle::Cause::Slots) return false;
    Obstacle obstacle{Obstacle::Cause::Slots, members(cluster).back(), static_cast<int>(full - boundaries_.begin())};
    for (int value = 0; strategy_.follows_text && value < std::ssize(lives_); ++value) {
      if (lives_[value].from <= obstacle.row && obstacle.row < lives_[value].until) {
        obstacle.rivals.push_back(value / parts);
      }
    }
    for (const auto& [host, readers] : full->constants) obstacle.constants.push_back(host);
    return fail(std::move(obstacle));
  }

  /// Reserves units for every cluster of the body, so that this one stands in the row, and places this one.
  bool try_row(int cluster, int row) {
    const Demand& own = demand_of(cluster);
    const std::vector<int>& body = problem_.clusters_of_body[own.body];
    size_t reserved = 0;
    for (; reserved < body.size(); ++reserved) {
      const int other_row = row - own.offset + demand_of(body[reserved]).offset;
      saved_seats_[body[reserved]] = outcome_.rows[wrapped(other_row)].seating();
      if (!reserve(body[reserved], other_row)) break;
    }
    if (reserved == body.size()) {
      account(cluster, true);
      for (const int other : body) update_lives_around(other);
      if (slots_suffice(cluster)) return true;
      account(cluster, false);
    }
    const bool counted = reserved == body.size();
    while (reserved > 0) release(body[--reserved]);
    for (size_t i = 0; counted && i < body.size(); ++i) update_lives_around(body[i]);
    return false;
  }

  /// The first row that the inputs allow, and the operation that sets it.
  std::pair<int, int> first_row(int cluster) {
    std::pair<int, int> first{0, -1};
    for (const int index : members(cluster)) {
      for (int input = 0; input < std::ssize(op(index).inputs); ++input) {
        const int source = op(index).inputs[input].operation;
        if (source < 0 || problem_.cluster_of[source] == cluster) continue;
        first = std::max(first, {row_of(source) + problem_.delay(op(index), input), source});
      }
    }
    return first;
  }

  bool place(int cluster) {
    outcome_.obstacle.reset();
    auto [row, source] = first_row(cluster);
    const int first = members(cluster)[0];
    if (row_of(first) != unplaced) {
      if (row_of(first) < row) {
        return fail({Obstacle::Cause::Order, reader_of(cluster, source), row_of(first), Misfit::None, {source}});
      }
      account(cluster, true);
      update_lives_around(cluster);
      return slots_suffice(cluster);
    }
    const int body = demand_of(cluster).body;
    if (strategy_.follows_text) row = std::max(row, op(first).written.row);
    if (problem_.clusters_of_body[body].size() > 1) row += strategy_.body_delay[body];
    // Once past every row in use, each further row is like the last.
    for (const int last = std::min(strategy_.last_row, std::max(row, lowest_row_) + 3); row <= last; ++row) {
      if (try_row(cluster, row)) return true;
    }
    if (row <= strategy_.last_row || (outcome_.obstacle && outcome_.obstacle->cause == Obstacle::Cause::Slots)) {
      return false;
    }
    return fail({Obstacle::Cause::Depth, members(cluster).back(), row});
  }

  int reader_of(int cluster, int source) const {
    return *std::ranges::find_if(members(cluster), [&](int index) {
      return std::ranges::count(op(index).inputs, source, &Operand::operation) > 0;
    });
  }

  /// A value that is made early holds a slot in every row down to its first reader.
  void sink(int cluster) {
    const int first = members(cluster)[0], from = row_of(first), body = demand_of(cluster).body;
    if (problem_.constraints.body_rows[body] != unplaced || problem_.clusters_of_body[body].size() > 1) return;
    int to = strategy_.last_row;
    for (const int index : members(cluster)) {
      const bool is_source = op(index).kind == Kind::Load || std::ranges::none_of(op(index).inputs, &Operand::flows);
      if (!is_source) return;
      for (int part = 0; part < parts; ++part) {
        for (const auto& [reader, input] : problem_.readers[value_index({index, part})]) {
          if (row_of(reader) != unplaced) to = std::min(to, row_of(reader) - problem_.delay(op(reader), input));
        }
      }
    }
    if (to <= from) return;
    const Row home = outcome_.rows[from];
    Row without = home;
    std::erase_if(without.operations, [&](int index) { return problem_.cluster_of[index] == cluster; });
    if (pack(without, problem_.constraints, from == 0 ? graph_.loops() : 0) != Misfit::None) return;
    account(cluster, false);
    saved_seats_[cluster] = without.seating();
    release(cluster);
    for (; to > from; --to) {
      if (try_row(cluster, to)) return;
    }
    outcome_.rows[from] = home;
    for (const int index : members(cluster)) row_of(index) = from;
    account(cluster, true);
    update_lives_around(cluster);
    recount(from);
  }

  bool reserve_pinned() {
    for (int cluster = 0; cluster < std::ssize(problem_.clusters); ++cluster) {
      const int base = problem_.constraints.body_rows[demand_of(cluster).body];
      if (base != unplaced && !reserve(cluster, base + demand_of(cluster).offset)) return false;
    }
    return true;
  }

  bool place_all() {
    using Entry = std::pair<double, int>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> ready;
    std::vector<int> waiting;
    const auto offer = [&](int cluster) {
      double priority = strategy_.priority[members(cluster)[0]];
      for (const int index : members(cluster)) priority = std::max(priority, strategy_.priority[index]);
      ready.emplace(priority, cluster);
    };
    for (const Problem::Cluster& cluster : problem_.clusters) {
      if (cluster.predecessors == 0) offer(static_cast<int>(waiting.size()));
      waiting.push_back(cluster.predecessors);
    }
    while (!ready.empty()) {
      const int cluster = ready.top().second;
      ready.pop();
      if (!place(cluster)) return false;
      for (const int index : members(cluster)) {
        if (op(index).kind != Kind::Transfer) lowest_row_ = std::max(lowest_row_, row_of(index));
        for (const Operand input : op(index).inputs) {
          if (strategy_.sinks && input.flows() && problem_.cluster_of[input.operation] != cluster) {
            sink(problem_.cluster_of[input.operation]);
          }
        }
      }
      for (const int next : problem_.clusters[cluster].successors) {
        if (--waiting[next] == 0) offer(next);
      }
    }
    const auto stuck = std::ranges::find_if(waiting, [](int count) { return count > 0; });
    if (stuck == waiting.end()) return true;
    const auto cyclic = std::ranges::find_if(problem_.clusters, [&](const Problem::Cluster& one) {
      return one.operations.size() > 1 && !placed_[one.operations[0]];
    });
    return fail({Obstacle::Cause::Cycle, cyclic->operations.back(), 0, Misfit::None, cyclic->operations});
  }

  const Problem& problem_;
  const UnitGraph& graph_;
  const Strategy& strategy_;
  int depth_;
  Outcome outcome_;
  std::vector<Boundary> boundaries_;
  std::vector<bool> placed_;  ///< A pinned operation has its row before its turn comes.
  std::vector<Life> lives_;
  std::vector<Seating> saved_seats_{problem_.clusters.size()};  ///< What a cluster's row was like without it.
  int lowest_row_ = 0;
};

}  // namespace

bool takes_slot(const UnitGraph& graph, const Operation& op, int input) {
  if (op.kind == Kind::Alu) return input < 3 || graph.is_variable(op.inputs[input]);
  return input >= condition_inputs;
}

int Problem::delay(const Operation& reader, int input) const {
  const Operation& source = graph().operations[reader.inputs[input].operation];
  return reader.folded || (input >= data_inputs && source.kind == Kind::Alu) ? 0 : 1;
}

Problem::Problem(Constraints given)
    : constraints(std::move(given)), clusters_of_body(graph().size()), readers(graph().size() * parts) {
  std::map<std::pair<int, int>, int> numbers;
  for (int i = 0; i < graph().size(); ++i) {
    const Demand& demand = constraints.demands[i];
    const auto [entry, added] = numbers.try_emplace({demand.body, demand.offset}, static_cast<int>(clusters.size()));
    if (added) {
      clusters.emplace_back();
      clusters_of_body[demand.body].push_back(entry->second);
    }
    cluster_of.push_back(entry->second);
    clusters[entry->second].operations.push_back(i);
    const Operation& op = graph().operations[i];
    for (int input = 0; input < std::ssize(op.inputs); ++input) {
      if (!op.inputs[input].flows()) continue;
      readers[value_index(op.inputs[input])].push_back({i, input});
      // A cluster that needs its own result in a later row waits for itself.
      const int source = cluster_of[op.inputs[input].operation];
      if (source == cluster_of[i] && delay(op, input) == 0) continue;
      clusters[source].successors.push_back(cluster_of[i]);
      ++clusters[cluster_of[i]].predecessors;
    }
  }
}

Outcome attempt(const Problem& problem, const Strategy& strategy) { return Attempt(problem, strategy).run(); }

}  // namespace kc::imax
