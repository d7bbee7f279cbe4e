#include "backends/spu/cleanup.h"

#include <algorithm>
#include <unordered_map>

namespace kc::spu {
namespace {

using Sequence = std::vector<Inst>;

void remove_unused(const std::vector<Sequence*>& sequences, RegSet used) {
  std::unordered_multimap<Reg, const Inst*> definitions;
  std::vector<const Inst*> needed;
  for (const Sequence* sequence : sequences) {
    for (const Inst& inst : *sequence) {
      if (inst.writes_memory() || used[inst.result]) needed.push_back(&inst);
      definitions.emplace(inst.result, &inst);
    }
  }
  while (!needed.empty()) {
    const Inst* inst = needed.back();
    needed.pop_back();
    for (const Reg r : inst->in) {
      if (r == no_register || used[r]) continue;
      used[r] = true;
      for (auto [at, end] = definitions.equal_range(r); at != end; ++at) needed.push_back(at->second);
    }
  }
  for (Sequence* sequence : sequences) {
    std::erase_if(*sequence, [&](const Inst& inst) { return !inst.writes_memory() && !used[inst.result]; });
  }
}

/// Gives a temporary the name of the register that it is then moved to.
class Coalescer {
 public:
  /// A temporary is defined once and used in one sequence.
  Coalescer(Sequence& code, const RegSet& temporary) : code_(code), temporary_(temporary) {}

  void run() {
    for (int at = 0; at < std::ssize(code_); ++at) {
      if (code_[at].is_move() && temporary_[code_[at].in[0]]) coalesce(at);
    }
    std::erase_if(code_, [](const Inst& inst) { return inst.is_move() && inst.result == inst.in[0]; });
  }

 private:
  void coalesce(int at) {
    const Reg home = code_[at].result, value = code_[at].in[0];
    int definition = at - 1;
    for (; definition >= 0 && code_[definition].result != value; --definition) {
      if (code_[definition].reads(home) || code_[definition].result == home) return;
    }
    bool replaced = false;
    for (int i = at + 1; i < std::ssize(code_); ++i) {
      if (replaced && code_[i].reads(value)) return;
      replaced |= code_[i].result == home;
    }
    if (definition < 0) return;
    rename(definition, home);
    update_in_place(definition, home);
  }

  /// Where the new value comes from the old by a chain of steps, as a sum does, every step may use the home.
  void update_in_place(int last, Reg home) {
    int step = last;
    for (; step >= 0 && !code_[step].reads(home); --step) {
      if (step > 0 && code_[step - 1].result == home) return;
    }
    std::vector<int> chain;
    for (; step >= 0 && step < last; step = only_user(step)) chain.push_back(step);
    if (step != last) return;
    for (const int link : chain) rename(link, home);
  }

  [[nodiscard]] int only_user(int definition) const {
    const Reg r = code_[definition].result;
    if (r == no_register || !temporary_[r]) return -1;
    const auto reads = [&](const Inst& inst) { return inst.reads(r); };
    const auto user = std::find_if(code_.begin() + definition + 1, code_.end(), reads);
    return user != code_.end() && std::none_of(user + 1, code_.end(), reads) ? user - code_.begin() : -1;
  }

  void rename(int definition, Reg to) {
    const Reg from = std::exchange(code_[definition].result, to);
    for (auto inst = code_.begin() + definition + 1; inst != code_.end(); ++inst) {
      std::replace(inst->in.begin(), inst->in.end(), from, to);
    }
  }

  Sequence& code_;
  const RegSet& temporary_;
};

void tidy(const std::vector<Sequence*>& sequences, const RegSet& used_outside) {
  remove_unused(sequences, used_outside);
  RegSet temporary(used_outside.size());
  std::vector<const Sequence*> seen_in(used_outside.size());
  for (const Sequence* sequence : sequences) {
    for (const Inst& inst : *sequence) {
      for (const Reg r : inst.in) {
        if (r != no_register && std::exchange(seen_in[r], sequence) != sequence) temporary[r] = false;
      }
      if (inst.result == no_register) continue;
      temporary[inst.result] = std::exchange(seen_in[inst.result], sequence) == nullptr && !used_outside[inst.result];
    }
  }
  for (Sequence* sequence : sequences) Coalescer(*sequence, temporary).run();
}

}  // namespace

void tidy(Code& code) {
  std::vector<Sequence*> sequences;
  RegSet conditions(code.registers);
  for (BasicBlock& block : code.blocks) {
    sequences.push_back(&block.code);
    if (block.exit.condition != no_register) conditions[block.exit.condition] = true;
  }
  tidy(sequences, conditions);
}

void tidy_loop(std::vector<Inst>& body, const RegSet& carried) { tidy({&body}, carried); }

}  // namespace kc::spu
