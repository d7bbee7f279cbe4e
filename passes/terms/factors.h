#pragma once

#include <optional>

#include "ir/graph.h"

// A nest of sums over a product is taken one index at a time, each over only the factors that have it, in the order
// that takes the fewest multiplications. Each step is then a matrix product, or a filter along one axis.
//
//   y[i, j] = sum[k, l](a[i, k] * p[k, l] * b[l, j])     becomes     t[i, l] = sum[k](a[i, k] * p[k, l])
//                                                                    y[i, j] = sum[l](t[i, l] * b[l, j])
//
// Floats keep to that only while they stay within their range. So if any result is not finite, or may have lost terms
// to underflow, all are summed again as they were written.
namespace kc::terms {

struct Factored {
  std::vector<Node> sums;   ///< One for each index.
  std::vector<Step> guard;  ///< Goes after them.
  Expr value;
};

/// Nothing unless the Reduce is such a nest, and that pays. Needs: it lies in no other, and the node's axes are solid.
[[nodiscard]] std::optional<Factored> with_factors_apart(const Expr& reduction, const Node& node);

}  // namespace kc::terms
