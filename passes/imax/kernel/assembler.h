#pragma once

#include <map>

#include "ir/origins.h"
#include "passes/imax/kernel/block.h"

namespace kc::imax::kernel {

constexpr uint32_t float_one = 0x3f800000;

/// Gathers instructions of one stage each, sharing equal ones, and then chains the stages into whole ALUs.
class Assembler {
 public:
  /// The instructions that are added while it lives serve this expression, unless they serve one inside it.
  class Citation {
   public:
    Citation(Assembler& assembler, const Expr& e)
        : instructions_(assembler.block_.instructions), first_(instructions_.size()), origin_(origin_of(e)) {}
    Citation(const Citation&) = delete;
    Citation& operator=(const Citation&) = delete;
    ~Citation() {
      for (size_t i = first_; origin_.line != 0 && i < instructions_.size(); ++i) {
        if (instructions_[i].origin.line == 0) instructions_[i].origin = origin_;
      }
    }

   private:
    std::vector<Instruction>& instructions_;
    size_t first_;
    Location origin_;
  };

  Assembler(Block& block, bool both_halves) : block_(block), both_halves_(both_halves) {}

  [[nodiscard]] Value word(uint64_t value);
  /// In each half that is in use.
  [[nodiscard]] Value number(uint32_t value) { return word(both_halves_ ? value * uint64_t{0x1'0000'0001} : value); }
  [[nodiscard]] Value host(const Expr& value);

  [[nodiscard]] Value alu(Op1 op, Value a, Value b = {}, Value c = {});
  [[nodiscard]] Value logic(Op2 op, Value a, Value b);
  [[nodiscard]] Value shift(Op3 op, Value a, Value count);
  [[nodiscard]] Value shift(Op3 op, Value a, int count) { return count == 0 ? a : shift(op, a, word(count)); }
  [[nodiscard]] Value subtract_floats(Value a, Value b) { return alu(Op1::Fms, a, b, number(float_one)); }
  /// The low halves of two values as one word.
  [[nodiscard]] Value join(Value low, Value high);
  /// With one half in both. A value that is expanded already has equal halves.
  [[nodiscard]] static Value expanded(Value a, Expand expand) {
    return {a.instruction, a.host, a.expand == Expand::H3210 ? expand : a.expand};
  }
  /// A flowing value that needs no expansion.
  [[nodiscard]] Value plain(Value a);
  [[nodiscard]] Value add(const Instruction& instruction);

  /// Leaves each store with an ALU of its own, and no dead instructions.
  void finish();

 private:
  [[nodiscard]] Value intern(const HostWord& word);
  /// Two counters that only give offsets share one ALU and one slot, as the halves of its word.
  void pair_counters();

  Block& block_;
  bool both_halves_;
  std::map<std::pair<Expr, Expr>, int> hosts_;
  std::map<std::tuple<std::array<Value, 5>, std::array<int, 8>, const ExprNode*>, int> instructions_;
};

enum class Sharing { All, NoLoads, WithinCopies };

/// The block with what is not shared made again for each reader or copy, so that fewer values cross the rows.
[[nodiscard]] Block with_sharing(Block block, Sharing sharing);

}  // namespace kc::imax::kernel
