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
constexpr int64_t most_steps = 150'000;
constexpr int copy_counts[] = {1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48, 60};

/// A point of the search. Each member is an index into the choices for it.
struct Shape {
  int lanes = 0;
  int trips = 0;
  int copy_axis = 0;
  int chip_axis = 0;
  int region_bytes = 0;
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

class Search {
 public:
  Search(const Node& node, const Options& options)
      : node_(node),
        options_(options),
        flat_(flatten(node)),
        trips_(trip_choices(longest_reduction(flat_), options.depth)),
        good_enough_(ideal_cycles(node, options) * 103 / 100) {
    const int packed = 8 / flat_.body.stores[0].bytes();
    const auto packs_alike = [&](const Store& store) { return store.bytes() * packed == 8; };
    if (packed > 1 && !flat_.axes.empty() && std::ranges::all_of(flat_.body.stores, packs_alike))
      lanes_.push_back(packed);
    lanes_.push_back(1);
    for (int axis = 0; axis < std::ssize(flat_.axes) && options.chips > 1; ++axis) chip_axes_.push_back(axis);
    chip_axes_.push_back(-1);
    for (const int64_t parts : {2, 1, 4, 8}) {
      region_bytes_.insert(region_bytes_.end(), {options.lmm_bytes / parts, options.lmm_bytes / parts * 4 / 5});
    }
  }

  Mapping run() && {
    Shape current = first_feasible();
    const std::pair<int Shape::*, size_t> choices[] = {{&Shape::copy_axis, flat_.axes.size()},
                                                       {&Shape::trips, trips_.size()},
                                                       {&Shape::chip_axis, chip_axes_.size()},
                                                       {&Shape::lanes, lanes_.size()},
                                                       {&Shape::region_bytes, region_bytes_.size()}};
    climb_copies(current);
    for (int64_t before = never; best_->cycles < before - before / 100;) {
      before = best_->cycles;
      for (const auto& [member, count] : choices) {
        current = best_shape_;
        for (int choice = 0; choice < static_cast<int>(count) && !is_done(); ++choice) {
          current.*member = choice;
          climb_copies(current);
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

  [[nodiscard]] bool is_done() const { return best_ && (steps_ > most_steps || best_->cycles <= good_enough_); }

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
    while (shape.copies > 0 && cycles_of(shape) == never) shape.copies = shape.copies * 2 / 3;
    for (const int direction : {1, -1}) {
      int64_t least = cycles_of(shape);
      Shape next = shape;
      for (int misses = 0; misses < 2 && least < never && !flat_.axes.empty() && !is_done();) {
        next.copies += direction;
        if (next.copies < 0 || next.copies == std::ssize(copy_counts)) break;
        const int64_t cycles = cycles_of(next);
        misses = cycles < least ? 0 : misses + 1;
        least = std::min(least, cycles);
      }
    }
  }

  int64_t cycles_of(Shape shape) {
    if (shape.copies == 0) shape.copy_axis = 0;
    const auto [entry, added] = known_.try_emplace(shape, never);
    for (const bool spread : {false, true}) {
      if (!added) break;
      try {
        return entry->second = evaluate(shape, spread);
      } catch (const Unmappable& failure) {
        if (!spread && failure.cause != Cause::Lanes &&
            (failure_.cause != Cause::Window || failure.cause == Cause::Stores))
          failure_ = failure;
        if (failure.cause != Cause::Stores) break;
      }
    }
    return entry->second;
  }

  Chained& chained(int64_t trips) {
    std::unique_ptr<Chained>& entry = chained_[trips];
    if (!entry) entry.reset(new Chained{chain_reductions(flat_, trips, options_.depth)});
    return *entry;
  }

  int64_t evaluate(const Shape& shape, bool spread) {
    auto& [node, fitter] = chained(trips_[shape.trips]);
    Mapping mapping{.name = node_.name,
                    .location = node_.location(),
                    .lanes = lanes_[shape.lanes],
                    .copies = copy_counts[shape.copies],
                    .trips = trips_[shape.trips]};
    const auto size = static_cast<int64_t>(find_all(node.body.expressions(), Op::Load).size()) + 1;
    if (size * mapping.copies > 16 * columns * options_.depth) throw Unmappable{Cause::Length};
    std::vector<Cut> cuts(node.axes.size());
    if (!cuts.empty()) cuts[shape.copy_axis].copies = mapping.copies;
    if (const int axis = chip_axes_[shape.chip_axis]; axis >= 0) cuts[axis].chips = options_.chips;
    fitter.fit(cuts, mapping.lanes, region_bytes_[shape.region_bytes]);
    const Nest nest = make_nest(node, cuts, mapping.lanes, spread);
    steps_ += 50 + std::ssize(postorder(nest.body.expressions()));
    // A whole LMM is worth filling when a tile asks for it; the room left over is for halos.
    const int64_t partition = region_bytes_[shape.region_bytes & ~1];
    const Regions regions = find_regions(nest, partition, options_);
    mapping.launches = nest.launches;
    order_loops(mapping.launches, {.regions = regions.all}, options_);
    mapping.block = assign_rows(select_instructions(nest, regions), options_);
    mapping.cycles = estimate_cycles(mapping.launches, mapping.block, options_);
    const int64_t cycles = mapping.cycles;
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
