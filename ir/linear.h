#pragma once

#include <optional>

#include "ir/simplify.h"

// Index arithmetic on linear forms, for the simplifier. Divisors are positive.
namespace kc {

/// a + factor * b.
[[nodiscard]] Linear add(Linear a, const Linear& b, int64_t factor = 1);

/// Bounds of the form, if no value of its atoms makes it wrap. Only then may it be divided term by term.
[[nodiscard]] std::optional<Range> exact_range(const Linear& form);

[[nodiscard]] Linear divide(const Linear& form, int64_t divisor);
[[nodiscard]] Linear modulo(const Linear& form, int64_t divisor);
[[nodiscard]] Linear reverse_bits(const Linear& form, int bits);

/// Joins digits again: `4 * (i / 4) + i % 4` is `i`.
[[nodiscard]] Linear join_digits(Linear form);

}  // namespace kc
