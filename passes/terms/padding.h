#pragma once

#include "ir/graph.h"

// A convolution layer tests or clamps the position of each term, though every filter meets the same border. So its
// picture is copied once with that border around it, and the sums have none. Every result is kept.
//
//   y[f, i] = sum[k](w[f, k] * (i + k >= 2 ? x[i + k - 2] : 0))
//   becomes     t[p] = p >= 2 ? x[p - 2] : 0;  y[f, i] = sum[k](w[f, k] * t[i + k])
namespace kc::terms {

/// Of each element. With fewer, the copy takes as long as the borders did.
constexpr double least_padded_uses = 48;

/// Whether the value compares or clamps a position that moves with the index.
[[nodiscard]] bool has_border(const Expr& value, const Expr& index);

/// The nodes that then go before this one. Needs: its axes are solid (passes/terms/scope.h).
[[nodiscard]] std::vector<Node> pad_operands(Node& node);

}  // namespace kc::terms
