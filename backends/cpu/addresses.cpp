#include "backends/cpu/addresses.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/linear.h"
#include "passes/cost.h"

namespace kc::cpu {
namespace {

/// Loops with fewer steps in all do not pay for the pointers, which then move out of the next loop as well.
constexpr double least_steps_for_pointers = 16;

using Access = std::pair<const Tensor*, Expr>;

std::set<Access> accesses_of(const Stmt& stmt) {
  std::set<Access> accesses;
  for (const Expr& e : find_all(expressions(stmt), Op::Load)) accesses.emplace(e->tensor.get(), e[0]);
  if (const auto* prefetch = std::get_if<Prefetch>(&stmt)) accesses.emplace(prefetch->buffer.get(), prefetch->offset);
  if (const auto* assign = std::get_if<Assign>(&stmt)) {
    for (const Store& store : assign->stores) accesses.emplace(store.buffer.get(), store.offset);
  }
  return accesses;
}

/// Parts offsets by whether they change inside the loop at some depth.
class Splitter {
 public:
  Splitter(const std::unordered_map<Expr, size_t>& depths, size_t depth) : depths_(depths), depth_(depth) {}

  struct Parts {
    Linear steady;
    Linear moving;
  };

  Parts split(const Expr& e) {
    const Linear form = linear_form(e);
    Parts parts{{{}, form.offset}};
    const auto add_to = [](Linear& sum, const Expr& term, int64_t factor) { sum = add(sum, {{{term, factor}}}); };
    for (const auto& [atom, factor] : form.terms) {
      if (!moves(atom) || atom->op != Op::Mul || moves(atom[0]) == moves(atom[1])) {
        add_to(moves(atom) ? parts.moving : parts.steady, atom, factor);
        continue;
      }
      const Expr& pitch = atom[moves(atom[0]) ? 1 : 0];
      const Parts rows = split(atom[moves(atom[0]) ? 0 : 1]);
      if (rows.steady != Linear()) add_to(parts.steady, to_expr(rows.steady) * pitch, factor);
      add_to(parts.moving, to_expr(rows.moving) * pitch, factor);
    }
    return parts;
  }

  bool moves(const Expr& root) {
    for (const Expr& e : postorder({root}, [&](const Expr& part) { return !moves_.contains(part); })) {
      const auto depth = depths_.find(e);
      moves_.try_emplace(e, (depth != depths_.end() && depth->second >= depth_) ||
                                (!moves_.contains(e) &&
                                 std::ranges::any_of(e->args, [&](const Expr& arg) { return moves_.at(arg); })));
    }
    return moves_.at(root);
  }

 private:
  const std::unordered_map<Expr, size_t>& depths_;
  size_t depth_;
  std::unordered_map<Expr, bool> moves_;
};

struct Plan {
  std::unordered_map<Expr, Address> addresses;
  size_t indices = 0;  ///< That differ.
};

Plan plan_with(Splitter splitter, const std::set<Access>& accesses) {
  std::vector<Address> all;
  std::map<Access, std::set<Expr>> rows;  // For each tensor and index.
  for (const auto& [tensor, offset] : accesses) {
    auto [steady, moving] = splitter.split(offset);
    const int64_t fixed = std::exchange(steady.offset, 0);
    all.push_back({to_expr(steady), to_expr(moving), fixed});
    rows[{tensor, all.back().index}].insert(all.back().row);
  }
  Plan plan{.indices = rows.size()};
  auto address = all.begin();
  for (const auto& [tensor, offset] : accesses) {
    const auto is_computed = [](const auto& term) { return term.first->op != Op::Var; };
    const bool gains = rows.at({tensor, address->index}).size() > 1 ||
                       std::ranges::any_of(linear_form(address->row).terms, is_computed);
    if (gains && address->index->op != Op::Const) plan.addresses.emplace(offset, *address);
    ++address;
  }
  return plan;
}

}  // namespace

void LoopStack::enter(const For& loop) {
  trips_.push_back(expected_count(loop.end - loop.first));
  set(loop.index);
}

bool LoopStack::moves(const Expr& e) const { return !trips_.empty() && Splitter(depths_, trips_.size()).moves(e); }

std::unordered_map<Expr, Address> LoopStack::addresses_in(const Stmt& stmt) const {
  if (trips_.empty()) return {};
  const std::set<Access> accesses = accesses_of(stmt);
  size_t depth = trips_.size();
  Plan plan = plan_with({depths_, depth}, accesses);
  for (double steps = trips_.back(); !plan.addresses.empty() && depth > 1 && steps < least_steps_for_pointers;) {
    steps *= trips_[--depth - 1];
    Plan wider = plan_with({depths_, depth}, accesses);
    if (wider.indices > plan.indices || wider.addresses.size() < plan.addresses.size()) break;
    plan = std::move(wider);
  }
  return std::move(plan.addresses);
}

}  // namespace kc::cpu
