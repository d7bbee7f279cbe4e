#include "passes/imax/kernel/nest.h"

#include <algorithm>
#include <numeric>

#include "ir/footprint.h"
#include "ir/linear.h"
#include "passes/imax/kernel/reductions.h"

namespace kc::imax::kernel {
namespace {

using Cause = Unmappable::Cause;

/// A sum this short is cheaper as a chain than in a self-loop.
constexpr int64_t always_chained = 4;

/// How far an offset moves, on average, for each step along the axis.
double stride(const Expr& offset, const Axis& axis) {
  const Span span = span_of(offset, {{axis.index, {integer(0), integer(axis.extent - 1)}}});
  return static_cast<double>(span.max_extent() - 1) / static_cast<double>(axis.extent - 1);
}

size_t count_digits(const std::vector<Expr>& roots) {
  return std::ranges::count_if(postorder(roots), [](const Expr& e) { return e->op == Op::Div || e->op == Op::Mod; });
}

void join_axes(FlatNode& node) {
  for (int i = std::ssize(node.axes) - 2; i >= 0; --i) {
    const Axis outer = node.axes[i], inner = node.axes[i + 1];
    const Axis joined = make_axis(outer.index->name + inner.index->name, outer.extent * inner.extent);
    const std::vector<Expr> before = node.body.expressions();
    const std::vector<Expr> after =
        simplify(before, {{outer.index, joined.index / inner.extent}, {inner.index, joined.index % inner.extent}});
    if (count_digits(after) > count_digits(before)) continue;
    node.body = node.body.with_expressions(after);
    node.axes[i] = joined;
    node.axes.erase(node.axes.begin() + i + 1);
  }
}

void pair_stores(std::vector<Store>& stores) {
  for (size_t i = 0; i < stores.size(); ++i) {
    if (stores[i].bytes() != 4 || as_integer(simplify(stores[i].offset % 2)) != 0) continue;
    const Expr following = simplify(stores[i].offset + 1);
    const auto partner = std::ranges::find_if(
        stores, [&](const Store& other) { return other.tensor == stores[i].tensor && other.offset == following; });
    if (partner == stores.end()) continue;
    stores[i].next = partner->value;
    if (partner - stores.begin() < i) --i;
    stores.erase(partner);
  }
}

/// A carry that adds a term to its state, as the running total of a self-loop.
Accumulator running_sum(const Carry& carry) {
  const Expr& next = carry.next;
  if (next->op != Op::Add || carry.initial->op != Op::Const || std::ranges::count(next->args, carry.state) != 1) {
    throw Unmappable{Cause::Form};
  }
  return {variable("total", next->type, next->range), Op::Add, next[next[0] == carry.state ? 1 : 0],
          static_cast<Bits>(carry.initial->data[0])};
}

bool suits_self_loop(const Expr& reduction) {
  switch (reduction_of(reduction)) {
    case Reduction::Sum:
    case Reduction::All:
    case Reduction::Any: return true;
    case Reduction::Prod: return is_float(reduction->type.scalar);
    case Reduction::Min:
    case Reduction::Max: return reduction->range.within({0, 255});
    default: return false;
  }
}

Accumulator accumulate(const Expr& reduction, const Axis& trip, int longest_chain) {
  const Terms terms(reduction);
  const Op op = combiner(reduction_of(reduction));
  std::vector<Expr> links(ceil_div(terms.count(), trip.extent));
  for (int64_t i = 0; i < std::ssize(links); ++i) links[i] = terms.at(trip.index + i * trip.extent);
  const Expr chain = combine(op, links, std::min<int64_t>(columns, ceil_div(std::ssize(links), longest_chain)));
  const bool is_extreme = op == Op::Min || op == Op::Max;
  if (is_extreme && !chain->range.within({0, 255})) throw Unmappable{Cause::Form};
  // Every iteration stores, so what follows also sees the totals on the way.
  const Range whole = reduction->range;
  const Range partial = op == Op::Add ? Range{std::min<Wide>(whole.lo, 0), std::max<Wide>(whole.hi, 0)}
                        : is_extreme  ? Range{0, std::min<Wide>(255, full_range(chain->type.scalar).hi)}
                                      : full_range(chain->type.scalar);
  return {variable("total", reduction->type, partial), op, chain,
          is_extreme ? (op == Op::Min ? 255U : 0U) : identity(reduction_of(reduction), reduction->type.scalar)};
}

/// Every tile of an axis starts on a multiple of this, so that its windows are whole words.
int64_t word_granule(const FlatNode& node, const Axis& axis) {
  int64_t granule = 1;
  for (const Store& store : node.body.stores) {
    const int64_t step = linear_form(store.offset).coefficient(axis.index) * bytes_of(store.tensor->element);
    granule = std::max(granule, 4 / std::gcd<int64_t>(step, 4));
  }
  return axis.extent % granule == 0 ? granule : 1;
}

/// The fewest parts, from `least` on, that divide the extent, if a third more will do.
int64_t even_parts(int64_t extent, int64_t least) {
  for (int64_t parts = least; parts <= least + std::min<int64_t>(least / 3, 64); ++parts) {
    if (extent % parts == 0) return parts;
  }
  return least;
}

/// Where one axis stands in the nest, in granules.
class AxisCutter {
 public:
  AxisCutter(Launches& launches, std::string name) : launches_(launches), name_(std::move(name)) {}

  void cut_adjacent(int64_t extent, const Cut& cut) {
    const int64_t parts = int64_t{cut.chips} * cut.copies;
    if (parts > extent) throw Unmappable{Cause::Form};
    const int64_t least = ceil_div(extent, parts * cut.most);
    const int64_t launches = extent % parts == 0 ? even_parts(extent / parts, least) : std::max<int64_t>(least, 2);
    tile = ceil_div(extent, launches * parts);
    if (parts * tile > extent) throw Unmappable{Cause::Form};
    add_loop(extent, parts * tile);
    if (cut.chips > 1) add_level(launches_.chip, parts * tile, cut.copies * tile);
    for (int copy = 0; copy < cut.copies; ++copy) copy_offsets.push_back(copy * tile);
  }

  void cut_spread(int64_t extent, const Cut& cut) {
    const int64_t chip_share = ceil_div(extent, cut.chips), copy_share = ceil_div(chip_share, cut.copies);
    tile = ceil_div(copy_share, even_parts(copy_share, std::max<int64_t>(2, ceil_div(copy_share, cut.most))));
    add_loop(copy_share, tile);
    if (cut.chips > 1) add_level(launches_.chip, extent, chip_share);
    for (int copy = 0; copy < cut.copies; ++copy) {
      copy_offsets.push_back(std::min(copy * copy_share, chip_share - copy_share));
    }
  }

  int64_t tile = 1;
  Expr origin = integer(0);
  std::vector<int64_t> copy_offsets;

 private:
  void add_loop(int64_t whole, int64_t part) {
    if (part >= whole) return;
    launches_.loops.push_back(make_axis(name_ + "_tile", ceil_div(whole, part)));
    add_level(launches_.loops.back(), whole, part);
  }

  /// The last part moves back, to end where the whole does.
  void add_level(const Axis& counter, int64_t whole, int64_t part) {
    if (counter.extent * part == whole) {
      origin = origin + counter.index * part;
    } else if (whole > part) {
      const int64_t unit = std::gcd(part, whole - part), last = (whole - part) / unit;
      const Expr start = index_variable(name_ + "_start", last + 1);
      launches_.origins.push_back({start, simplify(minimum(counter.index * (part / unit), integer(last)))});
      origin = origin + start * unit;
    }
  }

  Launches& launches_;
  std::string name_;
};

void append_copy(Body& all, Body one, ExprMap point) {
  for (Accumulator& accumulator : one.accumulators) {
    const Expr total = accumulator.total;
    point[total] = accumulator.total = variable("total", total->type, total->range);
  }
  one = one.with_expressions(simplify(one.expressions(), point));
  all.stores.insert(all.stores.end(), one.stores.begin(), one.stores.end());
  all.accumulators.insert(all.accumulators.end(), one.accumulators.begin(), one.accumulators.end());
}

}  // namespace

std::vector<Expr> Body::expressions() const {
  std::vector<Expr> all;
  for (const Store& store : stores) {
    all.insert(all.end(), {store.offset, store.value});
    if (store.next) all.push_back(store.next);
  }
  for (const Accumulator& accumulator : accumulators) all.push_back(accumulator.term);
  return all;
}

Body Body::with_expressions(const std::vector<Expr>& replacements) const {
  Body result = *this;
  auto next = replacements.begin();
  for (Store& store : result.stores) {
    store.offset = *next++;
    store.value = *next++;
    if (store.next) store.next = *next++;
  }
  for (Accumulator& accumulator : result.accumulators) accumulator.term = *next++;
  return result;
}

std::vector<Expr> with_loads_inside(const std::vector<Expr>& roots) {
  return rewrite(roots, [](const Expr& old, const std::vector<Expr>& args) {
    if (!old->tensor) return Expr();
    const Expr offset = simplify(old->op == Op::Read ? flat_offset(*old->tensor, args) : args[0]);
    const int64_t last = old->tensor->elements() - 1;
    return load(old->tensor, old->type,
                tight_range(offset).within({0, last}) ? offset : simplify(clamp(offset, 0, last)));
  });
}

FlatNode flatten(const Node& node) {
  FlatNode flat;
  for (const Write& write : node.writes) {
    if (write.accumulate) throw Unmappable{Cause::Form};
    flat.body.stores.push_back({write.tensor, flat_offset(*write.tensor, write.indices), write.value});
  }
  ExprMap totals;
  for (const Carry& carry : node.carries) {
    totals[carry.next] = flat.body.accumulators.emplace_back(running_sum(carry)).total;
  }
  const auto as_load = [](const Expr& old, const std::vector<Expr>& args) {
    return old->op == Op::Read ? load(old->tensor, old->type, flat_offset(*old->tensor, args)) : Expr();
  };
  const std::vector<Expr> roots = simplify(rewrite(substitute(flat.body.expressions(), totals), as_load));
  flat.body = flat.body.with_expressions(roots);
  for (const Carry& carry : node.carries) {
    const auto reads_state = [&](const Expr& root) { return depends_on(root, carry.state); };
    const auto is_chained = [&](const Accumulator& one) { return depends_on(one.term, totals.at(carry.next)); };
    if (std::ranges::any_of(roots, reads_state) || std::ranges::any_of(flat.body.accumulators, is_chained)) {
      throw Unmappable{Cause::Form};
    }
  }
  for (const Axis& axis : node.axes) {
    if (axis.kind == AxisKind::Sequential) {
      flat.trip = axis;
    } else if (axis.extent > 1) {
      flat.axes.push_back(axis);
    }
  }
  std::ranges::sort(flat.axes, {}, [&](const Axis& axis) { return std::pair(-stride(roots[0], axis), axis.index); });
  join_axes(flat);
  pair_stores(flat.body.stores);
  return flat;
}

int64_t longest_reduction(const FlatNode& node) {
  int64_t longest = 0;
  for (const Expr& reduction : outer_reductions(node.body.expressions())) {
    if (!node.trip && suits_self_loop(reduction)) longest = std::max(longest, Terms(reduction).count());
  }
  return longest;
}

FlatNode chain_reductions(const FlatNode& node, int64_t trips, int depth) {
  const int longest_chain = std::max(depth - 8, depth / 2);
  FlatNode result = node;
  if (trips > 1) result.trip = make_axis("trip", trips, AxisKind::Sequential);
  ExprMap totals;
  double terms = 0;
  for (const Expr& reduction : outer_reductions(node.body.expressions())) {
    const int64_t count = Terms(reduction).count();
    const bool loops = trips > 1 && suits_self_loop(reduction) && count > std::min(always_chained, trips - 1);
    terms += unrolled_terms(reduction) / static_cast<double>(loops ? std::min(trips, count) : 1);
    if (terms > columns * depth) throw Unmappable{Cause::Length};
    if (!loops) continue;
    result.body.accumulators.push_back(accumulate(reduction, *result.trip, longest_chain));
    totals[reduction] = result.body.accumulators.back().total;
  }
  // A total is only complete after the loop, so a term that needs one writes it out.
  std::vector<Expr> roots = result.body.expressions();
  const auto first_term = roots.end() - std::ssize(result.body.accumulators);
  std::ranges::copy(substitute(std::vector(roots.begin(), first_term), totals), roots.begin());
  result.body = result.body.with_expressions(with_loads_inside(unroll_reductions(roots, longest_chain)));
  // C sets all the totals in the inner loop's one initialiser.
  const auto& accumulators = result.body.accumulators;
  if (std::ranges::adjacent_find(accumulators, std::not_equal_to(), &Accumulator::initial) != accumulators.end()) {
    throw Unmappable{Cause::Form};
  }
  return result;
}

Nest make_nest(const FlatNode& node, const std::vector<Cut>& cuts, int lanes, bool spread) {
  int chips = 1;
  for (const Cut& cut : cuts) chips *= cut.chips;
  Nest nest{.launches = {.chip = make_axis("CHIP", chips)}, .lane = make_axis("lane", lanes)};
  std::vector<ExprMap> points(1);
  for (size_t i = 0; i < cuts.size(); ++i) {
    const Axis& axis = node.axes[i];
    const int64_t step = i + 1 == cuts.size() ? lanes : 1;
    if (axis.extent % step != 0) throw Unmappable{Cause::Lanes};
    const int64_t word = word_granule(node, axis);
    const int64_t granule = std::max(step, cuts[i].most >= word ? word : 1);
    const Cut cut{cuts[i].chips, cuts[i].copies, std::max<int64_t>(1, cuts[i].most / granule)};
    AxisCutter cutter(nest.launches, axis.index->name);
    spread&& cut.chips* cut.copies > 1 ? cutter.cut_spread(axis.extent / granule, cut)
                                       : cutter.cut_adjacent(axis.extent / granule, cut);
    Expr index = cutter.origin * granule + (step > 1 ? nest.lane.index : integer(0));
    if (const int64_t count = cutter.tile * granule / step; count > 1) {
      index = index + nest.digits.emplace_back(make_axis(axis.index->name, count)).index * step;
    }
    for (const ExprMap& point : std::exchange(points, {})) {
      for (const int64_t offset : cutter.copy_offsets) {
        points.emplace_back(point)[axis.index] = simplify(index + offset * granule);
      }
    }
  }
  nest.stores_per_copy = static_cast<int>(node.body.stores.size());
  if (node.trip) nest.digits.push_back(*node.trip);
  for (const ExprMap& point : points) append_copy(nest.body, node.body, point);
  return nest;
}

}  // namespace kc::imax::kernel
