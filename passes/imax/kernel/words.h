#pragma once

#include <functional>

#include "ir/linear.h"
#include "passes/imax/kernel/assembler.h"
#include "passes/imax/kernel/regions.h"

namespace kc::imax::kernel {

constexpr Range byte_range{0, 0xff};
constexpr Range halfword_range{0, 0xffff};

constexpr Op2 logic_of(Op op) { return op == Op::And ? Op2::And : op == Op::Or ? Op2::Or : Op2::Xor; }

/// The three values, if the expression is their median written with min and max.
[[nodiscard]] std::optional<std::array<Expr, 3>> median_operands(const Expr& e);

/// Selects for one or two 32-bit lanes. A narrower integer is held extended, and a bool as 0 or 1.
class WordSelector {
 public:
  WordSelector(const Nest& nest, const Regions& regions, Block& block, const Options& options);

  [[nodiscard]] Assembler& assembler() { return assembler_; }
  [[nodiscard]] int copies() const { return nest_.copy_of(static_cast<int>(nest_.body.stores.size())); }
  [[nodiscard]] bool is_invariant(const Expr& e) { return invariants_.contains(e); }
  [[nodiscard]] Value value(const Expr& e);

  /// The 64 bits that a Load reads over all the lanes; nothing if they are not consecutive.
  [[nodiscard]] Value load_lanes(const Expr& e);
  /// The same over the bytes of a word product. Throws Unmappable if they are not consecutive.
  [[nodiscard]] Value load_bytes(const Expr& e, const Expr& byte);
  /// Those lanes of an unsigned Load as the fields of a word, wherever they lie. Nothing if data decides that.
  [[nodiscard]] Value gather_lanes(const Expr& e, const std::vector<int>& lanes);
  /// Stores 64 bits over all the lanes.
  void store_lanes(int index, Value data);
  void store(int index);
  /// Stores a value and its `next`, which are the halves of `data`.
  void store_pair(int index, Value data);
  /// A word whose lowest byte is that of the value, and whose third is 0.
  [[nodiscard]] Value low_byte(const Expr& e);

 private:
  /// An index as what the array computes, which is never negative, and what the host adds.
  struct Parts {
    Linear flowing;
    Linear fixed;
  };
  struct Term {
    Value value;
    int64_t factor;
  };

  // In addresses.cpp.
  [[nodiscard]] Parts split(const Linear& form);
  [[nodiscard]] Linear move_bound_to_host(const Expr& term, int64_t factor);
  [[nodiscard]] Linear in_lane(const Linear& form, int lane);
  [[nodiscard]] Linear in_counters(const Linear& form) const;
  [[nodiscard]] Value shifted_sum(const Linear& counted);
  [[nodiscard]] Value flowing_value(const Linear& form);
  [[nodiscard]] Value induction(const Linear& start, int64_t inner, int64_t outer, int64_t lane);
  void move_chip_to_counter(Parts& parts) const;
  [[nodiscard]] Value linear_value(const Linear& form);
  [[nodiscard]] Value compare_indices(const Expr& e);
  [[nodiscard]] Instruction access(Access kind, int region, const Linear& bytes);
  [[nodiscard]] std::optional<Linear> first_lane_bytes(const Expr& offset, int element) const;
  [[nodiscard]] Value load_word(const Expr& e, const Linear& bytes);
  [[nodiscard]] Value load_for_lane(Access kind, const Expr& e, const Linear& bytes, int lane);
  [[nodiscard]] Value in_both_lanes(const Expr& e, const std::function<Value(int)>& load_lane);
  [[nodiscard]] Value load_from_word(const Expr& e);
  [[nodiscard]] Value load_element(const Expr& e, const Linear& offset, int half);
  [[nodiscard]] std::pair<Value, int> shifted_word(const Expr& e, const std::vector<Linear>& offsets);
  [[nodiscard]] Value load_neighbours(const Expr& e);
  [[nodiscard]] Value load_halfword_lanes(const Expr& e);
  void store_narrow_lanes(int index, Value data);
  void add_store(Instruction write, int index, Value data, Expand expand = Expand::H3210);
  [[nodiscard]] Value load(const Expr& e);

  // In words.cpp.
  [[nodiscard]] Value sum(const std::vector<Term>& terms);
  [[nodiscard]] Value wrapped(Value value, const Expr& e);
  [[nodiscard]] Value compare(Op1 op, const Expr& a, const Expr& b);
  [[nodiscard]] Value extreme(const Expr& e);
  [[nodiscard]] Value shifted(const Expr& e);
  [[nodiscard]] Value merged_bytes(const Expr& e);
  [[nodiscard]] Value multiplied(const Expr& e);
  [[nodiscard]] Value fused_product(const Expr& e);
  [[nodiscard]] Value sum_of_products(const Expr& e);
  [[nodiscard]] Value times_signed_byte(const Expr& a, const Expr& byte);
  [[nodiscard]] Value with_operations_of_2025(const Expr& e);
  [[nodiscard]] Value converted(const Expr& e);
  [[nodiscard]] Value accumulated(const Accumulator& accumulator);
  [[nodiscard]] Value select(const Expr& e);
  [[nodiscard]] bool differs_by_lane(const Expr& e) const;

  const Nest& nest_;
  const Regions& regions_;
  Block& block_;
  int lanes_;
  bool has_operations_of_2025_;
  Assembler assembler_;
  Invariants invariants_;
  Expr inner_;
  Expr outer_;
  std::unordered_map<Expr, Linear> digits_;  ///< In the two counters.
  std::unordered_map<Expr, Value> values_;
  std::map<std::pair<Expr, int64_t>, Linear> moved_bounds_;
  std::map<std::pair<Expr, int>, Linear> lane_terms_;
};

}  // namespace kc::imax::kernel
