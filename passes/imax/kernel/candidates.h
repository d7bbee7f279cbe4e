#pragma once

#include "passes/imax/kernel/mapping.h"
#include "passes/imax/kernel/regions.h"
#include "passes/imax/kernel/tiles.h"

namespace kc::imax::kernel {

/// What hides transfers, besides a late drain: the values of `Shape::overlap`.
enum Overlap : uint8_t { no_prefetch, prefetch_beside, turn_and_prefetch, turn, overlaps };

/// What the other members of a shape choose from, the most promising first.
struct Choices {
  std::vector<int> lanes;
  std::vector<int64_t> trips;
  std::vector<int> chip_axes;            ///< -1 stands for one chip.
  std::vector<std::vector<int>> copies;  ///< For each axis.
  std::vector<int> abreast{1};
  /// Each part of an LMM, and then somewhat less, which leaves room for halos.
  std::vector<int64_t> region_bytes;

  static constexpr int whole_lmm = 2;

  [[nodiscard]] int copies_of(const Shape& shape) const {
    return copies[shape.copy_axis][shape.copies] * abreast[shape.abreast];
  }
};

/// Builds the mappings of a node that shapes stand for.
class Candidates {
 public:
  /// `with_words` asks for word products wherever the node has room for them. Throws Unmappable.
  Candidates(const Node& node, const Options& options, bool with_words);

  /// From now on the block is a phase with that share. Cycles then include what that costs.
  void confine(const Share& share) { share_ = share; }
  [[nodiscard]] int rows() const { return share_ ? share_->rows : options_.depth; }
  [[nodiscard]] int64_t cycles_of_sharing(const Fit& fit) const {
    return share_ ? fit.launches * share_->idle_cycles + share_->launches * fit.idle_cycles : 0;
  }
  /// Of all the outlines that were completed.
  [[nodiscard]] const std::vector<Fit>& fits() const { return fits_; }

  [[nodiscard]] bool has_word_products() const { return flat_.body.byte.has_value(); }

  [[nodiscard]] const Choices& choices() const { return choices_; }
  [[nodiscard]] bool has_chains() const { return terms_ > 1; }
  /// The work so far. A step is one expression or instruction of one candidate, and takes a few microseconds.
  [[nodiscard]] int64_t steps() const { return steps_; }

  /// The shape's cycles. It replaces `best` if it is better; if it cannot be, they may be only a guide. Throws
  /// Unmappable.
  int64_t compete(const Shape& shape, std::optional<Mapping>& best);

  /// What the array alone needs, if the tiles divide the node exactly.
  [[nodiscard]] int64_t least_cycles(const Shape& shape) const;
  /// The ways to move a shape's regions, as mappings without instructions, whose cycles are lower bounds. The best is
  /// first. Throws Unmappable.
  [[nodiscard]] std::vector<Mapping> outlines(const Shape& shape);
  /// Gives an outline its instructions and its cycles, unless they do not fit the rows. If it `searches`, it tries much
  /// harder to fit them. Throws Unmappable.
  [[nodiscard]] bool complete(Mapping& outline, bool searches);

 private:
  struct Chained {
    explicit Chained(FlatNode given) : node(std::move(given)), fitter(node) {}
    FlatNode node;
    TileFitter fitter;
  };

  /// What the shapes that differ only in their overlap share.
  struct Tiled {
    Nest nest;
    Regions regions;
  };

  [[nodiscard]] int copies_of(const Shape& shape) const { return choices_.copies_of(shape); }
  [[nodiscard]] Chained& chained(int64_t trips);
  void require_plausible(const Shape& shape, const FlatNode& node) const;
  [[nodiscard]] const Tiled& tiled(Shape shape);

  const Node& node_;
  const Options& options_;
  FlatNode flat_;
  int64_t terms_;
  Choices choices_;
  std::map<int64_t, Chained> chained_;
  std::map<Shape, Tiled> tiled_;
  std::optional<Share> share_;
  std::vector<Fit> fits_;
  int64_t steps_ = 0;
};

}  // namespace kc::imax::kernel
