#include <algorithm>
#include <map>
#include <set>

#include "passes/imax/kernel/mapping.h"
#include "passes/imax/kernel/rows.h"
#include "passes/imax/kernel/select.h"

namespace kc::imax::kernel {
namespace {

using Cause = Unmappable::Cause;

constexpr int64_t never = INT64_MAX;
/// A step is one expression of one candidate.
constexpr int64_t most_steps = 120'000;

/// A point of the search. Each member is an index into the choices for it.
struct Shape {
  int lanes = 0;
  int trips = 0;
  int copy_axis = 0;
  int chip_axis = 0;
  int region_bytes = 0;
  int spread = 0;
  int copies = 0;

  auto operator<=>(const Shape&) const = default;
};

/// Trip counts whose chains fill the rows in one, two or four columns, or less of them; exact divisors first.
std::vector<int64_t> trip_choices(int64_t terms, int depth) {
  std::vector<int64_t> choices;
  const int height = std::max(depth - 8, 2);
  for (const int chain : {height, 2 * height, 3 * height, height / 2, height / 4, 2, 1}) {
    const int64_t least = std::max<int64_t>(1, ceil_div(terms, std::max(chain, 1)));
    int64_t exact = least;
    while (exact < 2 * least && exact < least + 1000 && terms % exact != 0) ++exact;
    for (const int64_t trips : {terms % exact == 0 ? exact : least, least}) {
      if (std::ranges::count(choices, trips) == 0) choices.push_back(trips);
    }
  }
  return choices;
}

/// The numbers that divide the axis, and others where those leave gaps.
std::vector<int> copy_choices(int64_t extent) {
  constexpr int most_copies = 60;
  std::vector<int> choices{1};
  for (int copies = 2; copies <= std::min<int64_t>(extent, most_copies); ++copies) {
    const bool divides = extent % copies == 0 && (8 * copies >= 9 * choices.back() || extent % choices.back() != 0);
    if (divides || 3 * copies >= 4 * choices.back()) choices.push_back(copies);
  }
  return choices;
}

class Search {
 public:
  Search(const Node& node, const Options& options)
      : node_(node),
        options_(options),
        flat_(flatten(node)),
        trips_(trip_choices(longest_reduction(flat_), options.depth)),
        good_enough_((fixed_cycles(options) + link_cycles(inputs_of(node), outputs_of(node))) * 103 / 100) {
    const int packed = 8 / flat_.body.stores[0].bytes();
    const auto packs_alike = [&](const Store& store) { return store.bytes() * packed == 8; };
    if (packed > 1 && !flat_.axes.empty() && std::ranges::all_of(flat_.body.stores, packs_alike))
      lanes_.push_back(packed);
    lanes_.push_back(1);
    for (int axis = 0; axis < std::ssize(flat_.axes) && options.chips > 1; ++axis) chip_axes_.push_back(axis);
    chip_axes_.push_back(-1);
    for (const Axis& axis : flat_.axes) copies_.push_back(copy_choices(axis.extent));
    if (copies_.empty()) copies_ = {{1}};
    for (const int64_t parts : {2, 1, 4, 8, 16}) {
      region_bytes_.insert(region_bytes_.end(), {options.lmm_bytes / parts, options.lmm_bytes / parts * 4 / 5});
    }
  }

  /// Varies two members at a time from the best point so far, for as long as that finds a better one.
  Mapping run() && {
    using Choice = std::pair<int Shape::*, size_t>;
    const Choice copy_axis{&Shape::copy_axis, flat_.axes.size()}, trips{&Shape::trips, trips_.size()},
        chip_axis{&Shape::chip_axis, chip_axes_.size()}, lanes{&Shape::lanes, lanes_.size()},
        region_bytes{&Shape::region_bytes, region_bytes_.size()}, spread{&Shape::spread, 2};
    const std::pair<Choice, Choice> moves[] = {
        {trips, copy_axis}, {chip_axis, copy_axis}, {region_bytes, spread}, {lanes, copy_axis}};
    climb_copies(first_feasible());
    for (int64_t before = never; best_->cycles < before - before / 100;) {
      before = best_->cycles;
      for (const auto& [outer, inner] : moves) {
        Shape shape = best_shape_;
        for (size_t choice = 0; choice < outer.second * inner.second && !is_done(); ++choice) {
          shape.*outer.first = static_cast<int>(choice / inner.second);
          shape.*inner.first = static_cast<int>(choice % inner.second);
          climb_copies(shape);
        }
      }
    }
    return std::move(*best_);
  }

 private:
  struct Chained {
    FlatNode node;
    TileFitter fitter{node};
  };

  /// The effort goes with what there is still to gain.
  [[nodiscard]] bool is_done() const { return best_ && steps_ > std::min(most_steps, best_->cycles - good_enough_); }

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
        misses = cycles < least ? 0 : misses + (cycles == never ? 2 : 1);
        least = std::min(least, cycles);
      }
    }
  }

  int64_t cycles_of(Shape shape) {
    if (shape.copies == 0) shape.copy_axis = 0;
    const auto [entry, added] = known_.try_emplace(shape, never);
    if (!added) return entry->second;
    try {
      entry->second = evaluate(shape);
    } catch (const Unmappable& failure) {
      if (failure.cause == Cause::Stores || (failure.cause != Cause::Lanes && failure_.cause != Cause::Window))
        failure_ = failure;
      // Tiles that share a word can only go into different launches.
      if (failure.cause == Cause::Stores && std::exchange(shape.spread, 1) == 0) entry->second = cycles_of(shape);
    }
    return entry->second;
  }

  Chained& chained(int64_t trips) {
    std::unique_ptr<Chained>& entry = chained_[trips];
    if (!entry) entry.reset(new Chained{chain_reductions(flat_, trips, options_.depth)});
    return *entry;
  }

  int64_t evaluate(const Shape& shape) {
    auto& [node, fitter] = chained(trips_[shape.trips]);
    Mapping mapping{.name = node_.name,
                    .location = node_.location(),
                    .lanes = lanes_[shape.lanes],
                    .copies = copies_[shape.copy_axis][shape.copies],
                    .trips = trips_[shape.trips]};
    steps_ += 10;
    const auto size = static_cast<int64_t>(find_all(node.body.expressions(), Op::Load).size()) + 1;
    if (size * mapping.copies > 16 * columns * options_.depth) throw Unmappable{Cause::Length};
    std::vector<Cut> cuts(node.axes.size());
    if (!cuts.empty()) cuts[shape.copy_axis].copies = mapping.copies;
    if (const int axis = chip_axes_[shape.chip_axis]; axis >= 0) cuts[axis].chips = options_.chips;
    fitter.fit(cuts, mapping.lanes, region_bytes_[shape.region_bytes]);
    const Nest nest = make_nest(node, cuts, mapping.lanes, shape.spread == 1);
    steps_ += 50 + std::ssize(postorder(nest.body.expressions()));
    // A whole LMM is worth filling when a tile asks for it; the room left over is for halos.
    const int64_t partition = region_bytes_[shape.region_bytes & ~1];
    const Regions regions = find_regions(nest, partition, options_);
    mapping.launches = nest.launches;
    order_loops(mapping.launches, {.regions = regions.all}, options_);
    const int64_t transfers = estimate_cycles(mapping.launches, {.regions = regions.all}, options_);
    if (best_ && transfers > best_->cycles) return transfers + best_->cycles;
    Block block = select_instructions(nest, regions);
    const int64_t waiting = consider(mapping, block, shape);
    const int64_t computing = mapping.launches.count() * run_cycles(block.inner_count * block.outer_count, 0, false);
    const bool may_pay = 50 * computing > waiting && waiting - computing < best_->cycles;
    if (!may_pay || !drain_late(block.regions, mapping.launches, options_)) return waiting;
    try {
      return std::min(waiting, consider(mapping, block, shape));
    } catch (const Unmappable&) {
      return waiting;
    }
  }

  int64_t consider(Mapping mapping, const Block& block, const Shape& shape) {
    mapping.block = assign_rows(block, options_);
    const int64_t cycles = mapping.cycles = estimate_cycles(mapping.launches, mapping.block, options_);
    if (!best_ || cycles < best_->cycles) {
      best_ = std::move(mapping);
      best_shape_ = shape;
    }
    return cycles;
  }

  const Node& node_;
  const Options& options_;
  FlatNode flat_;
  std::vector<int> lanes_;
  std::vector<int64_t> trips_;
  std::vector<std::vector<int>> copies_;  ///< For each axis.
  std::vector<int> chip_axes_;
  std::vector<int64_t> region_bytes_;
  int64_t good_enough_;
  std::map<int64_t, std::unique_ptr<Chained>> chained_;
  std::map<Shape, int64_t> known_;
  std::optional<Mapping> best_;
  Shape best_shape_;
  Unmappable failure_{Cause::Form};
  int64_t steps_ = 0;
};

}  // namespace

Mapping map_node(const Node& node, const Options& options) {
  const size_t most_expressions = 64 * static_cast<size_t>(options.depth);
  if (postorder(expressions(node)).size() > most_expressions) throw Unmappable{Cause::Length};
  return Search(node, options).run();
}

}  // namespace kc::imax::kernel
