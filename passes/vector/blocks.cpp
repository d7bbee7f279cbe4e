#include "passes/vector/blocks.h"

#include <algorithm>
#include <set>

namespace kc::simd {
namespace {

/// Some blocks of the wanted vectors, and those of the sources that they need. Blocks are numbered through all vectors.
struct Run {
  std::vector<int> wanted;
  std::vector<int> sources;
};

class BlockRouter {
 public:
  BlockRouter(Type type, const std::vector<Selection>& wanted)
      : size_(block_bytes / bytes_of(type.scalar)), blocks_(type.lanes / size_), wanted_(wanted) {}

  [[nodiscard]] std::optional<std::vector<Expr>> build(const std::vector<Expr>& sources) const {
    const std::vector<Run> runs = find_runs();
    const auto is_alike = [&](const Run& run) { return within(run) == within(runs[0]); };
    if (runs.size() != blocks_ || !std::ranges::all_of(runs, is_alike)) return std::nullopt;

    std::vector<Selection> stacked(runs[0].sources.size());
    std::vector<Selection> results(wanted_.size(), Selection(wanted_[0].size()));
    for (int r = 0; r < blocks_; ++r) {
      for (int lane = 0; lane < size_; ++lane) {
        for (size_t s = 0; s < stacked.size(); ++s) stacked[s].push_back(place_of(runs[r].sources[s], lane));
        for (int w = 0; w < runs[r].wanted.size(); ++w) {
          const LaneRef place = place_of(runs[r].wanted[w], lane);
          results[place.source][place.lane] = {w, r * size_ + lane};
        }
      }
    }
    const std::vector<Expr> aligned = route(sources, stacked);
    const std::vector<Selection> inside = within(runs[0]);
    const std::vector<Expr> blended = by_blends(aligned, inside);
    return route(blended.empty() ? route(aligned, inside) : blended, results);
  }

 private:
  [[nodiscard]] LaneRef place_of(int block, int lane) const {
    return {block / blocks_, block % blocks_ * size_ + lane};
  }
  [[nodiscard]] int block_of(LaneRef ref) const { return ref.source * blocks_ + ref.lane / size_; }
  [[nodiscard]] LaneRef wanted_at(int block, int lane) const {
    const LaneRef place = place_of(block, lane);
    return wanted_[place.source][place.lane];
  }

  /// Three channels of bytes that are packed: no two bytes of one channel go to the same place in a block. So one
  /// shuffle of each puts them all in place, and the rest is blends. None for anything else.
  [[nodiscard]] std::vector<Expr> by_blends(const std::vector<Expr>& sources,
                                            const std::vector<Selection>& selections) const {
    constexpr size_t channels = 3;
    if (sources.size() != channels || selections.size() != channels || size_ != block_bytes) return {};
    std::vector<std::vector<int64_t>> moves(channels, std::vector<int64_t>(size_ * blocks_, -1));
    for (const Selection& selection : selections) {
      for (int lane = 0; lane < size_ * blocks_; ++lane) {
        const LaneRef ref = selection[lane % size_];
        if (ref.source < 0 || moves[ref.source][lane] >= 0) return {};
        moves[ref.source][lane] = lane - lane % size_ + ref.lane;
      }
    }
    std::vector<Expr> results;
    for (const Selection& selection : selections) {
      Expr result = shuffle(sources[0], sources[0], moves[0]);
      for (size_t source = 1; source < channels; ++source) {
        std::vector<Bits> takes(moves[0].size());
        for (size_t lane = 0; lane < takes.size(); ++lane)
          takes[lane] = selection[lane % size_].source == source ? 1 : 0;
        result = select(constant_lanes(Scalar::Bool, takes), shuffle(sources[source], sources[source], moves[source]),
                        result);
      }
      results.push_back(result);
    }
    return results;
  }

  /// Wanted blocks that share a source block are of one run.
  [[nodiscard]] std::vector<Run> find_runs() const {
    std::vector<Run> runs;
    for (int block = 0; block < wanted_.size() * blocks_; ++block) {
      std::set<int> wanted{block};
      std::set<int> sources;
      for (int lane = 0; lane < size_; ++lane) {
        if (const LaneRef ref = wanted_at(block, lane); ref.source >= 0) sources.insert(block_of(ref));
      }
      if (sources.empty()) return {};
      std::erase_if(runs, [&](const Run& run) {
        if (std::ranges::find_first_of(run.sources, sources) == run.sources.end()) return false;
        wanted.insert(run.wanted.begin(), run.wanted.end());
        sources.insert(run.sources.begin(), run.sources.end());
        return true;
      });
      runs.push_back({{wanted.begin(), wanted.end()}, {sources.begin(), sources.end()}});
    }
    return runs;
  }

  /// What a run takes from its own source blocks, for its first block alone.
  [[nodiscard]] std::vector<Selection> within(const Run& run) const {
    std::vector<Selection> selections;
    for (const int block : run.wanted) {
      Selection& selection = selections.emplace_back(size_);
      for (int lane = 0; lane < size_; ++lane) {
        const LaneRef ref = wanted_at(block, lane);
        if (ref.source < 0) continue;
        selection[lane] = {static_cast<int>(std::ranges::find(run.sources, block_of(ref)) - run.sources.begin()),
                           ref.lane % size_};
      }
    }
    return selections;
  }

  int size_;    ///< The lanes of a block.
  int blocks_;  ///< Those of a vector.
  const std::vector<Selection>& wanted_;
};

}  // namespace

std::optional<std::vector<Expr>> route_by_blocks(const std::vector<Expr>& sources,
                                                 const std::vector<Selection>& wanted) {
  const Type type = sources[0]->type;
  if (sources.size() < 2 || type.scalar == Scalar::Bool || bytes_of(type.scalar) * type.lanes <= block_bytes) {
    return std::nullopt;
  }
  // The rows of a tile follow each other, and have nothing in common.
  std::vector<Expr> results;
  for (size_t first = 0, end = 0; first < wanted.size(); first = end) {
    std::set<int> used;
    for (end = first; end < wanted.size(); ++end) {
      const auto is_used = [&](LaneRef ref) { return used.contains(ref.source); };
      const auto shares = [&](const Selection& later) { return std::ranges::any_of(later, is_used); };
      if (end > first && std::ranges::none_of(std::span(wanted).subspan(end), shares)) break;
      for (const LaneRef ref : wanted[end]) {
        if (ref.source >= 0) used.insert(ref.source);
      }
    }
    const std::vector<Selection> row(wanted.begin() + static_cast<ptrdiff_t>(first),
                                     wanted.begin() + static_cast<ptrdiff_t>(end));
    const std::optional<std::vector<Expr>> own = BlockRouter(type, row).build(sources);
    if (!own) return std::nullopt;
    results.insert(results.end(), own->begin(), own->end());
  }
  return results;
}

}  // namespace kc::simd
