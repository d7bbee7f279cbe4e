#include <algorithm>
#include <map>
#include <memory>
#include <numeric>

#include "passes/imax/kernel/chains.h"
#include "passes/imax/kernel/mapping.h"
#include "passes/imax/kernel/overlap.h"
#include "passes/imax/kernel/rows.h"
#include "passes/imax/kernel/select.h"
#include "passes/imax/kernel/tiles.h"

namespace kc::imax::kernel {
namespace {

using Cause = Unmappable::Cause;

constexpr int64_t never = INT64_MAX;
// A step is one expression or instruction of one candidate, and takes a few microseconds.
constexpr int64_t most_quick_steps = 40'000;
constexpr int64_t most_refining_steps = 120'000;
constexpr int64_t most_refining_steps_in_all = 240'000;
/// No search takes a step for less than this many cycles that it could still gain.
constexpr int64_t cycles_per_quick_step = 8;

using enum Arrangement;
constexpr Arrangement arrangements[] = {Adjacent, InOneWindow, Spread, Interleaved};
constexpr int index_of(Arrangement arrangement) { return static_cast<int>(arrangement); }

/// What hides transfers, besides a late drain.
enum Overlap { no_prefetch, prefetch_beside, turn_and_prefetch, turn, overlaps };
/// A greater one leaves a row between a window and the next, for other windows.
constexpr int most_mapdist = 2;

/// A member of the shape, and the values to try.
struct Choice {
  int Shape::* member;
  int end;
  int first = 0;
};
constexpr Choice all_arrangements{&Shape::arrangement, std::size(arrangements)};
/// Choices that are varied together.
using Move = std::vector<Choice>;

/// Within a few per cent of this, there is nothing left to look for.
int64_t good_enough(const Node& node, const Options& options) {
  return (fixed_cycles(options) + link_cycles(inputs_of(node), outputs_of(node))) * 103 / 100;
}

/// Trip counts whose chains fill the rows in one, two or four columns, or less of them; exact divisors first.
std::vector<int64_t> trip_choices(int64_t terms, int depth) {
  std::vector<int64_t> choices;
  const int height = std::max(depth - 8, 2);
  for (const int chain : {height, 2, 2 * height, height / 2, height / 4, 3 * height, 1}) {
    const int64_t least = std::max<int64_t>(1, ceil_div(terms, std::max(chain, 1)));
    int64_t exact = least;
    while (exact < 2 * least && exact < least + 1000 && terms % exact != 0) ++exact;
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
    const bool divides = extent % copies == 0 && (8 * copies >= 9 * choices.back() || extent % choices.back() != 0);
    if (divides || (may_overlap && 3 * copies >= 4 * choices.back())) choices.push_back(copies);
  }
  return choices;
}

class Search {
 public:
  Search(const Node& node, const Options& options)
      : node_(node),
        options_(options),
        flat_(flatten(node)),
        terms_(longest_reduction(flat_)),
        trips_(trip_choices(terms_, options.depth)),
        good_enough_(good_enough(node, options)) {
    const int packed = 8 / flat_.body.stores[0].bytes();
    const auto packs_alike = [&](const Store& store) { return store.bytes() * packed == 8; };
    if (packed > 1 && !flat_.axes.empty() && std::ranges::all_of(flat_.body.stores, packs_alike))
      lanes_.push_back(packed);
    lanes_.push_back(1);
    for (int axis = 0; axis < std::ssize(flat_.axes) && options.chips > 1; ++axis) chip_axes_.push_back(axis);
    chip_axes_.push_back(-1);
    for (const Axis& axis : flat_.axes) copies_.push_back(copy_choices(axis.extent, !flat_.body.stores[0].accumulates));
    if (copies_.empty()) copies_ = {{1}};
    for (const int64_t parts : {2, 1, 4, 8, 16}) {
      region_bytes_.insert(region_bytes_.end(), {options.lmm_bytes / parts, options.lmm_bytes / parts * 4 / 5});
    }
  }

  Mapping start() && {
    most_steps_ = most_quick_steps;

    cycles_per_step_ = cycles_per_quick_step;
    climb_copies(first_feasible());
    descend(tiling_moves());
    best_->tried = std::make_shared<const std::map<Shape, int64_t>>(std::move(known_));
    return std::move(*best_);
  }

  Mapping refine(Mapping mapping, int64_t steps) && {
    best_ = std::move(mapping);
    known_ = *best_->tried;
    most_steps_ = steps / 2;
    descend(tiling_moves());
    most_steps_ = steps;
    descend(overlap_moves());
    return std::move(*best_);
  }

 private:
  static constexpr int whole_lmm_choice = 2;

  struct Chained {
    FlatNode node;
    TileFitter fitter{node};
  };

  /// What the shapes that differ only in their overlap share.
  struct Tiled {
    Nest nest;
    Regions regions;
  };

  [[nodiscard]] Choice copy_axes() const { return {&Shape::copy_axis, static_cast<int>(flat_.axes.size())}; }
  [[nodiscard]] Choice chip_axes() const { return {&Shape::chip_axis, static_cast<int>(chip_axes_.size())}; }
  [[nodiscard]] Choice region_sizes() const { return {&Shape::region_bytes, static_cast<int>(region_bytes_.size())}; }

  [[nodiscard]] std::vector<Move> tiling_moves() const {
    return {{{&Shape::trips, static_cast<int>(trips_.size())}, copy_axes()},
            {chip_axes(), copy_axes()},
            {{&Shape::lanes, static_cast<int>(lanes_.size())}, copy_axes()},
            {copy_axes(), all_arrangements},
            {region_sizes(), all_arrangements}};
  }

  [[nodiscard]] std::vector<Move> overlap_moves() const {
    const Choice overlap{&Shape::overlap, overlaps, prefetch_beside},
        turning{&Shape::overlap, overlaps, turn_and_prefetch};
    const Choice whole_lmm{&Shape::region_bytes, whole_lmm_choice + 1, whole_lmm_choice};
    return {{overlap}, {whole_lmm, chip_axes(), copy_axes(), turning}, {region_sizes(), all_arrangements, overlap}};
  }

  /// The effort goes with what there is still to gain.
  [[nodiscard]] bool is_done() const {
    return steps_ > std::min(most_steps_, (best_->cycles - good_enough_) / cycles_per_step_);
  }

  /// Makes each move from the best shape so far, for as long as that finds a better one.
  void descend(const std::vector<Move>& moves) {
    for (int64_t before = never; best_->cycles < before - before / 100;) {
      before = best_->cycles;
      for (const Move& move : moves) try_all(best_->shape, move);
    }
  }

  void try_all(Shape shape, std::span<const Choice> choices) {
    if (choices.empty()) return climb_copies(shape);
    int& member = shape.*choices[0].member;
    for (member = choices[0].first; member < choices[0].end && !is_done(); ++member) try_all(shape, choices.subspan(1));
  }

  Shape first_feasible() {
    for (Shape shape; shape.trips < std::ssize(trips_); ++shape.trips) {
      for (shape.lanes = 0; shape.lanes < std::ssize(lanes_); ++shape.lanes) {
        for (const int chip_axis : {0, static_cast<int>(chip_axes_.size()) - 1}) {
          shape.chip_axis = chip_axis;
          if (cycles_of(shape) < never) return shape;
        }
      }
    }
    throw Unmappable(failure_);
  }

  /// Down to a number of copies that fits, and then either way for as long as it pays.
  void climb_copies(Shape shape) {
    const int choices = static_cast<int>(copies_[shape.copy_axis].size());
    shape.copies = std::min(shape.copies, choices - 1);
    while (shape.copies > 0 && cycles_of(shape) == never) shape.copies = shape.copies * 2 / 3;
    for (const int direction : {1, -1}) {
      int64_t least = cycles_of(shape);
      Shape next = shape;
      for (int misses = 0; misses < 3 && least < never && !is_done();) {
        next.copies += direction;
        if (next.copies < 0 || next.copies == choices) break;
        const int64_t cycles = cycles_of(next);
        // A gain counts only if a few more like it would beat the best.
        misses =
            cycles < least && least - cycles >= (cycles - best_->cycles) / 8 ? 0 : misses + (cycles == never ? 2 : 1);
        least = std::min(least, cycles);
      }
    }
  }

  int64_t cycles_of(Shape shape) {
    if (shape.copies == 0) shape.copy_axis = 0;
    if (shape.copies == 0 && arrangements[shape.arrangement] != Spread) shape.arrangement = index_of(Adjacent);
    const auto [entry, added] = known_.try_emplace(shape, never);
    if (!added) return entry->second;
    try {
      entry->second = evaluate(shape);
    } catch (const Unmappable& failure) {
      if (failure.cause == Cause::Stores || (failure.cause != Cause::Lanes && failure_.cause != Cause::Window))
        failure_ = failure;
      // Tiles that share a word can only go into different launches, and a chain has room for few windows in a row.
      const bool is_crowded =
          failure.cause == Cause::Length && terms_ > 1 && arrangements[shape.arrangement] == Adjacent;
      if ((failure.cause == Cause::Stores && arrangements[shape.arrangement] != Interleaved) || is_crowded) {
        shape.arrangement = index_of(is_crowded ? InOneWindow : Spread);
        entry->second = cycles_of(shape);
      }
    }
    return entry->second;
  }

  Chained& chained(int64_t trips) {
    std::unique_ptr<Chained>& entry = chained_[trips];
    if (!entry) entry.reset(new Chained{chain_reductions(flat_, trips, options_.depth)});
    return *entry;
  }

  const Tiled& tiled(Shape shape) {
    shape.overlap = no_prefetch;
    if (const auto found = tiled_.find(shape); found != tiled_.end()) return found->second;
    auto& [node, fitter] = chained(trips_[shape.trips]);
    const int lanes = lanes_[shape.lanes], copies = copies_of(shape);
    steps_ += 10;
    const auto size = static_cast<int64_t>(find_all(node.body.expressions(), Op::Load).size()) + 1;
    // A float term takes an ALU, and two others share one.
    const int64_t alus =
        ceil_div(terms_, trips_[shape.trips]) / (is_float(node.body.stores[0].tensor->element) ? 1 : 2);
    const int room = columns * options_.depth;
    if (size * copies > 16 * room || (copies > 1 && alus * copies > room - 2 * columns))
      throw Unmappable{Cause::Length};
    // Copies that take turns store into one window, and so in one row.
    if (arrangements[shape.arrangement] == Interleaved && copies > columns) throw Unmappable{Cause::Stores};
    std::vector<Cut> cuts(node.axes.size());
    if (!cuts.empty()) cuts[shape.copy_axis].copies = copies;
    if (const int axis = chip_axes_[shape.chip_axis]; axis >= 0) cuts[axis].chips = options_.chips;
    const Arrangement arrangement = arrangements[shape.arrangement];
    fitter.fit(cuts, lanes, region_bytes_[shape.region_bytes],
               arrangement == InOneWindow || arrangement == Interleaved);
    Nest nest = make_nest(node, cuts, lanes, arrangement);
    steps_ += 50 + std::ssize(postorder(nest.body.expressions()));
    // A whole LMM is worth filling when a tile asks for it; the room left over is for halos.
    Regions regions = find_regions(nest, region_bytes_[shape.region_bytes & ~1], options_);
    order_loops(nest.launches, {.regions = regions.all}, options_);
    return tiled_[shape] = {std::move(nest), std::move(regions)};
  }

  [[nodiscard]] int copies_of(const Shape& shape) const { return copies_[shape.copy_axis][shape.copies]; }

  /// What the array alone needs, if the tiles divide the node exactly.
  [[nodiscard]] int64_t least_cycles(const Shape& shape) const {
    auto iterations = static_cast<double>(node_.points()) * static_cast<double>(trips_[shape.trips]);
    iterations /= lanes_[shape.lanes] * copies_of(shape) * (chip_axes_[shape.chip_axis] < 0 ? 1 : options_.chips);
    return fixed_cycles(options_) + run_cycles(static_cast<int64_t>(std::min(iterations, 1e17)), 0, false);
  }

  /// The ways to move a shape's regions, as mappings without instructions, whose cycles are lower bounds.
  [[nodiscard]] std::vector<Mapping> outlines(const Shape& shape, const Tiled& tiled) const {
    const Nest& nest = tiled.nest;
    Mapping plain{
        .node = node_,
        .shape = shape,
        .launches = nest.launches,
        .block = {.regions = tiled.regions.all, .inner_count = nest.inner_count(), .outer_count = nest.outer_count()},
        .lanes = lanes_[shape.lanes],
        .copies = copies_of(shape),
        .trips = trips_[shape.trips]};
    std::vector<Mapping> all;
    for (size_t loop = 0; shape.overlap >= turn_and_prefetch && loop < nest.launches.loops.size(); ++loop) {
      Mapping turning = plain;
      std::vector<Axis>& loops = turning.launches.loops;
      std::rotate(loops.begin() + loop, loops.begin() + loop + 1, loops.end());
      if (!turn_ring(turning.block.regions, turning.launches, shape.overlap == turn_and_prefetch, options_)) continue;
      while (++turning.block.mapdist <= most_mapdist) all.push_back(turning);
    }
    if (shape.overlap == no_prefetch ||
        (shape.overlap == prefetch_beside && prefetch(plain.block.regions, plain.launches, options_))) {
      all.push_back(plain);
      if (drain_late(plain.block.regions, plain.launches, options_)) all.push_back(std::move(plain));
    }
    for (Mapping& one : all) one.cycles = estimate_cycles(one.launches, one.block, options_);
    std::ranges::sort(all, {}, [](const Mapping& one) { return std::pair(one.cycles, one.block.mapdist); });
    return all;
  }

  /// A shape that cannot beat the best so far gets only a lower bound.
  int64_t evaluate(const Shape& shape) {
    if (const int64_t bound = least_cycles(shape); best_ && bound >= best_->cycles) return bound + best_->cycles;
    const Tiled& tiles = tiled(shape);
    steps_ += 10 + std::ssize(tiles.regions.all);
    for (Mapping& mapping : outlines(shape, tiles)) {
      if (best_ && mapping.cycles >= best_->cycles) return mapping.cycles;
      const Block block = select_instructions(tiles.nest, tiles.regions, std::move(mapping.block));
      steps_ += 2 * std::ssize(block.instructions);
      std::optional<Block> placed = assign_rows(block, options_);
      if (!placed || could_lose_transfer(*placed, mapping.launches)) continue;
      mapping.block = std::move(*placed);
      const int64_t cycles = mapping.cycles = estimate_cycles(mapping.launches, mapping.block, options_);
      if (!best_ || cycles < best_->cycles) best_ = std::move(mapping);
      return cycles;
    }
    throw Unmappable{Cause::Length};
  }

  const Node& node_;
  const Options& options_;
  FlatNode flat_;
  int64_t terms_;
  std::vector<int> lanes_;
  std::vector<int64_t> trips_;
  std::vector<std::vector<int>> copies_;  ///< For each axis.
  std::vector<int> chip_axes_;
  std::vector<int64_t> region_bytes_;
  int64_t good_enough_;
  std::map<int64_t, std::unique_ptr<Chained>> chained_;
  std::map<Shape, Tiled> tiled_;
  std::map<Shape, int64_t> known_;
  std::optional<Mapping> best_;

  Unmappable failure_{Cause::Form};
  int64_t steps_ = 0;
  int64_t most_steps_ = 0;
  int64_t cycles_per_step_ = 1;
};

}  // namespace

Mapping map_node(const Node& node, const Options& options) {
  const size_t most_expressions = 64 * static_cast<size_t>(options.depth);
  if (postorder(expressions(node)).size() > most_expressions) throw Unmappable{Cause::Length};
  return Search(node, options).start();
}

void refine(const std::vector<std::pair<Mapping*, double>>& mappings, const Options& options) {
  std::vector<double> gains;
  gains.reserve(mappings.size());
  for (const auto& [mapping, times] : mappings) {
    gains.push_back(times *
                    static_cast<double>(std::max<int64_t>(1, mapping->cycles - good_enough(mapping->node, options))));
  }
  const double total = std::accumulate(gains.begin(), gains.end(), 0.0);
  for (size_t i = 0; i < mappings.size(); ++i) {
    Mapping& mapping = *mappings[i].first;
    const auto share = static_cast<int64_t>(most_refining_steps_in_all * gains[i] / total);
    mapping = Search(mapping.node, options).refine(mapping, std::min(share, most_refining_steps));
  }
}

}  // namespace kc::imax::kernel
