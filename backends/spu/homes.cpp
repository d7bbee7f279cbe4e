#include "backends/spu/homes.h"

#include <algorithm>
#include <bitset>
#include <set>

#include "backends/spu/schedule.h"

namespace kc::spu {
namespace {

using Machine = std::bitset<register_count>;

/// Every block can reload the operands of an instruction, however many values cross its edges.
constexpr int scratch_registers = 5;
/// What a block gives up for the values that it reads but does not change.
constexpr int room_for_operands = 30;

std::vector<int> successors(const Code& code, int block) {
  const Exit& exit = code.blocks[block].exit;
  std::vector<int> next;
  if (exit.op == Opcode::Br || exit.op == Opcode::Brz || exit.op == Opcode::Brnz) next.push_back(exit.target);
  if (exit.op != Opcode::Br && block + 1 < std::ssize(code.blocks)) next.push_back(block + 1);
  return next;
}

class Colouring {
 public:
  Colouring(const Code& code, const std::vector<Liveness>& live)
      : code_(code),
        live_(live),
        values_(code.registers),
        blocks_(code.blocks.size()),
        homes_(code.registers, no_register) {
    for (int b = 0; b < std::ssize(code.blocks); ++b) survey(b);
  }

  std::vector<Reg> run() {
    std::vector<Reg> order;
    for (Reg r = 0; r < code_.registers; ++r) {
      if (!values_[r].edges.empty()) order.push_back(r);
    }
    std::sort(order.begin(), order.end(),
              [&](Reg a, Reg b) { return std::pair(values_[b].weight, a) < std::pair(values_[a].weight, b); });
    for (const Reg r : order) {
      if (has_room(values_[r])) colour(r);
    }
    return homes_;
  }

 private:
  struct Crossing {
    int block;
    bool read;
  };
  struct Value {
    double weight = 0;
    std::vector<std::pair<int, bool>> edges;  ///< The block, and whether it is its end.
    std::vector<Crossing> crossings;          ///< The blocks that it passes unchanged.
    std::vector<Reg> partners;                ///< In moves.
  };
  struct BlockState {
    Machine edge[2];
    int own = 0;  ///< The registers that it needs for all but what crosses it.
    int crossing = 0;
  };

  void survey(int b) {
    const BasicBlock& block = code_.blocks[b];
    std::set<Reg> read{block.exit.condition}, written;
    for (const Inst& inst : block.code) {
      read.insert(inst.in.begin(), inst.in.end());
      written.insert(inst.result);
      if (!inst.is_move()) continue;
      values_[inst.result].partners.push_back(inst.in[0]);
      values_[inst.in[0]].partners.push_back(inst.result);
    }
    // A pipelined loop has no slot for a load or a store that it did not plan.
    const double weight = block.weight * (block.stages > 0 ? 4 : 1);
    for (const Reg r : live_[b].in) {
      values_[r].edges.emplace_back(b, false);
      if (read.contains(r)) values_[r].weight += weight;
    }
    for (const Reg r : live_[b].out) {
      values_[r].edges.emplace_back(b, true);
      if (written.contains(r)) values_[r].weight += weight;
      if (!written.contains(r)) values_[r].crossings.push_back({b, read.contains(r)});
    }
    blocks_[b].own = peak_pressure(block.code, to_set(live_[b].out, code_.registers));
  }

  [[nodiscard]] bool has_room(const Value& value) const {
    for (const auto& [b, end] : value.edges) {
      if (end && code_.blocks[b].exit.op == Opcode::Brsl) return false;  // A routine saves no register.
      if (blocks_[b].edge[end].count() >= free_registers - scratch_registers) return false;
    }
    return std::all_of(value.crossings.begin(), value.crossings.end(), [&](const Crossing& crossing) {
      const BasicBlock& block = code_.blocks[crossing.block];
      const BlockState& state = blocks_[crossing.block];
      const int for_scheduling = block.stages > 0 ? 3 : std::min<int>(24, block.code.size() / 4);
      const int needed =
          crossing.read ? std::min(state.own + 2, free_registers - room_for_operands) : state.own + for_scheduling;
      return value.weight > 4 * block.weight || state.crossing + needed < free_registers;
    });
  }

  void colour(Reg r) {
    const Value& value = values_[r];
    // Sharing a register with a value at the block's other edge may cost a move.
    Machine taken, crowded;
    for (const auto& [b, end] : value.edges) {
      taken |= blocks_[b].edge[end];
      crowded |= blocks_[b].edge[0] | blocks_[b].edge[1];
    }
    Reg home = no_register;
    for (const Reg partner : value.partners) {
      if (homes_[partner] != no_register && !taken[homes_[partner]]) home = homes_[partner];
    }
    for (const Machine& avoid : {crowded, taken}) {
      for (Reg m = register_count - 1; m >= first_free_register && home == no_register; --m) {
        if (!avoid[m]) home = m;
      }
    }
    if (home == no_register) return;
    homes_[r] = home;
    for (const auto& [b, end] : value.edges) blocks_[b].edge[end].set(home);
    for (const Crossing& crossing : value.crossings) ++blocks_[crossing.block].crossing;
  }

  const Code& code_;
  const std::vector<Liveness>& live_;
  std::vector<Value> values_;
  std::vector<BlockState> blocks_;
  std::vector<Reg> homes_;
};

}  // namespace

std::vector<Liveness> liveness(const Code& code) {
  std::vector<Liveness> live(code.blocks.size());
  for (bool changed = true; std::exchange(changed, false);) {
    for (int b = static_cast<int>(live.size()) - 1; b >= 0; --b) {
      const BasicBlock& block = code.blocks[b];
      std::set<Reg> now{block.exit.condition};
      for (const int next : successors(code, b)) now.insert(live[next].in.begin(), live[next].in.end());
      now.erase(no_register);
      live[b].out.assign(now.begin(), now.end());
      for (auto inst = block.code.rbegin(); inst != block.code.rend(); ++inst) {
        now.erase(inst->result);
        now.insert(inst->in.begin(), inst->in.end());
      }
      now.erase(no_register);
      changed |= now.size() != live[b].in.size();
      live[b].in.assign(now.begin(), now.end());
    }
  }
  return live;
}

std::vector<Reg> choose_homes(const Code& code, const std::vector<Liveness>& live) {
  return Colouring(code, live).run();
}

}  // namespace kc::spu
