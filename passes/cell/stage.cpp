#include "passes/cell/stage.h"

#include <algorithm>

#include "ir/simplify.h"
#include "passes/cell/digits.h"

namespace kc::cell {
namespace {

/// A reduction with fewer terms than this stays inside its tile.
constexpr int64_t fold_terms = 128;
/// One inside another, or one that stops early, leaves its place only when its terms could crowd a local store.
constexpr int64_t crowding_terms = 4096;
/// A fold with many more terms than results is shared by its terms, if every SPE can hold all the results.
constexpr int64_t most_shared_results = 4096;
/// A search orders its terms by one key, with the term's place in the low bits.
constexpr int place_bits = 40;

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

/// 0 for a term that is as good as the best, and otherwise the more the farther it is from that, up to what a key has
/// room for. Two loops may round a float term differently, and then none need equal the best.
Expr shortfall(const Expr& term, const Expr& best, Reduction kind) {
  const Expr worse = kind == Reduction::Min ? less(best, term) : less(term, best);
  const Scalar type = term->type.scalar;
  if (!is_float(type)) return cast(Scalar::I64, worse);
  const Expr gap = bitcast(integer_type(bytes_of(type), false), make(Op::Abs, {term - best}));
  const Expr top = make(Op::Shr, {gap, constant(gap->type, bits_of(type) - (63 - place_bits))});
  const Expr behind_nan = make(Op::And, {make(Op::Ne, {best, best}), equal(term, term)});
  return select(make(Op::Or, {worse, behind_nan}), cast(Scalar::I64, top) + 1, integer(0));
}

/// A long argmin or argmax as two plain reductions: the best value, and then the first place that is nearest to it.
Expr without_search(const Expr& e, const std::vector<Expr>& args) {
  if (e->op != Op::Reduce || reduction_of(e) < Reduction::ArgMin || trips_of(e) <= crowding_terms) return {};
  constexpr int64_t places = int64_t{1} << place_bits;
  if (e[1]->reads_memory || e[2]->reads_memory || trips_of(e) > places) return {};
  const Expr &index = args[0], &first = args[1], &end = args[2], &term = args[3];
  const Reduction kind = reduction_of(e) == Reduction::ArgMin ? Reduction::Min : Reduction::Max;
  const Expr other = variable(index->name, Scalar::I64, index->range);
  const Expr best = reduce(kind, other, first, end, {substitute(term, {{index, other}})});
  const Expr key = reduce(Reduction::Min, index, first, end, {shortfall(term, best, kind) * places + (index - first)});
  const Expr place = select(less(first, end), first + key % places, integer(0));
  return clamp(place, static_cast<int64_t>(e->range.lo), static_cast<int64_t>(e->range.hi));
}

class Stager {
 public:
  explicit Stager(int spes) : spes_(spes) {}

  std::vector<Stage> run(const Node& node, const Node* reader) {
    add(with_expressions(node, rewrite(expressions(node), without_search)), reader);
    return std::move(stages_);
  }

 private:
  void add(Node node, const Node* reader = nullptr) {
    const std::vector<std::vector<Expr>> families = long_reductions(node);
    const auto is_result = [&](const Write& write) {
      return !write.accumulate && std::ranges::count(families[0], write.value) > 0 &&
             write.indices == indices_of(node.axes);
    };
    if (families.size() == 1 && node.carries.empty() && std::ranges::all_of(node.writes, is_result)) {
      return add_fold(std::move(node));
    }
    ExprMap results;
    for (const std::vector<Expr>& family : families) hoist(node, node.axes, family, results);
    node = with_expressions(node, substitute(expressions(node), results));
    if (std::optional<BlockedSum> sum = in_blocks(node, reader, spes_)) {
      add(std::move(sum->totals));
      add(std::move(sum->reached));
      return stages_.push_back(std::move(sum->rest));
    }
    const std::vector<Stage> shared = share_scatter(node, spes_);
    stages_.insert(stages_.end(), shared.begin(), shared.end());
    if (shared.empty()) stages_.push_back({std::move(node)});
  }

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
    for (const Expr& e : family) results[e] = read(add_result(node, substitute(e, renamed)), at);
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
    const bool few_results = node.points() < spes_ || node.points() <= std::min(most_shared_results, fold.extent / 16);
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

  /// Gives each SPE a share of the terms, and combines their results in a second stage.
  void share_fold(Node total, const Axis& fold) {
    const Axis within = make_axis(fold.index->name, share_of(fold, spes_), fold.kind);
    const Axis share = make_axis("share", ceil_div(fold.extent, within.extent));
    const Expr start = share.index * within.extent;
    Node partial{total.name + ".share", total.axes, {}, {}, total.origins};
    partial.axes.insert(partial.axes.begin(), share);
    for (Write& write : total.writes) {
      const Reduction kind = reduction_of(write.value);
      const Expr count = simplify(minimum(write.value[2] - start, integer(within.extent)));
      const Expr term = simplify(write.value[3], {{fold.index, start + within.index}});
      const TensorRef shares = add_result(partial, reduce(kind, within.index, integer(0), count, {term}));
      std::vector<Expr> at = indices_of(partial.axes);
      at[0] = index_variable("share", share.extent);
      write.value = reduce(kind, at[0], integer(0), integer(share.extent), {read(shares, at)});
    }
    stages_.push_back({std::move(partial), within});
    stages_.push_back({std::move(total)});
  }

  int spes_;
  std::vector<Stage> stages_;
};

}  // namespace

std::vector<Stage> stages_of(const Node& node, const Node* reader, int spes) {
  return Stager(spes).run(without_wraps(node), reader);
}

int64_t share_of(const Axis& axis, int spes) {
  const int64_t even = ceil_div(axis.extent, spes);
  return even >= 1024 ? round_up(even, 32) : even;  // A long share starts on a memory line.
}

TensorRef add_result(Node& node, const Expr& value) {
  Tensor result = *temporary_for(node, "", value->type.scalar, extents_of(node.axes));
  if (is_integer(result.element)) result.values = value->range;
  return node.writes.emplace_back(Write{make_tensor(std::move(result)), indices_of(node.axes), value}).tensor;
}

TensorRef temporary_for(const Node& node, const std::string& suffix, Scalar element, std::vector<int64_t> shape) {
  return make_tensor(
      {.name = node.name + suffix, .element = element, .shape = std::move(shape), .location = node.location()});
}

}  // namespace kc::cell
