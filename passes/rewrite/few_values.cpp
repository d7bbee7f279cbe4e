#include "passes/rewrite/few_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "passes/cost.h"
#include "passes/rewrite/temporary.h"
#include "passes/terms/scope.h"

namespace kc {
namespace {

constexpr int64_t byte_values = 256;
/// With fewer points, the table is a large share of the work.
constexpr int64_t least_points = 16 * byte_values;
/// In instructions. Bytes are looked up by shuffles, and anything wider lane by lane.
constexpr double least_cost_for_bytes = 20;
constexpr double least_cost_for_words = 40;
/// In expressions. A larger node is not searched, since each part of it is priced.
constexpr size_t largest_node = 512;
constexpr Wide most_picks_along_axis = 3;
constexpr Wide most_picks = 9;

bool is_plain(const Node& node) {
  return node.carries.empty() && !has_reduction(node) && std::ranges::none_of(node.writes, &Write::accumulate);
}

/// The largest parts of a node that are functions of one byte, each with that byte.
std::vector<std::pair<Expr, Expr>> functions_of_bytes(const Node& node, const std::vector<Expr>& body) {
  std::vector<std::pair<Expr, Expr>> found;
  std::unordered_set<Expr> varying;
  ExprMap bytes;
  const auto keep = [&](const Expr& e) {
    if (bytes.contains(e) && std::ranges::count(found, std::pair(e, bytes.at(e))) == 0)
      found.emplace_back(e, bytes.at(e));
  };
  for (const Expr& e : body) {
    Expr byte;
    bool has_one = is_lanewise(e->op);
    for (const Expr& arg : e->args) {
      if (!varying.contains(arg)) continue;
      varying.insert(e);
      has_one = has_one && bytes.contains(arg) && (!byte || byte == bytes.at(arg));
      if (has_one) byte = bytes.at(arg);
    }
    if (std::ranges::count(node.axes, e, &Axis::index) > 0) varying.insert(e);
    if (!varying.contains(e)) continue;
    if (has_one) {
      bytes[e] = byte;
      continue;
    }
    std::ranges::for_each(e->args, keep);
    if (e->op == Op::Read && e->type == Scalar::U8) bytes[e] = e;
  }
  std::ranges::for_each(expressions(node), keep);
  return found;
}

/// The small integers from data that an index adds to its axis, or nothing if data comes into it in another way.
std::optional<std::vector<Expr>> picks_in(const Expr& access) {
  const auto is_position = [](const Expr& e) {
    return e->reads_memory && e->type == Scalar::I64 && e->range.hi - e->range.lo >= most_picks_along_axis &&
           (e->op == Op::Add || e->op == Op::Sub || e->op == Op::Mul || e->op == Op::Min || e->op == Op::Max);
  };
  std::vector<Expr> picks = postorder(access->args, [&](const Expr& e) { return is_position(e); });
  std::erase_if(picks, [&](const Expr& e) { return !e->reads_memory || is_position(e); });
  Wide count = 1;
  for (const Expr& pick : picks) {
    const Wide values = pick->range.hi - pick->range.lo + 1;
    if (values > most_picks_along_axis || count * values > most_picks) return std::nullopt;
    count *= values;
  }
  return picks;
}

Expr among_neighbours(const Expr& access, std::span<const Expr> picks, ExprMap values) {
  if (picks.empty()) {
    // A neighbour that is never picked may lie outside.
    std::vector<Expr> indices = substitute(access->args, values);
    for (int d = 0; d < std::ssize(indices); ++d) {
      indices[d] = minimum(maximum(indices[d], integer(0)), extent_of(*access->tensor, d) - 1);
    }
    return simplify(read(access->tensor, std::move(indices)));
  }
  const Expr& pick = picks[0];
  Expr chosen;
  for (Wide value = pick->range.lo; value <= pick->range.hi; ++value) {
    values[pick] = constant(pick->type, value);
    const Expr own = among_neighbours(access, picks.subspan(1), values);
    chosen = chosen ? select(equal(pick, values[pick]), own, chosen) : own;
  }
  return chosen;
}

Node with_element(const Node& node, const TensorRef& wide, const TensorRef& narrow) {
  const auto rule = [&](const Expr& old, const std::vector<Expr>& args) {
    return old->op == Op::Read && old->tensor == wide ? cast(wide->element, read(narrow, args)) : Expr();
  };
  Node result = with_expressions(node, rewrite(expressions(node), rule));
  for (Write& write : result.writes) {
    if (write.tensor == wide) write = {narrow, write.indices, cast(narrow->element, write.value)};
  }
  return result;
}

}  // namespace

void tabulate_functions_of_bytes(std::vector<Step>& steps, Remarks& remarks) {
  std::vector<Step> result;
  for (Step& step : steps) {
    auto* node = std::get_if<Node>(&step);
    const bool suits = node != nullptr && node->points() >= least_points && is_plain(*node);
    const std::vector<Expr> body = suits ? postorder(expressions(*node)) : std::vector<Expr>();
    ExprMap lookups;
    for (const auto& [e, byte] :
         suits&& body.size() <= largest_node ? functions_of_bytes(*node, body) : std::vector<std::pair<Expr, Expr>>()) {
      const Axis values = make_axis("byte", byte_values);
      const Expr entry = substitute(e, {{byte, cast(Scalar::U8, values.index)}});
      double cost = 0;
      for (const Expr& part : postorder({entry})) cost += depends_on(part, values.index) ? cost_of(part) : 0;
      if (cost < (e->type == Scalar::U8 ? least_cost_for_bytes : least_cost_for_words)) continue;
      Node table = helper_of(*node, ".table", {values});
      lookups[e] = terms::in_place_of(e, add_result(table, entry)({cast(Scalar::I64, byte)}));
      result.emplace_back(std::move(table));
    }
    if (!lookups.empty()) {
      *node = replaced(*node, lookups);
      remarks.push_back({node->location(), fmt::format("'{}' looks up a function of a byte", node->name)});
    }
    result.push_back(std::move(step));
  }
  steps = std::move(result);
}

void read_all_picked_neighbours(std::vector<Step>& steps) {
  for (Step& step : steps) {
    auto* node = std::get_if<Node>(&step);
    if (node == nullptr || node->axes.empty() || !is_plain(*node)) continue;
    const auto rule = [&](const Expr& old, const std::vector<Expr>& args) -> Expr {
      if (old->op != Op::Read) return {};
      const Expr access = with_args(old, args);
      const std::vector<Expr> picks = picks_in(access).value_or(std::vector<Expr>());
      const auto differs_in_lanes = [&](const Expr& e) { return depends_on(e, node->axes.back().index); };
      if (std::ranges::none_of(picks, differs_in_lanes)) return {};
      const Expr chosen = among_neighbours(access, picks, {});
      const bool are_neighbours = differs_in_lanes(chosen->op == Op::Select ? chosen[1] : chosen);
      return are_neighbours ? terms::in_place_of(access, chosen) : Expr();
    };
    *node = with_expressions(*node, rewrite(expressions(*node), rule));
  }
}

void narrow_temporaries(std::vector<Step>& steps, const std::vector<TensorRef>& results) {
  std::unordered_set<TensorRef> fixed(results.begin(), results.end());
  std::unordered_map<TensorRef, std::vector<Node*>> users;
  std::vector<TensorRef> defined;
  for (Step& step : steps) {
    auto* node = std::get_if<Node>(&step);
    const bool may_change = node != nullptr && is_plain(*node);
    std::vector<TensorRef> tensors = outputs_of(step);
    if (may_change) defined.insert(defined.end(), tensors.begin(), tensors.end());
    std::ranges::copy(inputs_of(step), std::back_inserter(tensors));
    for (const TensorRef& tensor : tensors) {
      may_change ? users[tensor].push_back(node) : static_cast<void>(fixed.insert(tensor));
    }
  }
  for (const TensorRef& wide : defined) {
    if (fixed.contains(wide) || !wide->values || wide->rank() < 2 || wide->elements() < least_points) continue;
    // Its sums are written out by now, and their ranges are often tighter.
    Range values{wide->values->hi, wide->values->lo};
    for (const Write& write : users.at(wide)[0]->writes) {
      if (write.tensor == wide) values = hull(values, write.value->range);
    }
    if (!values.within(*wide->values)) values = *wide->values;
    for (const Scalar type : {Scalar::U8, Scalar::I16, Scalar::U16, Scalar::I32}) {
      if (bytes_of(type) >= bytes_of(wide->element) || !values.within(full_range(type))) continue;
      Tensor narrow = *wide;
      narrow.element = type;
      narrow.values = values;
      const TensorRef made = make_tensor(std::move(narrow));
      for (Node* node : users.at(wide)) *node = with_element(*node, wide, made);
      break;
    }
  }
}

}  // namespace kc
