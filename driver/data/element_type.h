#pragma once

#include "ir/type.h"

namespace kc {

/// Calls `action` with a zero of the C++ type that holds such an element.
template <class Action>
auto with_element_type(Scalar element, Action action) {
  switch (element) {
    case Scalar::U16: return action(uint16_t{});
    case Scalar::U32: return action(uint32_t{});
    case Scalar::U64: return action(uint64_t{});
    case Scalar::I8: return action(int8_t{});
    case Scalar::I16: return action(int16_t{});
    case Scalar::I32: return action(int32_t{});
    case Scalar::I64: return action(int64_t{});
    case Scalar::F32: return action(float{});
    case Scalar::F64: return action(double{});
    default: return action(uint8_t{});
  }
}

}  // namespace kc
