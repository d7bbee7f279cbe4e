#pragma once

#include <string>

#include "ir/array.h"

namespace kc {

/// Floats from -1 to 1, and integers from all that the tensor may hold. Its name is the seed.
[[nodiscard]] Array random_array(const Tensor& tensor);

/// One line: the type, and all the values if they are few, or else their least, greatest and mean, and the first ones.
[[nodiscard]] std::string summarise(const Array& array);

}  // namespace kc
