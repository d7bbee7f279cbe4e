#include "passes/cell/stage.h"

#include <algorithm>
#include <unordered_map>

#include "ir/simplify.h"
#include "passes/unroll.h"

namespace kc::cell {
namespace {

/// A reduction with fewer terms than this stays inside its tile.
constexpr int64_t fold_terms = 128;
/// One inside another, or one that stops early, leaves its place only when its terms could crowd a local store.
constexpr int64_t crowding_terms = 4096;
constexpr size_t most_isolated_lookups = 8;
constexpr int64_t private_scatter_bytes = 64 << 10;

int64_t trips_of(const Expr& reduction) {
  return static_cast<int64_t>(std::clamp<Wide>(tight_range(simplify(reduction[2] - reduction[1])).hi, 0, INT64_MAX));
}

std::vector<Expr> outermost_reductions(const std::vector<Expr>& roots) {
  std::vector<Expr> found = postorder(roots, [](const Expr& e) { return e->reduces && e->op != Op::Reduce; });
  std::erase_if(found, [](const Expr& e) { return e->op != Op::Reduce; });
  return found;
}

double terms_of(const Expr& reduction) {
  double inner = 1;
  for (const Expr& nested : outermost_reductions({reduction[3]})) inner = std::max(inner, terms_of(nested));
  return inner * static_cast<double>(trips_of(reduction));
}

Expr over_new_index(Reduction kind, const Expr& like, const Expr& term) {
  const Expr index = variable(like[0]->name, Scalar::I64, like[0]->range);
  return reduce(kind, index, like[1], like[2], {substitute(term, {{like[0], index}})});
}

/// A long argmin or argmax as two plain reductions: the best value, and then the first place that has it.
Expr without_search(const Expr& e, const std::vector<Expr>& args) {
  if (e->op != Op::Reduce || reduction_of(e) < Reduction::ArgMin || trips_of(e) <= crowding_terms) return {};
  if (e[1]->reads_memory || e[2]->reads_memory) return {};
  const Expr search = with_args(e, args);
  const Expr& term = search[3];
  const Expr best =
      over_new_index(reduction_of(e) == Reduction::ArgMin ? Reduction::Min : Reduction::Max, search, term);
  const Expr found = make(Op::Or, {equal(term, best), make(Op::Ne, {term, term})});
  const Expr nowhere = integer(INT64_MAX);
  const Expr place = reduce(Reduction::Min, search[0], search[1], search[2], {select(found, search[0], nowhere)});
  const Range range = e->range;
  return clamp(select(equal(place, nowhere), integer(0), place), static_cast<int64_t>(range.lo),
               static_cast<int64_t>(range.hi));
}

/// How a long axis is dealt out: `share` is which SPE's part, and `within` the place in it.
struct Dealt {
  Axis share;
  Axis within;

  Dealt(const Axis& axis, int spes) {
    const int64_t even = ceil_div(axis.extent, spes);
    const int64_t chunk = even >= 1024 ? round_up(even, 32) : even;
    share = make_axis("share", ceil_div(axis.extent, chunk));
    within = make_axis(axis.index->name, chunk, axis.kind);
  }
  [[nodiscard]] Expr start() const { return share.index * within.extent; }
};

class Stager {
 public:
  explicit Stager(int spes) : spes_(spes) {}

  std::vector<Stage> run(Node node) {
    node = with_expressions(node, rewrite(expressions(node), without_search));
    const std::vector<std::vector<Expr>> families = long_reductions(node);
    const auto is_result = [&](const Write& write) {
      return !write.accumulate && std::ranges::count(families[0], write.value) > 0 &&
             write.indices == indices_of(node.axes);
    };
    if (families.size() == 1 && node.carries.empty() && std::ranges::all_of(node.writes, is_result)) {
      add_fold(std::move(node));
      return std::move(stages_);
    }
    ExprMap results;
    for (const std::vector<Expr>& family : families) hoist(node, node.axes, family, results);
    node = with_expressions(node, substitute(expressions(node), results));
    if (!share_scatter(node)) stages_.push_back({std::move(node)});
    return std::move(stages_);
  }

 private:
  static bool can_fold(const Expr& e) {
    return reduction_of(e) <= Reduction::Any && !e[1]->reads_memory && !e[2]->reads_memory && trips_of(e) > 1;
  }

  /// The node's outermost reductions that are to be folds. Those of one family have the same bounds and axes.
  static std::vector<std::vector<Expr>> long_reductions(const Node& node) {
    std::vector<std::vector<Expr>> families;
    for (const Expr& e : outermost_reductions(expressions(node))) {
      const bool stops_early = reduction_of(e) == Reduction::All || reduction_of(e) == Reduction::Any;
      if (!can_fold(e) || terms_of(e) < (stops_early ? crowding_terms : fold_terms)) continue;
      if (std::ranges::any_of(node.carries, [&](const Carry& carry) { return depends_on(e, carry.state); })) continue;
      const auto family = std::ranges::find_if(families, [&](const std::vector<Expr>& others) {
        const Expr& other = others[0];
        return other[1] == e[1] && other[2] == e[2] && std::ranges::all_of(node.axes, [&](const Axis& axis) {
                 return depends_on(e, axis.index) == depends_on(other, axis.index);
               });
      });
      (family == families.end() ? families.emplace_back() : *family).push_back(e);
    }
    return families;
  }

  /// Computes a family in a stage of its own, and notes the reads that stand for its members.
  void hoist(const Node& owner, const std::vector<Axis>& scope, const std::vector<Expr>& family, ExprMap& results) {
    Node node{owner.name + "." + std::string(name_of(reduction_of(family[0]))), {}, {}, {}, owner.origins};
    ExprMap renamed;
    std::vector<Expr> at;
    for (const Axis& axis : scope) {
      if (!depends_on(family[0], axis.index)) continue;
      node.axes.push_back(make_axis(axis.index->name, axis.extent));
      renamed[axis.index] = node.axes.back().index;
      at.push_back(axis.index);
    }
    for (const Expr& e : family) {
      Tensor result = *temporary_for(node, "", e->type.scalar, extents_of(node.axes));
      if (is_integer(result.element)) result.values = e->range;
      const TensorRef tensor = make_tensor(std::move(result));
      node.writes.push_back({tensor, indices_of(node.axes), substitute(e, renamed)});
      results[e] = read(tensor, at);
    }
    add_fold(std::move(node));
  }

  /// Takes a node whose values are reductions with the same bounds, and counts them all from 0 with one index.
  void add_fold(Node node) {
    const Expr model = node.writes[0].value;
    const Axis fold = make_axis(model[0]->name, trips_of(model), AxisKind::Reduction);
    const Expr count = simplify(model[2] - model[1]);
    for (Write& write : node.writes) {
      const Expr term = simplify(write.value[3], {{write.value[0], model[1] + fold.index}});
      write.value =
          reduce(reduction_of(write.value), fold.index, integer(0), count, {without_crowding(node, fold, count, term)});
    }
    const bool few_results = node.points() < spes_ || (node.points() <= 4096 && node.points() * 16 <= fold.extent);
    if (spes_ > 1 && few_results) return share_fold(node, fold);
    stages_.push_back({std::move(node), fold});
  }

  Expr without_crowding(const Node& node, const Axis& fold, const Expr& count, const Expr& term) {
    std::vector<Axis> scope = node.axes;
    scope.push_back(fold);
    ExprMap results;
    for (const Expr& e : outermost_reductions({term})) {
      // Under a bound that varies, a term is in range only for some values of the fold.
      const bool defined_everywhere = as_integer(count) || !depends_on(e, fold.index);
      if (can_fold(e) && defined_everywhere && terms_of(e) > crowding_terms) hoist(node, scope, {e}, results);
    }
    return substitute(term, results);
  }

  /// Moves a write of `partial` to a tensor with a first dimension for the shares, and returns their combination.
  static Expr combined(Node& partial, Write& write, const Axis& share, Reduction kind, std::vector<Expr> at) {
    std::vector<int64_t> shape = write.tensor->shape;
    shape.insert(shape.begin(), share.extent);
    write.tensor = temporary_for(partial, "", write.tensor->element, std::move(shape));
    write.indices.insert(write.indices.begin(), share.index);
    at.insert(at.begin(), index_variable("share", share.extent));
    return reduce(kind, at[0], integer(0), integer(share.extent), {read(write.tensor, at)});
  }

  void share_fold(Node total, const Axis& fold) {
    const Dealt dealt(fold, spes_);
    Node partial = total;
    partial.name += ".share";
    partial.axes.insert(partial.axes.begin(), dealt.share);
    for (size_t i = 0; i < total.writes.size(); ++i) {
      Write& write = partial.writes[i];
      const Reduction kind = reduction_of(write.value);
      const Expr count = simplify(minimum(write.value[2] - dealt.start(), integer(dealt.within.extent)));
      const Expr term = simplify(write.value[3], {{fold.index, dealt.start() + dealt.within.index}});
      write.value = reduce(kind, dealt.within.index, integer(0), count, {term});
      total.writes[i].value = combined(partial, write, dealt.share, kind, write.indices);
    }
    stages_.push_back({std::move(partial), dealt.within});
    stages_.push_back({std::move(total)});
  }

  /// Gives each SPE a copy of a small scatter's sums, and adds the copies afterwards.
  bool share_scatter(const Node& node) {
    const auto axis = std::ranges::find_if(
        node.axes, [&](const Axis& one) { return one.kind == AxisKind::Reduction && one.extent >= spes_; });
    int64_t parallel = 1;
    for (const Axis& one : node.axes) parallel *= one.kind == AxisKind::Parallel ? one.extent : 1;
    if (parallel >= spes_ || axis == node.axes.end() || node.writes.size() != 1 || !node.carries.empty() ||
        node.writes[0].tensor->bytes() > private_scatter_bytes) {
      return false;
    }
    const Dealt dealt(*axis, spes_);
    const Expr place = dealt.start() + dealt.within.index;
    Node partial = simplify(node, {{axis->index, minimum(place, integer(axis->extent - 1))}});
    partial.name += ".share";
    partial.axes[axis - node.axes.begin()] = dealt.within;
    partial.axes.insert(partial.axes.begin(), dealt.share);
    Write& write = partial.writes[0];
    write.value = simplify(select(less(place, integer(axis->extent)), write.value, constant(write.value->type, 0)));
    Node total = copy_node(write.tensor, write.tensor, node.location());
    total.writes[0].value = combined(partial, write, dealt.share, Reduction::Sum, total.writes[0].indices);
    stages_.push_back({std::move(partial)});
    stages_.push_back({std::move(total)});
    return true;
  }

  int spes_;
  std::vector<Stage> stages_;
};

}  // namespace

std::vector<Stage> stages_of(const Node& node, int spes) { return Stager(spes).run(node); }

std::vector<Stage> isolate_lookups(const Stage& stage, const std::vector<TensorRef>& far) {
  const Node& node = stage.node;
  const auto is_far = [&](const Expr& e) { return e->op == Op::Read && std::ranges::count(far, e->tensor) > 0; };
  std::vector<Expr> lookups = postorder(expressions(node), [](const Expr& e) { return e->op != Op::Reduce; });
  std::erase_if(lookups, [&](const Expr& e) { return !is_far(e) || std::ranges::any_of(postorder(e->args), is_far); });
  const bool plain = std::ranges::all_of(node.axes, [](const Axis& axis) { return axis.kind == AxisKind::Parallel; });
  if (!plain || lookups.empty() || lookups.size() > most_isolated_lookups) return {};

  Node locate{node.name + ".index", node.axes, {}, {}, node.origins};
  Node fetch{node.name + ".lookup", node.axes, {}, {}, node.origins};
  const std::vector<Expr> point = indices_of(node.axes);
  const auto keep = [&](Node& in, const Expr& value) {
    Tensor kept = *temporary_for(in, "", value->type.scalar, extents_of(node.axes));
    if (is_integer(kept.element)) kept.values = value->range;
    in.writes.push_back({make_tensor(std::move(kept)), point, value});
    return read(in.writes.back().tensor, point);
  };
  ExprMap indices;
  ExprMap values;
  for (const Expr& lookup : lookups) {
    std::vector<Expr> args = lookup->args;
    for (Expr& index : args) {
      const bool computed =
          std::ranges::any_of(postorder({index}), [](const Expr& e) { return e->type != Scalar::I64; });
      if (!computed || !index->range.within(full_range(Scalar::I32))) continue;
      if (!indices.contains(index))
        indices[index] = cast(Scalar::I64, keep(locate, simplify(cast(Scalar::I32, index))));
      index = indices[index];
    }
    values[lookup] = keep(fetch, read(lookup->tensor, args));
  }
  if (locate.writes.empty()) return {};
  return {{locate}, {fetch}, {with_expressions(node, substitute(expressions(node), values))}};
}

TensorRef temporary_for(const Node& node, const std::string& suffix, Scalar element, std::vector<int64_t> shape) {
  return make_tensor(
      {.name = node.name + suffix, .element = element, .shape = std::move(shape), .location = node.location()});
}

}  // namespace kc::cell
