#include "passes/imax/kernel/pipeline.h"

#include <algorithm>
#include <map>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "passes/imax/kernel/beam.h"
#include "passes/imax/kernel/overlap.h"
#include "passes/imax/kernel/select.h"
#include "passes/imax/kernel/synthesize.h"

namespace kc::imax::kernel {
namespace {

using Cause = Unmappable::Cause;
using Nodes = std::vector<Node>;

constexpr int most_copies = 4;
/// About what a node of one copy adds to each launch: registers, windows and the latency of its rows.
constexpr int64_t launch_cycles_of_node = 250;

/// All axes of a node but the last count its items.
std::vector<Axis> item_axes(const Node& node) { return {node.axes.begin(), node.axes.end() - 1}; }
int64_t items_of(const Node& node) { return node.points() / node.axes.back().extent; }

bool may_be_stage(const Node& node) {
  const auto is_plain = [](const Expr& e) {
    return e->op != Op::Reduce && !missing_operation(e) && !costly_operation(e);
  };
  return node.axes.size() > 1 && node.carries.empty() && !has_bounded_axis(node) &&
         std::ranges::none_of(node.writes, &Write::accumulate) &&
         std::ranges::all_of(postorder(expressions(node)), is_plain);
}

/// Whether the indices name an element of the node's own item, in a tensor that has a row for each.
bool stays_in_item(const Node& node, const Tensor& tensor, const std::vector<Expr>& indices) {
  const std::vector<Axis> axes = item_axes(node);
  for (size_t d = 0; d < axes.size(); ++d) {
    if (d >= indices.size() || indices[d] != axes[d].index || tensor.shape[d] != axes[d].extent) return false;
  }
  return true;
}

/// The only result of the first node, if the second could take it from scratch.
TensorRef handed_on(const Node& first, const Node& second, const Options& options) {
  const std::vector<TensorRef> outputs = outputs_of(first);
  if (outputs.size() != 1 || extents_of(first.axes) != extents_of(second.axes)) return nullptr;
  const TensorRef& tensor = outputs[0];
  std::vector<Expr> reads = find_all(expressions(second), Op::Read);
  std::erase_if(reads, [&](const Expr& e) { return e->tensor != tensor; });
  const auto is_own_write = [&](const Write& write) { return stays_in_item(first, *tensor, write.indices); };
  const auto is_own_read = [&](const Expr& e) { return stays_in_item(second, *tensor, e->args); };
  const bool suits = tensor->role == Role::Temporary && tensor->element == Scalar::F32 && !reads.empty() &&
                     2 * tensor->bytes() / items_of(first) <= options.lmm_bytes &&
                     std::ranges::all_of(first.writes, is_own_write) && std::ranges::all_of(reads, is_own_read);
  return suits ? tensor : nullptr;
}

/// The most nodes from the first step on of which each hands its result to the next, and to no other.
Nodes chain_of(std::span<const kc::Step> steps, const std::vector<TensorRef>& results, const Options& options) {
  Nodes chain;
  for (const kc::Step& step : steps) {
    const auto* node = std::get_if<Node>(&step);
    if (node == nullptr || !may_be_stage(*node)) break;
    if (!chain.empty()) {
      const TensorRef tensor = handed_on(chain.back(), *node, options);
      const auto reads_it = [&](const kc::Step& other) { return std::ranges::count(kc::inputs_of(other), tensor) > 0; };
      if (!tensor || std::ranges::count(results, tensor) > 0 || std::ranges::count_if(steps, reads_it) > 1) break;
    }
    chain.push_back(*node);
  }
  return chain;
}

/// How the items are shared out. Each copy of the chain walks through a part of its own, and the last part moves back
/// to end with the batch.
struct Deal {
  int copies = 1;
  int64_t tile = 1;   ///< The items of one copy in one launch.
  int64_t tiles = 1;  ///< Of one copy.

  [[nodiscard]] int64_t first_item(int copy, int64_t items) const {
    return std::min(copy * tile * tiles, items - tile * tiles);
  }
};

/// For each number of copies the tile that promises most, by a guess at its cycles.
std::multimap<int64_t, Deal> deals_for(const Nodes& chain, const Options& options) {
  const int64_t items = items_of(chain[0]), length = std::ssize(chain);
  int64_t item_bytes = 1;
  for (const Node& node : chain) item_bytes = std::max(item_bytes, node.writes[0].tensor->bytes() / items);
  std::multimap<int64_t, Deal> deals;
  for (int copies = 1; copies <= most_copies; ++copies) {
    std::map<int64_t, Deal> by_cycles;
    for (int64_t tile = 1; tile <= items && 2 * tile * item_bytes <= options.lmm_bytes; tile += 1 + tile / 16) {
      const Deal deal{copies, tile, ceil_div(items, copies * tile)};
      // The windows of two copies, with what they prefetch or drain late, must never meet.
      const bool stay_apart =
          copies == 1 || deal.first_item(copies - 1, items) - (copies - 2) * tile * deal.tiles >= 2 * tile;
      if (deal.tiles < 2 || tile * deal.tiles > items || !stay_apart) continue;
      const int64_t link = 2 * copies * transfer_cycles(tile * item_bytes, true);
      const int64_t launch = run_cycles(tile * chain[0].axes.back().extent, 0, false, link);
      by_cycles.emplace((deal.tiles + length - 1) * (launch + copies * length * launch_cycles_of_node), deal);
    }
    if (!by_cycles.empty()) deals.insert(*by_cycles.begin());
  }
  return deals;
}

class PipelineBuilder {
 public:
  PipelineBuilder(const Nodes& chain, const Deal& deal, const Options& options)
      : chain_(chain),
        deal_(deal),
        options_(options),
        launch_(make_axis("launch", deal.tiles + std::ssize(chain) - 1)),
        item_(make_axis("item", deal.tile)),
        point_(make_axis("point", chain[0].axes.back().extent)),
        nest_{.launches = {.loops = {launch_}, .chip = make_axis("CHIP", 1)}, .lane = make_axis("lane", 1)} {}

  /// Throws Unmappable.
  std::optional<Mapping> build() && {
    if (deal_.tile > 1) nest_.digits.push_back(item_);
    nest_.digits.push_back(point_);
    for (int stage = 0; stage < std::ssize(chain_); ++stage) {
      tiles_.push_back(add_origin("tile", deal_.tiles, clamp(launch_.index - stage, 0, deal_.tiles - 1)));
      if (stage < 2) halves_.push_back(add_origin("half", 2, (launch_.index + stage) % 2));
    }
    for (int copy = 0; copy < deal_.copies; ++copy) add_copy(copy);
    nest_.stores_per_copy = static_cast<int>(nest_.body.stores.size()) / deal_.copies;
    Regions regions = with_whole_scratch(find_regions(nest_, options_.lmm_bytes / 2, options_));
    if (!time_windows(regions.all)) return std::nullopt;
    const Block outline{.regions = regions.all, .inner_count = nest_.inner_count(), .outer_count = nest_.outer_count()};
    const Block block = select_instructions(nest_, regions, outline, options_);
    // The host cannot supply an element of scratch.
    const auto reads_scratch = [&](const Expr& e) { return std::ranges::count(scratch_, e->tensor) > 0; };
    if (std::ranges::any_of(find_all(block.host_expressions(), Op::Load), reads_scratch)) throw Unmappable{Cause::Form};
    std::optional<Block> placed = is_worth_a_search(block, options_) ? search_rows(block, options_) : std::nullopt;
    if (!placed || could_lose_transfer(*placed, nest_.launches)) return std::nullopt;
    const int64_t cycles = estimate_cycles(nest_.launches, *placed, options_);
    return Mapping{.node = chain_.back(),
                   .earlier = {chain_.begin(), chain_.end() - 1},
                   .launches = nest_.launches,
                   .block = std::move(*placed),
                   .copies = deal_.copies,
                   .cycles = cycles};
  }

 private:
  Expr add_origin(const std::string& name, int64_t extent, const Expr& value) {
    return nest_.launches.origins.emplace_back(Origin{index_variable(name, extent), simplify(value)}).variable;
  }

  void add_copy(int copy) {
    const size_t first_scratch = scratch_.size();
    for (int stage = 0; stage < std::ssize(chain_); ++stage) {
      Node node = chain_[stage];
      const Expr item = deal_.tile > 1 ? item_.index : integer(0);
      const std::vector<Axis> axes = item_axes(node);
      // What is handed on by one stage in one launch is taken up by the next in the next.
      const auto through_scratch = [&](int from) {
        const auto place = [&](std::vector<Expr> indices) {
          indices.erase(indices.begin(), indices.begin() + std::ssize(axes));
          indices.insert(indices.begin(), {halves_[stage % 2], item});
          return indices;
        };
        node = redirect(node, chain_[from].writes[0].tensor, scratch_[first_scratch + from], place);
      };
      if (stage > 0) through_scratch(stage - 1);
      if (stage + 1 < std::ssize(chain_)) {
        Tensor both_halves = *node.writes[0].tensor;
        both_halves.shape.erase(both_halves.shape.begin(), both_halves.shape.begin() + std::ssize(axes));
        both_halves.shape.insert(both_halves.shape.begin(), {2, deal_.tile});
        scratch_.push_back(make_tensor(std::move(both_halves)));
        through_scratch(stage);
      }
      ExprMap point = digits_of(tiles_[stage] * deal_.tile + item + deal_.first_item(copy, items_of(node)), axes);
      point[node.axes.back().index] = point_.index;
      node = simplify(node, point);
      node.axes.clear();
      Body body = flatten(node).body;
      body = body.with_expressions(with_loads_inside(body.expressions()));
      std::ranges::move(body.stores, std::back_inserter(nest_.body.stores));
    }
  }

  /// One region for all the loads and stores of each scratch tensor.
  [[nodiscard]] Regions with_whole_scratch(Regions regions) const {
    std::vector<Region> all;
    all.reserve(scratch_.size());
    for (const TensorRef& tensor : scratch_) {
      all.push_back({.tensor = tensor,
                     .top = integer(0),
                     .bytes = tensor->bytes(),
                     .room = options_.lmm_bytes,
                     .written = true,
                     .is_scratch = true});
    }
    std::vector<int> moved;
    for (const Region& region : regions.all) {
      const auto scratch = std::ranges::find(scratch_, region.tensor);
      moved.push_back(static_cast<int>(scratch == scratch_.end() ? std::ssize(all) : scratch - scratch_.begin()));
      if (scratch == scratch_.end()) all.push_back(region);
    }
    for (int& region : regions.of_store) region = moved[region];
    for (auto& [load, region] : regions.of_load) region = moved[region];
    regions.all = std::move(all);
    return regions;
  }

  /// Makes each window that moves null while its stage is idle, and moves it during the run if it has the room. Fails
  /// if a result has gaps, or if the windows of a tensor do not all move alike.
  [[nodiscard]] bool time_windows(std::vector<Region>& regions) {
    std::unordered_map<TensorRef, int> stages;
    const std::array neighbours{nest_.launches.add_neighbour(1), nest_.launches.add_neighbour(-1)};
    for (Region& region : regions) {
      if (region.is_scratch) continue;
      const Linear top = linear_form(region.top);
      const auto tile = top.terms.empty() ? tiles_.end() : std::ranges::find(tiles_, top.terms[0].first);
      const auto stage = static_cast<int>(tile - tiles_.begin());
      if (stages.try_emplace(region.tensor, stage).first->second != stage) return false;
      if (top.terms.empty() && !region.written) continue;
      // An idle stage computes on whatever its LMMs hold, which need not be among a tensor's known values.
      if (top.terms.size() != 1 || tile == tiles_.end() || region.has_gaps || region.tensor->values) return false;
      const int64_t step = top.terms[0].second;
      if (region.written && step != region.bytes) return false;
      region.is_idle = simplify(
          make(Op::Or, {less(launch_.index, integer(stage)), less(integer(stage + deal_.tiles - 1), launch_.index)}));
      const int64_t room = room_for_two({step}, region.bytes, region.written, options_);
      if (room == 0 || step < region.bytes) continue;
      region.room = room;
      region.other_top = substitute(region.top, neighbours[region.written]);
      region.skips_other = region.is_idle;
    }
    return std::ranges::all_of(regions, [&](const Region& region) {
      return !region.other_top == !std::ranges::find(regions, region.tensor, &Region::tensor)->other_top;
    });
  }

  const Nodes& chain_;
  const Deal& deal_;
  const Options& options_;
  Axis launch_;
  Axis item_;
  Axis point_;
  Nest nest_;
  std::vector<Expr> tiles_;   ///< For each stage, the tile that it has in a launch.
  std::vector<Expr> halves_;  ///< For even and odd stages, the half of scratch that they use.
  std::vector<TensorRef> scratch_;
};

std::optional<Mapping> map_chain(const Nodes& chain, const Options& options) {
  int64_t apart = 0;
  for (const Node& node : chain) apart += ideal_cycles(node, options);
  int crowded = most_copies + 1;
  for (const auto& [guess, deal] : deals_for(chain, options)) {
    if (guess >= apart) break;
    if (deal.copies >= crowded) continue;
    try {
      if (std::optional<Mapping> mapping = PipelineBuilder(chain, deal, options).build()) {
        return mapping->cycles < apart ? mapping : std::nullopt;
      }
    } catch (const Unmappable&) {
      return std::nullopt;
    }
    crowded = deal.copies;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Mapping> map_pipeline(std::span<const kc::Step> steps, const std::vector<TensorRef>& results,
                                    const Options& options) {
  // Two nodes in a row are left to `join_blocks`, which may compute one inside the other.
  constexpr size_t shortest = 3;
  for (Nodes chain = chain_of(steps, results, options); chain.size() >= shortest;
       chain.resize((chain.size() + 1) / 2)) {
    if (std::optional<Mapping> mapping = map_chain(chain, options)) return mapping;
  }
  return std::nullopt;
}

}  // namespace kc::imax::kernel
