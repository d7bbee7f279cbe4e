#include "passes/cost.h"

#include <algorithm>

#include "ir/simplify.h"
#include "ir/usual.h"

namespace kc {
namespace {

/// A count that indices give is taken to be a triangle's side, and so its mean is in the middle. The bound of a count
/// from data is only what could be proved, and such loops, like the rows of a sparse matrix, are mostly short.
double guess_trips(Range count, bool from_data) {
  constexpr double usual_for_data = 32;
  const double mean = std::max(1.0, static_cast<double>(std::max<Wide>(count.lo, 0) + count.hi) / 2);
  return from_data ? std::min(mean, usual_for_data) : mean;
}

}  // namespace

double cost_of(const Expr& e) {
  if (e->op == Op::Const || e->op == Op::Var || e->op == Op::Bitcast) return 0;
  const Type operand = e->args.empty() ? e->type : e[0]->type;
  const bool divides_by_size =
      (e->op == Op::Div || e->op == Op::Mod) && e[1]->op != Op::Const && is_of_sizes(e[1]) && !is_of_sizes(e[0]);
  const bool on_indices =
      !e->reads_memory && (operand == Scalar::I64 || operand == Scalar::Bool) && !is_float(e->type.scalar);
  if (on_indices && !divides_by_size) return 0;
  if (is_transcendental(e->op)) return e->op == Op::Pow ? 50 : e->op == Op::Erf || e->op == Op::Tan ? 30 : 20;
  if (e->op == Op::Sqrt || ((e->op == Op::Div || e->op == Op::Mod) && is_float(operand.scalar))) return 8;
  if (e->op == Op::Div || e->op == Op::Mod) return e[1]->op == Op::Const ? 3 : 40;
  if (e->op == Op::Read) return std::ranges::any_of(e->args, [](const Expr& i) { return i->reads_memory; }) ? 8 : 1;
  return 1;
}

std::optional<int64_t> constant_trips(const Expr& reduction) {
  const auto first = as_integer(reduction[1]);
  const auto end = as_integer(reduction[2]);
  if (!first || !end) return std::nullopt;
  return static_cast<int64_t>(std::max<Wide>(*end - *first, 0));
}

int64_t most_trips(const Expr& reduction) {
  const Range values = reduction[0]->range;
  const Wide most = std::min(tight_range(simplify(reduction[2] - reduction[1])).hi, values.hi - values.lo + 1);
  return static_cast<int64_t>(std::clamp<Wide>(most, 0, INT64_MAX));
}

double expected_count(const Expr& count) {
  if (count->reads_memory || !has_usual_value(count)) return expected_trips(count->range);
  return static_cast<double>(std::max<int64_t>(usual_value(count), 0));
}

double expected_trips(const Expr& reduction) {
  const Expr count = simplify(reduction[2] - reduction[1]);
  if (!count->reads_memory && has_usual_value(count)) {
    // In the last of several blocks few terms are left, but the index still tells how long a block usually is.
    const bool is_block = reduction[1] == integer(0) && has_usual_value(reduction[0]);
    return std::max({expected_count(count), is_block ? 2.0 * static_cast<double>(usual_value(reduction[0])) : 0, 1.0});
  }
  return guess_trips(tight_range(count), count->reads_memory);
}

double expected_trips(Range count) {
  constexpr Wide longest_triangle = 4096;
  return guess_trips(count, count.lo < count.hi && count.hi > longest_triangle);
}

std::unordered_map<Expr, double> evaluations(const std::vector<Expr>& roots) {
  std::unordered_map<Expr, double> times;
  for (const Expr& root : roots) times[root] = 1;
  const std::vector<Expr> order = postorder(roots);
  for (auto user = order.rbegin(); user != order.rend(); ++user) {
    const Expr& e = *user;
    const double own = times[e];
    for (size_t i = 0; i < e->args.size(); ++i) {
      double& theirs = times[e[i]];
      theirs = std::max(theirs, e->op == Op::Reduce && i >= 3 ? own * expected_trips(e) : own);
    }
  }
  return times;
}

double point_cost(const Node& node) {
  const std::vector<Expr> roots = expressions(node);
  const std::unordered_map<Expr, double> times = evaluations(roots);
  double cost = 0;
  for (const Expr& e : postorder(roots)) cost += cost_of(e) * times.at(e->op == Op::Reduce ? e[3] : e);
  return cost;
}

double total_cost(const Node& node) {
  return static_cast<double>(node.points()) * (point_cost(node) + static_cast<double>(node.writes.size()));
}

}  // namespace kc
