#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/expr.h"

// To deal packed pixels into channels and then widen those, AVX2 needs several shuffles that cross its blocks. But the
// pixels that fill one block of a wide register fit one block in memory. Loaded there, one shuffle deals and widens.
//
//   i32(p[3 * i + 1]), for 8 lanes     becomes     bytes 1, 4, 7 and 10 of the blocks at p and at p + 12, in words
namespace kc::simd {

/// Where the lanes of a load, or of a shuffle of loads, lie in memory: in elements after an origin.
struct Places {
  Expr origin;  ///< A scalar load, whose offset has no constant term. It may lie outside its tensor.
  std::vector<int64_t> of_lanes;
  Range loaded;  ///< The first and the last element of those loads.

  [[nodiscard]] bool is_contiguous() const;
};

[[nodiscard]] std::optional<Places> places_of(const Expr& e);

/// These lanes of a vector. Where they are one or two runs of a whole Load, they are loaded by themselves.
[[nodiscard]] Expr picked(const Expr& e, const std::vector<int64_t>& lanes);

/// Loads parts of vectors anew, for a little-endian machine whose registers are two blocks.
class Reloader {
 public:
  /// It reads only between the elements that these expressions load.
  explicit Reloader(const std::vector<Expr>& body);

  /// A register with these lanes of `low` in the low halves of its fields, which are `bytes` wide, and those of `high`
  /// in the high halves. The rest is zero. Empty unless that takes a single shuffle.
  [[nodiscard]] Expr fields(const Places& low, const Places* high, const std::vector<int64_t>& lanes, int bytes) const;

 private:
  std::unordered_map<Expr, std::vector<Range>> loads_;  ///< By origin.
};

}  // namespace kc::simd
