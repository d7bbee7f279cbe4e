#include "passes/terms/factors.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "passes/cost.h"
#include "passes/terms/scope.h"

namespace kc::terms {
namespace {

/// Every order of the indices is tried.
constexpr size_t most_indices = 4;
constexpr size_t most_factors = 8;
/// A smaller nest is written out. A window is for longer, since its rows then share their terms in registers.
constexpr double least_terms = 16;
constexpr double least_window_terms = 36;
/// In multiplications, of each partial result.
constexpr double storing_cost = 4;
constexpr double least_gain = 1.4;
/// A shorter axis does not fill a vector.
constexpr int64_t least_row = 8;

struct Nest {
  std::vector<Axis> loops;
  std::vector<Expr> factors;
  bool has_inner_factor = false;  ///< One of its sums is written as a factor of another's term.
};

/// Takes each loop from 0. False if a reduction among the factors is no such sum.
bool add_to(Nest& nest, const Expr& term) {
  if (nest.factors.size() >= most_factors) return false;
  if (term->op == Op::Mul) return add_to(nest, term[0]) && add_to(nest, term[1]);
  if (term->op != Op::Reduce) {
    nest.factors.push_back(term);
    return !term->reduces;
  }
  const bool is_shifted = term[1] != integer(0) && constant_trips(term) > 0;
  const Axis loop = is_shifted ? make_axis(term[0]->name, *constant_trips(term)) : axis_of(term);
  if (reduction_of(term) != Reduction::Sum || !is_solid(loop) || nest.loops.size() >= most_indices ||
      std::ranges::count(nest.loops, loop.index, &Axis::index) > 0) {
    return false;
  }
  nest.has_inner_factor = nest.has_inner_factor || (term[3]->op != Op::Reduce && term[3]->reduces);
  nest.loops.push_back(loop);
  return add_to(nest, is_shifted ? simplify(term[3], {{term[0], term[1] + loop.index}}) : term[3]);
}

/// Nothing unless some factor could leave one of the loops.
std::optional<Nest> nest_of(const Expr& reduction, const Node& node) {
  Nest nest;
  const auto leaves_a_loop = [&](const Expr& factor) {
    const auto count =
        std::ranges::count_if(nest.loops, [&](const Axis& one) { return depends_on(factor, one.index); });
    return count > 0 && count < std::ssize(nest.loops);
  };
  const bool suits = add_to(nest, reduction) &&
                     points_of(nest.loops) >= (is_window(reduction, node) ? least_window_terms : least_terms);
  return suits && std::ranges::any_of(nest.factors, leaves_a_loop) ? std::optional(nest) : std::nullopt;
}

/// The sums of one order of the indices.
class Elimination {
 public:
  Elimination(const Node& node, Nest nest) : node_(node), left_(std::move(nest)) {}

  /// False if the index is in no factor, or its sums would take too much memory.
  bool take(const Axis& loop) {
    std::erase_if(left_.loops, [&](const Axis& other) { return other.index == loop.index; });
    Expr product;
    std::vector<Expr> taken;
    const size_t count = std::erase_if(left_.factors, [&](const Expr& factor) {
      if (!left_.loops.empty() && !depends_on(factor, loop.index)) return false;
      taken.push_back(factor);
      product = product ? product * factor : factor;
      return true;
    });
    if (!product || !depends_on(product, loop.index)) return false;
    note_later_factors(taken);
    Scope scope{node_, node_.axes, sums};
    scope.axes.insert(scope.axes.end(), left_.loops.begin(), left_.loops.end());
    std::vector<Axis> over = scope.axes_of(product);
    if (!left_.loops.empty()) put_row_last(over, product);
    const Tabulation table = tabulated(product, over, node_);
    const double points = points_of(table.axes);
    work += points * (static_cast<double>(loop.extent * std::max<size_t>(count - 1, 1)) + storing_cost);
    const Expr sum = reduce(Reduction::Sum, loop.index, integer(0), end_of(loop), {table.value});
    left_.factors.push_back(add_result(sums.emplace_back(helper_of(node_, ".factor", table.axes)), sum)(table.point));
    return is_affordable(table.axes, node_);
  }

  /// Once all are taken.
  [[nodiscard]] const Expr& value() const { return left_.factors[0]; }

  std::vector<Node> sums;
  double work = 0;
  std::vector<Expr> later_factors;  ///< Those that multiply a product which may have underflowed.

 private:
  void note_later_factors(const std::vector<Expr>& taken) {
    const bool follows_last_sum =
        !sums.empty() && taken.size() == 2 && taken.back()->tensor == sums.back().writes[0].tensor;
    const auto first = taken.begin() + (sums.empty() ? std::min<ptrdiff_t>(std::ssize(taken), 2) : 0);
    later_factors.insert(later_factors.end(), first, taken.end() - (follows_last_sum ? 1 : 0));
  }

  /// An axis that some factor lies along in memory can fill the vectors.
  static void put_row_last(std::vector<Axis>& axes, const Expr& product) {
    const std::vector<Expr> reads = find_all({product}, Op::Read);
    const auto row = std::find_if(axes.rbegin(), axes.rend(), [&](const Axis& axis) {
      return axis.extent >= least_row && std::ranges::any_of(reads, [&](const Expr& e) {
               return !e->args.empty() && depends_on(e->args.back(), axis.index);
             });
    });
    if (row != axes.rend()) std::rotate(axes.rbegin(), row, row + 1);
  }

  const Node& node_;
  Nest left_;
};

/// Of the nest as it is written.
double direct_work(const Nest& nest, const Node& node, const Expr& reduction) {
  if (nest.has_inner_factor) {
    Elimination steps(node, nest);
    for (auto loop = nest.loops.rbegin(); loop != nest.loops.rend(); ++loop) steps.take(*loop);
    return steps.work;
  }
  // Factors that no point has to itself are multiplied once for all.
  std::vector<Node> unused;
  const Scope scope{node, node.axes, unused};
  const auto own = std::ranges::count_if(nest.factors,
                                         [&](const Expr& e) { return node.axes.empty() || !scope.axes_of(e).empty(); });
  const int64_t multiplications = std::max<int64_t>(own < std::ssize(nest.factors) ? own : own - 1, 1);
  return points_of(scope.axes_of(reduction)) * points_of(nest.loops) * static_cast<double>(multiplications);
}

Expr over_all(Reduction kind, const std::vector<Axis>& axes, Expr term) {
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    term = reduce(kind, axis->index, integer(0), end_of(*axis), {term});
  }
  return term;
}

/// What underflow loses is at most the least number for each term, times the later factors. Up to this product of
/// those it stays about the least normal number, and beyond it the results must be large enough not to notice.
Expr may_have_underflowed(const Expr& least_result, const std::vector<Expr>& later_factors, const Scope& scope) {
  const Type type = least_result->type;
  const bool is_single = type == Scalar::F32;
  const double harmless_growth = is_single ? 0x1p24 : 0x1p53;
  const double least_normal = is_single ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  Expr growth = real(type, 1);
  for (const Expr& factor : later_factors) {
    growth = growth * maximum(over_all(Reduction::Max, scope.axes_of(factor), make(Op::Abs, {factor})), real(type, 1));
  }
  return make(Op::And, {less(real(type, harmless_growth), growth),
                        less(least_result, growth * real(type, least_normal * harmless_growth))});
}

/// Replaces the last sums by the Reduce itself if any of them is not finite, or may have lost terms to underflow.
void add_guard(Factored& factored, const std::vector<Expr>& later_factors, const Scope& scope, const Expr& reduction) {
  const Node& node = scope.node;
  const Node& last = factored.sums.back();
  const TensorRef& sums = last.writes[0].tensor;
  const Expr zero = constant(reduction->type, 0);
  const Expr zero_if_finite = over_all(Reduction::Sum, last.axes, factored.value * zero);
  const Expr least = over_all(Reduction::Min, last.axes, make(Op::Abs, {factored.value}));
  const Expr is_unsafe =
      make(Op::Or, {make(Op::Ne, {zero_if_finite, zero}), may_have_underflowed(least, later_factors, scope)});
  Node test = helper_of(node, ".unsafe", {});
  const Expr fails = add_result(test, is_unsafe)({});
  const Carried carried{sums, temporary_like(*sums), temporary_like(*sums), temporary_like(*sums)};
  Node direct = helper_of(node, ".direct", last.axes);
  direct.writes = {{carried.next, indices_of(last.axes), reduction}};
  factored.guard = {std::move(test),
                    Repeat{make_axis("if", 1, AxisKind::Sequential), {carried}, {direct}, node.location(), fails}};
  factored.value = read(carried.result, indices_of(last.axes));
}

}  // namespace

std::optional<Factored> with_factors_apart(const Expr& reduction, const Node& node) {
  const auto feeds_it = [&](const Carry& carry) { return depends_on(reduction, carry.state); };
  const std::optional<Nest> nest = nest_of(reduction, node);
  if (!nest || std::ranges::any_of(node.carries, feeds_it)) return std::nullopt;
  double least_work = direct_work(*nest, node, reduction) / least_gain;
  std::optional<Factored> best;
  std::vector<Expr> later_factors;
  std::vector<size_t> order(nest->loops.size());
  std::iota(order.rbegin(), order.rend(), 0);
  do {
    Elimination steps(node, *nest);
    const bool is_possible = std::ranges::all_of(order, [&](size_t loop) { return steps.take(nest->loops[loop]); });
    if (!is_possible || steps.work >= least_work) continue;
    least_work = steps.work;
    best = {steps.sums, {}, steps.value()};
    later_factors = steps.later_factors;
  } while (std::ranges::prev_permutation(order).found);
  std::vector<Node> unused;
  Scope scope{node, node.axes, unused};
  scope.axes.insert(scope.axes.end(), nest->loops.begin(), nest->loops.end());
  if (best && is_float(reduction->type.scalar)) add_guard(*best, later_factors, scope, reduction);
  return best;
}

}  // namespace kc::terms
