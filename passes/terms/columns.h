#pragma once

#include <optional>

#include "ir/machine.h"
#include "passes/terms/scope.h"

namespace kc::terms {

/// With few registers, a larger filter keeps its loops, and passes/vector/taps.h joins its rows.
constexpr double most_column_terms = 49;

/// A small filter in two or more dimensions whose weights outnumber the registers, with its sum over rows innermost.
/// The few weights of one column then serve several rows of results, which share that column's samples too.
[[nodiscard]] std::optional<Expr> by_columns(const Expr& reduction, const Scope& scope, int registers);

}  // namespace kc::terms
