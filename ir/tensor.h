#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/source.h"
#include "ir/type.h"

namespace kc {

enum class Role { Input, Output, Temporary, Table };

/// A dense row-major array: an edge of the dataflow graph, and later a buffer. Its identity is its address.
struct Tensor {
  std::string name;
  Scalar element = Scalar::F32;
  std::vector<int64_t> shape;  ///< Empty for a scalar.
  Role role = Role::Temporary;
  bool complex = false;  ///< The last extent is 2, real part first, and the user sees one rank fewer.
  Location location;
  std::optional<Range> values;  ///< Bounds of every element, where tighter than the type's.
  std::vector<std::byte> data;  ///< The contents of a table, in the host's byte order.
  bool padded = false;          ///< Starts on a vector boundary, and a whole vector past its end may be read.

  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  [[nodiscard]] int64_t elements() const { return stride(-1); }
  [[nodiscard]] int64_t bytes() const { return elements() * bytes_of(element); }
  /// Elements between neighbours along a dimension.
  [[nodiscard]] int64_t stride(int dimension) const {
    int64_t product = 1;
    for (int d = dimension + 1; d < rank(); ++d) product *= shape[d];
    return product;
  }
};

using TensorRef = std::shared_ptr<const Tensor>;

inline TensorRef make_tensor(Tensor tensor) { return std::make_shared<const Tensor>(std::move(tensor)); }

/// A new temporary of the same name, type and shape.
inline TensorRef temporary_like(const Tensor& tensor) {
  return make_tensor(
      {tensor.name, tensor.element, tensor.shape, Role::Temporary, tensor.complex, tensor.location, tensor.values});
}

}  // namespace kc
