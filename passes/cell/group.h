#pragma once

#include <vector>

#include "ir/footprint.h"
#include "passes/cell/stage.h"

namespace kc::cell {

/// A box of one tensor that a tile needs in its local store.
struct Window {
  enum class Kind {
    In,     ///< Fetched.
    Inner,  ///< Computed and used within the tile.
    Out,    ///< Computed by the last stage, and sent away.
  };
  Kind kind = Kind::In;
  TensorRef view;       ///< What the group's stages access: the same bytes as `storage`, in a finer shape.
  TensorRef storage;    ///< The graph's tensor.
  int first_stage = 0;  ///< The first and the last of the stages that touch it.
  int last_stage = 0;
  std::vector<Expr> owners;  ///< Unless it is fetched, the axis of its producer that each dimension is, if any.
  bool far = false;          ///< It fits no tile, so it stays in main memory and the routines reach it by themselves.
  bool linked = false;       ///< It passes from local store to local store.
};

/// An axis along which a group can be cut. The tiles along a serial one are computed in order, by one SPE.
struct GridAxis {
  Axis axis;
  bool serial = false;
  int64_t granule = 1;  ///< Every tile starts at a multiple of it.
};

/// Where each stage runs and each window lies, for one tile.
struct Boxes {
  std::vector<Tile> stages;
  std::vector<std::vector<Span>> windows;
};

/// Stages that are tiled together. The last one defines what leaves the group; a tile of it needs a tile of each other.
struct Group {
  /// How a carry is handed from one tile to the next: `state` keeps it, taken from the end of `trail`.
  struct Relay {
    TensorRef state;
    TensorRef trail;
    bool trail_is_written = false;  ///< It is a tensor that the stage writes anyway.
  };

  std::vector<Stage> members;
  std::vector<Stage> stages;   ///< The members, on the windows' views.
  std::vector<GridAxis> axes;  ///< Outermost first, and the serial ones last.
  int serial_stage = 0;        ///< The one that the serial axes belong to.
  std::vector<Window> windows;
  std::vector<Relay> relays;     ///< For each carry of the last stage.
  int64_t all_caches_bytes = 0;  ///< For the far windows together: a power of two.

  /// Takes stages in order, of which all but the last are read only by later ones. Routines read the `resident` tables
  /// where they are. With `far_writes` the last stage puts each element by itself, and can be cut along any axis.
  Group(std::vector<Stage> parts, const std::vector<TensorRef>& resident, bool far_writes);

  /// The span that a stage's axis is to take, given the one that later stages need.
  using Settle = std::function<Span(const Span& needed, const Axis& axis)>;
  /// From a span for each grid axis.
  [[nodiscard]] Boxes infer(const std::vector<Span>& grid, const Settle& settle = nullptr) const;
  [[nodiscard]] std::vector<TensorRef> far_views() const;

 private:
  void make_views(const std::vector<TensorRef>& resident);
  void find_axes(bool far_writes);
  void align_with_restarts();
  void add_relays();
  void draw_outlines();
  void separate_distant_reads();
  void separate_distant_reads(size_t window, const std::vector<Boxes>& probes);
  [[nodiscard]] Tile needed_tile(int stage, const Boxes& boxes, const Settle& settle) const;
  [[nodiscard]] std::vector<Span> read_box(const Window& window, const std::vector<Tile>& tiles) const;

  std::vector<Node> outlines_;  ///< Of the stages, for their footprints.
  std::vector<int> cut_scans_;  ///< The stages before the last whose scans start anew in each tile.
};

/// A stage's axes, and then its fold.
[[nodiscard]] std::vector<Axis> loops_of(const Stage& stage);

}  // namespace kc::cell
