#include "backends/spu/allocate.h"

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>
#include <unordered_map>

#include "backends/spu/homes.h"
#include "backends/spu/schedule.h"

namespace kc::spu {
namespace {

constexpr int never = INT32_MAX;

/// Quadwords for values that have no register.
class Slots {
 public:
  explicit Slots(int symbol) : symbol_(symbol) {}

  int take() {
    if (free_.empty()) return count_++;
    const int slot = free_.back();
    free_.pop_back();
    return slot;
  }
  void give_back(int slot) { free_.push_back(slot); }
  [[nodiscard]] int count() const { return count_; }

  [[nodiscard]] Inst load(int slot, Reg to) const {
    return {.op = Opcode::Lqa,
            .result = to,
            .immediate = 16 * slot,
            .symbol = symbol_,
            .access = {Access::slots, 0, slot, slot + 1}};
  }
  [[nodiscard]] Inst store(int slot, Reg from) const {
    Inst inst = load(slot, no_register);
    inst.op = Opcode::Stqa;
    inst.in[2] = from;
    return inst;
  }

 private:
  int symbol_;
  int count_ = 0;
  std::vector<int> free_;
};

/// Reads the source of a move in place of its copy, which may leave the move with nothing to do.
void bypass_moves(std::vector<Inst>& code) {
  std::map<Reg, Reg> sources;
  for (Inst& inst : code) {
    for (Reg& r : inst.in) r = sources.contains(r) ? sources[r] : r;
    std::erase_if(sources, [&](const auto& copy) { return copy.first == inst.result || copy.second == inst.result; });
    if (inst.is_move() && inst.result != inst.in[0]) sources[inst.result] = inst.in[0];
  }
}

/// Gives each definition a name of its own, unless it leaves the block or is updated in place into one that does.
/// Drops those that nothing reads.
void separate_definitions(BasicBlock& block, const std::vector<Reg>& live_out, int& registers) {
  std::unordered_map<Reg, Reg> wanted;
  for (const Reg r : live_out) wanted[r] = r;
  std::vector<Inst> kept;
  for (auto inst = block.code.rbegin(); inst != block.code.rend(); ++inst) {
    const Reg old = inst->result;
    if (old != no_register) {
      const auto name = wanted.extract(old);
      if (name.empty() && !inst->writes_memory()) continue;
      inst->result = name.empty() ? registers++ : name.mapped();
    }
    for (Reg& r : inst->in) {
      if (r == no_register) continue;
      if (!wanted.contains(r)) wanted[r] = r == old && inst->result == old ? old : registers++;
      r = wanted[r];
    }
    kept.push_back(*inst);
  }
  // What comes from outside keeps its name.
  std::unordered_map<Reg, Reg> outer;
  for (const auto& [name, inner] : wanted) outer[inner] = name;
  block.code.assign(kept.rbegin(), kept.rend());
  for (Inst& inst : block.code) {
    for (Reg& r : inst.in) r = outer.contains(r) ? outer[r] : r;
  }
}

/// Allocates one scheduled block. When registers run out, the value that is needed last goes to memory.
class BlockAllocator {
 public:
  BlockAllocator(const std::vector<Inst>& code, const Liveness& edges, const std::vector<Reg>& homes, Slots& slots)
      : code_(code), homes_(homes), slots_(slots), next_uses_(code.size()), results_(code.size()) {
    std::unordered_map<Reg, Span> spans;
    for (const Reg r : edges.out) {
      leaves_.insert(r);
      spans[r] = {size(), size()};
      reserved_at_[homes[r]] = -1;
    }
    for (int i = size() - 1; i >= 0; --i) survey(i, spans);
    for (const Reg r : edges.in) {
      if (!spans.contains(r)) continue;
      values_[r] = {.span = spans[r]};
      hold(r, homes[r]);
      pinned_[homes[r]] = leaves_.contains(r) && reserved_at_[homes[r]] < 0;
    }
  }

  /// Returns whether it had to add instructions.
  bool run(std::vector<Inst>& result) {
    for (at_ = 0; at_ < size(); ++at_) allocate(code_[at_]);
    result = std::move(out_);
    return added_;
  }

 private:
  struct Span {
    int next = never;
    int last = 0;
  };
  struct Value {
    Reg machine = no_register;
    Span span;
    int slot = -1;
    std::optional<Inst> constant;
  };

  [[nodiscard]] int size() const { return static_cast<int>(code_.size()); }

  void survey(int i, std::unordered_map<Reg, Span>& spans) {
    const Inst& inst = code_[i];
    if (inst.result != no_register) {
      results_[i] = spans[inst.result];
      spans.erase(inst.result);
      if (leaves_.contains(inst.result)) reserved_at_[homes_[inst.result]] = i;
    }
    for (int k = 0; k < 3; ++k) next_uses_[i][k] = spans.contains(inst.in[k]) ? spans[inst.in[k]].next : never;
    for (const Reg r : inst.in) {
      if (r != no_register) spans.try_emplace(r, Span{i, i}).first->second.next = i;
    }
  }

  void hold(Reg r, Reg machine) {
    holder_[machine] = r;
    values_[r].machine = machine;
  }

  void vacate(Reg machine) {
    values_[holder_[machine]].machine = no_register;
    holder_[machine] = no_register;
    freed_at_[machine] = at_;
  }

  void add(Inst inst) {
    inst.location = code_[at_].location;
    out_.push_back(inst);
    added_ = true;
  }

  /// A free register for a value that lives until `last`: the one that a home needs soonest after that, if any.
  [[nodiscard]] Reg best_free(int last) const {
    const auto cost = [&](Reg m) {
      const int64_t gap = int64_t{reserved_at_[m]} - last;
      return std::tuple(gap < 0, std::abs(gap), freed_at_[m]);
    };
    Reg best = no_register;
    for (Reg m = first_free_register; m < register_count; ++m) {
      if (holder_[m] == no_register && !pinned_[m] && (best == no_register || cost(m) < cost(best))) best = m;
    }
    return best;
  }

  Reg take_register(int last) {
    if (const Reg free = best_free(last); free != no_register) return free;
    Reg victim = no_register;
    int farthest = -1;
    for (Reg m = first_free_register; m < register_count; ++m) {
      if (pinned_[m] || code_[at_].reads(holder_[m]) || values_[holder_[m]].span.next <= farthest) continue;
      farthest = values_[holder_[m]].span.next;
      victim = m;
    }
    if (victim == no_register) throw std::logic_error("no SPU register is left");
    Value& value = values_[holder_[victim]];
    if (!value.constant && value.slot < 0) add(slots_.store(value.slot = slots_.take(), victim));
    vacate(victim);
    return victim;
  }

  void reload(Reg r) {
    const Reg machine = take_register(values_.at(r).span.last);
    Inst load = values_[r].constant ? *values_[r].constant : slots_.load(values_[r].slot, no_register);
    load.result = machine;
    add(load);
    hold(r, machine);
  }

  /// Moves a value out of the way of a home's definition.
  void evict(Reg home) {
    const Reg r = holder_[home];
    const Reg machine = take_register(values_[r].span.last);
    if (machine == home) return;
    add(move(machine, home));
    vacate(home);
    hold(r, machine);
  }

  void release_operands(const Inst& inst) {
    for (int k = 0; k < 3; ++k) {
      const auto value = values_.find(inst.in[k]);
      if (value == values_.end()) continue;
      value->second.span.next = next_uses_[at_][k];
      if (value->second.span.next != never) continue;
      if (value->second.slot >= 0) slots_.give_back(value->second.slot);
      vacate(value->second.machine);
      values_.erase(value);
    }
  }

  [[nodiscard]] bool ends_here(Reg r) const { return r != no_register && values_.at(r).span.last <= at_; }

  /// The register for the result, if it must be chosen while the operands still hold theirs.
  Reg early_target(const Inst& inst, bool overwrites) {
    const Reg twin = overwrites ? inst.in[2] : inst.is_move() ? inst.in[0] : no_register;
    if (leaves_.contains(inst.result)) {
      const Reg home = homes_[inst.result], occupant = holder_[home];
      if (occupant != no_register && (!ends_here(occupant) || (overwrites && occupant != twin))) evict(home);
      pinned_[home] = true;
      return home;
    }
    const int last = results_[at_].last;
    if (ends_here(twin) && reserved_at_[values_[twin].machine] >= last) return values_[twin].machine;
    const bool frees_one = std::any_of(inst.in.begin(), inst.in.end(), [&](Reg r) { return ends_here(r); });
    return overwrites || !frees_one ? take_register(last) : no_register;
  }

  void allocate(const Inst& inst) {
    for (const Reg r : inst.in) {
      if (r != no_register && values_.at(r).machine == no_register) reload(r);
    }
    const bool overwrites = info(inst.op).target == Use::Both;
    Inst done = inst;
    done.result = inst.result == no_register ? no_register : early_target(inst, overwrites);
    for (Reg& r : done.in) r = r == no_register ? r : values_[r].machine;
    release_operands(inst);
    if (inst.result != no_register) {
      if (done.result == no_register) done.result = take_register(results_[at_].last);
      if (overwrites && done.in[2] != done.result) add(move(done.result, std::exchange(done.in[2], done.result)));
      if (results_[at_].next != never) {
        values_[inst.result] = {.span = results_[at_],
                                .constant = inst.is_constant() ? std::optional(inst) : std::nullopt};
        hold(inst.result, done.result);
      }
    }
    if (!done.is_move() || done.result != done.in[0]) out_.push_back(done);
  }

  const std::vector<Inst>& code_;
  const std::vector<Reg>& homes_;
  Slots& slots_;
  std::set<Reg> leaves_;
  std::vector<std::array<int, 3>> next_uses_;
  std::vector<Span> results_;
  std::unordered_map<Reg, Value> values_;
  std::vector<Reg> holder_ = std::vector<Reg>(register_count, no_register);
  std::vector<int> reserved_at_ = std::vector<int>(register_count, never);  ///< When a home is first defined.
  std::vector<int> freed_at_ = std::vector<int>(register_count, -1);
  RegSet pinned_ = RegSet(register_count);
  std::vector<Inst> out_;
  int at_ = 0;
  bool added_ = false;
};

class Allocator {
 public:
  Allocator(Code& code, int symbol) : code_(code), slots_(symbol) {}

  /// Returns the slots that it needs.
  int run() {
    std::vector<Liveness> live = liveness(code_);
    for (size_t b = 0; b < live.size(); ++b) {
      if (code_.blocks[b].stages > 0) continue;
      bypass_moves(code_.blocks[b].code);
      separate_definitions(code_.blocks[b], live[b].out, code_.registers);
    }
    live = liveness(code_);
    homes_ = choose_homes(code_, live);
    plan_memory(live);
    for (size_t b = 0; b < live.size(); ++b) allocate(code_.blocks[b], live[b]);
    return slots_.count();
  }

 private:
  /// A value with no home is made again where it is needed if it is a constant, and otherwise has a slot.
  void plan_memory(const std::vector<Liveness>& live) {
    std::unordered_multimap<Reg, const Inst*> definitions;
    for (const BasicBlock& block : code_.blocks) {
      for (const Inst& inst : block.code) definitions.emplace(inst.result, &inst);
    }
    for (const Liveness& edges : live) {
      for (const Reg r : edges.out) {
        if (homes_[r] != no_register || reloads_.contains(r)) continue;
        const bool constant = definitions.count(r) == 1 && definitions.find(r)->second->is_constant();
        reloads_[r] = constant ? *definitions.find(r)->second : slots_.load(slots_.take(), r);
      }
    }
  }

  /// Loads and stores the values that cross the block's edges in memory. Returns whether there were any.
  bool pass_through_memory(BasicBlock& block, const Liveness& edges) {
    std::set<Reg> to_load, to_store;
    std::copy_if(edges.in.begin(), edges.in.end(), std::inserter(to_load, to_load.end()),
                 [&](Reg r) { return homes_[r] == no_register && reloads_.contains(r); });
    std::map<Reg, const Inst*> last_definition;
    for (const Inst& inst : block.code) last_definition[inst.result] = &inst;
    for (const Reg r : edges.out) {
      if (homes_[r] == no_register && !reloads_[r].is_constant()) to_store.insert(r);
    }
    std::vector<Inst> code;
    const auto load = [&](Reg r) {
      if (to_load.erase(r) > 0) code.push_back(reloads_[r]);
    };
    for (const Inst& inst : block.code) {
      std::for_each(inst.in.begin(), inst.in.end(), load);
      code.push_back(inst);
      to_load.erase(inst.result);
      if (to_store.contains(inst.result) && last_definition[inst.result] == &inst) {
        code.push_back(slots_.store(reloads_[inst.result].access.first, inst.result));
      }
    }
    load(block.exit.condition);
    return std::exchange(block.code, code).size() != code.size();
  }

  /// A condition with no home takes, for this block alone, a register that nothing else leaves in.
  void lend_home(Reg condition, const Liveness& edges) {
    RegSet taken(register_count);
    for (const Reg r : edges.out) taken[homes_[r]] = true;
    homes_[condition] =
        static_cast<Reg>(std::find(taken.begin() + first_free_register, taken.end(), false) - taken.begin());
  }

  void allocate(BasicBlock& block, Liveness edges) {
    if (pass_through_memory(block, edges)) block.stages = 0;
    for (auto* side : {&edges.in, &edges.out}) std::erase_if(*side, [&](Reg r) { return homes_[r] == no_register; });
    const Reg condition = block.exit.condition;
    const bool lent = condition != no_register && homes_[condition] == no_register;
    if (lent) {
      lend_home(condition, edges);
      edges.out.push_back(condition);
    }
    if (block.stages == 0) {
      separate_definitions(block, edges.out, code_.registers);
      RegSet crossing = to_set(edges.out, code_.registers);
      const RegSet live_out = crossing;
      for (const Inst& inst : block.code) {
        if (inst.result != no_register) crossing[inst.result] = false;
      }
      balance_pipes(block.code);
      lower_pressure(block.code, live_out);
      schedule(block.code, live_out,
               free_registers - 2 - static_cast<int>(std::count(crossing.begin(), crossing.end(), true)));
    }
    std::vector<Inst> allocated;
    if (BlockAllocator(block.code, edges, homes_, slots_).run(allocated)) {
      balance_pipes(allocated);
      schedule(allocated, RegSet(register_count, true), never);
    }
    block.code = std::move(allocated);
    if (condition != no_register) block.exit.condition = homes_[condition];
    if (lent) homes_[condition] = no_register;
  }

  Code& code_;
  Slots slots_;
  std::vector<Reg> homes_;
  std::map<Reg, Inst> reloads_;
};

}  // namespace

void allocate_registers(Code& code, Data& data, const std::string& area) {
  data.area(area, 16 * Allocator(code, data.area(area, 0)).run());
}

}  // namespace kc::spu
