#pragma once

#include <string>
#include <vector>

#include "ir/tensor.h"

// The C function that every target makes of a kernel.
namespace kc {

/// Whether C, C++, their libraries or kc's runtime have a use for this name, so that no kernel can export it.
[[nodiscard]] bool is_taken_in_c(const std::string& name);

[[nodiscard]] inline bool is_scalar(const Tensor& tensor) { return tensor.rank() == (tensor.complex ? 1 : 0); }

[[nodiscard]] std::string c_type(Scalar element);
/// The name of an argument's parameter.
[[nodiscard]] std::string c_name(const Tensor& tensor);

/// `int name(inputs..., outputs...)`, with a comment for each parameter's shape and no semicolon. It needs <stdint.h>
/// and <stdbool.h>. Complex arrays are `void*`, since C, C++ and each library have their own type for them.
[[nodiscard]] std::string c_declaration(const std::string& name, const std::vector<TensorRef>& inputs,
                                        const std::vector<TensorRef>& outputs);

/// A whole header with that declaration. Each line of `comment` becomes a comment line at its top.
[[nodiscard]] std::string c_header(const std::string& name, const std::vector<TensorRef>& inputs,
                                   const std::vector<TensorRef>& outputs, const std::string& comment);

}  // namespace kc
