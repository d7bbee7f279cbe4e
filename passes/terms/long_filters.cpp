#include "passes/terms/long_filters.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/cost.h"
#include "passes/extents.h"

namespace kc::terms {
namespace {

constexpr int64_t least_taps = 256;
constexpr int64_t most_taps = 1 << 16;
/// The results that are summed again together: a register tile of them.
constexpr int64_t run_length = 64;
/// The stages of a longer transform leave the second-level cache, so it is taken only where the taps need it.
constexpr int64_t most_cached_points = 4096;
/// What a block takes for each point and each halving of its length, in the multiply-adds of a direct sum. It was
/// measured as 26 with AVX2, and the rest is for the results that are summed again.
constexpr double level_cost = 36;
/// The error of a convolution by three transforms of 2^n points is under n times this, times the norms of its two
/// operands: at each level, each transform adds about five roundings, for a sum, a complex product and a twiddle.
constexpr double error_per_level = 16 * 0x1p-53;
/// Half of the least distance from an f32 to its neighbours, for its size.
constexpr double half_last_place = 0x1p-25;

/// The sum of `weight(tap) * sample(i + tap)`, but for the places where `present` is false.
struct Filter {
  int64_t taps;
  Expr tap;
  Expr weight;
  Expr place;
  Expr sample;
  Expr present;
};

Axis axis_to(std::string name, const Expr& end) {
  return make_axis(std::move(name), integer(0), simplify(end), usual_value(end));
}

/// With `a - b < 0` for each `a < b` of indices, so that a tap on both sides cancels.
Expr by_differences(const Expr& condition) {
  return rewrite({condition}, [](const Expr& old, const std::vector<Expr>& args) {
    constexpr Range small{-(Wide{1} << 60), Wide{1} << 60};
    const auto is_index = [&](const Expr& e) { return e->type == Scalar::I64 && e->range.within(small); };
    return is_comparison(old->op) && std::ranges::all_of(args, is_index)
               ? make(old->op, {args[0] - args[1], integer(0)})
               : Expr();
  })[0];
}

/// Whether the index lies within a bound, with a test for each of the limits that the bound is the nearest of.
Expr is_within(const Expr& index, const Expr& bound, Op nearest) {
  if (bound->op == nearest) {
    return make(Op::And, {is_within(index, bound[0], nearest), is_within(index, bound[1], nearest)});
  }
  return nearest == Op::Min ? less(index, bound) : make(Op::Le, {bound, index});
}

/// With each index clamped, for the terms that the bounds of the sum leave out.
Expr with_safe_reads(const Expr& e) {
  return rewrite({e}, [](const Expr& old, std::vector<Expr> args) {
    if (old->op != Op::Read) return Expr();
    for (int d = 0; d < std::ssize(args); ++d) {
      args[d] = maximum(minimum(args[d], extent_of(*old->tensor, d) - 1), integer(0));
    }
    return with_args(old, std::move(args));
  })[0];
}

std::optional<Filter> filter_of(const Expr& reduction, const Axis& axis) {
  const Expr& index = reduction[0];
  const Wide lowest = reduction[1]->range.lo;
  const auto taps = static_cast<int64_t>(std::min<Wide>(reduction[2]->range.hi - lowest, most_taps + 1));
  if (reduction[1]->reads_memory || reduction[2]->reads_memory ||
      !Range{lowest, lowest + taps - 1}.within(index->range)) {
    return std::nullopt;
  }
  Expr product = reduction[3];
  Expr present = make(
      Op::And, {is_within(index, simplify(reduction[1]), Op::Max), is_within(index, simplify(reduction[2]), Op::Min)});
  if (product->op == Op::Select && !product[0]->reads_memory) {
    const int kept = as_real(product[2]) == 0 ? 1 : 2;
    if (as_real(product[3 - kept]) != 0) return std::nullopt;
    present = make(Op::And, {present, kept == 1 ? product[0] : make(Op::Not, {product[0]})});
    product = product[kept];
  }
  if (reduction_of(reduction) != Reduction::Sum || product->type != Scalar::F32 || product->op != Op::Mul ||
      product->reduces || taps < least_taps || taps > most_taps) {
    return std::nullopt;
  }
  const int moving = depends_on(product[0], axis.index) ? 0 : 1;
  const Expr& weight = product[1 - moving];
  if (depends_on(weight, axis.index) || !depends_on(weight, reduction[0])) return std::nullopt;
  const Expr tap = index_variable(reduction[0]->name, taps);
  const Expr place = axis_to(axis.index->name, end_of(axis) + (taps - 1)).index;
  const auto first = static_cast<int64_t>(lowest);
  for (const Expr& own : {tap + first, integer(first + taps - 1) - tap}) {
    const auto at_place = [&](const Expr& e) { return simplify(e, {{index, own}, {axis.index, place - tap}}); };
    Filter filter{taps,
                  tap,
                  with_safe_reads(at_place(weight)),
                  place,
                  with_safe_reads(at_place(product[moving])),
                  at_place(by_differences(present))};
    if (!depends_on(filter.sample, tap) && !depends_on(filter.present, tap)) return filter;
  }
  return std::nullopt;
}

/// Each transform takes two stretches of samples, as its real and its imaginary parts.
struct Blocking {
  int64_t points = 0;
  int64_t stretch = 0;  ///< The results of each part.
};

std::optional<Blocking> best_blocking(int64_t results, int64_t taps) {
  std::optional<Blocking> best;
  auto least_cost = static_cast<double>(results * taps);
  const auto shortest = static_cast<int64_t>(std::bit_ceil<uint64_t>(taps + run_length));
  for (int64_t points = shortest; points <= std::max(2 * shortest, most_cached_points); points *= 2) {
    const int64_t stretch = (points - taps + 1) / run_length * run_length;
    const int64_t blocks = ceil_div(results, 2 * stretch);
    // The taps take a transform too.
    const double cost = level_cost * static_cast<double>((blocks + 1) * points) * std::log2(points);
    if (cost < least_cost) std::tie(best, least_cost) = std::pair(Blocking{points, stretch}, cost);
  }
  return best;
}

/// A temporary whose first dimensions are those of the node's outer axes that it needs.
struct Batched {
  TensorRef tensor;
  std::vector<Axis> batch;

  Expr operator()(const std::vector<Expr>& point) const {
    std::vector<Expr> indices = indices_of(batch);
    indices.insert(indices.end(), point.begin(), point.end());
    return read(tensor, simplify(indices));
  }
};

class FilterBuilder {
 public:
  FilterBuilder(const Node& node, const Filter& filter, const Blocking& blocking, std::vector<Step>& steps)
      : node_(node), filter_(filter), blocking_(blocking), steps_(steps) {}

  Expr build() {
    const Axis& axis = node_.axes.back();
    const Batched weights = store(".taps", {{filter_.tap, filter_.taps}}, {filter_.weight});
    const Batched samples = padded_samples();
    const Batched quick = checked(correlation(weights, samples), weights, samples);

    const Expr number = block_.index * (2 * blocking_.stretch) + run_.index * run_length;
    const Expr is_missing = differs_from_itself(quick({block_.index, run_.index * run_length + lane_.index}));
    const Expr again = make(Op::And, {less(number, end_of(axis)), over(Reduction::Any, lane_, is_missing)});
    const Batched passes = store(".again", {block_, run_}, {cast(Scalar::I32, again)});

    const Expr place = number + lane_.index + filter_.tap;
    const Expr term =
        select(at(filter_.present, place), weights({filter_.tap}) * samples({place}), real(Scalar::F32, 0));
    const Expr count = cast(Scalar::I64, passes({block_.index, run_.index})) * filter_.taps;
    const Expr direct = reduce(Reduction::Sum, filter_.tap, integer(0), count, {term});
    const Expr kept = quick({block_.index, run_.index * run_length + lane_.index});
    const Batched sums = store(".sums", {block_, run_, lane_}, {select(differs_from_itself(kept), direct, kept)});
    const Expr run = axis.index / run_length;
    return sums({run / run_.extent, run % run_.extent, axis.index % run_length});
  }

 private:
  static Expr differs_from_itself(const Expr& x) { return make(Op::Ne, {x, x}); }
  static Expr wide(const Expr& x) { return cast(Scalar::F64, x); }

  static Expr over(Reduction kind, const Axis& axis, const Expr& term) {
    const Expr index = index_variable(axis.index->name, axis.extent);
    return reduce(kind, index, integer(0), integer(axis.extent), {substitute(term, {{axis.index, index}})});
  }

  [[nodiscard]] Expr places() const { return end_of(node_.axes.back()) + (filter_.taps - 1); }
  [[nodiscard]] Expr at(const Expr& of_place, const Expr& place) const {
    return substitute(of_place, {{filter_.place, minimum(place, places() - 1)}});
  }

  /// Two values are the parts of a complex one.
  Batched store(const std::string& suffix, const std::vector<Axis>& own, const std::vector<Expr>& values) {
    std::vector<Axis> batch(node_.axes.begin(), node_.axes.end() - 1);
    std::erase_if(batch, [&](const Axis& axis) {
      return std::ranges::none_of(values, [&](const Expr& value) { return depends_on(value, axis.index); });
    });
    Node helper = helper_of(node_, suffix, batch);
    helper.axes.insert(helper.axes.end(), own.begin(), own.end());
    Tensor tensor = storage_for(helper, values[0]);
    tensor.complex = values.size() == 2;
    std::vector<Expr> extents = extents_of(tensor);
    if (tensor.complex) extents.push_back(integer(2));
    const TensorRef result = make_tensor(with_extents(std::move(tensor), std::move(extents)));
    for (size_t part = 0; part < values.size(); ++part) {
      helper.writes.push_back({result, indices_of(helper.axes), values[part]});
      if (result->complex) helper.writes.back().indices.push_back(integer(static_cast<int64_t>(part)));
    }
    steps_.emplace_back(simplify(helper));
    return {result, std::move(batch)};
  }

  Batched transform(TransformKind kind, const Batched& input) {
    const TensorRef output = temporary_like(*input.tensor);
    steps_.emplace_back(Transform{kind, input.tensor, output, output->rank() - 2, node_.location()});
    return {output, input.batch};
  }

  /// With zeros up to the end of the last block.
  Batched padded_samples() {
    const Axis place = axis_to("place", (end_of(block_) * 2 - 1) * blocking_.stretch + blocking_.points);
    const Expr inside = make(Op::And, {less(place.index, places()), at(filter_.present, place.index)});
    return store(".samples", {place}, {select(inside, at(filter_.sample, place.index), real(Scalar::F32, 0))});
  }

  Batched correlation(const Batched& weights, const Batched& samples) {
    const Axis point = make_axis("t", blocking_.points);
    const Expr& t = point.index;
    const Expr zero = real(Scalar::F64, 0);
    const Expr weight = wide(weights({minimum(t, integer(filter_.taps - 1))}));
    const Batched response =
        transform(TransformKind::Forward,
                  store(".response", {point}, {select(less(t, integer(filter_.taps)), weight, zero), zero}));
    const Expr first = block_.index * (2 * blocking_.stretch) + t;
    const Batched spectra = transform(
        TransformKind::Forward,
        store(".blocks", {block_, point}, {wide(samples({first})), wide(samples({first + blocking_.stretch}))}));
    const Expr a = spectra({block_.index, t, integer(0)}), b = spectra({block_.index, t, integer(1)});
    const Expr c = response({t, integer(0)}), d = response({t, integer(1)});
    return transform(TransformKind::Inverse, store(".products", {block_, point}, {a * c + b * d, b * c - a * d}));
  }

  /// The results of each block as f32, with NaN for those that its errors could change.
  Batched checked(const Batched& sums, const Batched& weights, const Batched& samples) {
    const auto square = [](const Expr& x) { return x * x; };
    const Axis point = make_axis("t", blocking_.points);
    const Expr first = block_.index * (2 * blocking_.stretch) + point.index;
    const Batched of_weights =
        store(".gain", {}, {over(Reduction::Sum, {filter_.tap, filter_.taps}, square(wide(weights({filter_.tap}))))});
    const Expr of_samples = over(Reduction::Sum, point,
                                 square(wide(samples({first}))) + square(wide(samples({first + blocking_.stretch}))));
    const Expr margin = real(Scalar::F64, error_per_level * std::log2(blocking_.points) / half_last_place);
    const Batched least = store(".least", {block_}, {square(margin) * of_weights({}) * of_samples});

    const Axis result = make_axis("t", blocking_.stretch);
    const Expr zero = real(Scalar::F64, 0);
    const auto kept = [&](int64_t part) {
      const Expr sum = sums({block_.index, result.index, integer(part)});
      // As a difference, the test fails where both are infinite. A sum of zeros is +0.
      return select(make(Op::Le, {zero, square(sum) - least({block_.index})}), cast(Scalar::F32, sum + zero),
                    real(Scalar::F32, NAN));
    };
    Batched quick = store(".quick", {block_, result}, {kept(0)});
    Node& node = std::get<Node>(steps_.back());
    std::vector<Expr> both = extents_of(*quick.tensor);
    both.back() = integer(2 * blocking_.stretch);
    quick.tensor = node.writes[0].tensor = make_tensor(with_extents(*quick.tensor, std::move(both)));
    node.writes.push_back({quick.tensor, node.writes[0].indices, simplify(kept(1))});
    node.writes[1].indices.back() = result.index + blocking_.stretch;
    return quick;
  }

  const Node& node_;
  const Filter& filter_;
  Blocking blocking_;
  std::vector<Step>& steps_;
  Axis block_ = axis_to("block", (end_of(node_.axes.back()) - 1) / (2 * blocking_.stretch) + 1);
  Axis run_ = make_axis("run", 2 * blocking_.stretch / run_length);
  Axis lane_ = make_axis("j", run_length);
};

}  // namespace

std::optional<Expr> by_transforms(const Expr& reduction, const Node& node, std::vector<Step>& steps) {
  if (node.axes.empty() || !has_whole_axes(node) || !node.carries.empty()) return std::nullopt;
  const Axis& axis = node.axes.back();
  const std::optional<Filter> filter = filter_of(reduction, axis);
  const std::optional<Blocking> blocking = filter ? best_blocking(axis.extent, filter->taps) : std::nullopt;
  if (!blocking) return std::nullopt;
  return FilterBuilder(node, *filter, *blocking, steps).build();
}

}  // namespace kc::terms
