#include "passes/vector/estimate.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/cost.h"
#include "passes/vector/blocks.h"
#include "passes/vector/column_tables.h"
#include "passes/vector/resampling.h"
#include "passes/vector/shuffles.h"

namespace kc::simd {
namespace {

double registers_for(Type type, const Machine& machine) {
  return std::max(1, bytes_of(type.scalar) * type.lanes / machine.vector_bytes);
}

/// A vector that starts between two vector boundaries is two accesses.
double access_cost(const Tensor& buffer, const Expr& offset, Type type, uint64_t mask, const Machine& machine) {
  const int64_t unit = std::clamp(machine.vector_bytes / bytes_of(buffer.element), 1, type.lanes);
  const bool aligned = linear_form(offset).offset % unit == 0;
  mask &= all_lanes(type.lanes);
  const bool slow_mask = mask != all_lanes(type.lanes) && !machine.has_masked_access;
  // A host takes each run of lanes apart.
  const double runs = machine.has_caches ? std::popcount(mask & ~(mask << 1)) : 1;
  return registers_for(type, machine) * (aligned ? 1 : 2) *
         (slow_mask ? std::max(machine.vector_costs.emulated_mask, runs) : 1);
}

bool crosses_blocks(const Expr& shuffle) {
  const int block = block_bytes / bytes_of(shuffle->type.scalar);
  for (int lane = 0; lane < shuffle->type.lanes; ++lane) {
    const int64_t from = shuffle->data[lane];
    if (from >= 0 && from % shuffle[0]->type.lanes / block != lane / block) return true;
  }
  return false;
}

/// A load and a permute for each register. Longer vectors spill their positions.
bool is_cut_from_windows(const Expr& gather, const Machine& machine) {
  return machine.has_caches && registers_for(gather->type, machine) <= 2 && has_stored_positions(gather) &&
         is_resampling(gather, machine);
}

/// The offsets of a gather without the channel, where a host fetches all the channels of a pixel as one word.
Expr pixel_of(const Expr& gather) {
  const Tensor& tensor = *gather->tensor;
  if (tensor.rank() < 2 || tensor.shape.back() < 2 || tensor.shape.back() * bytes_of(tensor.element) > 4) return {};
  Expr offsets = gather[0];
  while (offsets->op == Op::Cast) offsets = Expr(offsets[0]);
  return offsets->op == Op::Add && as_integer(offsets[1]) && offsets[1]->range.hi < tensor.shape.back() ? offsets[0]
                                                                                                        : offsets;
}

double operation_cost(const Expr& e, const For* loop, const Machine& machine) {
  constexpr double division_cost = 32;
  if (e->type == Scalar::I64 && !e->reads_memory) {
    const bool divides = (e->op == Op::Div || e->op == Op::Mod) && e[1]->op != Op::Const;
    return divides && loop != nullptr && depends_on(e, loop->index) ? division_cost : machine.vector_costs.address;
  }
  const double width = std::max(registers_for(e->type, machine), registers_for(e->args.back()->type, machine));
  const bool crosses = e->op == Op::Shuffle && crosses_blocks(e);
  return std::max(cost_of(e), 1.0) * width * (crosses ? std::max(machine.vector_costs.crossing_shuffle, width) : 1);
}

/// The most vector registers in use at once, in the order of evaluation.
double pressure(const std::vector<Expr>& order, const Machine& machine) {
  std::unordered_map<Expr, size_t> last_use;
  for (size_t i = 0; i < order.size(); ++i) {
    for (const Expr& arg : order[i]->args) last_use[arg] = i;
  }
  std::vector<double> change(order.size() + 1);
  for (size_t i = 0; i < order.size(); ++i) {
    const Expr& e = order[i];
    // Constants, and broadcasts from memory, are as cheap to fetch again as to keep.
    if (e->type.lanes == 1 || e->op == Op::Const || e->op == Op::Broadcast || !last_use.contains(e)) continue;
    change[i] += registers_for(e->type, machine);
    change[last_use.at(e)] -= registers_for(e->type, machine);
  }
  double live = 0;
  double most = 0;
  for (const double step : change) most = std::max(most, live += step);
  return most;
}

/// The Vars that change while a loop runs.
std::vector<Expr> moving_in(const For& loop) {
  std::vector<Expr> moving{loop.index};
  for_each_statement(loop.body, [&](const Stmt& stmt) {
    if (const auto* inner = std::get_if<For>(&stmt)) moving.push_back(inner->index);
    if (!std::holds_alternative<Assign>(stmt)) return;
    for (const Set& set : std::get<Assign>(stmt).sets) moving.push_back(set.variable);
  });
  return moving;
}

/// Whether it is a division, a function or a host's shuffle that leaves the loop. Other invariants cost the register
/// that they take.
bool is_hoisted(const Expr& e, const For* loop, const Machine& machine) {
  constexpr double least_dear_cost = 8;
  constexpr double least_trips = 5;
  const bool is_dear = cost_of(e) >= least_dear_cost || (machine.has_caches && e->op == Op::Shuffle);
  return loop != nullptr && is_dear && expected_count(loop->end - loop->first) >= least_trips &&
         std::ranges::none_of(moving_in(*loop), [&](const Expr& var) { return depends_on(e, var); });
}

double assign_cycles(const Stmt& stmt, const For* loop, const Machine& machine) {
  const VectorCosts& costs = machine.vector_costs;
  const auto& assign = std::get<Assign>(stmt);
  const std::vector<Expr> order = postorder(expressions(stmt), [](const Expr& e) { return window_length(e) == 0; });
  std::set<std::pair<TensorRef, Expr>> pixels;
  double arithmetic = 0;
  double loads = 0;
  double stores = 0;
  for (const Expr& e : order) {
    if (e->op == Op::Load) {
      loads += access_cost(*e->tensor, e[0], e->type, e->data[0], machine);
    } else if (const int64_t blocks = window_length(e) / block_bytes; blocks > 0) {
      loads += static_cast<double>(blocks + 1);
      arithmetic += static_cast<double>(2 * blocks);
    } else if (e->op == Op::Gather && machine.has_caches && pixel_of(e) &&
               !pixels.emplace(e->tensor, pixel_of(e)).second) {
      arithmetic += 2 * registers_for({Scalar::U32, e->type.lanes}, machine);
    } else if (e->op == Op::Gather && is_cut_from_windows(e, machine)) {
      loads += 2 * registers_for(e->type, machine);
      arithmetic += costs.crossing_shuffle * registers_for(e->type, machine);
    } else if (e->op == Op::Gather) {
      const bool is_within_reach = !shuffles_within_blocks(machine) || e[0]->range.hi - e[0]->range.lo <= UINT8_MAX;
      const bool permutes =
          e->tensor->bytes() <= costs.most_permuted_bytes && bytes_of(e->type.scalar) == 1 && is_within_reach;
      const int permuted_lanes = machine.has_caches ? machine.vector_bytes : e->type.lanes;
      // A host takes four or eight short offsets out of a vector at once.
      constexpr double short_offset_share = 0.64;
      const double share = machine.has_caches && bytes_of(e[0]->type.scalar) <= 2 ? short_offset_share : 1;
      loads += std::min(e->type.lanes * costs.gathered_lane * share,
                        permutes ? permuted_lanes * costs.permuted_lane : INFINITY);
    } else if (e->op != Op::Broadcast && e->op != Op::Neg && !e->args.empty() && !is_hoisted(e, loop, machine)) {
      arithmetic += operation_cost(e, loop, machine);
    }
  }
  for (const Store& store : assign.stores) {
    stores += access_cost(*store.buffer, store.offset, store.value->type, store.mask, machine);
  }
  const double spills = std::max(0.0, pressure(order, machine) - machine.vector_registers);
  const double busiest =
      std::max({arithmetic / costs.operations_per_cycle, (loads + spills) / costs.loads_per_cycle, stores + spills});
  return busiest + costs.issue_cycles * (arithmetic + loads + stores);
}

/// Until the registers that a statement sets from each other are ready for its next turn.
double carried_cycles(const Stmt& stmt, const Machine& machine) {
  constexpr double division_latencies = 3;
  const auto* assign = std::get_if<Assign>(&stmt);
  if (assign == nullptr || assign->sets.empty()) return 0;
  double longest = machine.vector_costs.latency;
  // Without stores it is the step of a reduction, whose terms do not wait for each other.
  if (!machine.has_caches || assign->stores.empty()) return longest;
  std::unordered_map<Expr, double> ready;
  for (const Set& set : assign->sets) ready[set.variable] = 0;
  for (const Expr& e : postorder(expressions(stmt))) {
    const double latencies = e->op == Op::Div || e->op == Op::Sqrt ? division_latencies : std::max(cost_of(e) / 2, 1.0);
    const double own = is_float(e->type.scalar) || e->tensor ? machine.vector_costs.latency * latencies : 1;
    for (const Expr& arg : e->args) {
      if (ready.contains(arg)) ready[e] = std::max(ready[e], ready.at(arg) + own);
    }
  }
  for (const Set& set : assign->sets) longest = std::max(longest, ready[set.value]);
  return longest;
}

/// A count from data is a guess, of which a loop that takes several terms in a step needs only a part.
double steps_of(const For& loop, const Machine& machine) {
  const Expr count = simplify(loop.end - loop.first);
  const Linear form = linear_form(count);
  if (machine.has_caches && count->reads_memory && form.terms.size() == 1) {
    const Expr& atom = form.terms[0].first;
    if (atom->op == Op::Div && as_integer(atom[1]) > 0) {
      return std::max(expected_count(atom[0]) / static_cast<double>(*as_integer(atom[1])), 1.0);
    }
  }
  // The last of the long parts of a sum is not a whole one, though its loop is counted as the others are.
  constexpr int64_t least_part_terms = 256;
  if (count->op == Op::Div && as_integer(count[1]) >= least_part_terms && is_of_sizes(count)) {
    const auto size = static_cast<double>(*as_integer(count[1]));
    return std::max((expected_count(count[0]) + 1) / size - 1, 1.0);
  }
  return expected_count(loop.end - loop.first);
}

double cycles_within(const Block& block, const For* around, const Machine& machine) {
  double cycles = 0;
  for (const Stmt& stmt : block) {
    if (std::holds_alternative<Assign>(stmt)) cycles += assign_cycles(stmt, around, machine);
    if (const auto* allocate = std::get_if<Allocate>(&stmt)) cycles += cycles_within(allocate->body, around, machine);
    // Branches are for long sums, which are rare.
    if (const auto* branch = std::get_if<If>(&stmt)) cycles += cycles_within(branch->otherwise, around, machine);
    if (const auto* loop = std::get_if<For>(&stmt)) {
      double iteration = std::max(cycles_within(loop->body, loop, machine), 1.0);
      for (const Stmt& inner : loop->body) iteration = std::max(iteration, carried_cycles(inner, machine));
      cycles += iteration * steps_of(*loop, machine);
    }
  }
  return cycles;
}

}  // namespace

double estimate_cycles(const Block& block, const Machine& machine) { return cycles_within(block, nullptr, machine); }

}  // namespace kc::simd
