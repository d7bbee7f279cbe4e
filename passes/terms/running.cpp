#include "passes/terms/running.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/cost.h"
#include "passes/extents.h"

namespace kc::terms {
namespace {

/// With fewer on average, vectors of points take their terms sooner than a scan takes its steps.
constexpr double least_terms = 24;

}  // namespace

std::optional<Expr> as_running(const Expr& reduction, const Scope& scope) {
  const Reduction kind = reduction_of(reduction);
  const Expr& first = reduction[1];
  const Expr& end = reduction[2];
  const Expr& term = reduction[3];
  if (kind > Reduction::Max || is_of_sizes(first) == is_of_sizes(end) || expected_trips(reduction) < least_terms) {
    return std::nullopt;
  }
  const Expr count = simplify(end - first);
  const std::vector<Axis> moving = scope.axes_of(count);
  if (count->reads_memory || moving.size() != 1 || depends_on(term, moving[0].index)) return std::nullopt;
  const Expr most = simplify(greatest_over(count, spans_of(moving)));
  // Each term must be one that some point reads, or it could lie outside its array.
  const auto is_reached = [&](const Expr& point) { return simplify(count, {{moving[0].index, point}}) == most; };
  if (!is_of_sizes(most) || most->range.lo < 1 || !(is_reached(integer(0)) || is_reached(end_of(moving[0]) - 1))) {
    return std::nullopt;
  }
  std::vector<Axis> over = scope.axes_of(reduction);
  const auto position = std::ranges::find(over, moving[0].index, &Axis::index) - over.begin();
  std::vector<Expr> point = indices_of(over);
  point[position] = minimum(maximum(count - 1, integer(0)), most - 1);
  const Axis steps = over[position] = make_axis(reduction[0]->name, integer(0), most, usual_value(most));
  if (!is_affordable(over, scope.node)) return std::nullopt;

  Node& scan = scope.helpers.emplace_back(helper_of(scope.node, ".running", over));
  scan.axes[position].kind = AxisKind::Sequential;
  const Expr state = variable(std::string(name_of(kind)), term->type);
  const Expr place = is_of_sizes(first) ? first + steps.index : end - 1 - steps.index;
  const Expr next = make(combiner(kind), {state, simplify(term, {{reduction[0], place}})});
  const Expr none = constant_bits(term->type, identity(kind, term->type.scalar));
  scan.carries = {{state, none, next, kind == Reduction::Sum}};
  return select(less(integer(0), count), add_result(scan, next)(point), none);
}

}  // namespace kc::terms
