#include "passes/imax/kernel/block.h"

#include <algorithm>

#include "ir/simplify.h"

namespace kc::imax::kernel {

bool Block::drains_late() const {
  return std::ranges::any_of(regions, [](const Region& region) { return region.written && region.overlaps; });
}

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

Expr Launches::beside(const Expr& e, int step) const {
  const Axis& loop = loops.back();
  ExprMap moved{{loop.index, simplify(clamp(loop.index + step, 0, loop.extent - 1))}};
  for (const Origin& origin : origins) {
    if (depends_on(origin.value, loop.index)) moved[origin.variable] = substitute(origin.value, moved);
  }
  return substitute(e, moved);
}

}  // namespace kc::imax::kernel
