#include "passes/vector/pixel_layouts.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/vector/guards.h"
#include "passes/vector/nest.h"

namespace kc::simd {
namespace {

constexpr int64_t most_channels = 4;
/// A longer last axis fills vectors by itself, wherever the next one starts.
constexpr int64_t longest_pixel = 16;

std::vector<TensorRef> arrays_of(const Node& tile) {
  std::vector<TensorRef> tensors = inputs_of(tile);
  for (const TensorRef& output : outputs_of(tile)) {
    if (std::ranges::count(tensors, output) == 0) tensors.push_back(output);
  }
  return tensors;
}

/// A size that usually counts a few channels. Empty if there is none, or if the pixels are one run of memory anyway.
Expr channels_of(const Node& tile) {
  for (const TensorRef& tensor : arrays_of(tile)) {
    const Expr last = tensor->rank() > 1 ? extent_of(*tensor, tensor->rank() - 1) : integer(0);
    if (!is_size(last) || usual_value(last) > most_channels) continue;
    const auto moves_with_it = [&](const Expr& e) { return depends_on(e, last); };
    const std::vector<Write> writes = flatten(tile).writes;
    const bool is_one_run = tile.carries.empty() && !tensor->strides &&
                            std::ranges::none_of(expressions(Node{.writes = writes}), moves_with_it);
    return is_one_run ? Expr() : last;
  }
  return {};
}

}  // namespace

std::vector<PixelLayout> PixelLayout::all_of(const Node& tile) {
  std::vector<PixelLayout> layouts;
  const Expr channels = channels_of(tile);
  for (int64_t count = 1; channels && count <= most_channels; ++count) {
    if (Range{count, count}.within(channels->range)) layouts.push_back({tile, {{channels, integer(count)}}});
  }
  if (!channels) layouts.push_back({tile, {}});
  std::erase_if(layouts, [](const PixelLayout& layout) { return !layout.holds_; });
  return layouts;
}

PixelLayout::PixelLayout(const Node& tile, const ExprMap& channels) : tile_(tile) {
  for (const auto& [size, count] : channels) holds_ = both(holds_, equal(size, count));
  for (const TensorRef& tensor : arrays_of(tile)) stand_in_for(tensor, channels);
  if (!channels.empty()) tile_ = simplify(tile_, channels);
}

void PixelLayout::stand_in_for(const TensorRef& tensor, const ExprMap& channels) {
  if (!has_dynamic_layout(*tensor)) return;
  Tensor other = *tensor;
  const std::vector<Expr> extents = channels.empty() ? extents_of(*tensor) : simplify(extents_of(*tensor), channels);
  bool differs = extents != extents_of(*tensor);
  for (int d = 0; differs && d < other.rank(); ++d) other.shape[d] = usual_value(extents[d]);
  other.extents = dynamic_extents(extents);
  other.strides = nullptr;
  if (tensor->strides) {
    std::vector<Expr> strides = simplify(*tensor->strides, channels);
    for (int d = 0; d < other.rank(); ++d) {
      const Expr dense = stride_of(other, d);
      if (as_integer(strides[d]) || as_integer(dense).value_or(INT64_MAX) > longest_pixel) continue;
      holds_ = both(holds_, simplify(equal(std::exchange(strides[d], dense), dense)));
      differs = true;
    }
    other.strides = std::make_shared<const std::vector<Expr>>(std::move(strides));
  }
  if (!differs) return;
  const TensorRef stand_in = make_tensor(std::move(other));
  originals_[stand_in] = tensor;
  tile_ = redirect(tile_, tensor, stand_in, {});
}

void PixelLayout::restore(Block& loops) const {
  const auto rule = [&](const Expr& old, const std::vector<Expr>& args) {
    if (!originals_.contains(old->tensor)) return Expr();
    const TensorRef& original = originals_.at(old->tensor);
    return old->op == Op::Gather ? gather(original, args[0])
                                 : with_args(load(original, old->type, args[0], old->data[0]), args);
  };
  transform_expressions(loops, [&](const std::vector<Expr>& roots) { return rewrite(roots, rule); });
  restore_stores(loops);
}

void PixelLayout::restore_stores(Block& block) const {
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
