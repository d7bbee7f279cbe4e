#include "passes/rewrite/flat_reads.h"

#include "ir/graph.h"
#include "ir/traverse.h"

namespace kc {

std::vector<Expr> with_flat_reads(const std::vector<Expr>& roots) {
  return rewrite(roots, [](const Expr& old, const std::vector<Expr>& args) {
    return old->op == Op::Read ? load(old->tensor, old->type, flat_offset(*old->tensor, args)) : Expr();
  });
}

}  // namespace kc
