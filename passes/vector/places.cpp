#include "passes/vector/places.h"

#include <algorithm>
#include <bit>

#include "ir/simplify.h"
#include "ir/traverse.h"
#include "passes/vector/shuffles.h"

namespace kc::simd {
namespace {

std::optional<Places> places_of_load(const Expr& e) {
  if (e->op != Op::Load || e->args.size() > 1 || e->type.scalar != e->tensor->element || !is_integer(e->type.scalar)) {
    return std::nullopt;
  }
  const auto mask = static_cast<uint64_t>(e->data[0]);
  const int count = std::countr_one(mask);
  if (count == 0 || mask != all_lanes(count)) return std::nullopt;
  Linear base = linear_form(e[0]);
  const int64_t first = std::exchange(base.offset, 0);
  return Places{load(e->tensor, e->type.scalar, to_expr(base)), {}, {first, first + count - 1}};
}

Expr load_at(const Expr& origin, int64_t place, int lanes) {
  Linear offset = linear_form(origin[0]);
  offset.offset += place;
  return load(origin->tensor, {origin->type.scalar, lanes}, to_expr(offset));
}

}  // namespace

bool Places::is_contiguous() const {
  return std::ranges::adjacent_find(of_lanes, [](int64_t a, int64_t b) { return b != a + 1; }) == of_lanes.end();
}

std::optional<Places> places_of(const Expr& e) {
  std::optional<Places> places;
  std::unordered_map<Expr, Range> loads;
  for (const Expr& source : postorder({e}, [](const Expr& part) { return part->op == Op::Shuffle; })) {
    if (source->op == Op::Shuffle) continue;
    const std::optional<Places> own = places_of_load(source);
    if (!own || (places && own->origin != places->origin)) return std::nullopt;
    if (!places) places = own;
    places->loaded = hull(places->loaded, loads[source] = own->loaded);
  }
  for (int64_t wanted = 0; places && wanted < e->type.lanes; ++wanted) {
    const Expr* from = &e;
    int64_t lane = wanted;
    while ((*from)->op == Op::Shuffle) {
      const int64_t source = (*from)->data[lane];
      if (source < 0) return std::nullopt;
      lane = source % (*from)[0]->type.lanes;
      from = &(*from)[source / (*from)[0]->type.lanes];
    }
    const Range loaded = loads.at(*from);
    if (loaded.lo + lane > loaded.hi) return std::nullopt;
    places->of_lanes.push_back(static_cast<int64_t>(loaded.lo) + lane);
  }
  return places;
}

Expr picked(const Expr& e, const std::vector<int64_t>& lanes) {
  const int count = static_cast<int>(lanes.size());
  const bool is_whole_load = e->op == Op::Load && e->args.size() == 1 && e->type.scalar == e->tensor->element &&
                             static_cast<uint64_t>(e->data[0]) == all_lanes(e->type.lanes);
  const int run = lanes.back() - lanes.front() == count - 1 ? count : count / 2;
  bool has_runs = is_whole_load && count < e->type.lanes && run > 1;
  for (int i = 0; i < count && has_runs; ++i) has_runs = lanes[i] == lanes[i - i % run] + i % run;
  if (!has_runs) return shuffled(e, e, lanes);
  std::vector<Expr> runs;
  for (int first = 0; first < count; first += run) runs.push_back(load_at(e, lanes[first], run));
  return joined(runs);
}

Reloader::Reloader(const std::vector<Expr>& body) {
  for (const Expr& e : body) {
    if (const std::optional<Places> own = places_of_load(e)) loads_[own->origin].push_back(own->loaded);
  }
}

Expr Reloader::fields(const Places& low, const Places* high, const std::vector<int64_t>& lanes, int bytes) const {
  if (high != nullptr && high->origin != low.origin) return {};
  const int element = bytes_of(low.origin->type.scalar);
  const int window = block_bytes / element;
  const int field = bytes / element;
  const size_t block_lanes = lanes.size() / 2;
  const auto used_by = [&](size_t block) {
    Range used{INT64_MAX, INT64_MIN};
    for (size_t i = block * block_lanes; i < (block + 1) * block_lanes; ++i) {
      for (const Places* one : {&low, high}) {
        if (one != nullptr) used = hull(used, {one->of_lanes[lanes[i]], one->of_lanes[lanes[i]]});
      }
    }
    return used;
  };
  // Neighbouring taps, and all the channels of a pixel, find the same starts, and so share their loads.
  Range readable = low.loaded;
  for (const Range other : loads_.at(low.origin)) {
    if (other.lo <= low.loaded.hi && other.hi >= low.loaded.lo) readable = hull(readable, other);
  }
  const bool is_stripe = low.is_contiguous() && lanes[1] - lanes[0] == field;
  const Wide distance = std::abs(low.of_lanes[block_lanes] - low.of_lanes[0]);
  const Wide pitch = is_stripe ? field : 2 * distance > window ? distance : window;
  const Wide anchor = is_stripe ? 0 : low.loaded.lo;
  const auto start_for = [&](Range used, int length) -> std::optional<int64_t> {
    const Wide last_start = readable.hi + 1 - length;
    for (const Wide preferred : {used.lo - floor_mod(used.lo - anchor, pitch), used.lo}) {
      const Wide start = std::max(std::min(preferred, last_start), readable.lo);
      if (start <= last_start && used.within({start, start + window - 1})) return static_cast<int64_t>(start);
    }
    return std::nullopt;
  };
  const std::optional<int64_t> first = start_for(used_by(0), is_stripe ? 2 * window : window);
  if (!first) return {};
  const Range next_block{*first + window, *first + 2 * window - 1};
  const bool is_one_load = used_by(1).within(next_block) && next_block.within(readable);
  const std::optional<int64_t> second = is_one_load ? *first + window : start_for(used_by(1), window);
  if (!second) return {};
  const Expr blocks = is_one_load
                          ? load_at(low.origin, *first, 2 * window)
                          : joined({{load_at(low.origin, *first, window), load_at(low.origin, *second, window)}});

  std::vector<int64_t> picks(2 * static_cast<size_t>(window), 2 * window);
  for (size_t i = 0; i < lanes.size(); ++i) {
    const int64_t start = i < block_lanes ? *first : *second - window;
    picks[i * field] = low.of_lanes[lanes[i]] - start;
    if (high != nullptr) picks[i * field + field / 2] = high->of_lanes[lanes[i]] - start;
  }
  return shuffled(blocks, constant(blocks->type, 0), std::move(picks));
}

}  // namespace kc::simd
