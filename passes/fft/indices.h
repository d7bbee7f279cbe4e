#pragma once

#include <ranges>
#include <string>
#include <vector>

#include "ir/bounds.h"
#include "ir/simplify.h"

// The axes, shapes and indices of a transform's nodes.
namespace kc::fft {

using Indices = std::vector<Expr>;

/// The length of an axis or a dimension. Only that of a batch can depend on the sizes.
struct Extent {
  Extent(int64_t fixed) : count(integer(fixed)), usual(fixed) {}
  Extent(Expr count, int64_t usual) : count(std::move(count)), usual(usual) {}

  [[nodiscard]] bool is_fixed() const { return count->op == Op::Const; }

  Expr count;
  int64_t usual;
};
using Extents = std::vector<Extent>;

inline int64_t usual_product(const Extents& extents) {
  return product_of(extents | std::views::transform(&Extent::usual));
}

/// Gives a tensor these extents.
inline TensorRef shaped(Tensor tensor, const Extents& extents) {
  std::vector<Expr> counts;
  for (const Extent& extent : extents) {
    tensor.shape.push_back(extent.usual);
    counts.push_back(extent.count);
  }
  tensor.extents = dynamic_extents(std::move(counts));
  return make_tensor(std::move(tensor));
}

inline Axis axis_over(const std::string& name, const Extent& extent) {
  return make_axis(name, integer(0), extent.count, extent.usual);
}

/// One list and then the other.
template <typename T>
std::vector<T> operator+(std::vector<T> a, const std::vector<T>& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

template <typename T>
std::vector<T> drop_last(const std::vector<T>& items, int count = 1) {
  return {items.begin(), items.end() - count};
}

/// Adds an axis to the node, unless it would have one point.
inline Expr add_axis(Node& node, const std::string& name, const Extent& extent) {
  return extent.count == integer(1) ? integer(0) : node.axes.emplace_back(axis_over(name, extent)).index;
}

inline Indices add_axes(Node& node, const std::string& name, const Extents& extents) {
  Indices indices;
  for (const Extent& extent : extents) indices.push_back(add_axis(node, name + std::to_string(indices.size()), extent));
  return indices;
}

/// The digits of `n`, the most significant first.
inline Indices digits_of(const Expr& n, const Extents& radices) {
  Indices digits(radices.size());
  Expr rest = n;
  for (size_t d = radices.size(); d-- > 0; rest = rest / radices[d].count) {
    digits[d] = d == 0 ? rest : rest % radices[d].count;
  }
  return digits;
}

/// How many blocks of this width hold so many elements.
inline Extent blocks_of(const Extent& count, int64_t width) {
  return {simplify((count.count + (width - 1)) / width), ceil_div(count.usual, width)};
}

/// The first element of a block. The last block of a count that is no multiple overlaps the one before it.
inline Expr block_start(const Expr& block, int64_t width, const Extent& count) {
  return minimum(block * width,
                 count.is_fixed() ? integer(count.usual - width) : maximum(count.count - width, integer(0)));
}

}  // namespace kc::fft
