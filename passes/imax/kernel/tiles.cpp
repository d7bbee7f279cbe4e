#include "passes/imax/kernel/tiles.h"

#include <algorithm>
#include <bit>
#include <set>

#include "ir/footprint.h"

namespace kc::imax::kernel {

TileFitter::TileFitter(const FlatNode& node) : node_(node) {
  std::set<std::pair<const Tensor*, Expr>> seen;
  const auto add = [&](const TensorRef& tensor, const Expr& offset, int width) {
    Linear form = linear_form(offset);
    form.offset = width - 1;
    if (seen.emplace(tensor.get(), to_expr(form)).second) patterns_.push_back({tensor, std::move(form)});
  };
  for (const Store& store : node.body.stores) add(store.tensor, store.offset, store.next ? 2 : 1);
  for (const Expr& e : find_all(node.body.expressions(), Op::Load)) add(e->tensor, e[0], 1);
}

int64_t TileFitter::reach(const Expr& atom, const std::vector<int64_t>& tile) {
  std::vector<int64_t> relevant = tile;
  for (size_t i = 0; i < tile.size(); ++i) {
    if (atom == node_.axes[i].index) return tile[i] - 1;
    if (!depends_on(atom, node_.axes[i].index)) relevant[i] = 1;
  }
  const auto [entry, added] = reaches_.try_emplace({atom, relevant});
  if (!added) return entry->second;
  Tile spans;
  for (const std::optional<Axis>& whole : {node_.trip, node_.body.byte}) {
    if (whole) spans[whole->index] = whole_span(whole->extent);
  }
  for (size_t i = 0; i < tile.size(); ++i) {
    const Axis& axis = node_.axes[i];
    const int64_t unit = axis.extent % relevant[i] == 0 ? relevant[i] : 1;
    const Expr origin = index_variable("origin", (axis.extent - relevant[i]) / unit + 1) * unit;
    spans[axis.index] = {origin, origin + (relevant[i] - 1)};
  }
  return entry->second = span_of(atom, spans).max_extent() - 1;
}

int64_t TileFitter::bytes_touched(const Pattern& pattern, const std::vector<int64_t>& tile) {
  Wide elements = pattern.offset.offset + 1;
  for (const auto& [atom, factor] : pattern.offset.terms) elements += Wide{std::abs(factor)} * reach(atom, tile);
  return static_cast<int64_t>(std::min<Wide>(elements, pattern.tensor->elements())) * bytes_of(pattern.tensor->element);
}

void TileFitter::fit(std::vector<Cut>& cuts, int lanes, int64_t bytes, bool together) {
  std::vector<int64_t> tile(cuts.size(), 1), allowed;
  // What is large whatever the tile has the partition that it needs.
  for (const Pattern& pattern : patterns_) {
    const int64_t least = bytes_touched(pattern, tile);
    allowed.push_back(least <= bytes ? bytes : static_cast<int64_t>(std::bit_ceil<uint64_t>(least)));
  }
  const auto spanned = [&](int axis, int64_t points) {
    return std::min(node_.axes[axis].extent, together || cuts[axis].take_turns ? points * cuts[axis].copies : points);
  };
  for (int axis = 0; axis < std::ssize(cuts); ++axis) tile[axis] = spanned(axis, 1);
  for (int axis = std::ssize(cuts) - 1; axis >= 0; --axis) {
    const auto fits = [&](int64_t points) {
      tile[axis] = spanned(axis, points);
      for (size_t i = 0; i < patterns_.size(); ++i) {
        if (bytes_touched(patterns_[i], tile) > allowed[i]) return false;
      }
      return true;
    };
    const int64_t extent = node_.axes[axis].extent;
    const int64_t share = ceil_div(extent, int64_t{cuts[axis].chips} * cuts[axis].copies);
    int64_t best = fits(share) ? share : axis + 1 == std::ssize(cuts) ? lanes : 1;
    for (int64_t beyond = share; beyond - best > 1 + best / 64;) {
      const int64_t middle = beyond > 8 * best ? 4 * best : (best + beyond) / 2;
      (fits(middle) ? best : beyond) = middle;
    }
    // Digits of an index stay still in an aligned tile.
    for (auto power = static_cast<int64_t>(std::bit_ceil<uint64_t>(best)); power < share; power *= 2) {
      if (extent % power == 0 && fits(power)) best = power;
    }
    tile[axis] = spanned(axis, best);
    cuts[axis].most = best == share ? extent : best;
  }
}

}  // namespace kc::imax::kernel
