#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/imax/affine.h"
#include "ir/imax/protocol.h"

namespace kc::imax {

/// What the runtime knows of a load or a store.
struct AccessPlan {
  int operation = 0;  ///< In the graph that it describes.
  Location location;
  int range = 0;
  int bytes = 0;
  bool store = false;
  bool conditional = false;
  bool checked = true;  ///< False for a load whose value nothing reads.
  int time = 0;         ///< In cycles after its iteration starts in its row.
  int slack = 0;        ///< Bytes past the window that it may read: a merge looks at the end of its last run.
  int high_half = -1;   ///< The access that makes this one an unaligned pair.
  int carried_by = -1;  ///< The store whose ALU keeps this load's value, which it therefore reads only as a seed.
  bool affine = false;
  Affine address;
  /// The code steps through memory from an offset that the runtime gives it. Otherwise it computes each address.
  bool direct = false;
  bool watched = false;  ///< The code leaves findings for it.
  int trace = -1;        ///< Where the code records its addresses, if the runtime cannot work them out.
};

/// The buffers of a block's code. After these, each range's memory comes twice: as bytes and as words.
enum Buffer : uint8_t { value_buffer, parameter_buffer, finding_buffer, trace_buffer, first_image };
/// Its indices. `active_lanes` keeps dependent iterations out of one vector. A trace is at
/// `trace * trace_pitch + (iteration & trace_mask)`.
enum Index : uint8_t { inner_iterations, outer_iterations, active_lanes, trace_mask, trace_pitch, indices };
/// The i64 numbers that it gets for each access. A direct one uses the first three, as offsets into the memory; any
/// other goes to `(address - image_origin) & image_mask`.
enum Parameter : uint8_t { start_offset, inner_stride, outer_stride, window_top, image_origin, image_mask, parameters };
/// The u32 numbers that it leaves for each access whose addresses it computes: the most bytes from the window's top,
/// and the OR of the addresses.
enum Finding : uint8_t { furthest, address_bits, findings };
/// The code may read this far past the last byte that it needs, and write back there what it read.
constexpr int image_padding = 1024;

/// What the runtime needs to launch a block, besides its code.
struct Executable {
  std::string name;
  Options options;
  Location location;
  Location inner_loop;
  Location outer_loop;
  int rows = 0;
  bool last_row_folds = false;
  bool chips_differ = false;
  bool is_reading = false;  ///< The code is the plain C reading, on host memory, and each window is a range.
  int register_writes = 0;  ///< Of the host, in each launch.
  int lanes = 1;            ///< Iterations that the code runs at once.
  int traces = 0;
  kc_block block{};
  std::vector<kc_range> ranges;
  std::vector<std::string> window_names;  ///< For each range.
  std::vector<Location> window_locations;
  std::vector<AccessPlan> accesses;  ///< In the order of the source.
  std::vector<Assumption> assumptions;

  /// The block as the protocol takes it. Its address is the block's identity there.
  [[nodiscard]] const kc_block* protocol() {
    block.ranges = ranges.data();
    return &block;
  }
  [[nodiscard]] int partition_bytes(int range) const { return options.lmm_bytes / 4 * ranges[range].quarters; }
};

constexpr int32_t skipped_store = INT32_MIN;  ///< In a trace.

/// An affine address in one launch, as bytes from the top of its window.
struct Walk {
  int64_t start = 0;
  int64_t inner = 0;
  int64_t outer = 0;

  /// The lowest and the highest address in a launch.
  [[nodiscard]] std::pair<int64_t, int64_t> span(int64_t inner_count, int64_t outer_count) const {
    const int64_t across = inner * (inner_count - 1), down = outer * (outer_count - 1);
    return {start + std::min<int64_t>(across, 0) + std::min<int64_t>(down, 0),
            start + std::max<int64_t>(across, 0) + std::max<int64_t>(down, 0)};
  }
};
[[nodiscard]] Walk walk_of(const Executable& executable, const AccessPlan& access, const unsigned long long* values);

/// An executable and the source lines that it names, as bytes that `kc cc` puts into a program.
[[nodiscard]] std::string serialize(Executable executable, const Sources& sources);
void deserialize(std::string_view bytes, Executable& executable, Sources& sources);

}  // namespace kc::imax
