#include "passes/imax/kernel/nest.h"

#include <algorithm>
#include <numeric>

#include "ir/footprint.h"
#include "ir/linear.h"
#include "passes/rewrite/flat_reads.h"

namespace kc::imax::kernel {
namespace {

using Cause = Unmappable::Cause;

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

/// Every tile of an axis starts on a multiple of this, so that its windows are whole words.
int64_t word_granule(const FlatNode& node, const Axis& axis) {
  int64_t granule = 1;
  for (const Store& store : node.body.stores) {
    const int64_t step = linear_form(store.offset).coefficient(axis.index) * bytes_of(store.tensor->element);
    granule = std::max(granule, 4 / std::gcd<int64_t>(step, 4));
  }
  return axis.extent % granule == 0 ? granule : 1;
}

/// Where one axis stands in the nest, in granules. A tile is a multiple of `unit` of them.
class AxisCutter {
 public:
  AxisCutter(Launches& launches, std::string name, int64_t unit)
      : launches_(launches), name_(std::move(name)), unit_(unit) {}

  void cut_adjacent(int64_t extent, const Cut& cut) {
    const int64_t parts = int64_t{cut.chips} * cut.copies;
    if (parts > extent) throw Unmappable{Cause::Form};
    const int64_t least = ceil_div(extent, parts * cut.most);
    const int64_t launches =
        extent % (parts * unit_) == 0 ? even_parts(extent / parts, least) : std::max<int64_t>(least, 2);
    tile = round_up(ceil_div(extent, launches * parts), unit_);
    if (parts * tile > extent) throw Unmappable{Cause::Form};
    add_loop(extent, parts * tile);
    if (cut.chips > 1) add_level(launches_.chip, parts * tile, cut.copies * tile);
    for (int copy = 0; copy < cut.copies; ++copy) copy_offsets.push_back(copy * tile);
  }

  void cut_spread(int64_t extent, const Cut& cut) {
    const int64_t chip_share = ceil_div(extent, cut.chips), copy_share = ceil_div(chip_share, cut.copies);
    tile = ceil_div(copy_share, even_parts(copy_share, std::max<int64_t>(2, ceil_div(copy_share, cut.most))));
    tile = round_up(tile, unit_);
    if (tile > copy_share) throw Unmappable{Cause::Form};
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
      const int64_t grain = std::gcd(part, whole - part), last = (whole - part) / grain;
      const Expr start = index_variable(name_ + "_start", last + 1);
      launches_.origins.push_back({start, simplify(minimum(counter.index * (part / grain), integer(last)))});
      origin = origin + start * grain;
    }
  }

  Launches& launches_;
  std::string name_;
  int64_t unit_;
};

/// Adds the loops of an axis, each of whose iterations takes `lanes` points. Returns its index in each copy.
std::vector<Expr> add_axis(Nest& nest, const FlatNode& node, const Axis& axis, const Cut& given, int64_t lanes,
                           Arrangement arrangement) {
  const bool is_odd = axis.extent % lanes != 0, is_shared = given.chips > 1 || given.copies > 1;
  if (is_odd && lanes > 2) throw Unmappable{Cause::Lanes};
  const auto add_digit = [&](int64_t count) {
    return count > 1 ? nest.digits.emplace_back(make_axis(axis.index->name, count)).index : integer(0);
  };
  if (is_odd && !is_shared && given.most >= axis.extent) {
    nest.odd_pairs = simplify(minimum(add_digit(ceil_div(axis.extent, lanes)) * lanes, integer(axis.extent - lanes)));
    return {nest.odd_pairs + nest.lane.index};
  }
  const int64_t word = word_granule(node, axis);
  const int64_t granule = is_odd ? 1 : std::max(lanes, given.most >= word ? word : 1);
  const Cut cut{given.chips, given.copies, std::max<int64_t>(1, given.most / granule)};
  AxisCutter cutter(nest.launches, axis.index->name, is_odd ? lanes : 1);
  if (arrangement == Arrangement::Spread && is_shared) {
    cutter.cut_spread(axis.extent / granule, cut);
  } else {
    cutter.cut_adjacent(axis.extent / granule, cut);
  }
  const bool take_turns = arrangement == Arrangement::Interleaved;
  const Expr first = cutter.origin * granule + (lanes > 1 ? nest.lane.index : integer(0)) +
                     add_digit(cutter.tile * granule / lanes) * (take_turns ? cut.copies * lanes : lanes);
  std::vector<Expr> indices(cut.copies);
  for (int copy = 0; copy < cut.copies; ++copy) {
    indices[copy] = simplify(first + (take_turns ? copy * lanes : cutter.copy_offsets[copy] * granule));
  }
  return indices;
}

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
    all.insert(all.end(), store.conditions.begin(), store.conditions.end());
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
    for (Expr& condition : store.conditions) condition = *next++;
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

std::optional<Accumulator> as_self_loop(const Carry& carry) {
  const Expr &next = carry.next, &initial = carry.initial;
  const auto fits_byte = [](const Expr& e) { return !is_float(e->type.scalar) && e->range.within({0, 255}); };
  const bool fits = next->op == Op::Add || next->op == Op::And || next->op == Op::Or || next->op == Op::Xor ||
                    (next->op == Op::Sub && next[0] == carry.state) ||
                    (next->op == Op::Mul && next->type == Scalar::F32) ||
                    ((next->op == Op::Min || next->op == Op::Max) && std::ranges::all_of(next->args, fits_byte));
  const bool is_given = initial->op == Op::Const ||
                        (initial->op == Op::Read && !flat_offset(*initial->tensor, initial->args)->reads_memory);
  if (!fits || !is_given || std::ranges::count(next->args, carry.state) != 1) return std::nullopt;
  const Expr& term = next[next[0] == carry.state ? 1 : 0];
  if (depends_on(term, carry.state)) return std::nullopt;
  const bool subtracts = next->op == Op::Sub;
  return Accumulator{variable("total", next->type, next->range), subtracts ? Op::Add : next->op,
                     subtracts ? -term : term, with_loads_inside({initial})[0]};
}

FlatNode flatten(const Node& node) {
  FlatNode flat;
  for (const Write& write : node.writes) {
    // Only a tally accumulates along a sequential axis.
    if (write.accumulate && std::ranges::count(node.axes, AxisKind::Sequential, &Axis::kind) == 0) {
      throw Unmappable{Cause::Form};
    }
    flat.body.stores.push_back({.tensor = write.tensor,
                                .offset = flat_offset(*write.tensor, write.indices),
                                .value = write.value,
                                .accumulates = write.accumulate});
  }
  ExprMap totals;
  for (const Carry& carry : node.carries) {
    const std::optional<Accumulator> accumulator = as_self_loop(carry);
    if (!accumulator || (carry.initial->op != Op::Const && node.axes.size() > 1)) throw Unmappable{Cause::Form};
    totals[carry.next] = flat.body.accumulators.emplace_back(*accumulator).total;
  }
  const std::vector<Expr> roots = simplify(with_flat_reads(substitute(flat.body.expressions(), totals)));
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

int64_t even_parts(int64_t extent, int64_t least) {
  for (int64_t parts = least; parts <= least + std::min<int64_t>(least / 3, 64); ++parts) {
    if (extent % parts == 0) return parts;
  }
  return least;
}

int64_t Nest::outer_count() const {
  int64_t count = 1;
  for (size_t i = 0; i + 1 < digits.size(); ++i) count *= digits[i].extent;
  return count;
}

int Nest::parts_of(const Store& store) const {
  if (lane.extent != 2) return lane.extent == 1 && store.bytes() == 2 ? 2 : 1;
  if (store.bytes() == 1) return 2;
  const Linear form = linear_form(store.offset);
  const auto is_even = [&](const auto& term) { return term.first == lane.index || term.second % 2 == 0; };
  return form.offset % 2 == 0 && std::ranges::all_of(form.terms, is_even) ? 1 : 2;
}

Nest make_nest(const FlatNode& node, const std::vector<Cut>& cuts, int lanes, Arrangement arrangement) {
  int chips = 1;
  for (const Cut& cut : cuts) chips *= cut.chips;
  Nest nest{.launches = {.chip = make_axis("CHIP", chips)}, .lane = make_axis("lane", lanes)};
  std::vector<ExprMap> points(1);
  for (size_t i = 0; i < cuts.size(); ++i) {
    const std::vector<Expr> indices = add_axis(nest, node, node.axes[i], cuts[i], i + 1 == cuts.size() ? lanes : 1,
                                               cuts[i].take_turns ? Arrangement::Interleaved : arrangement);
    for (const ExprMap& point : std::exchange(points, {})) {
      for (const Expr& index : indices) points.emplace_back(point)[node.axes[i].index] = index;
    }
  }
  nest.body.byte = node.body.byte;
  nest.stores_per_copy = static_cast<int>(node.body.stores.size());
  const Wide visits = Wide{nest.launches.count()} * chips * std::ssize(points) * product_of(extents_of(nest.digits));
  if (node.body.stores[0].accumulates && visits != product_of(extents_of(node.axes))) throw Unmappable{Cause::Form};
  if (node.trip) nest.digits.push_back(*node.trip);
  if (std::max(nest.inner_count(), nest.outer_count()) > INT32_MAX) throw Unmappable{Cause::Length};
  for (const ExprMap& point : points) append_copy(nest.body, node.body, point);
  return nest;
}

}  // namespace kc::imax::kernel
