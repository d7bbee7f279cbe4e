#include "tests/support/arena.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace kc::test {
namespace {

/// Address space only: a page takes memory once it is touched.
constexpr int64_t capacity = int64_t{1} << 33;
constexpr int64_t guard_bytes = 1 << 20;
constexpr int filler = 0xa5;

}  // namespace

Arena::Arena() : descriptor_(memfd_create("arena", 0)), used_(guard_bytes) {
  base_ = static_cast<std::byte*>(mmap(nullptr, capacity, PROT_NONE, MAP_SHARED, descriptor_, 0));
  if (base_ == MAP_FAILED || ftruncate(descriptor_, capacity) != 0) throw std::runtime_error("cannot map an arena");
}

Arena::~Arena() {
  munmap(base_, capacity);
  close(descriptor_);
}

std::byte* Arena::reserve(int64_t bytes, int element_bytes, Place place) {
  const int64_t skipped = place == Place::Misaligned ? (2 * std::ssize(regions_) % 16 + 1) * element_bytes : 0;
  const int64_t room = round_up(skipped + bytes, getpagesize());
  const int64_t first = used_ + (place == Place::AtEnd ? room - bytes : skipped);
  if (mprotect(base_ + used_, room, PROT_READ | PROT_WRITE) != 0) throw std::runtime_error("the arena is full");
  std::memset(base_ + used_, filler, room);
  regions_.push_back({used_, used_ + room, first, first + bytes});
  used_ += room + guard_bytes;
  return base_ + first;
}

std::byte* Arena::add(const Array& array, Place place) {
  std::byte* copy = reserve(array.bytes(), bytes_of(array.element), place);
  std::memcpy(copy, array.data(), array.bytes());
  return copy;
}

bool Arena::margins_are_intact() const {
  const std::vector<unsigned char> page(getpagesize(), filler);
  const auto is_filled = [&](int64_t first, int64_t end) {
    return std::memcmp(base_ + first, page.data(), end - first) == 0;
  };
  return std::ranges::all_of(regions_, [&](const Region& region) {
    return is_filled(region.first_page, region.first) && is_filled(region.end, region.end_page);
  });
}

}  // namespace kc::test
