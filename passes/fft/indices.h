#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

// The axes, shapes and indices of a transform's nodes.
namespace kc::fft {

using Indices = std::vector<Expr>;
using Extents = std::vector<int64_t>;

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
inline Expr add_axis(Node& node, const std::string& name, int64_t extent) {
  return extent == 1 ? integer(0) : node.axes.emplace_back(make_axis(name, extent)).index;
}

inline Indices add_axes(Node& node, const std::string& name, const Extents& extents) {
  Indices indices;
  for (const int64_t extent : extents) indices.push_back(add_axis(node, name + std::to_string(indices.size()), extent));
  return indices;
}

/// The digits of `n`, the most significant first.
inline Indices digits_of(const Expr& n, const Extents& radices) {
  Indices digits(radices.size());
  Expr rest = n;
  for (size_t d = radices.size(); d-- > 0; rest = rest / radices[d]) digits[d] = d == 0 ? rest : rest % radices[d];
  return digits;
}

/// The first element of a block. The last block of a count that is no multiple overlaps the one before it.
inline Expr block_start(const Expr& block, int64_t width, int64_t count) {
  return minimum(block * width, integer(count - width));
}

}  // namespace kc::fft
