#include "passes/terms/padding.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/cost.h"
#include "passes/extents.h"
#include "passes/rewrite/split_reduction.h"
#include "passes/terms/scope.h"

namespace kc::terms {
namespace {

/// An operand as a function of the places in its copy.
class Copy {
 public:
  Copy(const Expr& operand, std::vector<Axis> loops) : value_(simplify(operand)), loops_(std::move(loops)) {}

  /// Makes one axis of a point's and a term's, if the operand sees only a sum of the two.
  bool join(const Axis& point, const Axis& term) {
    for (const Expr& e : postorder({value_})) {
      if (e->type != Scalar::I64 || e->reads_memory) continue;
      const Linear form = linear_form(e);
      const int64_t stride = form.coefficient(point.index);
      const int64_t dilation = form.coefficient(term.index);
      if (stride > 0 && dilation != 0 && (stride == 1 || dilation == 1)) return join(point, stride, term, dilation);
    }
    return false;
  }

  /// In the order of the array that it reads. Nothing if it has several, or picks elements by data.
  [[nodiscard]] std::optional<std::vector<Axis>> axes() const {
    const std::vector<Expr> reads = find_all({value_}, Op::Read);
    if (reads.size() != 1) return std::nullopt;
    std::vector<Axis> own = loops_;
    std::erase_if(own, [&](const Axis& axis) { return !depends_on(value_, axis.index); });
    std::ranges::sort(own, {}, [&](const Axis& axis) {
      const auto moves = [&](const Expr& index) { return depends_on(index, axis.index); };
      return std::pair(std::ranges::find_if(reads[0]->args, moves) - reads[0]->args.begin(), axis.index);
    });
    return own;
  }

  /// A place between the terms of a dilated filter is read by none, so nothing has proved it to be in range.
  [[nodiscard]] Expr value() const {
    return simplify(rewrite({value_}, [](const Expr& old, std::vector<Expr> args) {
      if (old->op != Op::Read) return Expr();
      for (int d = 0; d < old->tensor->rank(); ++d) {
        args[d] = maximum(minimum(args[d], extent_of(*old->tensor, d) - 1), integer(0));
      }
      return with_args(old, std::move(args));
    })[0]);
  }

  [[nodiscard]] const ExprMap& places() const { return places_; }

 private:
  bool join(const Axis& point, int64_t stride, const Axis& term, int64_t dilation) {
    const Expr sum = simplify(point.index * stride + term.index * dilation);
    const Tile both = spans_of({point, term});
    const Expr least = least_over(sum, both);
    const Expr count = simplify(greatest_over(sum, both) - least + 1);
    const Axis place = make_axis(point.index->name, integer(0), count, usual_value(count));
    const Expr position = place.index + least;
    const Expr joined = stride == 1 ? simplify(value_, {{point.index, position - term.index * dilation}})
                                    : simplify(value_, {{term.index, position - point.index * stride}});
    if (depends_on(joined, point.index) || depends_on(joined, term.index)) return false;
    value_ = joined;
    loops_.push_back(place);
    places_[place.index] = simplify(sum - least);
    return true;
  }

  Expr value_;
  std::vector<Axis> loops_;
  ExprMap places_;  ///< What each new axis stands for.
};

std::optional<Expr> from_copy(const Expr& operand, const Scope& scope) {
  const auto terms = scope.axes.begin() + std::ssize(scope.node.axes);
  const auto shares_it = [&](const Axis& axis) { return !depends_on(operand, axis.index); };
  if (operand->reduces || std::ranges::none_of(scope.node.axes, shares_it)) return std::nullopt;
  Copy copy(operand, scope.axes);
  bool has_borders = false;
  for (const Axis& point : scope.node.axes) {
    const auto term = std::find_if(terms, scope.axes.end(), [&](const Axis& one) { return copy.join(point, one); });
    has_borders = has_borders || (term != scope.axes.end() && has_border(operand, term->index));
  }
  const std::optional<std::vector<Axis>> axes = copy.axes();
  if (!has_borders || !axes || points_of(scope.axes) < least_padded_uses * points_of(*axes) ||
      points_of(*axes) > 2.0 * static_cast<double>(largest_array(scope.node))) {
    return std::nullopt;
  }
  return in_place_of(operand,
                     scope.store(".padded", *axes, copy.value())(substitute(indices_of(*axes), copy.places())));
}

}  // namespace

bool has_border(const Expr& value, const Expr& index) {
  return std::ranges::any_of(postorder({value}), [&](const Expr& e) {
    const bool decides = is_comparison(e->op) || e->op == Op::Min || e->op == Op::Max;
    return decides && e[0]->type == Scalar::I64 && !e->reads_memory && depends_on(e, index);
  });
}

std::vector<Node> pad_operands(Node& node) {
  std::vector<Node> copies;
  ExprMap reads;
  for (Expr term : node.carries.empty() ? outer_reductions(expressions(node)) : std::vector<Expr>()) {
    Scope scope{node, node.axes, copies};
    for (; term->op == Op::Reduce && reduction_of(term) == Reduction::Sum && is_solid(axis_of(term)); term = term[3]) {
      scope.axes.push_back(axis_of(term));
    }
    for (const Expr& operand : term->op == Op::Mul ? term->args : std::vector<Expr>()) {
      if (reads.contains(operand)) continue;
      if (const std::optional<Expr> read = from_copy(operand, scope)) reads[operand] = *read;
    }
  }
  if (!reads.empty()) node = replaced(node, reads);
  return copies;
}

}  // namespace kc::terms
