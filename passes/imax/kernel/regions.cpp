#include "passes/imax/kernel/regions.h"

#include <algorithm>
#include <bit>
#include <set>

#include "ir/footprint.h"
#include "ir/imax/cycles.h"

namespace kc::imax::kernel {
namespace {

using Cause = Unmappable::Cause;

/// Past this many launches, regions that move against each other are not checked one by one, but refused.
constexpr int64_t most_checked_launches = 4096;

Span whole(const Axis& axis) { return {integer(0), integer(axis.extent - 1)}; }

/// Accesses that will share a region.
struct Group {
  Span span;  ///< In elements.
  int64_t elements = 0;
  int64_t sample = 0;  ///< Where it starts in a launch halfway.
  int ports = 0;
  std::vector<int> members;
};

Group joined(const Group& a, const Group& b) {
  const Span span{simplify(minimum(a.span.first, b.span.first)), simplify(maximum(a.span.last, b.span.last))};
  Group group{span, span.max_extent(), a.sample, a.ports + b.ports, a.members};
  group.members.insert(group.members.end(), b.members.begin(), b.members.end());
  return group;
}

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

class RegionFinder {
 public:
  RegionFinder(const Nest& nest, int64_t preferred_bytes, const Options& options)
      : nest_(nest),
        preferred_bytes_(preferred_bytes),
        options_(options),
        halfway_(variables_at(nest.launches, nest.launches.count() / 2, nest.launches.chip.extent / 2)) {
    for (const Axis& digit : nest.digits) tile_[digit.index] = whole(digit);
    tile_[nest.lane.index] = whole(nest.lane);
    for (const Accumulator& one : nest.body.accumulators) {
      tile_[one.total] = {integer(one.total->range.lo), integer(one.total->range.hi)};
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

  void add_access(Groups& groups, const TensorRef& tensor, const Expr& offset, int width, int ports, int member) {
    auto entry = std::ranges::find(groups, tensor, &Groups::value_type::first);
    if (entry == groups.end()) entry = groups.insert(entry, {tensor, {}});
    // Most accesses differ from another only by a constant.
    Linear form = linear_form(offset);
    const int64_t shift = std::exchange(form.offset, 0);
    const auto [known, added] = spans_.try_emplace(to_expr(form));
    if (added) {
      known->second.span = span_of(known->first, tile_);
      known->second.elements = known->second.span.max_extent();
    }
    const Span span{simplify(known->second.span.first + shift),
                    simplify(known->second.span.last + (shift + width - 1))};
    entry->second.push_back(
        {span, known->second.elements + width - 1, evaluate(span.first, halfway_), ports, {member}});
  }

  /// Joins each group with the next, in order of address, where `belong_together` says so.
  template <class Rule>
  static std::vector<Group> cluster(std::vector<Group> groups, Rule belong_together) {
    std::ranges::sort(groups, {}, [](const Group& group) { return std::pair(group.sample, group.members[0]); });
    std::vector<Group> clusters;
    for (Group& group : groups) {
      Group both = clusters.empty() ? Group{} : joined(clusters.back(), group);
      if (!clusters.empty() && belong_together(clusters.back(), group, both)) {
        clusters.back() = std::move(both);
      } else {
        clusters.push_back(std::move(group));
      }
    }
    return clusters;
  }

  Region region_of(const TensorRef& tensor, const Group& group) const {
    const int element = bytes_of(tensor->element);
    const Expr first = simplify(group.span.first * element);
    const int64_t size = round_up(tensor->bytes(), 4);
    const auto slack = static_cast<int64_t>(simplify(first % 4)->range.hi);
    const int64_t bytes = std::min(round_up(std::min(group.elements, size) * element + slack, 4), size);
    if (bytes > options_.lmm_bytes) throw Unmappable{Cause::Window, tensor};
    return {tensor, simplify(clamp(first / 4 * 4, 0, size - bytes)), bytes};
  }

  bool covers(const Group& group, const Region& region) const {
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
    for (const auto& [atom, factor] : form.terms) {
      const auto moves = [&atom = atom](const auto& entry) { return depends_on(atom, entry.first); };
      if (tile_.contains(atom)) {
        counts.emplace(std::abs(factor), atom->range.hi + 1);
      } else if (std::ranges::any_of(tile_, moves)) {
        return false;
      }
    }
    return group.elements * bytes_of(first.tensor->element) == region.bytes && is_dense(counts, starts, group.elements);
  }

  void add_stores() {
    Groups groups;
    const std::vector<Store>& stores = nest_.body.stores;
    for (int i = 0; i < std::ssize(stores); ++i) {
      const int ports = stores[i].bytes() == 2 && nest_.lane.extent == 1 ? 2 : 1;
      add_access(groups, stores[i].tensor, stores[i].offset, stores[i].next ? 2 : 1, ports, i);
    }
    regions_.of_store.resize(stores.size());
    for (auto& [tensor, accesses] : groups) {
      const int element = bytes_of(tensor->element);
      const auto overlap = [](const Group& a, const Group& b, const Group& both) {
        return both.elements < a.elements + b.elements;
      };
      const auto adjoin = [&](const Group& a, const Group& b, const Group& both) {
        // A copy with several results could not hold them all until the next copy is done.
        const bool are_ready = nest_.stores_per_copy == 1 || nest_.copy_of(a.members[0]) == nest_.copy_of(b.members[0]);
        return are_ready && both.elements == a.elements + b.elements && both.ports <= columns &&
               both.elements * element <= preferred_bytes_;
      };
      for (const Group& group : cluster(cluster(std::move(accesses), overlap), adjoin)) {
        if (group.ports > columns) throw Unmappable{Cause::Stores};
        for (const int member : group.members) regions_.of_store[member] = std::ssize(regions_.all);
        Region& region = regions_.all.emplace_back(region_of(tensor, group));
        region.written = true;
        region.has_gaps = !covers(group, region);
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
      const auto mostly_overlap = [&](const Group& a, const Group& b, const Group& both) {
        return 4 * both.elements <= 5 * std::max(a.elements, b.elements) &&
               both.elements * element <= options_.lmm_bytes;
      };
      const auto saves_cycles = [&](const Group& a, const Group& b, const Group& both) {
        const auto cycles = [&](const Group& group) { return transfer_cycles(group.elements * element, false); };
        return both.elements <= preferred_bytes_ / element && cycles(both) < cycles(a) + cycles(b);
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
    const auto moves_alike = [&](const Region& region) {
      const Linear form = linear_form(region.top);
      const Region& first = *std::ranges::find(regions, region.tensor, &Region::tensor);
      return form.terms == linear_form(first.top).terms &&
             std::ranges::all_of(form.terms, [](const auto& term) { return term.first->op == Op::Var; });
    };
    const int64_t count = std::ranges::all_of(regions, moves_alike) ? 1 : launches.count();
    if (count > most_checked_launches) throw Unmappable{Cause::Stores};
    for (int64_t launch = 0; launch < count; ++launch) {
      std::vector<std::tuple<const Tensor*, int64_t, int64_t>> places;
      for (int chip = 0; chip < launches.chip.extent; ++chip) {
        const auto variables = variables_at(launches, launch, chip);
        for (const Region& region : regions)
          places.emplace_back(region.tensor.get(), evaluate(region.top, variables), region.bytes);
      }
      std::ranges::sort(places);
      const auto meet = [](const auto& a, const auto& b) {
        return get<0>(a) == get<0>(b) && get<1>(a) + get<2>(a) > get<1>(b);
      };
      if (std::ranges::adjacent_find(places, meet) != places.end()) throw Unmappable{Cause::Stores};
    }
  }

  const Nest& nest_;
  int64_t preferred_bytes_;
  const Options& options_;
  std::unordered_map<Expr, int64_t> halfway_;
  Tile tile_;
  std::unordered_map<Expr, Group> spans_;
  Regions regions_;
};

}  // namespace

Invariants::Invariants(const Nest& nest) {
  for (const Axis& digit : nest.digits) known_[digit.index] = false;
  for (const Accumulator& accumulator : nest.body.accumulators) known_[accumulator.total] = false;
  known_[nest.lane.index] = false;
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

bool drain_late(std::vector<Region>& regions, Launches& launches, const Options& options) {
  if (launches.count() == 1 || launches.count() > most_checked_launches) return false;
  std::vector<std::unordered_map<Expr, int64_t>> variables(launches.count());
  for (int64_t launch = 0; launch < launches.count(); ++launch) variables[launch] = variables_at(launches, launch, 0);
  // An LMM's index is the address modulo its partition. What stays apart in the smallest does so in the larger ones.
  const auto stays_apart = [&](const Region& region) {
    const auto partition = std::max<int64_t>(options.lmm_bytes / columns, std::bit_ceil<uint64_t>(2 * region.bytes));
    const Linear top = linear_form(region.top);
    const auto is_variable = [](const auto& term) { return term.first->op == Op::Var; };
    if (region.has_gaps || partition > options.lmm_bytes || !std::ranges::all_of(top.terms, is_variable)) return false;
    for (size_t launch = 1; launch < variables.size(); ++launch) {
      const int64_t step = evaluate(region.top, variables[launch]) - evaluate(region.top, variables[launch - 1]);
      const auto apart = static_cast<int64_t>(floor_mod(step, partition));
      if (std::min(apart, partition - apart) < region.bytes) return false;
    }
    return true;
  };
  ExprMap last;
  for (Region& region : regions) {
    if (!region.written || !stays_apart(region)) continue;
    if (last.empty()) last = launches.add_last_launch();
    region.last_top = substitute(region.top, last);
  }
  return !last.empty();
}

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
  if (node_.trip) spans[node_.trip->index] = whole(*node_.trip);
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

void TileFitter::fit(std::vector<Cut>& cuts, int lanes, int64_t bytes) {
  std::vector<int64_t> tile(cuts.size(), 1), allowed;
  // What is large whatever the tile has the partition that it needs.
  for (const Pattern& pattern : patterns_) {
    const int64_t least = bytes_touched(pattern, tile);
    allowed.push_back(least <= bytes ? bytes : static_cast<int64_t>(std::bit_ceil<uint64_t>(least)));
  }
  for (int axis = std::ssize(cuts) - 1; axis >= 0; --axis) {
    const auto fits = [&](int64_t points) {
      tile[axis] = points;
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
    tile[axis] = best;
    cuts[axis].most = best == share ? extent : best;
  }
}

int64_t evaluate(const Expr& index, const std::unordered_map<Expr, int64_t>& values) {
  if (!is_lanewise(index->op)) {
    const auto found = values.find(index);
    return found == values.end() ? static_cast<int64_t>(index->range.lo) : found->second;
  }
  std::array<Bits, 3> args{};
  for (size_t i = 0; i < index->args.size(); ++i) args[i] = evaluate(index[i], values);
  return apply(index->op, index->type.scalar, index->args.back()->type.scalar,
               std::span<const Bits>(args.data(), index->args.size()));
}

std::unordered_map<Expr, int64_t> variables_at(const Launches& launches, int64_t launch, int chip) {
  std::unordered_map<Expr, int64_t> values{{launches.chip.index, chip}};
  for (auto loop = launches.loops.rbegin(); loop != launches.loops.rend(); launch /= loop++->extent) {
    values[loop->index] = launch % loop->extent;
  }
  for (const Origin& origin : launches.origins) values[origin.variable] = evaluate(origin.value, values);
  return values;
}

}  // namespace kc::imax::kernel
