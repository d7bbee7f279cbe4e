#pragma once

#include <string>
#include <vector>

#include "ir/op.h"

namespace kc::test {

constexpr Scalar all_scalars[] = {Scalar::Bool, Scalar::U8,  Scalar::U16, Scalar::U32, Scalar::U64, Scalar::I8,
                                  Scalar::I16,  Scalar::I32, Scalar::I64, Scalar::F32, Scalar::F64};

/// Whether the operation's domain has the type.
[[nodiscard]] bool applies(Op op, Scalar type);

/// The values at which operations and conversions change their ways. Every type has a multiple of 4 of them.
[[nodiscard]] std::vector<Bits> extreme_values(Scalar type);

/// A constant of that type and value, in the kernel language.
[[nodiscard]] std::string typed_literal(Scalar type, Bits value);

}  // namespace kc::test
