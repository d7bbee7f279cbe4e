#include "runtime/imax/memories.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cstdio>

#include "ir/imax/executable.h"

namespace kc::imax {
namespace {

constexpr int64_t most_rows = 64;
constexpr int64_t largest_lmm = 512 << 10;

}  // namespace

LocalMemories::~LocalMemories() {
  for (const View& mapping : mappings_) munmap(mapping.address, mapping.length);
  if (file_ >= 0) close(file_);
}

std::byte* LocalMemories::view(int chip, int row, int start, int bytes, int64_t length) {
  const int64_t offset = (chip * most_rows + row) * largest_lmm + start;
  View& view = views_[offset * (largest_lmm + 1) + bytes];
  if (view.length >= length) return view.address;
  if (file_ < 0) {
    file_ = memfd_create("lmm", MFD_CLOEXEC);
    if (file_ < 0 || ftruncate(file_, most_chips * most_rows * largest_lmm) != 0) throw std::bad_alloc();
  }
  length = static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max<int64_t>(length, bytes)));
  // The first mapping reserves the addresses, and the others replace its parts.
  auto* address = static_cast<std::byte*>(mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, file_, offset));
  if (address == MAP_FAILED) throw std::bad_alloc();
  mappings_.push_back({address, length});
  for (int64_t at = bytes; at < length; at += bytes) {
    if (mmap(address + at, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file_, offset) == MAP_FAILED)
      throw std::bad_alloc();
  }
  view = {address, length};
  return address;
}

Snapshot* Snapshots::take(uint32_t bytes, uint64_t launch) {
  const uint32_t capacity = std::bit_ceil(bytes);
  Shelf& shelf = shelves_[std::countr_zero(capacity)];
  if (shelf.launch != launch) shelf.next = 0;
  shelf.launch = launch;
  while (shelf.next < shelf.all.size() && shelf.all[shelf.next]->used == launch) ++shelf.next;
  if (shelf.next == shelf.all.size()) {
    const size_t lines = ceil_div(capacity + image_padding, sizeof(Snapshot::Line));
    shelf.all.push_back(
        std::make_unique<Snapshot>(Snapshot{std::make_unique_for_overwrite<Snapshot::Line[]>(lines), capacity}));
  }
  Snapshot* snapshot = shelf.all[shelf.next].get();
  snapshot->used = snapshot->compared = launch;
  return snapshot;
}

uint64_t HostMappings::known_end(uint64_t address) const {
  const auto found = starts_by_end_.upper_bound(address);
  return found != starts_by_end_.end() && found->second <= address ? found->first : address;
}

uint64_t HostMappings::readable(uint64_t top, uint64_t bytes) {
  if (known_end(top) - top >= bytes) return bytes;
  std::FILE* maps = std::fopen("/proc/self/maps", "re");
  if (!maps) return bytes;
  starts_by_end_.clear();
  uint64_t start = 0, end = 0;
  for (char access = 0; std::fscanf(maps, "%" SCNx64 "-%" SCNx64 " %c%*[^\n]", &start, &end, &access) == 3;) {
    if (access != 'r') continue;
    const auto before = starts_by_end_.extract(start);
    starts_by_end_[end] = before ? before.mapped() : start;
  }
  std::fclose(maps);
  return std::min(bytes, known_end(top) - top);
}

}  // namespace kc::imax
