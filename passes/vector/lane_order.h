#pragma once

#include <vector>

#include "ir/type.h"

// A vector of bytes that is widened takes several registers. Lanewise operations do not mind which lane goes where, so
// long as all their operands agree, and AVX2 makes some orders far cheaper to reach than the plain one.
//
//   lanes 0 to 31 in 16 bits     plain: 0-15 | 16-31     by blocks: 0-7 16-23 | 8-15 24-31     striped: even | odd
namespace kc::simd {

enum class LaneOrder : uint8_t {
  Plain,     ///< As wide values lie in memory.
  ByBlocks,  ///< What x86's instructions that widen and narrow give, since they keep to blocks of 16 bytes.
  Striped,   ///< The odd lanes of one tap are then the even lanes of the next, and are widened only once.
};

/// Where the lanes of a statement's vectors lie. Elements so narrow that they fill one register are in the plain order.
struct Layout {
  LaneOrder order = LaneOrder::Plain;
  int lanes = 1;
  int register_bytes = 1;

  /// 0 where the elements do not fill one.
  [[nodiscard]] int registers(int bytes) const { return lanes * bytes / register_bytes; }

  /// The lanes that one register of such elements holds.
  [[nodiscard]] std::vector<int64_t> lanes_in(int bytes, int part) const {
    const int count = register_bytes / bytes;
    const int half = count / 2;
    std::vector<int64_t> own(count);
    for (int i = 0; i < count; ++i) {
      own[i] = order == LaneOrder::Plain     ? part * count + i
               : order == LaneOrder::Striped ? i * registers(bytes) + part
                                             : i / half * (lanes / 2) + part * half + i % half;
    }
    return own;
  }

  /// For each lane, its position in those registers laid end to end.
  [[nodiscard]] std::vector<int64_t> positions(int bytes) const {
    std::vector<int64_t> of_lanes(lanes);
    int64_t next = 0;
    for (int part = 0; part < registers(bytes); ++part) {
      for (const int64_t lane : lanes_in(bytes, part)) of_lanes[lane] = next++;
    }
    return of_lanes;
  }
};

}  // namespace kc::simd
