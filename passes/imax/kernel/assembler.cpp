#include "passes/imax/kernel/assembler.h"

#include <algorithm>
#include <set>

#include "passes/imax/kernel/halves.h"

namespace kc::imax::kernel {
namespace {

std::vector<int> count_readers(const Block& block) {
  std::vector<int> readers(block.instructions.size());
  for (int i = std::ssize(block.instructions) - 1; i >= 0; --i) {
    if (readers[i] == 0 && block.instructions[i].kind != Kind::Store) continue;
    for (const Value operand : block.instructions[i].operands) {
      if (operand.flows()) ++readers[operand.instruction];
    }
  }
  return readers;
}

/// `outer(x, inner(a, b))` is `joined(x, a, b)`.
struct Fusion {
  Op1 outer;
  Op1 inner;
  Op1 joined;
};
constexpr Fusion fusions[] = {
    {Op1::Add, Op1::Add, Op1::Add3},    {Op1::Sub, Op1::Add, Op1::Sub3},    {Op1::Fad, Op1::Fml, Op1::Fma},
    {Op1::Mauh, Op1::Mauh, Op1::Mauh3}, {Op1::Msuh, Op1::Mauh, Op1::Msuh3}, {Op1::Mmin, Op1::Mmin, Op1::Mmin3},
    {Op1::Mmax, Op1::Mmax, Op1::Mmax3},
};

class Chainer {
 public:
  explicit Chainer(Block& block) : block_(block), readers_(count_readers(block)) {}

  void run() {
    for (Instruction& one : block_.instructions) {
      if (one.kind != Kind::Alu || one.gated) continue;
      if (one.ops.first != Op1::Nop) {
        fuse_first_stages(one);
      } else if (!one.self_loop && !append_stage(one) && one.ops.second != Op2::Nop && one.operands[3].flows() &&
                 one.operands[0].expand == Expand::H3210) {
        std::swap(one.operands[0], one.operands[3]);
        append_stage(one);
      }
    }
  }

 private:
  /// The ALU that makes a value, if nothing else reads it.
  [[nodiscard]] const Instruction* private_source(Value value) const {
    if (!value.flows() || value.expand != Expand::H3210 || readers_[value.instruction] != 1) return nullptr;
    const Instruction& source = block_.instructions[value.instruction];
    return source.kind == Kind::Alu && !source.self_loop ? &source : nullptr;
  }

  [[nodiscard]] bool is_single_stage(Value value, Op1 op) const {
    const Instruction* source = private_source(value);
    return source && source->ops == AluOps{op};
  }

  void absorb(Instruction& one, Op1 joined, Value kept, Value absorbed) const {
    const Instruction& source = block_.instructions[absorbed.instruction];
    one.ops.first = joined;
    one.operands = {kept, source.operands[0], source.operands[1]};
  }

  void fuse_first_stages(Instruction& one) const {
    const Value a = one.operands[0], b = one.operands[1], c = one.operands[2];
    const Op1 op = one.ops.first;
    // The upper half is 0 where it is not in use.
    const uint64_t factor = c.host >= 0 ? block_.hosts[c.host].constant().value_or(0) : 0;
    const bool subtracts = op == Op1::Fms && (factor == float_one || factor == (float_one | uint64_t{float_one} << 32));
    if (subtracts && is_single_stage(b, Op1::Fml)) absorb(one, Op1::Fms, a, b);
    for (const auto& [outer, inner, joined] : fusions) {
      if (op != outer) continue;
      if (is_single_stage(b, inner)) {
        absorb(one, joined, a, b);
      } else if (commutes(op) && is_single_stage(a, inner)) {
        absorb(one, joined, b, a);
      }
    }
  }

  /// s4 and s5 borrow the third input, unless they are constants.
  bool append_stage(Instruction& one) const {
    const Instruction* source = private_source(one.operands[0]);
    const bool is_logic = one.ops.second != Op2::Nop;
    if (!source || source->ops.third != Op3::Nop || (is_logic && source->ops.second != Op2::Nop)) return false;
    Instruction joined = *source;
    if (is_logic) std::tie(joined.ops.second, joined.operands[3]) = std::tie(one.ops.second, one.operands[3]);
    std::tie(joined.ops.third, joined.operands[4]) = std::tie(one.ops.third, one.operands[4]);
    int third_inputs = 0;
    for (const int operand : {2, 3, 4}) {
      third_inputs += joined.operands[operand].flows() || block_.takes_slot(joined, operand);
    }
    if (third_inputs <= 1) one = joined;
    return third_inputs <= 1;
  }

  Block& block_;
  std::vector<int> readers_;
};

/// Keeps what the stores need, depth first.
void rebuild(Block& block, Sharing sharing) {
  const std::vector<Instruction> old = std::exchange(block.instructions, {});
  std::vector<int> heights(old.size());
  const auto height = [&](Value value) { return value.flows() ? heights[value.instruction] + 1 : 0; };
  for (size_t i = 0; i < old.size(); ++i) {
    for (const Value operand : old[i].operands) heights[i] = std::max(heights[i], height(operand));
  }
  std::vector<int> moved(old.size(), -1);
  const auto visit = [&](const auto& self, int index) -> int {
    if (moved[index] >= 0 && (sharing != Sharing::NoLoads || old[index].kind != Kind::Load)) return moved[index];
    Instruction one = old[index];
    std::array order{0, 1, 2, 3, 4};
    std::ranges::sort(order, {}, [&](int operand) { return std::pair(-height(one.operands[operand]), operand); });
    for (const int operand : order) {
      int& source = one.operands[operand].instruction;
      if (source >= 0) source = self(self, source);
    }
    block.instructions.push_back(std::move(one));
    return moved[index] = std::ssize(block.instructions) - 1;
  };
  for (int i = 0, copy = 0; i < std::ssize(old); ++i) {
    if (old[i].kind != Kind::Store) continue;
    if (std::exchange(copy, old[i].copy) != old[i].copy && sharing == Sharing::WithinCopies) {
      std::ranges::fill(moved, -1);
    }
    visit(visit, i);
  }
}

/// The self-loops that count from a constant, and whose low half is all that is read, by accesses alone.
std::vector<int> plain_counters(const Block& block) {
  std::vector<bool> is_plain;
  for (const Instruction& one : block.instructions) {
    const auto is_constant = [&](Value value) {
      return !value || (value.host >= 0 && block.hosts[value.host].constant());
    };
    const bool adds = one.ops == AluOps{Op1::Add} || one.ops == AluOps{Op1::Add3};
    is_plain.push_back(one.self_loop && !one.restarts && adds && std::ranges::all_of(one.operands, is_constant));
    for (int i = 0; i < std::ssize(one.operands); ++i) {
      const bool is_offset = one.kind != Kind::Alu && i == offset_operand && one.mask == Mask::W0 && !one.by_base;
      if (one.operands[i].flows() && !is_offset) is_plain[one.operands[i].instruction] = false;
    }
  }
  std::vector<int> counters;
  for (int i = 0; i < std::ssize(is_plain); ++i) {
    if (is_plain[i]) counters.push_back(i);
  }
  return counters;
}

/// A counter's seed, what it adds at the start of an inner loop, and what it adds in every iteration.
std::array<uint32_t, 3> steps_of(const Instruction& counter, const Block& block) {
  const auto number = [&](int operand) {
    const int host = counter.operands[operand].host;
    return host < 0 ? 0 : static_cast<uint32_t>(*block.hosts[host].constant());
  };
  return {number(0), counter.gated ? number(1) : 0, number(counter.gated ? 2 : 1)};
}

/// A unit stores the result of its own ALU. The stores of a region share a row, so they should read few values.
void give_stores_alus(Block& block) {
  const std::vector<int> readers = count_readers(block);
  std::vector<int> stores(block.regions.size());
  std::vector<std::set<std::pair<int, int>>> values(block.regions.size());  // That the ALUs of those stores read.
  for (const Instruction& one : block.instructions) {
    if (one.kind != Kind::Store) continue;
    ++stores[one.region];
    const Value data = one.operands[data_operand];
    for (const Value operand :
         data.flows() ? block.instructions[data.instruction].operands : decltype(one.operands){}) {
      if (operand) values[one.region].emplace(operand.instruction, operand.host);
    }
  }
  const std::vector<Instruction> old = std::exchange(block.instructions, {});
  std::vector<int> moved;
  for (Instruction one : old) {
    const Value data = one.operands[data_operand];
    for (Value& operand : one.operands) {
      if (operand.flows()) operand.instruction = moved[operand.instruction];
    }
    const auto is_private = [&] {
      if (!data.flows() || data.expand != Expand::H3210 || readers[data.instruction] != 1) return false;
      const Instruction& source = old[data.instruction];
      return source.kind == Kind::Alu && !source.gated &&
             (stores[one.region] * std::ranges::count_if(source.operands, &Value::flows) <= slots_per_row / 2 ||
              values[one.region].size() <= 2 * columns + 1);
    };
    if (one.kind == Kind::Store && !is_private()) {
      block.instructions.push_back({.operands = {one.operands[data_operand]}});
      one.operands[data_operand] = {static_cast<int>(block.instructions.size()) - 1};
    }
    moved.push_back(std::ssize(block.instructions));
    block.instructions.push_back(std::move(one));
  }
}

}  // namespace

Value Assembler::intern(const HostWord& word) {
  const auto [entry, added] = hosts_.try_emplace({word.low, word.high}, std::ssize(block_.hosts));
  if (added) block_.hosts.push_back(word);
  return {.host = entry->second};
}

Value Assembler::word(uint64_t value) {
  return intern({constant(Scalar::U32, static_cast<uint32_t>(value)), constant(Scalar::U32, value >> 32)});
}

Value Assembler::host(const Expr& value) {
  if (value->op == Op::Const) return number(value->data[0]);
  return intern({value, both_halves_ ? value : constant(Scalar::U32, 0)});
}

Value Assembler::add(const Instruction& one) {
  const std::array<int, 8> codes{static_cast<int>(one.ops.first),
                                 static_cast<int>(one.ops.second),
                                 static_cast<int>(one.ops.third),
                                 one.ops.variant,
                                 one.self_loop + 2 * one.restarts + 4 * one.gated,
                                 static_cast<int>(one.access),
                                 static_cast<int>(one.mask),
                                 one.region};
  const auto [entry, added] =
      instructions_.try_emplace({one.operands, codes, one.base.get()}, std::ssize(block_.instructions));
  if (added) block_.instructions.push_back(one);
  return {entry->second};
}

Value Assembler::alu(Op1 op, Value a, Value b, Value c) { return add({.operands = {a, b, c}, .ops = {op}}); }

Value Assembler::logic(Op2 op, Value a, Value b) {
  if (!a.flows() || b.expand != Expand::H3210) std::swap(a, b);
  if (b.expand != Expand::H3210) b = plain(b);
  return add({.operands = {a, {}, {}, b}, .ops = {Op1::Nop, op}});
}

Value Assembler::shift(Op3 op, Value a, Value count) {
  if (count.expand != Expand::H3210) count = plain(count);
  return add({.operands = {a, {}, {}, {}, count}, .ops = {Op1::Nop, Op2::Nop, op}});
}

Value Assembler::join(Value low, Value high) {
  return alu(Op1::Cmov, word(uint64_t{1} << 32), expanded(high, Expand::H1010), low);
}

Value Assembler::plain(Value a) { return a.flows() && a.expand == Expand::H3210 ? a : alu(Op1::Nop, a); }

void Assembler::finish() {
  Chainer(block_).run();
  if (both_halves_) merge_halves(block_);
  give_stores_alus(block_);
  rebuild(block_, Sharing::All);
  pair_counters();
}

void Assembler::pair_counters() {
  const std::vector<int> counters = plain_counters(block_);
  for (size_t i = 0; i + 1 < counters.size(); i += 2) {
    Instruction& both = block_.instructions[counters[i]];
    const Instruction& other = block_.instructions[counters[i + 1]];
    const std::array<uint32_t, 3> low = steps_of(both, block_), high = steps_of(other, block_);
    const auto halves = [&](int part) { return word(low[part] | uint64_t{high[part]} << 32); };
    const bool steps = low[2] != 0 || high[2] != 0;
    both.gated |= other.gated;
    both.operands = {halves(0), halves(both.gated ? 1 : 2), both.gated && steps ? halves(2) : Value{}};
    both.ops.first = both.operands[2] ? Op1::Add3 : Op1::Add;
    for (Instruction& access : block_.instructions) {
      if (access.operands[offset_operand].instruction != counters[i + 1]) continue;
      access.operands[offset_operand].instruction = counters[i];
      access.mask = Mask::W1;
    }
  }
  if (counters.size() > 1) rebuild(block_, Sharing::All);
}

Block with_sharing(Block block, Sharing sharing) {
  rebuild(block, sharing);
  return block;
}

}  // namespace kc::imax::kernel
