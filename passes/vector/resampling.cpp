#include "passes/vector/resampling.h"

#include <algorithm>

#include "ir/tensor.h"
#include "ir/traverse.h"

namespace kc::simd {
namespace {

std::vector<Expr> vectors_in_offsets(const Expr& gather) {
  std::vector<Expr> parts = postorder({gather[0]}, [](const Expr& part) { return part->type.lanes > 1; });
  std::erase_if(parts, [](const Expr& part) { return part->type.lanes == 1; });
  return parts;
}

/// What would be a table with fixed sizes: a position for each point of an axis.
bool is_stored_position(const Expr& e) {
  return e->op == Op::Load && e->tensor->role == Role::Temporary && e->tensor->rank() == 1 && e->tensor->extents;
}

}  // namespace

bool is_resampling(const Expr& gather, const Machine& machine) {
  constexpr int64_t least_signal_elements = 1 << 14;
  // To see that 64-bit positions are near takes longer than to load by them.
  if (has_stored_positions(gather) && gather[0]->type.scalar == Scalar::I64) return false;
  bool follows_data = false;
  int rounded_coordinates = 0;
  for (const Expr& e : vectors_in_offsets(gather)) {
    follows_data = follows_data || (e->tensor && e->tensor->role != Role::Table && !is_stored_position(e));
    if (e->op == Op::Cast && is_float(e[0]->type.scalar) && !is_float(e->type.scalar)) ++rounded_coordinates;
  }
  // Even a signal is quicker lane by lane where the permutes are those of AVX2.
  return follows_data ? machine.has_masked_access && rounded_coordinates == 1 &&
                            gather->tensor->elements() >= least_signal_elements
                      : rounded_coordinates <= 1;
}

bool has_stored_positions(const Expr& gather) {
  return std::ranges::any_of(vectors_in_offsets(gather), is_stored_position);
}

}  // namespace kc::simd
