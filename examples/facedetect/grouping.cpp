#include "examples/facedetect/grouping.h"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <cmath>

namespace facedetect {
namespace {

constexpr double slack = 0.2;  ///< How far the edges of one face's boxes may differ, as a share of their size.

bool similar(const Box& a, const Box& b) {
  const double reach = slack * (std::min(a.width, b.width) + std::min(a.height, b.height)) / 2;
  return std::max({std::abs(a.x - b.x), std::abs(a.y - b.y), std::abs(a.x + a.width - b.x - b.width),
                   std::abs(a.y + a.height - b.y - b.height)}) <= reach;
}

bool lies_inside(const Box& inner, const Box& outer) {
  const long dx = std::lrint(outer.width * slack);
  const long dy = std::lrint(outer.height * slack);
  return inner.x >= outer.x - dx && inner.y >= outer.y - dy && inner.x + inner.width <= outer.x + outer.width + dx &&
         inner.y + inner.height <= outer.y + outer.height + dy;
}

struct Cluster {
  Box box;
  int count = 0;
};

std::vector<Cluster> clusters_of(const std::vector<Box>& sorted) {
  boost::disjoint_sets_with_storage<> sets(sorted.size());
  for (size_t a = 0; a < sorted.size(); ++a) {
    const double last_x = sorted[a].x + slack * (sorted[a].width + sorted[a].height) / 2;
    for (size_t b = a + 1; b < sorted.size() && sorted[b].x <= last_x; ++b) {
      if (similar(sorted[a], sorted[b])) sets.union_set(a, b);
    }
  }
  std::vector<std::vector<Box>> members(sorted.size());
  for (size_t b = 0; b < sorted.size(); ++b) members[sets.find_set(b)].push_back(sorted[b]);
  std::vector<Cluster> clusters;
  for (const std::vector<Box>& boxes : members) {
    if (boxes.empty()) continue;
    const auto mean = [&](int Box::* side) {
      double sum = 0;
      for (const Box& box : boxes) sum += box.*side;
      return static_cast<int>(std::lrint(sum / static_cast<double>(boxes.size())));
    };
    clusters.push_back(
        {{mean(&Box::x), mean(&Box::y), mean(&Box::width), mean(&Box::height)}, static_cast<int>(boxes.size())});
  }
  return clusters;
}

}  // namespace

std::vector<Box> group_boxes(std::vector<Box> boxes, int neighbours) {
  std::ranges::sort(boxes);
  if (neighbours == 0) return boxes;
  std::vector<Cluster> clusters = clusters_of(boxes);
  std::erase_if(clusters, [&](const Cluster& cluster) { return cluster.count <= neighbours; });
  std::vector<Box> kept;
  for (const Cluster& cluster : clusters) {
    const auto outweighs = [&](const Cluster& other) {
      return &other != &cluster && lies_inside(cluster.box, other.box) &&
             (other.count > std::max(3, cluster.count) || cluster.count < 3);
    };
    if (std::ranges::none_of(clusters, outweighs)) kept.push_back(cluster.box);
  }
  std::ranges::sort(kept);
  return kept;
}

}  // namespace facedetect
