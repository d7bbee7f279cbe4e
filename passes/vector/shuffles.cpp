#include "passes/vector/shuffles.h"

#include <algorithm>
#include <numeric>

namespace kc::simd {
namespace {

std::vector<int> sources_of(const Selection& selection) {
  std::vector<int> sources;
  for (const LaneRef& ref : selection) {
    if (ref.source >= 0 && std::ranges::count(sources, ref.source) == 0) sources.push_back(ref.source);
  }
  std::ranges::sort(sources);
  return sources;
}

template <typename F>
Expr shuffle_by(const Expr& a, const Expr& b, int lanes, F index_of) {
  std::vector<int64_t> indices(lanes);
  for (int lane = 0; lane < lanes; ++lane) indices[lane] = index_of(lane);
  return shuffle(a, b, std::move(indices));
}

/// The part of one wanted vector that comes from one half of the sources.
struct Request {
  size_t wanted;
  Selection lanes;
  std::vector<int> sources;
};

class Router {
 public:
  Router(std::vector<Expr> sources, size_t lanes)
      : values_(std::move(sources)),
        lanes_(static_cast<int>(lanes)),
        block_(block_bytes / bytes_of(values_[0]->type.scalar)) {}

  /// Gathers what each vector needs from each half of the sources into shared bins, then merges two bins for each.
  std::vector<Expr> build(std::vector<Selection> wanted) {
    Selection everything;
    for (const Selection& selection : wanted) {
      if (sources_of(selection).size() > 2) everything.insert(everything.end(), selection.begin(), selection.end());
    }
    if (const std::vector<int> all = sources_of(everything); !all.empty()) {
      std::vector<Request> halves[2];
      for (size_t i = 0; i < wanted.size(); ++i) {
        if (sources_of(wanted[i]).size() <= 2) continue;
        for (const bool upper : {false, true}) {
          Selection part = wanted[i];
          std::ranges::replace_if(
              part, [&](LaneRef ref) { return (ref.source >= all[all.size() / 2]) != upper; }, LaneRef{});
          std::vector<int> sources = sources_of(part);
          if (sources.size() > 1) halves[upper ? 1 : 0].push_back({i, std::move(part), std::move(sources)});
        }
      }
      for (std::vector<Request>& requests : halves) serve(std::move(requests), wanted);
    }
    std::vector<Expr> results;
    results.reserve(wanted.size());
    for (const Selection& selection : wanted) results.push_back(merge(selection));
    return results;
  }

 private:
  [[nodiscard]] Expr merge(const Selection& selection) const {
    const std::vector<int> sources = sources_of(selection);
    const int lanes = values_[0]->type.lanes;
    const auto index_of = [&](int lane) {
      const LaneRef ref = selection[lane % lanes_];
      return ref.source < 0 ? -1 : lane - lane % lanes_ + ref.lane + (ref.source == sources[0] ? 0 : lanes);
    };
    bool moves = false;
    for (int lane = 0; lane < lanes_; ++lane) moves = moves || (index_of(lane) >= 0 && index_of(lane) != lane);
    return moves ? shuffle_by(values_[sources[0]], values_[sources.back()], lanes, index_of) : values_[sources[0]];
  }

  /// Packs the requests into bins, builds those, and points the wanted vectors at them.
  void serve(std::vector<Request> requests, std::vector<Selection>& wanted) {
    std::vector<Selection> bins;
    std::vector<std::pair<LaneRef*, LaneRef>> moves;
    while (!requests.empty()) {
      Selection bin(lanes_);
      const std::vector<int> sources = requests[0].sources;
      for (auto next = requests.begin(); next != requests.end(); next = best_partner(requests, sources, bin)) {
        const std::vector<int> slots = placement(next->lanes, bin);
        for (int lane = 0; lane < lanes_; ++lane) {
          if (slots[lane] < 0) continue;
          bin[slots[lane]] = next->lanes[lane];
          moves.emplace_back(&wanted[next->wanted][lane], LaneRef{static_cast<int>(bins.size()), slots[lane]});
        }
        requests.erase(next);
      }
      bins.push_back(std::move(bin));
    }
    const std::vector<Expr> built = bins.empty() ? std::vector<Expr>() : build(std::move(bins));
    for (const auto& [ref, place] : moves) *ref = {static_cast<int>(values_.size()) + place.source, place.lane};
    values_.insert(values_.end(), built.begin(), built.end());
  }

  /// The request that fits the bin and keeps most lanes in their block.
  std::vector<Request>::iterator best_partner(std::vector<Request>& requests, const std::vector<int>& sources,
                                              const Selection& bin) const {
    auto best = requests.end();
    int best_score = -1;
    for (auto request = requests.begin(); request != requests.end(); ++request) {
      if (!std::ranges::includes(sources, request->sources)) continue;
      const std::vector<int> slots = placement(request->lanes, bin);
      int score = slots.empty() ? -1 : 0;
      for (size_t lane = 0; lane < slots.size(); ++lane) {
        score += slots[lane] >= 0 && slots[lane] / block_ == request->lanes[lane].lane / block_ ? 1 : 0;
      }
      if (score > best_score) std::tie(best, best_score) = std::pair(request, score);
    }
    return best;
  }

  /// A free slot for each used lane, in the same pattern if there is room for that. Empty if they do not fit.
  [[nodiscard]] std::vector<int> placement(const Selection& request, const Selection& bin) const {
    std::vector<int> used;
    std::vector<int> free;
    for (int lane = 0; lane < lanes_; ++lane) {
      if (request[lane].source >= 0) used.push_back(lane);
      if (bin[lane].source < 0) free.push_back(lane);
    }
    if (used.size() > free.size()) return {};
    const auto start = std::ranges::find_if(free, [&](int slot) {
      return std::ranges::all_of(used, [&](int lane) { return bin[lane ^ used[0] ^ slot].source < 0; });
    });
    std::vector<int> slots(lanes_, -1);
    for (size_t i = 0; i < used.size(); ++i) {
      slots[used[i]] = start != free.end() ? used[i] ^ used[0] ^ *start : free[i];
    }
    return slots;
  }

  std::vector<Expr> values_;
  int lanes_;
  int block_;
};

}  // namespace

std::vector<Expr> route(const std::vector<Expr>& sources, const std::vector<Selection>& wanted) {
  if (sources[0]->type.scalar != Scalar::Bool) return Router(sources, wanted[0].size()).build(wanted);
  // No machine shuffles masks, and LLVM is very slow to find that out.
  std::vector<Expr> bytes = sources;
  for (Expr& source : bytes) source = cast(Scalar::U8, source);
  std::vector<Expr> results = Router(bytes, wanted[0].size()).build(wanted);
  for (Expr& result : results) result = result->op == Op::Cast ? result[0] : cast(Scalar::Bool, result);
  return results;
}

Expr pair_at(const Expr& position, int lanes, int bytes) {
  const int block = block_bytes / bytes;
  const int half = block / 2;
  if (lanes <= block) return position;
  return position / lanes * lanes + position % lanes / block * half + position % half +
         position % block / half * (lanes / 2);
}

Expr position_of(const Expr& pair, int lanes, int bytes) {
  const int block = block_bytes / bytes;
  const int half = block / 2;
  if (lanes <= block) return pair;
  return pair / lanes * lanes + pair % (lanes / 2) / half * block + pair % half + pair % lanes / (lanes / 2) * half;
}

Expr shuffled(const Expr& a, const Expr& b, std::vector<int64_t> lanes) {
  const int count = static_cast<int>(lanes.size());
  if (a == b && a->op == Op::Broadcast) return broadcast(a[0], count);
  if (a == b && a->op == Op::Const) {
    std::vector<Bits> picked;
    picked.reserve(count);
    for (const int64_t lane : lanes) picked.push_back(a->data[lane % a->type.lanes]);
    return constant_lanes(a->type.scalar, picked);
  }
  bool moves = count != a->type.lanes;
  for (int lane = 0; lane < count; ++lane) moves = moves || lanes[lane] != lane;
  return moves ? shuffle(a, b, std::move(lanes)) : a;
}

Expr joined(std::span<const Expr> parts) {
  if (parts.size() == 1) return parts[0];
  const Expr low = joined(parts.first(parts.size() / 2));
  return shuffle_by(low, joined(parts.last(parts.size() / 2)), 2 * low->type.lanes, [](int lane) { return lane; });
}

Expr lane_of(const Expr& vector, int lane) {
  if (vector->op == Op::Const) return constant_bits(vector->type.scalar, vector->data[lane]);
  if (vector->op == Op::Broadcast) return vector[0];
  return vector->type.lanes == 1 ? vector : shuffle(vector, vector, {lane});
}

Expr splat_lane(const Expr& vector, int lane) {
  return shuffle_by(vector, vector, vector->type.lanes, [&](int) { return lane; });
}

Expr first_lanes(const Expr& vector, int active, const Expr& rest) {
  const int lanes = vector->type.lanes;
  if (active >= lanes) return vector;
  return shuffle_by(vector, rest, lanes, [&](int lane) { return lane < active ? lane : lanes + lane; });
}

Expr horizontal(Op op, Expr vector) {
  for (int lanes = vector->type.lanes / 2; lanes > 0; lanes /= 2) {
    const Expr low = shuffle_by(vector, vector, lanes, [](int lane) { return lane; });
    vector = make(op, {low, shuffle_by(vector, vector, lanes, [&](int lane) { return lanes + lane; })});
  }
  return vector;
}

Expr horizontals(Op op, std::vector<Expr> vectors) {
  const int lanes = vectors[0]->type.lanes;
  const int block = std::min(block_bytes / bytes_of(vectors[0]->type.scalar), lanes);
  for (int joined = 1; joined < lanes; joined *= 2) {
    // Neighbouring lanes are combined within their blocks, and then neighbouring blocks.
    const int unit = joined < block ? 1 : block;
    const int span = joined < block ? block : lanes;
    const auto every_other = [&](const Expr& a, const Expr& b, int odd) {
      return shuffle_by(a, b, lanes, [&](int lane) {
        const int place = (lane % span / unit * 2 + odd) * unit + lane % unit;
        return place / span * lanes + lane / span * span + place % span;
      });
    };
    std::vector<Expr> pairs;
    for (size_t i = 0; i < vectors.size(); i += 2) {
      pairs.push_back(
          make(op, {every_other(vectors[i], vectors[i + 1], 0), every_other(vectors[i], vectors[i + 1], 1)}));
    }
    vectors = std::move(pairs);
  }
  return vectors[0];
}

Expr prefix_sums(Expr vector) {
  const int lanes = vector->type.lanes;
  const Expr zero = constant(vector->type, 0);
  for (int step = 1; step < lanes; step *= 2) {
    // The upper half of each run of 2 * step lanes adds the last of its lower half, so short steps stay in their block.
    vector = vector + shuffle_by(zero, vector, lanes,
                                 [&](int lane) { return (lane & step) == 0 ? lane : lanes + (lane & -step) - 1; });
  }
  return vector;
}

}  // namespace kc::simd
