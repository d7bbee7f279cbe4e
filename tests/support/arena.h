#pragma once

#include <vector>

#include "ir/array.h"

namespace kc::test {

/// Where an array lies in the pages that it has to itself.
enum class Place {
  AtEnd,
  AtStart,
  Misaligned,  ///< An odd number of elements after their start.
};

/// A pointer for each argument.
using Call = std::vector<void*>;

/// Memory for arguments, each between guard pages. A child process can map it too, through `descriptor`.
class Arena {
 public:
  struct Region {
    int64_t first_page;  ///< These four are offsets in bytes.
    int64_t end_page;
    int64_t first;
    int64_t end;
  };

  Arena();
  Arena(const Arena&) = delete;
  ~Arena();

  /// Room for so many bytes, which like the rest of their pages hold a filler.
  [[nodiscard]] std::byte* reserve(int64_t bytes, int element_bytes, Place place);
  [[nodiscard]] std::byte* add(const Array& array, Place place = Place::AtEnd);
  /// Whether nothing has written beside what was reserved.
  [[nodiscard]] bool margins_are_intact() const;

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] int64_t bytes() const { return used_; }
  [[nodiscard]] const std::vector<Region>& regions() const { return regions_; }
  [[nodiscard]] int64_t offset_of(const void* address) const { return static_cast<const std::byte*>(address) - base_; }

 private:
  int descriptor_;
  std::byte* base_;
  int64_t used_;
  std::vector<Region> regions_;
};

}  // namespace kc::test
