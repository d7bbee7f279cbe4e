#pragma once

#include <sys/mman.h>

#include <cstring>

#include "ir/array.h"

namespace kc::test {

/// A copy of an array that touches a page which cannot be read, just after its end or just before its start.
class Guarded {
 public:
  Guarded(const Array& array, bool at_start) : bytes_(array.bytes()), mapped_(round_up(bytes_, page) + 2 * page) {
    base_ = static_cast<std::byte*>(mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(base_ + page, mapped_ - 2 * page, PROT_READ | PROT_WRITE);
    data_ = at_start ? base_ + page : base_ + mapped_ - page - bytes_;
    std::memcpy(data_, array.data(), bytes_);
  }
  Guarded(const Guarded&) = delete;
  ~Guarded() { munmap(base_, mapped_); }

  [[nodiscard]] void* data() const { return data_; }
  void copy_to(Array& array) const { std::memcpy(array.data(), data_, bytes_); }

 private:
  static constexpr int64_t page = 65536;
  int64_t bytes_;
  int64_t mapped_;
  std::byte* base_;
  std::byte* data_;
};

}  // namespace kc::test
