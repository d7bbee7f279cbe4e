#pragma once

#include "frontend/kernel/value.h"

// What the operators and the scalar built-in functions make of values. Faults are thrown as Error.
namespace kc::lang {

[[nodiscard]] Value apply_unary(const syntax::Word& symbol, const Value& operand);
/// Any operator but `&&` and `||`.
[[nodiscard]] Value apply_binary(const syntax::Word& symbol, const Value& left, const Value& right);
/// `condition` is a bool.
[[nodiscard]] Value choose(const syntax::Word& symbol, const Expr& condition, const Value& then,
                           const Value& otherwise);

/// Whether this is a conversion or a scalar built-in function, other than `bitcast`.
[[nodiscard]] bool is_scalar_builtin(std::string_view name);
[[nodiscard]] std::vector<std::string> scalar_builtin_names();
[[nodiscard]] Value call_builtin(const syntax::Word& name, const Values& args);
[[nodiscard]] Value reinterpret(const syntax::Word& name, ValueType type, const Value& value);

/// Refuses a value that `operation` cannot take. A complex value is in no domain.
void require(Domain domain, const Value& value, const syntax::Word& operation);
void require_count(const syntax::Word& name, size_t given, size_t wanted);

}  // namespace kc::lang
