// The search for a mapping: which shapes are tried, and for how long.
#include <algorithm>
#include <numeric>

#include "machines/imax/description.h"
#include "passes/imax/kernel/candidates.h"

namespace kc::imax::kernel {
namespace {

using Cause = Unmappable::Cause;

constexpr int64_t never = INT64_MAX;

// The budgets bound the time to compile. Candidates::steps says what a step is.
constexpr int64_t most_quick_steps = 40'000;
constexpr int64_t most_refining_steps = 120'000;
constexpr int64_t most_refining_steps_in_all = 240'000;
constexpr int64_t most_steps_of_a_phase = 30'000;
/// A quick search takes no step for less than this many cycles that it could still gain.
constexpr int64_t cycles_per_quick_step = 8;
/// Refining takes at most so many steps for each such cycle.
constexpr int64_t refining_steps_per_cycle = 4;
/// Within this of what the link and the configuration alone need, there is nothing left to look for.
constexpr int64_t good_enough_percent = 3;
/// A climb stops after so many numbers of copies that gain nothing. One that does not fit counts twice.
constexpr int most_misses = 3;
/// A body that has not fitted the rows with so many kinds of window is given up.
constexpr int most_failures = 8;
/// Copies share some ALUs, but not enough to fit if they would need more than this of a chip without that.
constexpr int most_alus_percent = 115;
/// A shape that takes so many times the best's cycles with as many copies is bound by its transfers.
constexpr int64_t far_worse = 2;
/// A gain counts only if so many like it would beat the best.
constexpr int64_t most_gains_to_best = 8;
/// The rows of a crowded block are searched for only if it would gain this much.
constexpr int64_t least_promise_percent = 2;
/// Among those, windows are at most so many times smaller than the best shape's.
constexpr int64_t most_shrinking = 4;

/// A member of the shape, and the values to try.
struct Choice {
  int Shape::* member;
  int end;
  int first = 0;
};
template <class Value>
Choice any_of(int Shape::* member, const std::vector<Value>& values) {
  return {member, static_cast<int>(values.size())};
}

constexpr Choice all_arrangements{&Shape::arrangement, static_cast<int>(Arrangement::Interleaved) + 1};
/// Choices that are varied together.
using Move = std::vector<Choice>;

int64_t good_enough(const Node& node, const Options& options) {
  std::vector<TensorRef> inputs = inputs_of(node);
  std::erase_if(inputs, [&](const TensorRef& input) { return may_be_resident(*input, options); });
  return (fixed_cycles(options) + link_cycles(inputs, outputs_of(node))) * (100 + good_enough_percent) / 100;
}

int64_t resident_bytes(const Node& node, const Options& options) {
  int64_t most = 0;
  for (const TensorRef& input : inputs_of(node)) {
    if (may_be_resident(*input, options)) most = std::max(most, input->bytes());
  }
  return most;
}

/// Whether the first outline fits the rows if the second does, as far as their bodies and regions tell.
bool asks_no_more(const Mapping& first, const Mapping& second, int64_t quarter) {
  const auto body = [](const Mapping& one) {
    return std::tuple(one.lanes, one.trips, one.shape.copy_axis, one.shape.chip_axis, one.shape.abreast);
  };
  if (body(first) != body(second) || first.copies > second.copies) return false;
  return std::ranges::all_of(first.block.regions, [&](const Region& region) {
    return std::ranges::any_of(second.block.regions, [&](const Region& other) {
      return other.tensor == region.tensor && other.is_prefetched() >= region.is_prefetched() &&
             ceil_div(other.room, quarter) >= ceil_div(region.room, quarter);
    });
  });
}

class Search {
 public:
  Search(const Node& node, const Options& options, bool with_words)
      : candidates_(node, options, with_words),
        choices_(candidates_.choices()),
        options_(options),
        good_enough_(good_enough(node, options)),
        resident_bytes_(resident_bytes(node, options) / options.chips) {}

  [[nodiscard]] bool has_word_products() const { return candidates_.has_word_products(); }

  Mapping start() && {
    is_quick_ = true;
    const Shape first = first_feasible();
    first_step_ = candidates_.steps();
    most_steps_ = most_quick_steps;
    climb_copies(first);
    if (resident_bytes_ > 0) try_holding_all(best_->shape);
    descend(tiling_moves());
    return std::move(*this).result();
  }

  Mapping refine(Mapping mapping, int64_t steps) && {
    best_ = std::move(mapping);
    known_ = *best_->tried;
    improve(steps);
    return std::move(*this).result();
  }

  std::optional<Mapping> confine(const Mapping& mapping, const Fit& fit, const Share& share, int64_t steps) && {
    candidates_.confine(share);
    if (fit.shape == mapping.shape && fit.cycles == mapping.cycles) {
      best_ = mapping;
      best_->cycles += candidates_.cycles_of_sharing(fit);
    } else if (cycles_of(fit.shape) == never) {
      return std::nullopt;
    }
    improve(steps);
    best_->cycles -= candidates_.cycles_of_sharing(fit_of(*best_));
    return std::move(*this).result();
  }

 private:
  Mapping result() && {
    known_.fits.insert(known_.fits.end(), candidates_.fits().begin(), candidates_.fits().end());
    best_->tried = std::make_shared<const Trials>(std::move(known_));
    return std::move(*best_);
  }

  void improve(int64_t steps) {
    if (steps == 0) return;
    steps = std::min(steps, (best_->cycles - good_enough_) * refining_steps_per_cycle);
    // Overlap comes first as well as last, since it gains most for its steps and may favour other tiles.
    const std::array rounds{overlap_moves(), tiling_moves(), overlap_moves()};
    for (int round = 0; round < std::ssize(rounds); ++round) {
      most_steps_ = steps * (round + 1) / std::ssize(rounds);
      descend(rounds[round]);
    }
    most_steps_ += steps / 2;
    try_abreast();
    try_crowded(steps);
  }

  [[nodiscard]] Choice copy_axes() const { return any_of(&Shape::copy_axis, choices_.copies); }
  [[nodiscard]] Choice chip_axes() const { return any_of(&Shape::chip_axis, choices_.chip_axes); }
  [[nodiscard]] Choice region_sizes() const { return any_of(&Shape::region_bytes, choices_.region_bytes); }

  [[nodiscard]] std::vector<Move> tiling_moves() const {
    return {{any_of(&Shape::trips, choices_.trips), copy_axes()},
            {chip_axes(), copy_axes()},
            {any_of(&Shape::lanes, choices_.lanes), copy_axes()},
            {copy_axes(), all_arrangements},
            {region_sizes(), all_arrangements}};
  }

  [[nodiscard]] std::vector<Move> overlap_moves() const {
    const Choice overlap{&Shape::overlap, overlaps, prefetch_beside};
    const Choice turning{&Shape::overlap, overlaps, turn_and_prefetch};
    const Choice whole_lmm{&Shape::region_bytes, Choices::whole_lmm + 1, Choices::whole_lmm};
    const Choice prefetching{&Shape::overlap, prefetch_beside + 1, prefetch_beside};
    return {{overlap},
            {region_sizes(), prefetching},
            {whole_lmm, chip_axes(), copy_axes(), turning},
            {region_sizes(), all_arrangements, {&Shape::overlap, overlaps}}};
  }

  /// The effort goes with what there is still to gain.
  [[nodiscard]] bool is_done() const {
    const int64_t to_gain = best_->cycles - good_enough_;
    const int64_t worth = is_quick_ ? to_gain / cycles_per_quick_step : to_gain * refining_steps_per_cycle;
    return candidates_.steps() - first_step_ > std::min(most_steps_, worth);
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

  /// Copies along two axes share the loads of both. They suit other tiles and chains than the best shape has.
  void try_abreast() {
    const Shape before = best_->shape;
    const Choice other_axes{&Shape::copy_axis, static_cast<int>(choices_.copies.size()) - 1};
    const Choice whole_or_half{&Shape::region_bytes, Choices::whole_lmm + 1};
    Shape shape{.lanes = before.lanes,
                .trips = before.trips,
                .chip_axis = before.chip_axis,
                .has_word_products = before.has_word_products};
    for (shape.abreast = static_cast<int>(choices_.abreast.size()) - 1; shape.abreast > 0; --shape.abreast) {
      try_all(shape, std::array{other_axes, whole_or_half});
    }
    if (best_->shape == before) return;
    descend(overlap_moves());
    descend(tiling_moves());
  }

  /// Adds the shape with each size of regions, with and without a prefetch.
  void add_with_all_sizes(Shape shape, std::vector<Shape>& shapes) const {
    for (shape.region_bytes = 0; shape.region_bytes < std::ssize(choices_.region_bytes); ++shape.region_bytes) {
      // Far smaller windows than the best has only make more launches.
      if (most_shrinking * choices_.region_bytes[shape.region_bytes] < choices_.region_bytes[best_->shape.region_bytes])
        continue;
      for (const Overlap overlap : {no_prefetch, prefetch_beside}) {
        shape.overlap = overlap;
        if (std::ranges::count(shapes, shape) == 0) shapes.push_back(shape);
      }
    }
  }

  /// Those like the best, with about as many copies or up to twice as many, and those that did not fit the rows.
  [[nodiscard]] std::vector<Shape> crowded_shapes() const {
    std::vector<Shape> shapes;
    const auto add_like = [&](Shape shape) {
      const int most = 2 * best_->copies + 1;
      for (shape.copies = 0; shape.copies < std::ssize(choices_.copies[shape.copy_axis]); ++shape.copies) {
        if (2 * copies(shape) >= best_->copies && copies(shape) <= most && !outgrows_alus(shape))
          add_with_all_sizes(shape, shapes);
      }
    };
    add_like(best_->shape);
    Shape shape = best_->shape;
    shape.arrangement = 0;
    for (shape.abreast = static_cast<int>(choices_.abreast.size()) - 1; shape.abreast > 0; --shape.abreast) {
      for (shape.copy_axis = 0; shape.copy_axis + 1 < std::ssize(choices_.copies); ++shape.copy_axis) add_like(shape);
    }
    std::ranges::copy_if(known_.crowded, std::back_inserter(shapes), [&](const Shape& one) {
      return one.overlap <= prefetch_beside && !outgrows_alus(one) && std::ranges::count(shapes, one) == 0;
    });
    return shapes;
  }

  /// Their outlines, by a guess at their cycles: the instructions of a copy are taken to cost what the best's do.
  [[nodiscard]] std::multimap<int64_t, Mapping> crowded_outlines(int64_t last_step) {
    const auto weight = [&](const Mapping& one) {
      // Copies abreast share their units and their constants.
      const int abreast = choices_.abreast[one.shape.abreast];
      return (one.launches.count() + cold_register_factor) * one.copies / abreast * (abreast + columns);
    };
    Block bare = best_->block;
    bare.instructions.clear();
    bare.rows = 0;
    const int64_t each = (best_->cycles - estimate_cycles(best_->launches, bare, options_)) / weight(*best_);
    std::multimap<int64_t, Mapping> outlines;
    for (const Shape& shape : crowded_shapes()) {
      if (candidates_.steps() > last_step) break;
      if (candidates_.least_cycles(shape) >= best_->cycles) continue;
      try {
        for (Mapping& one : candidates_.outlines(shape))
          outlines.emplace(one.cycles + each * weight(one), std::move(one));
      } catch (const Unmappable&) {
        continue;
      }
    }
    return outlines;
  }

  /// Searches for the rows of the outlines that promise most.
  void try_crowded(int64_t steps) {
    const auto is_promising = [&](int64_t cycles) {
      return cycles * (100 + least_promise_percent) < best_->cycles * 100;
    };
    if (!is_promising(good_enough_)) return;
    const int64_t start = candidates_.steps();
    std::vector<Mapping> failures;
    for (auto& [guess, outline] : crowded_outlines(start + steps)) {
      if (!is_promising(guess) || candidates_.steps() > start + 2 * steps) return;
      const auto is_easier = [&, &outline = outline](const Mapping& failed) {
        return asks_no_more(failed, outline, options_.lmm_bytes / columns);
      };
      if (std::ranges::any_of(failures, is_easier)) continue;
      try {
        if (!candidates_.complete(outline, true)) {
          failures.push_back(std::move(outline));
        } else if (outline.cycles < best_->cycles) {
          best_ = std::move(outline);
        }
      } catch (const Unmappable&) {
        failures.push_back(std::move(outline));
      }
    }
  }

  Shape first_feasible() {
    for (Shape shape{.has_word_products = has_word_products()}; shape.trips < std::ssize(choices_.trips);
         ++shape.trips) {
      for (shape.lanes = 0; shape.lanes < std::ssize(choices_.lanes); ++shape.lanes) {
        for (const int chip_axis : {0, static_cast<int>(choices_.chip_axes.size()) - 1}) {
          shape.chip_axis = chip_axis;
          if (cycles_of(shape) < never) return shape;
        }
      }
    }
    throw Unmappable(failure_);
  }

  /// An input stays only if the copies of one launch hold all of it. Fewer gain nothing, so no climb leads there.
  void try_holding_all(Shape shape) {
    shape.arrangement = shape.copy_axis = 0;
    shape.region_bytes = Choices::whole_lmm;
    const std::vector<int>& copies = choices_.copies[shape.copy_axis];
    const auto enough =
        std::ranges::lower_bound(copies, ceil_div(resident_bytes_, choices_.region_bytes[shape.region_bytes]));
    for (shape.trips = 0; shape.trips < std::ssize(choices_.trips); ++shape.trips) {
      for (auto count = enough; count != copies.end() && count < enough + most_misses; ++count) {
        shape.copies = static_cast<int>(count - copies.begin());
        if (cycles_of(shape) == never) break;
      }
    }
  }

  [[nodiscard]] int copies(const Shape& shape) const { return choices_.copies_of(shape); }

  /// Whether it has the best shape's body more often.
  [[nodiscard]] bool is_beyond_best(const Shape& shape) const {
    return shape.abreast == best_->shape.abreast && shape.lanes == best_->shape.lanes &&
           shape.trips == best_->shape.trips && copies(shape) > best_->copies;
  }

  /// Down to a number of copies that fits, and then either way for as long as it pays.
  void climb_copies(Shape shape) {
    Shape single = shape;
    single.copies = single.copy_axis = 0;
    if (const auto tried = known_.cycles.find(single); tried != known_.cycles.end() && tried->second == never) return;
    const int choices = static_cast<int>(choices_.copies[shape.copy_axis].size());
    shape.copies = std::min(shape.copies, choices - 1);
    while (shape.copies > 0 && cycles_of(shape) == never) shape.copies = shape.copies * 2 / 3;
    for (const int direction : {1, -1}) {
      int64_t least = cycles_of(shape);
      Shape next = shape;
      for (int misses = 0; misses < most_misses && least < never && !is_done();) {
        next.copies += direction;
        if (next.copies < 0 || next.copies == choices) break;
        if (direction > 0 && least > far_worse * best_->cycles && is_beyond_best(next)) break;
        const int64_t cycles = cycles_of(next);
        const bool gains = cycles < least && least - cycles >= (cycles - best_->cycles) / most_gains_to_best;
        misses = gains ? 0 : misses + (cycles == never ? 2 : 1);
        least = std::min(least, cycles);
      }
    }
  }

  /// The arrangement that may do where this one failed.
  [[nodiscard]] Arrangement fallback(Arrangement failed, Cause cause) const {
    // Tiles that share a word can only go into different launches, and a chain has room for few windows in a row.
    if (cause == Cause::Stores && failed != Arrangement::Interleaved) return Arrangement::Spread;
    const bool is_crowded = cause == Cause::Length && candidates_.has_chains() && failed == Arrangement::Adjacent;
    return is_crowded ? Arrangement::InOneWindow : failed;
  }

  [[nodiscard]] static bool has_body_of(const Shape& shape, const Shape& other) {
    return other.lanes == shape.lanes && other.trips == shape.trips && other.abreast == shape.abreast &&
           (other.copies == 0 || other.copy_axis == shape.copy_axis);
  }

  /// Whether it has the best shape's body too often.
  [[nodiscard]] bool outgrows_alus(const Shape& shape) const {
    const auto alus = std::ranges::count(best_->block.instructions, Kind::Alu, &Instruction::kind);
    return shape.lanes == best_->shape.lanes && shape.trips == best_->shape.trips &&
           100 * alus * copies(shape) / best_->copies > most_alus_percent * columns * candidates_.rows();
  }

  /// Whether an easier shape with the same body did not fit the rows, or many others with it. Finding that out takes
  /// more steps than anything else.
  [[nodiscard]] bool is_hopeless(const Shape& shape) const {
    const auto bytes = [&](const Shape& one) { return choices_.region_bytes[one.region_bytes]; };
    const auto has_same_body = [&](const Shape& other) { return has_body_of(shape, other); };
    if (best_ && best_->copies > 1 && has_same_body(best_->shape) && outgrows_alus(shape)) return true;
    int failures = 0;
    for (const Shape& failed : known_.crowded) {
      // Just one or two more copies may fit where fewer did not, since they share their rows and windows differently.
      const bool has_as_many = copies(shape) == copies(failed) || 2 * copies(shape) >= 3 * copies(failed);
      if (!has_same_body(failed) || failed.chip_axis != shape.chip_axis || !has_as_many ||
          (failed.overlap != no_prefetch && failed.overlap != shape.overlap)) {
        continue;
      }
      if (failed.arrangement == shape.arrangement && bytes(failed) <= bytes(shape)) return true;
      ++failures;
    }
    const bool has_fitted = best_ && has_same_body(best_->shape) && copies(shape) <= best_->copies;
    return failures >= most_failures && !has_fitted;
  }

  int64_t cycles_of(Shape shape) {
    if (shape.copies == 0) shape.copy_axis = 0;
    if (shape.copies == 0 && shape.arranged() != Arrangement::Spread) shape.arrangement = 0;
    const auto [entry, added] = known_.cycles.try_emplace(shape, never);
    if (!added) return entry->second;
    const bool is_tried = !is_hopeless(shape);
    try {
      if (!is_tried) throw Unmappable{Cause::Length};
      entry->second = candidates_.compete(shape, best_);
    } catch (const Unmappable& failure) {
      if (is_tried && failure.cause == Cause::Length) known_.crowded.push_back(shape);
      if (failure.cause == Cause::Stores || (failure.cause != Cause::Lanes && failure_.cause != Cause::Window)) {
        failure_ = failure;
      }
      shape.arrangement = static_cast<int>(fallback(shape.arranged(), failure.cause));
      entry->second = cycles_of(shape);
    }
    return entry->second;
  }

  Candidates candidates_;
  const Choices& choices_;
  const Options& options_;
  int64_t good_enough_;
  int64_t resident_bytes_;  ///< Of the largest such input, on each chip.
  Trials known_;
  std::optional<Mapping> best_;

  Unmappable failure_{Cause::Form};  ///< The most telling so far.

  int64_t first_step_ = 0;  ///< The budget leaves out what it took to find any mapping.
  int64_t most_steps_ = 0;
  bool is_quick_ = false;
};

}  // namespace

Mapping map_node(const Node& node, const Options& options) {
  constexpr int64_t most_expressions_per_row = 64;  // Past this, no search is needed to refuse it.
  if (std::ssize(postorder(expressions(node))) > most_expressions_per_row * options.depth)
    throw Unmappable{Cause::Length};
  Search search(node, options, options.has_operations_of_2025());
  const bool may_do_without = search.has_word_products();
  try {
    return std::move(search).start();
  } catch (const Unmappable& failure) {
    // The selector may lack an operation of a factor. Without word products a block is only longer.
    if (!may_do_without || failure.cause != Cause::Form) throw;
    return Search(node, options, false).start();
  }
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
    mapping = Search(mapping.node, options, mapping.shape.has_word_products)
                  .refine(mapping, std::min(share, most_refining_steps));
  }
}

std::optional<Mapping> within_share(const Mapping& mapping, const Fit& fit, const Share& share, bool searches,
                                    const Options& options) {
  return Search(mapping.node, options, mapping.shape.has_word_products)
      .confine(mapping, fit, share, searches ? most_steps_of_a_phase : 0);
}

}  // namespace kc::imax::kernel
