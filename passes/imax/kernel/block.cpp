#include "passes/imax/kernel/block.h"

#include <algorithm>

#include "ir/simplify.h"

namespace kc::imax::kernel {

std::vector<Expr> Block::host_expressions() const {
  std::vector<Expr> all;
  for (const Region& region : regions) {
    all.push_back(region.top);
    if (region.other_top) all.push_back(region.other_top);
  }
  for (const Instruction& one : instructions) {
    if (one.base) all.push_back(one.base);
    for (const Value operand : one.operands) {
      if (operand.host >= 0) all.push_back(hosts[operand.host].low);
    }
  }
  return all;
}

Expr number_of(const std::vector<Axis>& axes) {
  Expr number = integer(0);
  for (const Axis& axis : axes) number = number * axis.extent + axis.index;
  return simplify(number);
}

ExprMap digits_of(Expr number, const std::vector<Axis>& axes) {
  ExprMap digits;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    digits[axis->index] = number % axis->extent;
    number = number / axis->extent;
  }
  return digits;
}

int64_t evaluate(const Expr& index, const Variables& variables) {
  if (!is_lanewise(index->op)) {
    const auto found = index->op == Op::Var ? variables.find(index) : variables.end();
    return found == variables.end() ? static_cast<int64_t>(index->range.lo) : found->second;
  }
  std::array<Bits, 3> args{};
  for (size_t i = 0; i < index->args.size(); ++i) args[i] = evaluate(index[i], variables);
  return apply(index->op, index->type.scalar, index->args.back()->type.scalar,
               std::span<const Bits>(args.data(), index->args.size()));
}

Expr without_casts(Expr e) {
  while (e->op == Op::Cast && is_integer(e[0]->type.scalar) && e[0]->range.within(full_range(e->type.scalar))) e = e[0];
  return e;
}

bool is_affine(const Expr& index) {
  return std::ranges::all_of(linear_form(index).terms, [](const auto& term) { return term.first->op == Op::Var; });
}

int64_t Launches::count() const { return product_of(extents_of(loops)); }

Variables Launches::variables_at(int64_t launch, int chip_number) const {
  Variables variables{{chip.index, chip_number}};
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
    variables[loop->index] = launch % loop->extent;
    launch /= loop->extent;
  }
  for (const Origin& origin : origins) variables[origin.variable] = evaluate(origin.value, variables);
  return variables;
}

bool Launches::varies(const Expr& e, const Axis& axis) const {
  return depends_on(e, axis.index) || std::ranges::any_of(origins, [&](const Origin& origin) {
           return depends_on(origin.value, axis.index) && depends_on(e, origin.variable);
         });
}

int64_t Launches::changes(const Expr& e) const {
  int64_t times = 1, so_far = 1;
  for (const Axis& loop : loops) {
    so_far *= loop.extent;
    if (varies(e, loop)) times = so_far;
  }
  return times;
}

ExprMap Launches::add_neighbour(int step) {
  const std::vector<Origin> own = origins;
  const auto add_origin = [&](const Expr& like, const Expr& value) {
    const Expr added = variable((step > 0 ? "next_" : "last_") + like->name, Scalar::I64, like->range);
    return origins.emplace_back(Origin{added, simplify(value), true}).variable;
  };
  ExprMap moved = digits_of(clamp(number() + step, 0, count() - 1), loops);
  for (const Axis& loop : loops) moved[loop.index] = add_origin(loop.index, moved[loop.index]);
  for (const Origin& origin : own) {
    const Expr value = substitute(origin.value, moved);
    if (value != origin.value && !origin.of_neighbour) moved[origin.variable] = add_origin(origin.variable, value);
  }
  return moved;
}

bool gathers_results(const Region& region, const Launches& launches) {
  // An affine top differs whenever its variables do. Forcing a window that has not moved would lose its results.
  return region.has_gaps && launches.changes(region.top) < launches.count() && is_affine(region.top);
}

bool is_covered_in_place(const Region& region, const Launches& launches) {
  return gathers_results(region, launches) &&
         launches.changes(region.top) * region.covering_launches == launches.count();
}

Expr force_of(const Region& region, const Launches& launches, int mapdist) {
  const auto every = [&](int64_t period) { return simplify(equal(launches.number() % period, integer(0))); };
  if (is_covered_in_place(region, launches)) return constant(Scalar::Bool, 0);
  if (gathers_results(region, launches)) return every(launches.count() / launches.changes(region.top));
  if (region.written) return constant(Scalar::Bool, region.has_gaps);
  // The vendor's library looks at one row of a window, where a turn could leave a match by chance.
  if (mapdist > 0) return region.other_top || region.kept_from >= 0 ? every(launches.count()) : every(1);
  // It cannot force a window that shares its partition with a prefetch. A table never changes.
  return region.other_top || region.tensor->role == Role::Table ? constant(Scalar::Bool, 0) : every(launches.count());
}

}  // namespace kc::imax::kernel
