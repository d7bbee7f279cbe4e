#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "ir/bounds.h"
#include "ir/dataflow.h"
#include "ir/interpret.h"
#include "ir/lifetimes.h"
#include "ir/simplify.h"
#include "machines/cpu/products.h"
#include "passes/cost.h"
#include "passes/cpu/groups.h"
#include "passes/prepare.h"
#include "passes/rewrite/copies.h"
#include "passes/rewrite/lower_search.h"
#include "passes/rewrite/settle.h"
#include "passes/rewrite/unroll.h"
#include "passes/rewrite/within_sizes.h"
#include "passes/terms/columns.h"
#include "passes/terms/scope.h"

namespace kc {
namespace {

constexpr int64_t max_unrolled_iterations = 64;
constexpr size_t max_unrolled_steps = 2048;
/// A loop of updates is unrolled only for arrays so small that constant indices put them into registers.
constexpr int64_t max_unrolled_update_elements = 64;
constexpr size_t max_unrolled_updates = 256;
constexpr double max_unrolled_cost = 512;
/// Of a reduction that is written out for no other reason than that it is short.
constexpr int64_t most_plain_terms = 8;
constexpr double most_resampling_terms = 16;
constexpr double max_table_cost = 2e8;

/// Whether a node, at any depth, has an expression that depends on the variable.
bool mentions(const std::vector<Step>& steps, const Expr& var) {
  return std::ranges::any_of(steps, [&](const Step& step) {
    const auto moves = [&](const Expr& e) { return depends_on(e, var); };
    if (const auto* repeat = std::get_if<Repeat>(&step)) {
      return std::ranges::any_of(control_of(*repeat), moves) || mentions(repeat->body, var);
    }
    return node_of(step) && std::ranges::any_of(expressions(*node_of(step)), moves);
  });
}

/// Whether a node needs no counter and no size.
bool is_closed(const Node& node) {
  std::unordered_set<Expr> own;
  for (const Axis& axis : node.axes) own.insert(axis.index);
  for (const Carry& carry : node.carries) own.insert(carry.state);
  for (const Expr& e : find_all(expressions(node), Op::Reduce)) own.insert(e[0]);
  return !has_bounded_axis(node) &&
         std::ranges::none_of(node.writes, [](const Write& write) { return has_dynamic_layout(*write.tensor); }) &&
         std::ranges::all_of(find_all(expressions(node), Op::Var), [&](const Expr& var) { return own.contains(var); });
}

/// How many updates the steps would be if they were written out. Infinite if one of those is better left in its loop.
double updates_written_out(const std::vector<Step>& steps) {
  double count = 0;
  for (const Step& step : steps) {
    if (const auto* update = std::get_if<Update>(&step)) {
      const bool is_small = !update->old->extents && update->old->elements() <= max_unrolled_update_elements;
      count += is_small && point_cost(update->node) <= max_unrolled_cost ? 1 : INFINITY;
    } else if (const auto* loop = std::get_if<Repeat>(&step)) {
      const bool is_decided_by_data =
          std::ranges::any_of(control_of(*loop), [](const Expr& e) { return e->reads_memory; });
      count +=
          is_decided_by_data ? INFINITY : static_cast<double>(loop->counter.extent) * updates_written_out(loop->body);
    }
  }
  return count;
}

/// Whether the terms fill vectors, at a place that jumps about as the point moves: the taps of a resampling filter.
bool is_better_across_lanes(const Expr& reduction, const Node& node) {
  constexpr int64_t least_terms = 16;
  if (node.axes.empty() || constant_trips(reduction).value_or(0) < least_terms) return false;
  return std::ranges::any_of(find_all({reduction}, Op::Read), [&](const Expr& access) {
    const Linear form = linear_form(flat_offset(*access->tensor, access->args));
    const auto jumps = [&](const auto& term) {
      return term.first->op != Op::Var && depends_on(term.first, node.axes.back().index);
    };
    return form.coefficient(reduction[0]) == 1 && std::ranges::any_of(form.terms, jumps);
  });
}

/// Whether each point has a block of its own, with rows that fill vectors: a large window of a pooling layer.
bool takes_own_block(const Expr& reduction, const Node& node) {
  constexpr int64_t least_row = 8;
  const Expr last = find_all({reduction}, Op::Reduce).front();
  if (node.axes.empty() || constant_trips(last) < least_row) return false;
  return std::ranges::any_of(find_all({last}, Op::Read), [&](const Expr& access) {
    const Linear form = access->args.empty() ? Linear() : linear_form(simplify(access->args.back()));
    return bytes_of(access->type.scalar) >= 4 && form.coefficient(last[0]) == 1 &&
           form.coefficient(node.axes.back().index) >= least_row;
  });
}

/// Whether it is a float filter along rows that fill a register tile, with too many weights to write out.
bool is_long_filter(const Expr& reduction, const Node& node, double terms) {
  constexpr double most_taps_in_a_row = 15;
  constexpr int64_t least_results = 64;
  const Expr last = find_all({reduction}, Op::Reduce).front();
  if (node.axes.empty() || node.axes.back().extent < least_results || !is_float(last->type.scalar) ||
      last[3]->op != Op::Mul || reduction_of(last) != Reduction::Sum) {
    return false;
  }
  const auto slides = [&](const Expr& access) {
    return !access->args.empty() && depends_on(access->args.back(), last[0]) &&
           linear_form(simplify(access->args.back())).coefficient(node.axes.back().index) == 1;
  };
  if (last != reduction) return terms > terms::most_column_terms;
  return terms > most_taps_in_a_row && std::ranges::any_of(find_all({last}, Op::Read), slides);
}

/// Whether its terms read so many rows that fall into one set of a first-level cache that they fill it, and many points
/// come back to them. As a product, those are packed.
bool fills_a_cache_set(const Expr& reduction, const Node& node, double terms) {
  constexpr double ways = 8;
  return terms >= ways && std::ranges::any_of(find_all({reduction}, Op::Read), [&](const Expr& access) {
           const int64_t pitch = linear_form(flat_offset(*access->tensor, access->args)).coefficient(reduction[0]);
           const auto returns = [&](const Axis& axis) {
             return axis.extent >= cpu::least_rows_to_repack && !depends_on(access, axis.index);
           };
           return pitch > 0 && pitch * bytes_of(access->type.scalar) % cpu::cache_way_bytes == 0 &&
                  !terms::is_window(reduction, node) && std::ranges::any_of(node.axes, returns);
         });
}

/// Whether a condition on its index picks the terms, and is decided for each once a short axis is written out too.
bool picks_terms_by_index(const Expr& reduction, const Node& node) {
  constexpr int64_t longest_short_axis = 8;
  const Expr& term = reduction[3];
  if (term->op != Op::Select || term[0]->reads_memory || !depends_on(term[0], reduction[0])) return false;
  return std::ranges::all_of(find_all({term[0]}, Op::Var), [&](const Expr& var) {
    const auto axis = std::ranges::find(node.axes, var, &Axis::index);
    return var == reduction[0] || (axis != node.axes.end() && !is_bounded(*axis) && axis->extent <= longest_short_axis);
  });
}

/// Unrolls whole nests only. A short sum that is the term of a long one is left to the vectoriser, which shares their
/// accumulator.
Node unroll_short_reductions(const Node& node, bool has_few_registers) {
  ExprMap unrolled;
  const std::vector<Expr> reductions = find_all(expressions(node), Op::Reduce);
  std::unordered_set<Expr> whole_terms;
  for (const Expr& e : reductions) {
    if (e[3]->op == Op::Reduce && reduction_of(e[3]) == reduction_of(e)) whole_terms.insert(e[3]);
  }
  for (const Expr& e : reductions) {
    if (whole_terms.contains(e)) continue;
    const auto times = evaluations({e});
    double terms = 0;
    bool plain = true;
    for (const Expr& inner : find_all({e}, Op::Reduce)) {
      terms = std::max(terms, times.at(inner[3]));
      const bool is_short_search = has_few_registers && is_search(inner) && constant_trips(inner) <= most_plain_terms;
      plain = plain && constant_trips(inner).value_or(INT64_MAX) <= 32 &&
              (reduction_of(inner) <= Reduction::Any || is_short_search);
    }
    const double most_terms = terms::is_window(e, node) ? 128 : picks_terms_by_index(e, node) ? 32 : most_plain_terms;
    if (!plain || is_better_across_lanes(e, node) || terms > most_terms) continue;
    if (has_few_registers && (is_long_filter(e, node, terms) || fills_a_cache_set(e, node, terms))) continue;
    if (has_few_registers && terms > terms::most_column_terms && cpu::group_axis(e, node)) continue;
    if (has_few_registers && terms > most_plain_terms && takes_own_block(e, node)) continue;
    const auto is_cheap = [](const Expr& value) {
      return point_cost({.writes = {{.value = value}}}) <= max_unrolled_cost;
    };
    // The terms of a resampling filter share the weights and the places of their rows and of their columns.
    const auto is_fixed = [](const Expr& access) { return !has_dynamic_layout(*access->tensor); };
    const bool may_share = has_few_registers && e[3]->op == Op::Reduce && terms <= most_resampling_terms &&
                           std::ranges::all_of(find_all({e}, Op::Read), is_fixed);
    if (!may_share && !is_cheap(e)) continue;
    const Expr written_out = rewrite({e}, [](const Expr& old, const std::vector<Expr>& args) {
      return old->op != Op::Reduce ? Expr() : (is_search(old) ? unroll_search : unroll_reduction)(with_args(old, args));
    })[0];
    if (is_cheap(e) || is_cheap(written_out)) unrolled[e] = written_out;
  }
  return unrolled.empty() ? node : simplify(with_expressions(node, substitute(expressions(node), unrolled)));
}

/// The period of a one-axis node whose values see their index only as `index % period`.
std::optional<int64_t> period_of(const Node& node) {
  if (node.axes.size() != 1 || !node.carries.empty() || outputs_of(node).size() != 1) return std::nullopt;
  const Expr& index = node.axes[0].index;
  std::vector<Expr> values;
  for (const Write& write : node.writes) {
    if (write.accumulate || write.indices.empty() || write.indices[0] != index) return std::nullopt;
    values.push_back(write.value);
  }
  std::optional<int64_t> period;
  for (const Expr& e : postorder(values)) {
    if (std::ranges::count(e->args, index) == 0) continue;
    const auto divisor = e->op == Op::Mod ? as_integer(e[1]) : std::nullopt;
    if (!divisor || *divisor < 1 || period.value_or(*divisor) != *divisor) return std::nullopt;
    period = *divisor;
  }
  if (std::ranges::count(values, index) > 0) return std::nullopt;
  return period.value_or(1) < node.axes[0].extent ? std::optional(period.value_or(1)) : std::nullopt;
}

TensorRef table_of(const Tensor& tensor, const Array& contents) {
  Tensor table = tensor;
  table.role = Role::Table;
  table.data.assign(contents.data(), contents.data() + contents.bytes());
  if (!is_float(table.element)) {
    Range values{full_range(table.element).hi, full_range(table.element).lo};
    for (int64_t i = 0; i < table.elements(); ++i) {
      const Wide value = to_integer(table.element, load_bits(table.element, contents.data(), i));
      values = hull(values, {value, value});
    }
    table.values = values;
  }
  return make_tensor(std::move(table));
}

void remove_dead_steps(std::vector<Step>& steps, const std::vector<TensorRef>& results) {
  const std::vector<bool> needed = Dataflow(steps).needed_for(results);
  std::vector<Step> live;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (needed[i]) live.push_back(std::move(steps[i]));
  }
  steps = std::move(live);
}

/// Specialises the steps of one scope, in order.
class Specializer {
 public:
  /// `results` must stay the tensors they are.
  static std::vector<Step> run(const std::vector<Step>& steps, const std::vector<TensorRef>& results,
                               bool has_few_registers) {
    Specializer scope(results, has_few_registers);
    for (const Step& step : steps) scope.add(step);
    remove_dead_steps(scope.steps_, results);
    skip_final_copies(scope.steps_, results, Producers::AllButLoops);
    return std::move(scope.steps_);
  }

 private:
  Specializer(const std::vector<TensorRef>& results, bool has_few_registers)
      : results_(results.begin(), results.end()), has_few_registers_(has_few_registers) {}

  void add(const Step& original) {
    Step step = rename(original, renames_);
    if (auto* repeat = std::get_if<Repeat>(&step)) {
      add_loop(*repeat);
    } else if (const auto* node = std::get_if<Node>(&step)) {
      add_node(simplified_within_sizes(unroll_short_reductions(*node, has_few_registers_)));
    } else if (const auto* update = std::get_if<Update>(&step)) {
      add_update(*update);
    } else {
      steps_.push_back(std::move(step));
    }
  }

  void add_node(Node node) {
    const std::vector<TensorRef> outputs = outputs_of(node);
    const bool replaceable = std::ranges::none_of(outputs, [&](const TensorRef& t) { return results_.contains(t); });
    if (const TensorRef source = copied_tensor(node); source && replaceable && source->complex == outputs[0]->complex) {
      renames_[outputs[0]] = source;
    } else if (!replaceable || !is_constant(node) || !fold(node, outputs)) {
      steps_.emplace_back(std::move(node));
    }
  }

  void add_update(const Update& update) {
    const std::optional<Node> node = settled(update.node);
    if (!node) {
      add_node(copy_node(update.old, update.result()));
    } else if (covers_its_tensor(*node)) {
      add_node(simplified_within_sizes(unroll_short_reductions(*node, has_few_registers_)));
    } else {
      steps_.emplace_back(
          Update{update.old, simplified_within_sizes(unroll_short_reductions(*node, has_few_registers_))});
    }
  }

  static bool is_constant(const Node& node) {
    return std::ranges::all_of(inputs_of(node), [](const TensorRef& t) { return t->role == Role::Table; }) &&
           is_closed(node);
  }

  /// Makes tables of a constant node, unless it is as quick to compute as to read, or too slow to compute now.
  bool fold(const Node& node, const std::vector<TensorRef>& outputs) {
    constexpr double cheap = 6;
    if (const auto period = period_of(node)) {
      fold_one_period(node, *period);
      return true;
    }
    const bool tiny = std::ranges::all_of(outputs, [](const TensorRef& t) { return t->elements() <= 256; });
    const bool vast = std::ranges::any_of(outputs, [](const TensorRef& t) { return t->bytes() > 16 << 20; });
    if (vast || total_cost(node) > max_table_cost || (!tiny && point_cost(node) < cheap)) return false;
    const std::vector<Array> contents = interpret({.outputs = outputs, .steps = {node}}, {});
    for (size_t i = 0; i < outputs.size(); ++i) renames_[outputs[i]] = table_of(*outputs[i], contents[i]);
    return true;
  }

  /// Splits the node into its first period, and a node that repeats that, which fuses into its consumers.
  void fold_one_period(const Node& node, int64_t period) {
    const TensorRef whole = node.writes[0].tensor;
    Tensor shorter = *whole;
    shorter.shape[0] = period;
    const TensorRef part = make_tensor(std::move(shorter));
    const Axis axis = make_axis(node.axes[0].index->name, period);
    Node first = simplify(redirect(node, whole, part), {{node.axes[0].index, axis.index}});
    first.axes = {axis};
    add_node(std::move(first));
    Node repeated = node;
    for (Write& write : repeated.writes) {
      std::vector<Expr> indices = write.indices;
      indices[0] = indices[0] % period;
      write.value = read(part, indices);
    }
    steps_.push_back(rename(repeated, renames_));
  }

  void add_loop(const Repeat& original) {
    std::optional<Repeat> known = settled(original);
    if (!known) {
      for (const Carried& carried : original.carried) add_node(copy_node(carried.initial, carried.result));
      return;
    }
    Repeat& repeat = *known;
    const int64_t count = repeat.counter.extent;
    const bool is_short =
        count <= max_unrolled_iterations && unrolled_steps_ + count * repeat.body.size() <= max_unrolled_steps &&
        static_cast<double>(count) * updates_written_out(repeat.body) <= max_unrolled_updates &&
        std::ranges::none_of(repeat.body,
                             [&](const Step& step) { return std::holds_alternative<Repeat>(step) && count > 8; });
    if (!is_counted(repeat) || (count > 1 && (!is_short || !mentions(repeat.body, repeat.counter.index)))) {
      repeat.body = run(repeat.body, nexts_of(repeat), has_few_registers_);
      steps_.emplace_back(std::move(repeat));
      return;
    }
    unrolled_steps_ += count * repeat.body.size();
    std::vector<Step> iterations;
    append_all_iterations(repeat, iterations);
    for (const Step& step : iterations) add(step);
  }

  std::unordered_set<TensorRef> results_;
  bool has_few_registers_;
  TensorMap renames_;
  std::vector<Step> steps_;
  size_t unrolled_steps_ = 0;
};

}  // namespace

Graph specialize(Graph graph, bool has_few_registers) {
  graph.steps = Specializer::run(graph.steps, graph.outputs, has_few_registers);
  return graph;
}

}  // namespace kc
