#include "passes/imax/kernel/candidates.h"

#include <algorithm>

#include "machines/imax/description.h"
#include "passes/imax/kernel/beam.h"
#include "passes/imax/kernel/byte_products.h"
#include "passes/imax/kernel/chains.h"
#include "passes/imax/kernel/overlap.h"
#include "passes/imax/kernel/ring.h"
#include "passes/imax/kernel/rows.h"
#include "passes/imax/kernel/select.h"
#include "passes/rewrite/accuracy.h"
#include "passes/rewrite/split_reduction.h"

namespace kc::imax::kernel {
namespace {

using Cause = Unmappable::Cause;

/// A greater one leaves a row between a window and the next, for other windows.
constexpr int most_mapdist = 2;

/// Where not all tensors can be prefetched, so many of the largest may.
constexpr size_t most_chosen_prefetches = 2;

// The steps of a shape that is refused at once, and of the tiles of any other.
constexpr int steps_of_a_look = 10;
constexpr int steps_of_tiles = 50;
constexpr int steps_of_a_searched_row = 200;

/// Trip counts whose chains fill the rows in one, two or four columns, or less of them; exact divisors first.
std::vector<int64_t> trip_choices(int64_t terms, int64_t most, int depth) {
  std::vector<int64_t> choices;
  const int height = std::max(depth - rows_around_chain, 2);
  for (const int chain : {height, 2, 2 * height, height / 2, height / 4, 3 * height, 1}) {
    const int64_t least = std::clamp<int64_t>(ceil_div(terms, std::max(chain, 1)), 1, most);
    int64_t exact = least;
    while (exact < 2 * least && exact < std::min(least + 1000, most) && terms % exact != 0) ++exact;
    for (const int64_t trips : {terms % exact == 0 ? exact : least, least}) {
      if (std::ranges::count(choices, trips) == 0) choices.push_back(trips);
    }
  }
  return choices;
}

/// The numbers that divide the axis, and others where those leave gaps, if tiles may overlap.
std::vector<int> copy_choices(int64_t extent, bool may_overlap) {
  constexpr int most_copies = 60;
  std::vector<int> choices{1};
  for (int copies = 2; copies <= std::min<int64_t>(extent, most_copies); ++copies) {
    // Each choice is an eighth more than the last divisor, or a third more if it is no divisor itself.
    const int last = choices.back(), more = copies - last;
    const bool divides = extent % copies == 0 && (8 * more >= last || extent % last != 0);
    if (divides || (may_overlap && 3 * more >= last)) choices.push_back(copies);
  }
  return choices;
}

Choices choices_for(const FlatNode& node, int64_t terms, const Options& options) {
  const bool may_drift = std::ranges::any_of(outer_reductions(node.body.expressions()), is_float_sum);
  Choices choices{.trips = trip_choices(terms, may_drift ? accurate_terms : INT64_MAX, options.depth)};
  const std::vector<Store>& stores = node.body.stores;
  const int packed = 8 / stores[0].bytes();
  const auto packs_alike = [&](const Store& store) { return store.bytes() * packed == 8; };
  const auto fits_half = [](const Store& store) { return store.bytes() <= 4; };
  if (!node.axes.empty() && !node.body.byte) {
    if (packed > 2 && std::ranges::all_of(stores, packs_alike)) choices.lanes.push_back(packed);
    if (std::ranges::all_of(stores, fits_half)) choices.lanes.push_back(2);
  }
  choices.lanes.push_back(1);
  for (int axis = 0; axis < std::ssize(node.axes) && options.chips > 1; ++axis) choices.chip_axes.push_back(axis);
  choices.chip_axes.push_back(-1);
  for (const Axis& axis : node.axes) choices.copies.push_back(copy_choices(axis.extent, !stores[0].accumulates));
  if (choices.copies.empty()) choices.copies = {{1}};
  for (int abreast = 2; abreast <= columns && node.axes.size() > 1 && !stores[0].accumulates; abreast *= 2) {
    if (node.axes.back().extent >= abreast) choices.abreast.push_back(abreast);
  }
  for (const int64_t parts : {2, 1, 4, 8, 16}) {
    const int64_t part = options.lmm_bytes / parts;
    choices.region_bytes.insert(choices.region_bytes.end(), {part, part * 4 / 5});
  }
  return choices;
}

/// The tensors that have prefetched regions, from the one with the most bytes in those.
std::vector<TensorRef> prefetched_by_size(const Block& block) {
  std::vector<TensorRef> tensors;
  std::unordered_map<TensorRef, int64_t> sizes;
  for (const Region& region : block.regions) {
    if (!region.is_prefetched()) continue;
    if (!sizes.contains(region.tensor)) tensors.push_back(region.tensor);
    sizes[region.tensor] += region.bytes;
  }
  std::ranges::sort(tensors, {}, [&](const TensorRef& one) { return std::tuple(-sizes.at(one), one->name); });
  return tensors;
}

}  // namespace

Candidates::Candidates(const Node& node, const Options& options, bool with_words)
    : node_(node),
      options_(options),
      flat_(with_words ? with_word_products(flatten(node)) : flatten(node)),
      terms_(longest_reduction(flat_)),
      choices_(choices_for(flat_, terms_, options)) {}

int64_t Candidates::least_cycles(const Shape& shape) const {
  auto iterations = static_cast<double>(node_.points()) * static_cast<double>(choices_.trips[shape.trips]);
  iterations /=
      choices_.lanes[shape.lanes] * copies_of(shape) * (choices_.chip_axes[shape.chip_axis] < 0 ? 1 : options_.chips);
  return fixed_cycles(options_) + run_cycles(static_cast<int64_t>(std::min(iterations, 1e17)), 0, false);
}

Candidates::Chained& Candidates::chained(int64_t trips) {
  const auto found = chained_.find(trips);
  if (found != chained_.end()) return found->second;
  return chained_.try_emplace(trips, chain_reductions(flat_, trips, options_.depth)).first->second;
}

/// Refuses what is sure not to fit, before its copies are made.
void Candidates::require_plausible(const Shape& shape, const FlatNode& node) const {
  constexpr int most_readers_of_a_load = 16;
  const int copies = copies_of(shape), units = columns * options_.depth;
  const int64_t loads = std::ssize(find_all(node.body.expressions(), Op::Load)) + 1;
  // A float term takes an ALU, and two others share one. Two rows go to counters and stores.
  const int64_t links = ceil_div(terms_, choices_.trips[shape.trips]);
  const int64_t alus = is_float(node.body.stores[0].tensor->element) ? links : links / 2;
  if (loads * copies > most_readers_of_a_load * units || (copies > 1 && alus * copies > units - 2 * columns)) {
    throw Unmappable{Cause::Length};
  }
  // Copies that take turns store into one window, and so in one row.
  if (shape.arranged() == Arrangement::Interleaved && copies > columns) throw Unmappable{Cause::Stores};
}

const Candidates::Tiled& Candidates::tiled(Shape shape) {
  shape.overlap = no_prefetch;
  if (const auto found = tiled_.find(shape); found != tiled_.end()) return found->second;
  auto& [node, fitter] = chained(choices_.trips[shape.trips]);
  steps_ += steps_of_a_look;
  require_plausible(shape, node);
  std::vector<Cut> cuts(node.axes.size());
  if (!cuts.empty()) cuts[shape.copy_axis].copies = choices_.copies[shape.copy_axis][shape.copies];
  if (shape.abreast > 0) {
    if (shape.copy_axis + 1 == std::ssize(cuts)) throw Unmappable{Cause::Form};
    cuts.back() = {.copies = choices_.abreast[shape.abreast], .take_turns = true};
  }
  if (const int axis = choices_.chip_axes[shape.chip_axis]; axis >= 0) cuts[axis].chips = options_.chips;
  const int lanes = choices_.lanes[shape.lanes];
  const bool together = shape.arranged() == Arrangement::InOneWindow || shape.arranged() == Arrangement::Interleaved;
  fitter.fit(cuts, lanes, choices_.region_bytes[shape.region_bytes], together);
  // Spread copies would touch all the same if a launch took several points of an axis outside theirs.
  for (int axis = 0; shape.arranged() == Arrangement::Spread && axis < shape.copy_axis; ++axis) cuts[axis].most = 1;
  Nest nest = make_nest(node, cuts, lanes, shape.arranged());
  steps_ += steps_of_tiles + std::ssize(postorder(nest.body.expressions()));
  const int64_t partition = choices_.region_bytes[shape.region_bytes - shape.region_bytes % 2];
  Regions regions = find_regions(nest, partition, options_);
  order_loops(nest.launches, {.regions = regions.all}, options_);
  return tiled_[shape] = {std::move(nest), std::move(regions)};
}

std::vector<Mapping> Candidates::outlines(const Shape& shape) {
  const Tiled& tiles = tiled(shape);
  steps_ += steps_of_a_look + std::ssize(tiles.regions.all);
  const Nest& nest = tiles.nest;
  Mapping plain{.node = node_,
                .shape = shape,
                .launches = nest.launches,
                .block = {.regions = tiles.regions.all,
                          .inner_count = nest.inner_count(),
                          .outer_count = nest.outer_count(),
                          .chips = static_cast<int>(nest.launches.chip.extent)},
                .lanes = choices_.lanes[shape.lanes],
                .copies = copies_of(shape),
                .trips = choices_.trips[shape.trips]};
  for (Region& region : plain.block.regions) {
    region.is_resident = may_be_resident(*region.tensor, options_) && nest.launches.changes(region.top) == 1;
  }
  std::vector<Mapping> all;
  for (size_t loop = 0; shape.overlap >= turn_and_prefetch && loop < nest.launches.loops.size(); ++loop) {
    Mapping turning = plain;
    std::vector<Axis>& loops = turning.launches.loops;
    std::rotate(loops.begin() + loop, loops.begin() + loop + 1, loops.end());
    if (!turn_ring(turning.block.regions, turning.launches, shape.overlap == turn_and_prefetch, options_)) continue;
    while (++turning.block.mapdist <= most_mapdist) all.push_back(turning);
  }
  const auto add = [&](Mapping one) {
    all.push_back(one);
    if (drain_late(one.block.regions, one.launches, options_)) all.push_back(std::move(one));
  };
  if (shape.overlap == no_prefetch) add(plain);
  if (Mapping each = plain; shape.overlap == prefetch_beside && prefetch(each.block.regions, each.launches, options_)) {
    const std::vector<TensorRef> tensors = prefetched_by_size(each.block);
    add(std::move(each));
    for (size_t count = 1; count < tensors.size() && count <= most_chosen_prefetches; ++count) {
      Mapping some = plain;
      if (prefetch(some.block.regions, some.launches, options_, {tensors.data(), count})) add(std::move(some));
    }
  }
  for (Mapping& one : all)
    one.cycles =
        estimate_cycles(one.launches, one.block, options_) + cycles_of_sharing({.launches = one.launches.count()});
  std::ranges::sort(all, {}, [](const Mapping& one) { return std::pair(one.cycles, one.block.mapdist); });
  return all;
}

bool Candidates::complete(Mapping& outline, bool searches) {
  const Tiled& tiles = tiled(outline.shape);
  const Block block = select_instructions(tiles.nest, tiles.regions, outline.block, options_);
  steps_ += 2 * std::ssize(block.instructions);
  Options confined = options_;
  confined.depth = rows();
  std::optional<Block> placed = assign_rows(block, confined);
  if (!placed && searches && is_worth_a_search(block, confined)) {
    steps_ += steps_of_a_searched_row * rows();
    placed = search_rows(block, confined);
  }
  if (!placed || could_lose_transfer(*placed, outline.launches)) return false;
  outline.block = std::move(*placed);
  outline.cycles = estimate_cycles(outline.launches, outline.block, options_);
  const Fit& fit = fits_.emplace_back(fit_of(outline));
  outline.cycles += cycles_of_sharing(fit);
  return !share_ || (fit.may_share && fit.rows <= share_->rows);
}

int64_t Candidates::compete(const Shape& shape, std::optional<Mapping>& best) {
  if (const int64_t bound = least_cycles(shape); best && bound >= best->cycles) return bound + best->cycles;
  std::vector<Mapping> ways = outlines(shape);
  if (ways.empty()) throw Unmappable{Cause::Form};
  for (Mapping& mapping : ways) {
    if (best && mapping.cycles >= best->cycles) return mapping.cycles;
    if (!complete(mapping, false)) continue;
    const int64_t cycles = mapping.cycles;
    if (!best || cycles < best->cycles) best = std::move(mapping);
    return cycles;
  }
  throw Unmappable{Cause::Length};
}

}  // namespace kc::imax::kernel
