#pragma once

#include <unordered_map>
#include <vector>

#include "ir/expr.h"
#include "ir/machine.h"

// x86 multiplies two narrow integers that lie side by side by a weight each, and adds the products, in one instruction.
// That widens them too. These functions find the terms of a sum that can go that way.
namespace kc::simd {

/// How many operands each expression of a statement is.
using Uses = std::unordered_map<Expr, int>;

struct WeightedTerm {
  Expr value;              ///< In the sum's type.
  Expr weight;             ///< A scalar, signed and as wide.
  bool is_narrow = false;  ///< The value is a Cast, and both it and the weight fit half of the sum's width.
};

[[nodiscard]] bool widens_integers(const Expr& e);
/// Whether it adds or subtracts integers of 16 or 32 bits.
[[nodiscard]] bool is_wide_sum(const Expr& e);

/// Opens only the parts of the sum that nothing else uses.
[[nodiscard]] std::vector<WeightedTerm> terms_of(const Expr& sum, const Uses& uses);

/// Whether the instruction gives the exact sum of two narrow terms. That for bytes saturates.
[[nodiscard]] bool can_pair(const WeightedTerm& low, const WeightedTerm& high);
/// Their sum, from a register whose fields hold the two values in their halves.
[[nodiscard]] Expr pair_product(const Expr& fields, const WeightedTerm& low, const WeightedTerm& high);

/// For terms that are bytes from memory: the running sums within each register of them, as i32. Every lane takes all of
/// the register's bytes, with a weight of 1 for those up to its own, which needs no shuffle. None for other terms.
[[nodiscard]] std::vector<Expr> prefix_sums_of_bytes(const Expr& terms, const Machine& machine);

}  // namespace kc::simd
