#include "passes/imax/kernel/regions.h"

#include <algorithm>
#include <map>

#include "ir/footprint.h"
#include "ir/linear.h"
#include "machines/imax/cycles.h"
#include "passes/imax/kernel/motion.h"

namespace kc::imax::kernel {
namespace {

using Cause = Unmappable::Cause;

Span whole(const Axis& axis) { return {integer(0), integer(axis.extent - 1)}; }

/// An index with its constant kept apart, since that is all in which most accesses differ.
struct Bound {
  Expr base;
  int64_t shift = 0;
  int64_t sample = 0;  ///< Its value in a launch halfway.

  [[nodiscard]] Bound operator+(int64_t more) const { return {base, shift + more, sample + more}; }
  [[nodiscard]] Expr value() const { return base + shift; }
};

/// Accesses that will share a region. It counts in elements.
struct Group {
  Bound first;
  Bound last;
  int64_t elements = 0;  ///< In the launch where they are most.
  int ports = 0;
  std::vector<int> members;
};

/// Whether strides and a set of starts together visit each of `size` consecutive elements.
bool is_dense(std::multimap<int64_t, int64_t> counts, std::vector<int64_t> starts, int64_t size) {
  std::ranges::sort(starts);
  int64_t run = 1;
  while (run < size) {
    if (const auto digit = counts.find(run); digit != counts.end()) {
      run *= digit->second;
      counts.erase(digit);
      continue;
    }
    size_t length = 1;
    while (length < starts.size() && starts[length] == starts[length - 1] + run) ++length;
    if (length == 1 || starts.size() % length != 0) return false;
    std::vector<int64_t> heads;
    for (size_t i = 0; i < starts.size(); ++i) {
      if (i % length == 0) heads.push_back(starts[i]);
      if (starts[i] != heads.back() + static_cast<int64_t>(i % length) * run) return false;
    }
    starts = std::move(heads);
    run *= static_cast<int64_t>(length);
  }
  return true;
}

/// Whether any two of the regions meet in that launch, on any chips.
bool any_meet(const std::vector<Region>& regions, const Launches& launches, int64_t launch) {
  std::vector<std::tuple<const Tensor*, int64_t, int64_t>> places;
  for (int chip = 0; chip < launches.chip.extent; ++chip) {
    const Variables variables = launches.variables_at(launch, chip);
    for (const Region& region : regions) {
      places.emplace_back(region.tensor.get(), evaluate(region.top, variables), region.bytes);
    }
  }
  std::ranges::sort(places);
  const auto meet = [](const auto& a, const auto& b) {
    return get<0>(a) == get<0>(b) && get<1>(a) + get<2>(a) > get<1>(b);
  };
  return std::ranges::adjacent_find(places, meet) != places.end();
}

class RegionFinder {
 public:
  RegionFinder(const Nest& nest, int64_t preferred_bytes, const Options& options)
      : nest_(nest),
        preferred_bytes_(preferred_bytes),
        options_(options),
        halfway_(nest.launches.variables_at(nest.launches.count() / 2, nest.launches.chip.extent / 2)) {
    for (const Axis& digit : nest.digits) tile_[digit.index] = whole(digit);
    tile_[nest.lane.index] = whole(nest.lane);
    if (nest.body.byte) tile_[nest.body.byte->index] = whole(*nest.body.byte);
    for (const Accumulator& one : nest.body.accumulators) {
      const Scalar type = one.total->type.scalar;
      const auto values = is_float(type) ? std::nullopt : std::optional(one.total->range);
      totals_[one.total] = load(make_tensor({.element = type, .values = values}), type, integer(0));
    }
  }

  Regions run() && {
    add_stores();
    require_disjoint_stores();
    add_loads();
    return std::move(regions_);
  }

 private:
  using Groups = std::vector<std::pair<TensorRef, std::vector<Group>>>;

  [[nodiscard]] Bound bound_of(const Expr& index) const {
    Linear form = linear_form(index);
    const int64_t shift = std::exchange(form.offset, 0);
    return {to_expr(form), shift, evaluate(index, halfway_)};
  }

  /// The most elements from one bound to the other.
  int64_t extent_of(const Bound& first, const Bound& last) {
    const auto [entry, added] = extents_.try_emplace({first.base, last.base}, 1);
    if (added && first.base != last.base) entry->second = tight_range(simplify(last.base - first.base)).hi + 1;
    return entry->second + last.shift - first.shift;
  }

  void add_access(Groups& groups, const TensorRef& tensor, const Expr& offset, int width, int ports, int member) {
    auto entry = std::ranges::find(groups, tensor, &Groups::value_type::first);
    if (entry == groups.end()) entry = groups.insert(entry, {tensor, {}});
    Linear form = linear_form(offset);
    const int64_t shift = std::exchange(form.offset, 0);
    const auto [known, added] = spans_.try_emplace(form.terms);
    if (added) {
      const Span span = span_of(substitute(to_expr(form), totals_), tile_);
      known->second = {bound_of(span.first), bound_of(span.last), span.max_extent()};
    }
    const Group& like = known->second;
    entry->second.push_back(
        {like.first + shift, like.last + (shift + width - 1), like.elements + width - 1, ports, {member}});
  }

  /// The lesser or the greater.
  [[nodiscard]] Bound extreme(Op op, const Bound& a, const Bound& b) const {
    if (a.base != b.base) return bound_of(simplify(make(op, {a.value(), b.value()})));
    return (a.shift < b.shift) == (op == Op::Min) ? a : b;
  }

  /// Joins each group with the next, in order of address, where the rule allows it for that many elements in all. What
  /// it refuses, it must refuse for more.
  template <class Rule>
  std::vector<Group> cluster(std::vector<Group> groups, Rule allows) {
    std::ranges::sort(groups, {}, [](const Group& group) { return std::pair(group.first.sample, group.members[0]); });
    const auto absorb = [&](Group& a, const Group& b) {
      if (!allows(a, b, std::max(a.last.sample, b.last.sample) - a.first.sample + 1)) return false;
      const Bound first = extreme(Op::Min, a.first, b.first), last = extreme(Op::Max, a.last, b.last);
      const int64_t elements = extent_of(first, last);
      if (!allows(a, b, elements)) return false;
      a = {first, last, elements, a.ports + b.ports, std::move(a.members)};
      a.members.insert(a.members.end(), b.members.begin(), b.members.end());
      return true;
    };
    std::vector<Group> clusters;
    for (Group& group : groups) {
      if (clusters.empty() || !absorb(clusters.back(), group)) clusters.push_back(std::move(group));
    }
    return clusters;
  }

  [[nodiscard]] Region region_of(const TensorRef& tensor, const Group& group) const {
    const int element = bytes_of(tensor->element);
    Expr top = to_expr(add({}, linear_form(group.first.value()), element));
    const int64_t size = round_up(tensor->bytes(), 4);
    const auto slack = element >= 4 ? 0 : static_cast<int64_t>(simplify(top % 4)->range.hi);
    const int64_t bytes = std::min(round_up(std::min(group.elements, size) * element + slack, 4), size);
    if (bytes > options_.lmm_bytes) throw Unmappable{Cause::Window, tensor};
    if (slack > 0 || !top->range.within({0, size - bytes})) top = simplify(clamp(top / 4 * 4, 0, size - bytes));
    return {tensor, top, bytes, bytes};
  }

  /// The group over all values of the host's variables that hardly move it, so that its region stays in the LMM.
  [[nodiscard]] Group held_still(Group group, int element) const {
    if (group.first.base != group.last.base) return group;
    Linear form = linear_form(group.first.base);
    std::erase_if(form.terms, [&](const auto& term) {
      const auto& [atom, factor] = term;
      const Wide reach = factor * atom->range.hi;
      const bool is_slight = atom->op == Op::Var && halfway_.contains(atom) && factor > 0 &&
                             reach <= group.elements / 2 && (group.elements + reach) * element <= options_.lmm_bytes;
      if (is_slight) group.elements += static_cast<int64_t>(reach);
      return is_slight;
    });
    group.first.base = to_expr(form);
    return group;
  }

  /// Whether the stores write all of the region, over all iterations of the array and of those `loops` of the host.
  [[nodiscard]] bool covers(const Group& group, const Region& region, const std::vector<Axis>& loops = {}) const {
    const Store& first = nest_.body.stores[group.members[0]];
    const Linear form = linear_form(first.offset);
    std::vector<int64_t> starts;
    for (const int member : group.members) {
      const Store& store = nest_.body.stores[member];
      const Linear other = linear_form(store.offset);
      if (other.terms != form.terms) return false;
      starts.push_back(other.offset);
      if (store.next) starts.push_back(other.offset + 1);
    }
    std::multimap<int64_t, int64_t> counts;
    for (const Axis& loop : loops) counts.emplace(form.coefficient(loop.index), loop.extent);
    for (const auto& [atom, factor] : form.terms) {
      const auto moves = [&atom = atom](const auto& entry) { return depends_on(atom, entry.first); };
      if (atom == nest_.odd_pairs) {
        counts.emplace(std::abs(factor), atom->range.hi + 2);
      } else if (tile_.contains(atom)) {
        if (atom != nest_.lane.index || !nest_.odd_pairs) counts.emplace(std::abs(factor), atom->range.hi + 1);
      } else if (std::ranges::any_of(tile_, moves)) {
        return false;
      }
    }
    return group.elements * bytes_of(first.tensor->element) == region.bytes && is_dense(counts, starts, group.elements);
  }

  [[nodiscard]] Region region_with_gaps(const TensorRef& tensor, const Group& group) const {
    Region region = region_of(tensor, group);
    std::vector<Axis> loops = nest_.launches.loops;
    std::erase_if(loops, [&](const Axis& loop) { return nest_.launches.varies(region.top, loop); });
    const Store& first = nest_.body.stores[group.members[0]];
    const auto steps_plainly = [&](const Axis& loop) {
      const Linear rest =
          add(linear_form(first.offset), {{{loop.index, 1}}}, -linear_form(first.offset).coefficient(loop.index));
      return !nest_.launches.varies(to_expr(rest), loop);
    };
    if (!first.accumulates && std::ranges::all_of(loops, steps_plainly) && covers(group, region, loops)) {
      region.covering_launches = product_of(extents_of(loops));
    }
    return region;
  }

  void add_stores() {
    Groups groups;
    const std::vector<Store>& stores = nest_.body.stores;
    for (int i = 0; i < std::ssize(stores); ++i) {
      // A folded store sets the time of its whole row.
      const int ports = stores[i].accumulates ? columns : nest_.parts_of(stores[i]);
      add_access(groups, stores[i].tensor, stores[i].offset, stores[i].next ? 2 : 1, ports, i);
    }
    regions_.of_store.resize(stores.size());
    for (auto& [tensor, accesses] : groups) {
      const int element = bytes_of(tensor->element);
      const auto overlap = [](const Group& a, const Group& b, int64_t both) { return both < a.elements + b.elements; };
      const auto adjoin = [&](const Group& a, const Group& b, int64_t both) {
        // A copy with several results could not hold them all until the next copy is done.
        const bool are_ready = nest_.stores_per_copy == 1 || nest_.copy_of(a.members[0]) == nest_.copy_of(b.members[0]);
        // Results that wait for each other take slots, and so copies, which resident inputs need more than few windows.
        return are_ready && options_.resident.empty() && both <= a.elements + b.elements &&
               a.ports + b.ports <= columns && both <= preferred_bytes_ / element;
      };
      for (const Group& group : cluster(cluster(std::move(accesses), overlap), adjoin)) {
        if (group.ports > columns) throw Unmappable{Cause::Stores};
        for (const int member : group.members) regions_.of_store[member] = std::ssize(regions_.all);
        Region& region = regions_.all.emplace_back(region_of(tensor, group));
        const bool has_gaps = stores[group.members[0]].accumulates || !covers(group, region);
        if (has_gaps) region = region_with_gaps(tensor, held_still(group, element));
        region.written = true;
        region.has_gaps = has_gaps;
      }
    }
  }

  void add_loads() {
    Invariants invariants(nest_);
    std::vector<Expr> loads = find_all(nest_.body.expressions(), Op::Load);
    std::erase_if(loads, [&](const Expr& e) { return invariants.contains(e); });
    Groups groups;
    for (int i = 0; i < std::ssize(loads); ++i) add_access(groups, loads[i]->tensor, loads[i][0], 1, 1, i);
    for (auto& [tensor, accesses] : groups) {
      const int element = bytes_of(tensor->element);
      const auto mostly_overlap = [&](const Group& a, const Group& b, int64_t both) {
        return both <= options_.lmm_bytes / element && 4 * both <= 5 * std::max(a.elements, b.elements);
      };
      const auto saves_cycles = [&](const Group& a, const Group& b, int64_t both) {
        const auto cycles = [&](int64_t elements) { return transfer_cycles(elements * element, false); };
        return both <= preferred_bytes_ / element && cycles(both) < cycles(a.elements) + cycles(b.elements);
      };
      for (const Group& group : cluster(cluster(std::move(accesses), mostly_overlap), saves_cycles)) {
        for (const int member : group.members) regions_.of_load[loads[member]] = std::ssize(regions_.all);
        regions_.all.push_back(region_of(tensor, group));
      }
    }
  }

  /// A region goes back to the host whole, so it would undo the stores of another that it meets.
  void require_disjoint_stores() const {
    const std::vector<Region>& regions = regions_.all;
    const Launches& launches = nest_.launches;
    if (regions.size() == 1 && launches.chip.extent == 1) return;
    const int64_t count = move_alike(regions) ? 1 : launches.count();
    // The counter of a loop around the node could bring them together.
    const auto is_known = [&](const Region& region) { return Motion(launches).is_known(region.top); };
    if (!move_alike(regions) && !std::ranges::all_of(regions, is_known)) throw Unmappable{Cause::Stores};
    if (count > most_checked_launches) throw Unmappable{Cause::Stores};
    for (int64_t launch = 0; launch < count; ++launch) {
      if (any_meet(regions, launches, launch)) throw Unmappable{Cause::Stores};
    }
  }

  const Nest& nest_;
  int64_t preferred_bytes_;
  const Options& options_;
  Variables halfway_;
  Tile tile_;
  ExprMap totals_;  ///< As data, which is all that a span can know of them.
  std::map<decltype(Linear::terms), Group> spans_;
  std::map<std::pair<Expr, Expr>, int64_t> extents_;
  Regions regions_;
};

}  // namespace

Invariants::Invariants(const Nest& nest) {
  for (const Axis& digit : nest.digits) known_[digit.index] = false;
  for (const Accumulator& accumulator : nest.body.accumulators) known_[accumulator.total] = false;
  known_[nest.lane.index] = false;
  if (nest.body.byte) known_[nest.body.byte->index] = false;
}

bool Invariants::contains(const Expr& e) {
  if (const auto found = known_.find(e); found != known_.end()) return found->second;
  const bool is_index = !e->reads_memory && !is_float(e->type.scalar);
  const bool may_be = e->op == Op::Const || e->op == Op::Load || is_index;
  return known_[e] = may_be && std::ranges::all_of(e->args, [&](const Expr& arg) { return contains(arg); });
}

Regions find_regions(const Nest& nest, int64_t preferred_bytes, const Options& options) {
  return RegionFinder(nest, preferred_bytes, options).run();
}

bool move_alike(const std::vector<Region>& regions) {
  return std::ranges::all_of(regions, [&](const Region& region) {
    const Region& first = *std::ranges::find(regions, region.tensor, &Region::tensor);
    return is_affine(region.top) && linear_form(region.top).terms == linear_form(first.top).terms;
  });
}

}  // namespace kc::imax::kernel
