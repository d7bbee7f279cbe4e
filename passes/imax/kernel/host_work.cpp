#include "passes/imax/kernel/host_work.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/interpret.h"
#include "ir/text.h"
#include "passes/cost.h"
#include "passes/imax/kernel/divide.h"
#include "passes/imax/kernel/mapping.h"
#include "passes/imax/kernel/reductions.h"
#include "passes/imax/kernel/synthesize.h"
#include "passes/legalize/inverses.h"

namespace kc::imax::kernel {
namespace {

/// The host takes what is evaluated at most this share of the times of the hottest expression.
constexpr double cold_share = 1.0 / 8;
/// An operation of so many ALUs goes to the host if each of its values is used so often. The array does 64 in a cycle.
constexpr int long_expansion = 8;
constexpr double many_uses = 256;
/// The host prepares a divisor that so many dividends share.
constexpr int64_t many_dividends = 128;
constexpr double most_tabulated = 4e6;
constexpr const char* wide_result = "a result of more than 32 bits";

double work_of(const Node& node) {
  double most = 1;
  for (const auto& [e, times] : evaluations(expressions(node))) most = std::max(most, times);
  return most * static_cast<double>(node.points());
}

Expr first_missing(const std::vector<Expr>& roots) {
  const std::vector<Expr> all = postorder(roots);
  const auto found = std::ranges::find_if(
      all, [](const Expr& e) { return e->op != Op::Const && missing_operation(e) && !costly_operation(e); });
  return found == all.end() ? Expr() : *found;
}

/// The first statement among those fused into the node that has the operation itself.
Location line_of(const std::string& missing, const Node& fused, const std::vector<kc::Step>& steps) {
  for (const kc::Step& step : steps) {
    const Node* node = node_of(step);
    const auto is_it = [&](const Expr& e) { return missing_operation(e) == missing; };
    if (const auto* repeat = std::get_if<Repeat>(&step)) {
      if (const Location inside = line_of(missing, fused, repeat->body); inside != fused.location()) return inside;
    } else if (node && std::ranges::count(fused.origins, node->location()) > 0 &&
               std::ranges::any_of(postorder(expressions(*node)), is_it)) {
      return node->location();
    }
  }
  return fused.location();
}

std::string cure(const std::string& missing) {
  if (missing == "f64") return "compute in f32";
  if (missing.ends_with("32 bits") || missing.ends_with("64 bits")) {
    return "compute in a type of at most 32 bits, such as i32";
  }
  return "read it from a table that a 'let' fills, or use --target cpu";
}

class Separator {
 public:
  Separator(double hottest, const Graph& source, const Options& options, Remarks& remarks)
      : hottest_(hottest), source_(source), options_(options), remarks_(remarks) {}

  void add(const Node& node) {
    const Expr culprit = first_missing(expressions(node));
    const auto is_wide = [](const Write& write) { return !is_storable(write.value); };
    if (!culprit && std::ranges::none_of(node.writes, is_wide)) return add_possible(node);
    const std::string missing = culprit                                     ? *missing_operation(culprit)
                                : node.writes[0].value->type == Scalar::F64 ? "f64"
                                                                            : wide_result;
    const Expr part = culprit ? enclosing_part(node, culprit) : Expr();
    if (!part) return add_for_host(node, missing);
    Nodes split = store_parts(node, {part});
    if (suits_table(split[0])) return add(tabulated(split, missing));
    if (is_all_of(node, part, split[0])) return add_for_host(node, missing);
    add_for_host(split[0], missing);
    add(split[1]);
  }

  std::vector<AssignedNode> nodes;

 private:
  static bool suits_table(const Node& node) {
    const auto is_table = [](const TensorRef& tensor) { return tensor->role == Role::Table; };
    return std::ranges::all_of(inputs_of(node), is_table) && work_of(node) <= most_tabulated &&
           !has_free_variable(node);
  }

  static bool is_all_of(const Node& node, const Expr& part, const Node& storing) {
    return node.writes.size() == 1 && part == node.writes[0].value && storing.points() == node.points();
  }

  /// Of a node that the array can do, sets aside what is better done elsewhere.
  void add_possible(const Node& node) {
    for (const Expr& e : postorder(expressions(node))) {
      const bool is_far = is_far_gather(e, options_.lmm_bytes);
      const std::optional<std::string> costly = costly_operation(e);
      const Expr part = is_far || costly ? enclosing_part(node, e) : Expr();
      if (!part) continue;
      const Nodes split = store_parts(node, {part});
      if (costly && suits_table(split[0])) return add(tabulated(split, *costly));
      // The reductions that feed it stay on the array.
      const Node own = with_reductions_stored(split[0]).back();
      const bool is_cheap = is_cold(own, hottest_) && host_cycles(own) < fixed_cycles(options_);
      if (!is_far && !is_cheap) continue;
      const std::string reason =
          costly ? fmt::format("the array has no short way to do {}", *costly)
                 : fmt::format("they lie anywhere in '{}', which is far larger than an LMM", e->tensor->name);
      if (is_all_of(node, part, split[0])) return give_to_host(node, reason);
      give_to_host(split[0], reason);
      return add(split[1]);
    }
    if (const Expr quotient = by_shared_divisor(node)) return add_possible(with_divisor_prepared(node, quotient));
    if (const Expr part = much_reused_part(node)) {
      const Nodes split = store_parts(node, {part});
      nodes.push_back({split[0], "the array would compute each of them hundreds of times"});
      return add_possible(split[1]);
    }
    nodes.push_back({with_math_expanded(node)});
  }

  static Expr by_shared_divisor(const Node& node) {
    for (const Expr& e : find_all(expressions(node), Op::Div)) {
      const auto is_carried = [&](const Carry& carry) { return depends_on(e[1], carry.state); };
      if (e->type != Scalar::F32 || e[1]->op == Op::Const || e[1]->reduces ||
          std::ranges::any_of(node.carries, is_carried)) {
        continue;
      }
      const auto values = [&](const Expr& part) { return product_of(extents_of(domain_of(node, {part}).axes)); };
      if (values(e) / values(e[1]) >= many_dividends) return e;
    }
    return {};
  }

  /// Gives the host what depends on the divisor alone.
  Node with_divisor_prepared(const Node& node, const Expr& quotient) {
    const Domain domain = domain_of(node, {quotient[1]});
    Node own = helper_of(node, ".divisor", domain.axes);
    legalize::PreparedDivisor divisor = legalize::prepare_divisor(quotient[1]);
    for (Expr& part : divisor) part = add_result(own, part)(domain.indices);
    nodes.push_back({simplify(own, domain.renaming), "many quotients share each divisor"});
    return replaced(node, {{quotient, legalize::expand_quotient(quotient[0], divisor)}});
  }

  /// A long expansion, such as that of an f16, which the host computes in far fewer cycles than its uses take.
  [[nodiscard]] Expr much_reused_part(const Node& node) const {
    const std::vector<Expr> roots = expressions(node);
    const auto times = evaluations(roots);
    for (const Expr& e : postorder(roots)) {
      if (e->reduces || !e->reads_memory || alus_of(e) < long_expansion || enclosing_part(node, e) != e) continue;
      const Node own = store_parts(node, {e})[0];
      const double uses = times.at(e) * static_cast<double>(node.points()) / static_cast<double>(own.points());
      if (uses >= many_uses && host_cycles(own) < cold_share * fixed_cycles(options_)) return e;
    }
    return {};
  }

  /// The reductions that the array can do, and last the node that reads them.
  static Nodes with_reductions_stored(Node node) {
    Nodes all;
    const auto stays = [](const Expr& reduction) { return !first_missing({reduction}) && is_storable(reduction); };
    while (node.carries.empty()) {
      const std::vector<Expr> reductions = outer_reductions(expressions(node));
      const auto reduction = std::ranges::find_if(reductions, stays);
      if (reduction == reductions.end()) break;
      Nodes split = store_parts(node, {*reduction});
      all.push_back(std::move(split[0]));
      node = std::move(split[1]);
    }
    all.push_back(std::move(node));
    return all;
  }

  void give_to_host(const Node& node, const std::string& reason) {
    const Nodes all = with_reductions_stored(node);
    for (size_t i = 0; i + 1 < all.size(); ++i) add_possible(all[i]);
    nodes.push_back({all.back(), reason});
  }

  /// The smallest expression around the culprit whose value the array can take. None if it rests on a carry.
  static Expr enclosing_part(const Node& node, Expr part) {
    for (const Expr& e : postorder(expressions(node))) {
      const bool must_grow =
          !is_storable(part) || ((missing_operation(e) || costly_operation(e)) &&
                                 domain_of(node, {e}).axes.size() == domain_of(node, {part}).axes.size());
      if (std::ranges::count(e->args, part) > 0 && must_grow) part = e;
    }
    const auto is_carried = [&](const Carry& carry) { return depends_on(part, carry.state); };
    return is_storable(part) && std::ranges::none_of(node.carries, is_carried) ? part : Expr();
  }

  /// Such as the counter of a loop around the node.
  static bool has_free_variable(const Node& node) {
    const std::vector<Expr> roots = expressions(node), reductions = find_all(roots, Op::Reduce);
    return std::ranges::any_of(find_all(roots, Op::Var), [&](const Expr& variable) {
      return std::ranges::count(node.axes, variable, &Axis::index) == 0 &&
             std::ranges::none_of(reductions, [&](const Expr& e) { return e[0] == variable; });
    });
  }

  Node tabulated(const Nodes& split, const std::string& operation) {
    const TensorRef stored = split[0].writes[0].tensor;
    remarks_.push_back({split[0].location(),
                        fmt::format("a part of '{}' that needs {} reads no input, so kc computes its {} into a table",
                                    split[1].name, operation, counted(stored->elements(), "value"))});
    const Array contents = interpret({.outputs = {stored}, .steps = {split[0]}}, {})[0];
    Tensor table = *stored;
    table.role = Role::Table;
    table.data.assign(contents.data(), contents.data() + contents.bytes());
    return redirect(split[1], stored, make_tensor(std::move(table)));
  }

  void add_for_host(const Node& given, const std::string& missing) {
    give_to_host(given, "the array cannot do " + missing);
    if (const Node& node = nodes.back().node; !is_cold(node, hottest_)) {
      const double work = work_of(node);
      throw Error({"imax-operation",
                   line_of(missing, node, source_.steps),
                   fmt::format("the IMAX array cannot do {}, which this needs {:.0f} times", missing, work),
                   {fmt::format("the host would take it outside the hot loop, up to {:.0f} times",
                                std::max(hottest_ * cold_share, 1.0))},
                   cure(missing)});
    }
  }

  double hottest_;
  const Graph& source_;
  const Options& options_;
  Remarks& remarks_;
};

}  // namespace

int64_t host_cycles(const Node& node) { return static_cast<int64_t>(std::min(total_cost(node), 1e17)); }

bool is_cold(const Node& node, double hottest) { return work_of(node) <= std::max(hottest * cold_share, 1.0); }

double hottest_work(const std::vector<kc::Step>& steps) {
  double most = 1;
  for (const kc::Step& step : steps) {
    if (const auto* repeat = std::get_if<Repeat>(&step)) {
      most = std::max(most, static_cast<double>(repeat->counter.extent) * hottest_work(repeat->body));
    } else {
      most = std::max(most, work_of(*node_of(step)));
    }
  }
  return most;
}

std::vector<AssignedNode> set_aside_host_work(const Node& node, double hottest, const Graph& source,
                                              const Options& options, Remarks& remarks) {
  Separator separator(hottest, source, options, remarks);
  separator.add(node);
  return std::move(separator.nodes);
}

}  // namespace kc::imax::kernel
