#include "ir/verify/scope.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/print.h"

namespace kc {

void VerifierScope::require(bool holds, const std::function<std::string()>& fault) {
  constexpr size_t most_faults = 20;
  if (!holds && faults.size() < most_faults) faults.push_back(place + ": " + fault());
}

void VerifierScope::check_readable(const TensorRef& tensor) {
  if (tensors.contains(tensor)) return;
  require(tensor->role == Role::Table, [&] { return fmt::format("'{}' is not defined here", tensor->name); });
  require(tensor->role != Role::Table || tensor->data.size() >= tensor->bytes(),
          [&] { return fmt::format("the table '{}' lacks data", tensor->name); });
}

void VerifierScope::check_indices(const Tensor& tensor, const std::vector<Expr>& indices) {
  require(indices.size() == tensor.shape.size(),
          [&] { return fmt::format("'{}' gets {} indices, not {}", tensor.name, indices.size(), tensor.rank()); });
  for (size_t d = 0; d < std::min(indices.size(), tensor.shape.size()); ++d) {
    const Expr& index = indices[d];
    require(index->type == Scalar::I64 && index->range.hi >= 0 && index->range.lo < tensor.shape[d], [&] {
      return fmt::format("index {} of '{}', {}, is no i64 below {}", d, tensor.name, to_string(index), tensor.shape[d]);
    });
  }
}

void VerifierScope::check_expressions(const std::vector<Expr>& roots, bool allow_vectors) {
  std::unordered_map<Expr, std::vector<Expr>> unbound;  // Only of the expressions that have any.
  for (const Expr& e : postorder(roots)) {
    require(allow_vectors || (e->type.lanes == 1 && e->op < Op::Broadcast),
            [&] { return fmt::format("{} belongs in a vector loop", to_string(e)); });
    if (e->tensor) check_readable(e->tensor);
    if (e->op == Op::Read) check_indices(*e->tensor, e->args);
    if (e->op == Op::Var && !variables.contains(e)) unbound[e] = {e};
    for (size_t a = 0; a < e->args.size() && !unbound.empty(); ++a) {
      const auto below = unbound.find(e[a]);
      if (below == unbound.end()) continue;
      for (const Expr& variable : std::vector(below->second)) {
        const bool bound_here = e->op == Op::Reduce && variable == e[0] && a != 1 && a != 2;
        if (!bound_here && std::ranges::count(unbound[e], variable) == 0) unbound[e].push_back(variable);
      }
    }
    if (e->op != Op::Reduce || e[1]->op != Op::Const || e[2]->op != Op::Const) continue;
    const Range visited{e[1]->range.lo, e[2]->range.lo - 1};
    require(visited.lo > visited.hi || visited.within(e[0]->range),
            [&] { return fmt::format("the reduction index '{}' leaves its range", e[0]->name); });
  }
  for (const Expr& root : roots) {
    require(!unbound.contains(root),
            [&] { return fmt::format("the variable '{}' is not defined here", unbound.at(root)[0]->name); });
  }
}

void VerifierScope::check_carries(const Node& node) {
  const auto sequential = std::ranges::count(node.axes, AxisKind::Sequential, &Axis::kind);
  require(sequential <= 1, [] { return "it has more than one sequential axis"; });
  require(sequential > 0 || node.carries.empty(), [] { return "it has carries but no sequential axis"; });
  for (const Carry& carry : node.carries) {
    const Type type = carry.state->type;
    require(carry.state->op == Op::Var && carry.initial->type == type && carry.next->type == type,
            [&] { return fmt::format("the carry '{}' is no variable of its values' type", carry.state->name); });
  }
}

void VerifierScope::check_node(const Node& node) {
  std::vector<Expr> own;
  const auto define = [&](const Expr& variable) {
    const bool fresh = variables.insert(variable).second;
    require(fresh, [&] { return fmt::format("'{}' is defined twice", variable->name); });
    if (fresh) own.push_back(variable);
  };
  for (const Axis& axis : node.axes) {
    define(axis.index);
    require(
        axis.index->op == Op::Var && axis.index->type == Scalar::I64 && axis.extent >= 1 &&
            Range{0, axis.extent - 1}.within(axis.index->range),
        [&] { return fmt::format("the index '{}' does not suit its extent of {}", axis.index->name, axis.extent); });
  }
  check_carries(node);
  std::vector<Expr> roots;
  roots.reserve(node.carries.size());
  for (const Carry& carry : node.carries) roots.push_back(carry.initial);
  check_expressions(roots, false);
  roots.clear();
  for (const Carry& carry : node.carries) {
    define(carry.state);
    roots.push_back(carry.next);
  }
  for (const Write& write : node.writes) {
    const Tensor& tensor = *write.tensor;
    check_indices(tensor, write.indices);
    require(write.value->type == tensor.element, [&] {
      return fmt::format("it writes {} to '{}', which is {}", to_string(write.value->type), tensor.name,
                         type_string(tensor));
    });
    require(tensor.role != Role::Table, [&] { return fmt::format("it writes the table '{}'", tensor.name); });
    roots.insert(roots.end(), write.indices.begin(), write.indices.end());
    roots.push_back(write.value);
  }
  check_expressions(roots, false);
  for (const Expr& variable : own) variables.erase(variable);
}

}  // namespace kc
