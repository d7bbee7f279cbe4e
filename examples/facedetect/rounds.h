#pragma once

#include <cstdint>
#include <span>

#include "examples/facedetect/cascade.h"

namespace facedetect {

/// How an integral image is laid out: each row is `step` planes of `pitch` entries, one for each column modulo `step`.
struct Layout {
  int step = 1;
  int pitch = 0;

  [[nodiscard]] int offset(int y, int x) const { return (y * step + x % step) * pitch + x / step; }
};

/// A few stages, as the tables that the kernels `screen` and `sift` take.
struct Round {
  static constexpr size_t most_stages = 16;

  /// The tables have room for `capacity` stumps.
  Round(std::span<const Stage> part, Layout layout, size_t capacity);

  std::vector<uint16_t> corners;
  std::vector<float> numbers;
  std::vector<uint16_t> first;
  std::vector<float> needed;
  uint8_t stages = 0;
};

/// Cuts a cascade into rounds. They start short, since most windows fail early, and grow as fewer do.
[[nodiscard]] std::vector<std::span<const Stage>> split_into_rounds(const Cascade& cascade);
[[nodiscard]] size_t count_stumps(std::span<const Stage> stages);

}  // namespace facedetect
