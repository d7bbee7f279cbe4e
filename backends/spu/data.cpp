#include "backends/spu/data.h"

#include <algorithm>

namespace kc::spu {

int Data::add(Object object) {
  objects_.push_back(std::move(object));
  return static_cast<int>(objects_.size()) - 1;
}

int Data::constant(const Quadword& value) {
  const auto [entry, fresh] = constants_.try_emplace(value);
  if (fresh) entry->second = add({".Lconstant" + std::to_string(constants_.size()), {value.begin(), value.end()}, 16});
  return entry->second;
}

int Data::table(const TensorRef& tensor) {
  const auto [entry, fresh] = tables_.try_emplace(tensor);
  if (fresh) {
    const int64_t bytes = round_up(tensor->bytes(), 16);
    std::vector<uint8_t> contents(bytes);
    copy_big_endian(tensor->data.data(), contents.data(), tensor->bytes(), bytes_of(tensor->element));
    entry->second = add({"table_" + std::to_string(tables_.size()), std::move(contents), bytes});
  }
  return entry->second;
}

int Data::area(const std::string& name, int64_t bytes) {
  const auto [entry, fresh] = areas_.try_emplace(name);
  if (fresh) entry->second = add({name});
  objects_[entry->second].bytes = std::max(objects_[entry->second].bytes, round_up(bytes, 16));
  return entry->second;
}

}  // namespace kc::spu
