#include "passes/imax/kernel/halves.h"

#include <algorithm>
#include <map>

namespace kc::imax::kernel {
namespace {

/// The operands of an ALU from this one on cannot be expanded. The last is the count of a shift.
constexpr int first_plain_operand = 3, count_operand = 4;

bool is_half(Expand expand) { return expand == Expand::H1010 || expand == Expand::H3232; }

/// Whether each half of its result comes from that half of its operands alone, in the same way.
bool works_by_halves(const Instruction& one, const Block& block) {
  constexpr Op1 firsts[] = {Op1::Nop,   Op1::Add,   Op1::Add3,  Op1::Sub,   Op1::Sub3,  Op1::CmpEq,
                            Op1::CmpNe, Op1::CmpLt, Op1::CmpLe, Op1::CmpGt, Op1::CmpGe, Op1::Cmov,
                            Op1::Fma,   Op1::Fms,   Op1::Fml,   Op1::Fad,   Op1::Mluh};
  constexpr Op2 seconds[] = {Op2::Nop, Op2::And, Op2::Or, Op2::Xor};
  constexpr Op3 thirds[] = {Op3::Nop, Op3::Sll, Op3::Srl, Op3::Sraa};
  return one.kind == Kind::Alu && !one.folded && std::ranges::count(firsts, one.ops.first) > 0 &&
         std::ranges::count(seconds, one.ops.second) > 0 && std::ranges::count(thirds, one.ops.third) > 0 &&
         !one.operands[count_operand].flows() && !block.takes_slot(one, count_operand);
}

/// For each instruction, whether it has readers and all of them could take one half of it instead.
std::vector<bool> may_be_halved(const Block& block) {
  std::vector<bool> is_read(block.instructions.size()), is_needed_whole(is_read.size());
  for (int index = std::ssize(is_read) - 1; index >= 0; --index) {
    const Instruction& one = block.instructions[index];
    for (int i = 0; i < std::ssize(one.operands) && (is_read[index] || one.kind == Kind::Store); ++i) {
      const Value operand = one.operands[i];
      if (!operand.flows()) continue;
      const bool is_free = one.kind == Kind::Alu
                               ? i < first_plain_operand && !has_variants(one.ops.first) &&
                                     (operand.expand == Expand::H3210 || is_half(operand.expand))
                               : i == offset_operand && (one.mask == Mask::W0 || one.mask == Mask::W1);
      is_read[operand.instruction] = true;
      if (!is_free || one.folded) is_needed_whole[operand.instruction] = true;
    }
    is_read[index] = is_read[index] && !is_needed_whole[index];
  }
  return is_read;
}

struct HalfRead {
  /// What the ALU reads of each word whose halves differ, or H3210 if there is no such one half.
  Expand half = Expand::H3210;
  std::array<Value, 5> whole_operands;
  bool has_equal_halves = true;  ///< In its result.
};

HalfRead half_read(const Instruction& one, const std::vector<bool>& has_equal_halves, const Block& block) {
  Expand half = Expand::H3210;
  bool is_mixed = false;
  std::array<Value, 5> whole_operands = one.operands;
  bool is_even = true;
  for (int i = 0; i < count_operand; ++i) {
    const Value operand = one.operands[i];
    if (!operand) continue;
    const bool is_equal = operand.flows() ? has_equal_halves[operand.instruction]
                                          : block.hosts[operand.host].low == block.hosts[operand.host].high;
    if (is_equal && (operand.expand == Expand::H3210 || is_half(operand.expand))) continue;
    is_even &= is_half(operand.expand);
    is_mixed |= half != Expand::H3210 && half != operand.expand;
    half = std::exchange(whole_operands[i].expand, Expand::H3210);
  }
  return {is_even && !is_mixed ? half : Expand::H3210, whole_operands, is_even};
}

/// One round. The readers of what it merges may be merged in the next.
bool merge_some(Block& block) {
  std::vector<Instruction>& all = block.instructions;
  const std::vector<bool> may_merge = may_be_halved(block);
  std::vector<bool> has_equal_halves(all.size());
  std::map<std::tuple<std::array<Value, 5>, Op1, Op2, Op3>, std::pair<int, Expand>> waiting;
  std::map<int, Value> replacements;
  for (int index = 0; index < std::ssize(all); ++index) {
    if (!works_by_halves(all[index], block)) continue;
    const auto [half, operands, is_even] = half_read(all[index], has_equal_halves, block);
    has_equal_halves[index] = is_even;
    const auto is_replaced = [&](Value operand) { return replacements.contains(operand.instruction); };
    if (!is_half(half) || all[index].self_loop || !may_merge[index] || std::ranges::any_of(operands, is_replaced))
      continue;
    const AluOps ops = all[index].ops;
    const auto [entry, is_first] = waiting.try_emplace({operands, ops.first, ops.second, ops.third}, index, half);
    const auto [partner, other_half] = entry->second;
    if (is_first || other_half == half) continue;
    all[partner].operands = operands;
    replacements[partner] = {partner, -1, other_half};
    replacements[index] = {partner, -1, half};
    waiting.erase(entry);
  }
  for (Instruction& one : all) {
    for (Value& operand : one.operands) {
      const auto found = replacements.find(operand.instruction);
      if (found == replacements.end()) continue;
      operand = found->second;
      if (one.kind == Kind::Alu) continue;
      one.mask = std::exchange(operand.expand, Expand::H3210) == Expand::H1010 ? Mask::W0 : Mask::W1;
    }
  }
  return !replacements.empty();
}

}  // namespace

void merge_halves(Block& block) {
  while (merge_some(block)) {
  }
}

}  // namespace kc::imax::kernel
