#include "passes/imax/kernel/block.h"

#include <algorithm>

#include "ir/simplify.h"

namespace kc::imax::kernel {

std::vector<Expr> Block::host_expressions() const {
  std::vector<Expr> all(regions.size());
  std::ranges::transform(regions, all.begin(), &Region::top);
  for (const Instruction& one : instructions) {
    if (one.base) all.push_back(one.base);
    for (const Value operand : one.operands) {
      if (operand.host >= 0) all.push_back(hosts[operand.host].low);
    }
  }
  return all;
}

int64_t Launches::count() const {
  int64_t product = 1;
  for (const Axis& loop : loops) product *= loop.extent;
  return product;
}

bool Launches::varies(const Expr& e, const Axis& axis) const {
  return depends_on(e, axis.index) || std::ranges::any_of(origins, [&](const Origin& origin) {
           return depends_on(origin.value, axis.index) && depends_on(e, origin.variable);
         });
}

ExprMap Launches::add_last_launch() {
  const std::vector<Origin> own = origins;
  const auto add_origin = [&](const Expr& like, const Expr& value) {
    return origins.emplace_back(Origin{variable("last_" + like->name, Scalar::I64, like->range), simplify(value)})
        .variable;
  };
  Expr launch = integer(0);
  for (const Axis& loop : loops) launch = launch * loop.extent + loop.index;
  launch = maximum(launch - 1, integer(0));
  ExprMap moved;
  int64_t weight = count();
  for (const Axis& loop : loops)
    moved[loop.index] = add_origin(loop.index, launch / (weight /= loop.extent) % loop.extent);
  for (const Origin& origin : own) {
    const Expr value = substitute(origin.value, moved);
    if (value != origin.value) moved[origin.variable] = add_origin(origin.variable, value);
  }
  return moved;
}

}  // namespace kc::imax::kernel
