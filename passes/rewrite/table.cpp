#include "passes/rewrite/table.h"

#include "ir/op.h"

namespace kc {

TensorRef make_table(std::string name, Scalar type, std::vector<int64_t> shape,
                     const std::function<Bits(int64_t)>& element, std::optional<Range> values) {
  Tensor tensor{.name = std::move(name), .element = type, .shape = std::move(shape), .role = Role::Table};
  tensor.values = values;
  tensor.data.resize(tensor.bytes());
  for (int64_t i = 0; i < tensor.elements(); ++i) store_bits(type, tensor.data.data(), i, element(i));
  return make_tensor(std::move(tensor));
}

}  // namespace kc
