#include "passes/vector/whole_pixels.h"

#include <unordered_set>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "passes/vector/guards.h"

namespace kc::simd {
namespace {

/// A longer row fills vectors by itself.
constexpr int64_t most_channels = 16;

}  // namespace

std::optional<WholePixels> WholePixels::of(const Node& tile) {
  std::vector<TensorRef> tensors = inputs_of(tile);
  std::ranges::copy(outputs_of(tile), std::back_inserter(tensors));
  WholePixels whole;
  whole.tile_ = tile;
  std::unordered_set<TensorRef> seen;
  for (const TensorRef& tensor : tensors) {
    if (!tensor->strides || !seen.insert(tensor).second) continue;
    Tensor dense = *tensor;
    dense.strides = nullptr;
    std::vector<Expr> strides = *tensor->strides;
    for (int d = 0; d < tensor->rank(); ++d) {
      const Expr own = stride_of(dense, d);
      if (as_integer(strides[d]) || as_integer(own).value_or(INT64_MAX) > most_channels) continue;
      whole.holds_ = both(whole.holds_, simplify(equal(std::exchange(strides[d], own), own)));
    }
    if (strides == *tensor->strides) continue;
    dense.strides = std::make_shared<const std::vector<Expr>>(std::move(strides));
    const TensorRef stand_in = make_tensor(std::move(dense));
    whole.originals_[stand_in] = tensor;
    whole.tile_ = redirect(whole.tile_, tensor, stand_in, {});
  }
  return whole.originals_.empty() ? std::nullopt : std::optional(whole);
}

void WholePixels::restore(Block& loops) const {
  const auto rule = [&](const Expr& old, const std::vector<Expr>& args) {
    if (!originals_.contains(old->tensor)) return Expr();
    const TensorRef& original = originals_.at(old->tensor);
    return old->op == Op::Gather ? gather(original, args[0])
                                 : with_args(load(original, old->type, args[0], old->data[0]), args);
  };
  transform_expressions(loops, [&](const std::vector<Expr>& roots) { return rewrite(roots, rule); });
  restore_stores(loops);
}

void WholePixels::restore_stores(Block& block) const {
  for (Stmt& stmt : block) {
    for (Block* inner : blocks_of(stmt)) restore_stores(*inner);
    auto* assign = std::get_if<Assign>(&stmt);
    if (assign == nullptr) continue;
    for (Store& store : assign->stores) {
      if (originals_.contains(store.buffer)) store.buffer = originals_.at(store.buffer);
    }
  }
}

}  // namespace kc::simd
