#pragma once

#include "ir/graph.h"

// A dear value in a `for` may need nothing that the loop changes. It is then computed before the loop, for all the
// iterations at once, where it fills vectors and shares its operands. Every result is kept.
//
//   for t: h = f(h, sum[k](w[i, k] * x[t, k]))     becomes     p[t, i] = sum[k](w[i, k] * x[t, k]);  for t: h = f(h,
//   p[t, i])
namespace kc::terms {

/// Does that to the loop, and returns the nodes that must go before it.
[[nodiscard]] std::vector<Node> take_out_of_loop(Repeat& loop);

}  // namespace kc::terms
