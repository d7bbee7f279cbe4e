#include "passes/cell/group.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>

#include "ir/simplify.h"
#include "passes/cell/digits.h"
#include "passes/cell/outline.h"

namespace kc::cell {
namespace {

/// Reads this close in every dimension share a window.
constexpr int64_t near_elements = 16;

/// A small tensor is better fetched whole than in many parts, and a large one better in many parts than through a
/// cache.
size_t most_windows(const Tensor& tensor) {
  return tensor.bytes() <= 4 << 10 ? 1 : tensor.bytes() <= 64 << 10 ? 9 : 72;
}

Span whole(int64_t extent) { return {integer(0), integer(extent - 1)}; }

Span join(const Span& a, const Span& b) {
  if (!a.first) return b;
  return {simplify(minimum(a.first, b.first)), simplify(maximum(a.last, b.last))};
}

/// For each dimension, the axis that is its index in every write. A tile of those axes fills its box of the tensor.
std::vector<Expr> owners_of(const Node& node, const TensorRef& tensor) {
  std::vector<Expr> owners;
  for (const Write& write : node.writes) {
    if (write.tensor != tensor) continue;
    if (owners.empty()) owners = write.indices;
    for (size_t d = 0; d < owners.size(); ++d) {
      const auto axis = std::ranges::find(node.axes, write.indices[d], &Axis::index);
      const bool owns = owners[d] == write.indices[d] && axis != node.axes.end() && axis->kind != AxisKind::Reduction &&
                        axis->extent == tensor->shape[d];
      if (!owns) owners[d] = {};
    }
  }
  // A scatter may use an axis twice, and the elements off that diagonal still need their zeros.
  for (auto owner = owners.begin(); owner != owners.end(); ++owner) {
    std::replace(owner + 1, owners.end(), *owner, Expr());
  }
  return owners;
}

bool is_sequential(const Node& node, const Axis& axis) {
  return axis.kind == AxisKind::Sequential && !node.carries.empty();
}

/// Where some reads land at each probe: a range for each dimension of each.
struct Cluster {
  std::vector<Range> box;
  std::vector<std::pair<int, Expr>> reads;  ///< Each with its stage.

  [[nodiscard]] bool is_near(const Cluster& other) const {
    return std::ranges::equal(
        box, other.box, [](Range a, Range b) { return a.lo <= b.hi + near_elements && b.lo <= a.hi + near_elements; });
  }
  void absorb(const Cluster& other) {
    std::ranges::transform(box, other.box, box.begin(), hull);
    reads.insert(reads.end(), other.reads.begin(), other.reads.end());
  }
};

/// Puts the counters of the loops around a stage near their ends, or a third of the way. They are the Vars that it does
/// not bind.
void pin_counters(const Stage& stage, int probe, Tile& tile) {
  const std::vector<Expr> roots = expressions(stage.node);
  std::vector<Expr> bound;
  for (const Expr& e : find_all(roots, Op::Reduce)) bound.push_back(e[0]);
  for (const Carry& carry : stage.node.carries) bound.push_back(carry.state);
  for (const Expr& var : find_all(roots, Op::Var)) {
    const Expr at = integer(static_cast<int64_t>(var->range.hi * (probe == 0 ? 15 : 5) / 16));
    if (std::ranges::count(bound, var) == 0) tile.try_emplace(var, Span{at, at});
  }
}

void add_to(std::vector<Cluster>& clusters, Cluster cluster) {
  for (size_t i = 0; i < clusters.size();) {
    if (clusters[i].is_near(cluster)) {
      cluster.absorb(clusters[i]);
      clusters.erase(clusters.begin() + static_cast<ptrdiff_t>(i));
      i = 0;
    } else {
      ++i;
    }
  }
  clusters.push_back(std::move(cluster));
}

}  // namespace

std::vector<Axis> loops_of(const Stage& stage) {
  std::vector<Axis> loops = stage.node.axes;
  if (stage.fold) loops.push_back(*stage.fold);
  return loops;
}

Group::Group(std::vector<Stage> parts, const std::vector<TensorRef>& resident, bool far_writes)
    : members(std::move(parts)), stages(members) {
  make_views(resident);
  for (Window& window : windows) window.far = far_writes && window.kind == Window::Kind::Out;
  find_axes(far_writes);
  align_with_restarts();
  add_relays();
  draw_outlines();
  const size_t count = windows.size();
  separate_distant_reads();
  if (windows.size() > count) draw_outlines();
}

void Group::draw_outlines() {
  outlines_.clear();
  for (const Stage& stage : stages) outlines_.push_back(outline_of(stage.node));
}

void Group::make_views(const std::vector<TensorRef>& resident) {
  std::unordered_map<TensorRef, std::vector<std::vector<Expr>>> accesses;
  const auto note = [&](int stage, const TensorRef& tensor, const std::vector<Expr>& indices, Window::Kind kind) {
    if (!accesses.contains(tensor)) windows.push_back({.kind = kind, .storage = tensor, .first_stage = stage});
    std::ranges::find(windows, tensor, &Window::storage)->last_stage = stage;
    accesses[tensor].push_back(indices);
  };
  for (int stage = 0; stage < std::ssize(stages); ++stage) {
    const Node& node = stages[stage].node;
    for (const Expr& e : find_all(expressions(node), Op::Read)) {
      if (std::ranges::count(resident, e->tensor) == 0) note(stage, e->tensor, e->args, Window::Kind::In);
    }
    const Window::Kind kind = stage + 1 == std::ssize(stages) ? Window::Kind::Out : Window::Kind::Inner;
    for (const Write& write : node.writes) note(stage, write.tensor, write.indices, kind);
  }
  for (Window& window : windows) {
    const Tensor& tensor = *window.storage;
    const View view(tensor, accesses[window.storage]);
    window.view = make_tensor({.name = tensor.name,
                               .element = tensor.element,
                               .shape = view.shape(),
                               .location = tensor.location,
                               .values = tensor.values});
    for (int stage = window.first_stage; stage <= window.last_stage; ++stage) {
      stages[stage].node = redirect(stages[stage].node, window.storage, window.view, view);
    }
    if (window.kind != Window::Kind::In) window.owners = owners_of(stages[window.first_stage].node, window.view);
  }
}

void Group::find_axes(bool far_writes) {
  const Node& root = stages.back().node;
  const auto owns_a_dimension = [&](const Axis& axis) {
    return far_writes || std::ranges::all_of(windows, [&](const Window& window) {
             return window.kind != Window::Kind::Out || std::ranges::count(window.owners, axis.index) > 0;
           });
  };
  for (const Axis& axis : root.axes) {
    const bool reduces = axis.kind == AxisKind::Reduction;
    if (axis.extent == 1 || (reduces ? !root.carries.empty() : !owns_a_dimension(axis))) continue;
    const bool restarts = is_sequential(root, axis) && stages.back().restart > 0;
    axes.push_back({axis, reduces || (is_sequential(root, axis) && !restarts), restarts ? stages.back().restart : 1});
  }
  // Tiles that follow one another should be neighbours in memory.
  const std::vector<Expr>& owners = std::ranges::find(windows, Window::Kind::Out, &Window::kind)->owners;
  std::ranges::sort(axes, {}, [&](const GridAxis& one) {
    return std::tuple(one.serial, std::ranges::find(owners, one.axis.index), one.axis.index);
  });

  serial_stage = static_cast<int>(stages.size()) - 1;
  if (std::ranges::any_of(axes, &GridAxis::serial)) return;
  const auto longest = std::ranges::max_element(stages, {}, [](const Stage& s) { return s.fold ? s.fold->extent : 0; });
  if (!longest->fold) return;
  serial_stage = static_cast<int>(longest - stages.begin());
  axes.push_back({*longest->fold, true});
}

/// An earlier scan can be cut too if only the last stage reads it, point for point along one of the grid's axes.
void Group::align_with_restarts() {
  const int last = static_cast<int>(stages.size()) - 1;
  for (int stage = 0; stage < last; ++stage) {
    const Node& node = stages[stage].node;
    if (stages[stage].restart == 0 || node.writes.size() != 1) continue;
    const Window& window = *std::ranges::find(windows, node.writes[0].tensor, &Window::view);
    const Axis& along = *std::ranges::find(node.axes, AxisKind::Sequential, &Axis::kind);
    const auto owner = std::ranges::find(window.owners, along.index);
    if (owner == window.owners.end()) continue;
    std::set<Expr> places;
    for (int reader = stage + 1; reader <= last; ++reader) {
      for (const Expr& e : find_all(expressions(stages[reader].node), Op::Read)) {
        if (e->tensor == window.view) places.insert(reader == last ? e[owner - window.owners.begin()] : along.index);
      }
    }
    for (GridAxis& one : axes) {
      if (places != std::set{one.axis.index} || one.axis.extent != along.extent) continue;
      one.granule = std::lcm(one.granule, stages[stage].restart);
      cut_scans_.push_back(stage);
    }
  }
}

void Group::add_relays() {
  const Node& root = stages.back().node;
  const int last = static_cast<int>(stages.size()) - 1;
  if (root.carries.empty() || serial_stage != last || std::ranges::none_of(axes, &GridAxis::serial)) return;
  const auto add_window = [&](const char* suffix, Scalar element, const std::vector<Axis>& over) {
    const TensorRef tensor = temporary_for(root, suffix, element, extents_of(over));
    windows.push_back({Window::Kind::Inner, tensor, tensor, last, last, indices_of(over)});
    return tensor;
  };
  std::vector<Axis> lanes = root.axes;
  *std::ranges::find(lanes, AxisKind::Sequential, &Axis::kind) = {{}, 1};
  for (const Carry& carry : root.carries) {
    const auto written = std::ranges::find_if(root.writes, [&](const Write& write) {
      return write.value == carry.next && write.indices == indices_of(root.axes) && !write.accumulate &&
             !std::ranges::find(windows, write.tensor, &Window::view)->far;
    });
    const bool is_written = written != root.writes.end();
    const Scalar type = carry.state->type.scalar;
    relays.push_back({add_window(".carry", type, lanes),
                      is_written ? written->tensor : add_window(".trail", type, root.axes), is_written});
  }
}

void Group::separate_distant_reads() {
  std::vector<Boxes> probes;
  for (const int probe : {0, 1}) {
    // Each axis is probed at its own places, so that reads along different axes are not taken for neighbours.
    std::vector<Span> point;
    for (const GridAxis& one : axes) {
      const Expr at = integer(one.axis.extent * ((std::ssize(point) * 3 + probe * 5 + 1) % 8) / 8);
      point.push_back({at, at});
    }
    Boxes& boxes = probes.emplace_back(infer(point));
    for (size_t stage = 0; stage < stages.size(); ++stage) pin_counters(stages[stage], probe, boxes.stages[stage]);
  }
  for (size_t window = 0, count = windows.size(); window < count; ++window) {
    if (windows[window].kind == Window::Kind::In) separate_distant_reads(window, probes);
  }
}

void Group::separate_distant_reads(size_t window, const std::vector<Boxes>& probes) {
  const Window original = windows[window];
  std::vector<Cluster> clusters;
  for (int stage = original.first_stage; stage <= original.last_stage; ++stage) {
    const std::vector<Expr> roots = expressions(stages[stage].node);
    std::unordered_map<Expr, std::vector<Range>> landings;
    for (const Expr& e : find_all(roots, Op::Read)) {
      if (e->tensor != original.view) continue;
      Cluster cluster{{}, {{stage, e}}};
      for (const Expr& index : e->args) {
        std::vector<Range>& landing = landings[index];
        while (landing.size() < probes.size()) {
          const Span span = span_of(index, probes[landing.size()].stages[stage]);
          landing.push_back({span.first->range.lo, span.last->range.hi});
        }
        cluster.box.insert(cluster.box.end(), landing.begin(), landing.end());
      }
      add_to(clusters, std::move(cluster));
    }
  }
  if (clusters.size() == 1 || clusters.size() > most_windows(*original.view)) return;
  std::vector<std::unordered_map<Expr, TensorRef>> moves(stages.size());
  for (size_t other = 1; other < clusters.size(); ++other) {
    windows.emplace_back(original).view = make_tensor(*original.view);
    for (const auto& [stage, e] : clusters[other].reads) moves[stage][e] = windows.back().view;
  }
  for (int stage = original.first_stage; stage <= original.last_stage; ++stage) {
    const auto rule = [&](const Expr& old, const std::vector<Expr>& args) {
      return moves[stage].contains(old) ? read(moves[stage][old], args) : Expr();
    };
    Node& node = stages[stage].node;
    node = with_expressions(node, rewrite(expressions(node), rule));
  }
}

std::vector<Span> Group::read_box(const Window& window, const std::vector<Tile>& tiles) const {
  std::vector<Span> box(window.view->rank());
  const int first_reader = window.first_stage + (window.kind == Window::Kind::In ? 0 : 1);
  for (int stage = first_reader; stage <= window.last_stage; ++stage) {
    const std::vector<Span> spans = footprint(outlines_[stage], window.view, Access::Read, tiles[stage]);
    for (size_t d = 0; d < spans.size(); ++d) box[d] = join(box[d], spans[d]);
  }
  return box;
}

Tile Group::needed_tile(int stage, const Boxes& boxes, const Settle& settle) const {
  const Node& node = stages[stage].node;
  Tile needed;
  std::vector<Expr> unowned;
  for (const Window& window : windows) {
    if (window.kind != Window::Kind::Inner || window.first_stage != stage) continue;
    const std::vector<Span> box = read_box(window, boxes.stages);
    for (const Axis& axis : node.axes) {
      const auto owner = std::ranges::find(window.owners, axis.index);
      if (owner == window.owners.end() || (is_sequential(node, axis) && std::ranges::count(cut_scans_, stage) == 0)) {
        unowned.push_back(axis.index);
      } else if (const Span& span = box[owner - window.owners.begin()]; span.first) {
        needed[axis.index] = join(needed[axis.index], span);
      }
    }
  }
  for (const Expr& index : unowned) needed.erase(index);
  for (const Axis& axis : node.axes) {
    if (settle && needed.contains(axis.index)) needed[axis.index] = settle(needed[axis.index], axis);
  }
  return needed;
}

Boxes Group::infer(const std::vector<Span>& grid, const Settle& settle) const {
  Boxes boxes{std::vector<Tile>(stages.size())};
  const int last = static_cast<int>(stages.size()) - 1;
  for (int stage = last; stage >= 0; --stage) {
    Tile& tile = boxes.stages[stage];
    if (stage != last) tile = needed_tile(stage, boxes, settle);
    for (size_t g = 0; g < axes.size(); ++g) {
      if (stage == (axes[g].serial ? serial_stage : last)) tile[axes[g].axis.index] = grid[g];
    }
    for (const Axis& axis : loops_of(stages[stage])) tile.try_emplace(axis.index, whole(axis.extent));
  }
  for (const Window& window : windows) {
    std::vector<Span>& box = boxes.windows.emplace_back();
    if (window.kind == Window::Kind::In) box = read_box(window, boxes.stages);
    for (size_t d = 0; d < window.owners.size(); ++d) {
      const Expr& owner = window.owners[d];
      box.push_back(owner ? boxes.stages[window.first_stage].at(owner) : whole(window.view->shape[d]));
    }
  }
  return boxes;
}

std::vector<TensorRef> Group::far_views() const {
  std::vector<TensorRef> views;
  for (const Window& window : windows) {
    if (window.far) views.push_back(window.view);
  }
  return views;
}

}  // namespace kc::cell
