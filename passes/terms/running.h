#pragma once

#include <optional>

#include "passes/terms/scope.h"

// Where points differ only in how many of the same terms they take, from one end, a scan has all their results.
//
//   y[t] = max[k < t + 1](x[k])     becomes     s[k] = scan of max(s, x[k]);  y[t] = s[t]
namespace kc::terms {

/// The Reduce as a read of such a scan, if that pays. Needs: every axis of the scope is solid.
[[nodiscard]] std::optional<Expr> as_running(const Expr& reduction, const Scope& scope);

}  // namespace kc::terms
