#pragma once

#include <optional>

#include "ir/loops.h"

// A strided picture has a stride between its pixels too, which would make each access a gather. In a crop the pixels of
// a row still follow each other. So such a tile gets a second form, in which that stride is a constant.
namespace kc::simd {

class WholePixels {
 public:
  /// Nothing unless an array of the tile has a stride over only a few elements.
  static std::optional<WholePixels> of(const Node& tile);

  /// Whether the strides of this call are those of such crops.
  [[nodiscard]] const Expr& holds() const { return holds_; }
  /// It uses arrays that stand in for the strided ones.
  [[nodiscard]] const Node& tile() const { return tile_; }
  /// Puts the true arrays back into that tile's vector code.
  void restore(Block& loops) const;

 private:
  void restore_stores(Block& block) const;

  Expr holds_;
  Node tile_;
  std::unordered_map<TensorRef, TensorRef> originals_;
};

}  // namespace kc::simd
