#include "passes/rewrite/within_sizes.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/footprint.h"
#include "ir/simplify.h"
#include "ir/solver/products.h"
#include "ir/usual.h"
#include "passes/extents.h"

namespace kc {
namespace {

constexpr Range without_wrapping{-(Wide{1} << 60), Wide{1} << 60};

/// Where each index runs whose bounds are made of sizes.
Tile spans_of_indices(const Node& node) {
  Tile spans;
  std::vector<Expr> ambiguous;
  const auto add = [&](const Expr& index, const Expr& first, const Expr& end) {
    const Span span{first, simplify(end - 1)};
    const Span& known = spans.try_emplace(index, span).first->second;
    if (!is_of_sizes(first) || !is_of_sizes(end) || known.first != span.first || known.last != span.last) {
      ambiguous.push_back(index);
    }
  };
  for (const Axis& axis : node.axes) add(axis.index, first_of(axis), end_of(axis));
  for (const Expr& e : find_all(expressions(node), Op::Reduce)) add(e[0], e[1], e[2]);
  for (const Expr& index : ambiguous) spans.erase(index);
  return spans;
}

class Simplifier {
 public:
  /// A remainder that depends on the index `lanes` keeps its form, by which the vectoriser finds a periodic border. So
  /// do all, if that is empty.
  explicit Simplifier(Tile spans, Expr lanes = {}) : spans_(std::move(spans)), lanes_(std::move(lanes)) {}

  Expr operator()(const Expr& old, const std::vector<Expr>& args) const {
    const auto is_index = [](const Expr& e) { return e->type == Scalar::I64 && e->range.within(without_wrapping); };
    if (!is_lanewise(old->op) || args.size() != 2 || !std::ranges::all_of(args, is_index)) return {};
    const Expr& a = args[0];
    const Expr& b = args[1];
    if (a->reads_memory || b->reads_memory || (!has_bounds(a) && !has_bounds(b))) return {};
    switch (old->op) {
      case Op::Min:
      case Op::Max:
        return is_at_most(a, b)   ? args[old->op == Op::Min ? 0 : 1]
               : is_at_most(b, a) ? args[old->op == Op::Min ? 1 : 0]
                                  : Expr();
      case Op::Le: return decided(is_at_most(a, b), is_at_most(b + 1, a));
      case Op::Lt: return decided(is_at_most(a + 1, b), is_at_most(b, a));
      case Op::Div: return is_in_first_period(a, b) ? integer(0) : Expr();
      case Op::Mod: return is_in_first_period(a, b) ? a : wrapped_once(a, b);
      default: return {};
    }
  }

 private:
  static Expr decided(bool always, bool never) {
    return always || never ? constant(Scalar::Bool, always ? 1 : 0) : Expr();
  }

  /// Whether more is known of it than its range says.
  [[nodiscard]] bool has_bounds(const Expr& e) const {
    return has_usual_value(e) ||
           std::ranges::any_of(spans_, [&](const auto& span) { return depends_on(e, span.first); });
  }

  [[nodiscard]] bool is_at_most(const Expr& a, const Expr& b) const {
    const Expr room = least_over(simplify(b - a), spans_);
    return tight_range(room).lo >= 0 || (room->range.hi >= 0 && room->range.within(without_wrapping) &&
                                         is_of_sizes(room) && is_never_negative(room));
  }

  [[nodiscard]] bool is_in_first_period(const Expr& a, const Expr& period) const {
    return period->op != Op::Const && is_at_most(integer(0), a) && is_at_most(a + 1, period);
  }

  /// The remainder without a division, where it is at most one period away. Empty for any other.
  [[nodiscard]] Expr wrapped_once(const Expr& a, const Expr& period) const {
    if (!lanes_ || period->op == Op::Const || period->range.lo < 1 || depends_on(a, lanes_)) return {};
    if (!is_at_most(integer(0), a + period) || !is_at_most(a + 1, period * 2)) return {};
    const Expr below = is_at_most(a + 1, period) ? a : select(less(a, period), a, a - period);
    return maximum(is_at_most(integer(0), a) ? below : select(less(a, integer(0)), a + period, below), integer(0));
  }

  Tile spans_;
  Expr lanes_;
};

}  // namespace

Node simplified_within_sizes(const Node& node) {
  const std::vector<Expr> roots = expressions(node);
  if (std::ranges::none_of(find_all(roots, Op::Var), is_size)) return node;
  return simplify(with_expressions(node, rewrite(roots, Simplifier(spans_of_indices(node)))));
}

Node simplified_within_bounds(const Node& node) {
  std::vector<Axis> axes = node.axes;
  std::erase_if(axes, [](const Axis& axis) { return !is_bounded(axis) || length_of(axis)->reads_memory; });
  if (axes.empty()) return node;
  return simplify(
      with_expressions(node, rewrite(expressions(node), Simplifier(spans_of(axes), node.axes.back().index))));
}

}  // namespace kc
