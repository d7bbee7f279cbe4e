#include "passes/vector/cut_loads.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "passes/vector/estimate.h"

namespace kc::simd {
namespace {

constexpr size_t least_taps = 3;
/// The estimate must fall to this share.
constexpr double clear_gain = 0.9;

/// Whole vectors of one tensor that lie a constant apart, by their distance from a base.
class Taps {
 public:
  Taps(const Expr& base, std::map<int64_t, Expr> loads)
      : base_(base), loads_(std::move(loads)), model_(loads_.begin()->second), lanes_(model_->type.lanes) {}

  void add_cuts(ExprMap& cuts) const {
    int64_t best = 0;
    for (int64_t phase = 1; phase < block(); ++phase) {
      if (turns(phase) < turns(best)) best = phase;
    }
    for (const auto& [place, tap] : loads_) {
      if (const std::optional<int64_t> low = anchor_below(place, best)) cuts[tap] = cut(*low, place - *low);
    }
  }

 private:
  [[nodiscard]] int64_t block() const { return lanes_ / 2; }

  [[nodiscard]] bool is_readable(int64_t place) const {
    const Tensor& tensor = *model_->tensor;
    const bool starts_inside = place >= loads_.begin()->first || base_->range.lo + place >= 0;
    const bool ends_inside = place <= loads_.rbegin()->first ||
                             (!has_dynamic_layout(tensor) && base_->range.hi + place + lanes_ <= tensor.elements());
    return starts_inside && ends_inside;
  }

  /// Where the first of the two vectors starts that this tap is cut from, if it is.
  [[nodiscard]] std::optional<int64_t> anchor_below(int64_t place, int64_t phase) const {
    const int64_t low = place - static_cast<int64_t>(floor_mod(place - phase, block()));
    return low != place && is_readable(low) && is_readable(low + block()) ? std::optional(low) : std::nullopt;
  }

  /// Of the load unit, where the vectors that are loaded start at this place in a block.
  [[nodiscard]] int64_t turns(int64_t phase) const {
    std::set<int64_t> places;
    for (const auto& [place, tap] : loads_) {
      const std::optional<int64_t> low = anchor_below(place, phase);
      places.insert({low.value_or(place), low ? *low + block() : place});
    }
    return 2 * std::ssize(places) - std::ranges::count_if(places, [&](int64_t place) { return place % lanes_ == 0; });
  }

  [[nodiscard]] Expr cut(int64_t low, int64_t skipped) const {
    std::vector<int64_t> sources(lanes_);
    for (int lane = 0; lane < lanes_; ++lane) {
      sources[lane] = lane + skipped + (lane % block() + skipped < block() ? 0 : lanes_ - block());
    }
    const auto at = [&](int64_t place) { return with_args(model_, {simplify(base_ + place)}); };
    return shuffle(at(low), at(low + block()), std::move(sources));
  }

  Expr base_;
  std::map<int64_t, Expr> loads_;
  Expr model_;
  int lanes_;
};

std::vector<Taps> taps_of(const Stmt& stmt, const Machine& machine) {
  const std::vector<Expr> body = postorder(expressions(stmt));
  // A load that is widened or shuffled anyway is a part of that instruction.
  std::set<Expr> folded;
  for (const Expr& e : body) {
    const bool widens = e->op == Op::Cast && bytes_of(e->type.scalar) > bytes_of(e[0]->type.scalar);
    if (widens || e->op == Op::Shuffle) folded.insert(e->args.begin(), e->args.end());
  }
  std::map<Expr, std::map<int64_t, Expr>> groups;  // By the load at their base.
  for (const Expr& e : body) {
    if (e->op != Op::Load || e->args.size() > 1 || e->type.scalar != e->tensor->element || folded.contains(e) ||
        !is_integer(e->type.scalar) || e->type.lanes * bytes_of(e->type.scalar) != machine.vector_bytes ||
        (e->data[0] & all_lanes(e->type.lanes)) != all_lanes(e->type.lanes) ||
        std::ranges::count(std::get<Assign>(stmt).stores, e->tensor, &Store::buffer) > 0) {
      continue;
    }
    Linear base = linear_form(e[0]);
    const int64_t place = std::exchange(base.offset, 0);
    groups[load(e->tensor, e->type, to_expr(base))].emplace(place, e);
  }
  std::vector<Taps> result;
  for (auto& [origin, loads] : groups) {
    if (loads.size() >= least_taps) result.emplace_back(origin[0], std::move(loads));
  }
  return result;
}

Stmt with_cuts(const Stmt& stmt, const Machine& machine) {
  ExprMap cuts;
  for (const Taps& taps : taps_of(stmt, machine)) taps.add_cuts(cuts);
  if (cuts.empty()) return stmt;
  Block trial{stmt};
  transform_expressions(trial, [&](const std::vector<Expr>& roots) { return substitute(roots, cuts); });
  return estimate_cycles(trial, machine) < clear_gain * estimate_cycles({stmt}, machine) ? trial[0] : stmt;
}

}  // namespace

void cut_taps_from_loads(Block& block, const Machine& machine) {
  for (Stmt& stmt : block) {
    for (Block* inner : blocks_of(stmt)) cut_taps_from_loads(*inner, machine);
    if (std::holds_alternative<Assign>(stmt)) stmt = with_cuts(stmt, machine);
  }
}

}  // namespace kc::simd
