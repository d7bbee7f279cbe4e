#pragma once

#include <optional>

#include "passes/terms/scope.h"

// Where each point sums the terms whose key is its own index, one pass can send every term to its point.
//
//   y[b] = sum[n](key[n] == b ? x[n] : 0)     becomes     for n: bins[key[n]] += x[n], where the key is in range
namespace kc::terms {

/// The Reduce as a read of such bins, if they are enough to pay. Needs: every axis of the scope is solid.
[[nodiscard]] std::optional<Expr> as_bins(const Expr& reduction, const Scope& scope);

}  // namespace kc::terms
