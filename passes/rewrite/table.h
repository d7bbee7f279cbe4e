#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/tensor.h"

namespace kc {

/// A table that a pass fills itself. `element` is given each flat offset.
[[nodiscard]] TensorRef make_table(std::string name, Scalar type, std::vector<int64_t> shape,
                                   const std::function<Bits(int64_t)>& element, std::optional<Range> values = {});

}  // namespace kc
