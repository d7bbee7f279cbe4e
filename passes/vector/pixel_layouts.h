#pragma once

#include <unordered_map>

#include "ir/loops.h"

// Where the call gives the channels of a picture, or the stride between its pixels, each access would be a gather. But
// pixels nearly always have one to four channels, and those of a crop's row still follow each other. So such a tile
// gets a form for each of those layouts, in which they are constants.
namespace kc::simd {

class PixelLayout {
 public:
  /// None unless the call decides how far apart the pixels of some array of the tile lie.
  static std::vector<PixelLayout> all_of(const Node& tile);

  /// Whether this call has the layout.
  [[nodiscard]] const Expr& holds() const { return holds_; }
  /// It uses arrays that stand in for the true ones.
  [[nodiscard]] const Node& tile() const { return tile_; }
  /// Puts the true arrays back into that tile's vector code.
  void restore(Block& loops) const;

 private:
  PixelLayout(const Node& tile, const ExprMap& channels);
  void stand_in_for(const TensorRef& tensor, const ExprMap& channels);
  void restore_stores(Block& block) const;

  Expr holds_;
  Node tile_;
  std::unordered_map<TensorRef, TensorRef> originals_;
};

}  // namespace kc::simd
