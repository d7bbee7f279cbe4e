#include "backends/spu/paths.h"

#include <algorithm>
#include <set>
#include <utility>

#include "ir/simplify.h"

namespace kc::spu {
namespace {

/// The trip counts and conditions of a body, and what the variables in them are set from.
std::vector<Expr> control_expressions(const Block& body, bool with_branches) {
  std::vector<Expr> roots;
  std::multimap<Expr, Expr> sources;
  for_each_statement(body, [&](const Stmt& stmt) {
    if (const auto* loop = std::get_if<For>(&stmt)) {
      roots.push_back(simplify(loop->end - loop->first));
      if (loop->condition) roots.push_back(loop->condition);
      sources.emplace(loop->index, loop->first);
    } else if (const auto* branch = std::get_if<If>(&stmt)) {
      if (with_branches) roots.push_back(branch->condition);
    } else if (const auto* assign = std::get_if<Assign>(&stmt)) {
      for (const Set& set : assign->sets) sources.emplace(set.variable, set.value);
    }
  });
  for (size_t seen = 0; seen < roots.size();) {
    const std::vector<Expr> fresh(roots.begin() + std::exchange(seen, roots.size()), roots.end());
    for (const Expr& variable : find_all(fresh, Op::Var)) {
      while (const auto source = sources.extract(variable)) roots.push_back(source.mapped());
    }
  }
  return roots;
}

}  // namespace

Paths::Paths(const Function& function) : indices_(function.indices) {
  const auto reads_data = [](const Expr& e) { return e->tensor && e->tensor->role != Role::Table; };
  unknown_trips_ = std::ranges::any_of(postorder(control_expressions(function.body, false)), reads_data);
  const std::vector<Expr> roots = control_expressions(function.body, true);
  std::set<Expr> known(indices_.begin(), indices_.end()), deciding;
  const auto is_known = [&](const Expr& e) { return known.contains(e); };
  for (const Expr& e : postorder(roots)) {
    if (e->op != Op::Var && !e->reads_memory && std::ranges::all_of(e->args, is_known)) known.insert(e);
    // What is read from an argument is zero wherever it is read.
    if (is_known(e) || reads_data(e)) continue;
    std::ranges::copy_if(e->args, std::inserter(deciding, deciding.end()), is_known);
  }
  std::ranges::copy_if(roots, std::inserter(deciding, deciding.end()), is_known);
  std::ranges::copy_if(deciding, std::back_inserter(deciding_), [](const Expr& e) { return e->variables != 0; });
  for (const Expr& index : indices_) {
    matters_.push_back(std::ranges::any_of(deciding_, [&](const Expr& e) { return depends_on(e, index); }));
  }
}

const std::vector<int64_t>& Paths::key(std::span<const int64_t> indices) {
  std::vector<int64_t> relevant(indices.size());
  for (size_t i = 0; i < indices.size(); ++i) relevant[i] = matters_[i] ? indices[i] : 0;
  const auto [entry, fresh] = keys_.try_emplace(relevant);
  if (!fresh) return entry->second;
  ExprMap values;
  for (size_t i = 0; i < indices.size(); ++i) values[indices_[i]] = integer(indices[i]);
  for (const Expr& e : simplify(deciding_, values)) {
    const std::vector<int64_t>& lanes = e->op == Op::Const ? e->data : relevant;
    entry->second.insert(entry->second.end(), lanes.begin(), lanes.end());
  }
  return entry->second;
}

}  // namespace kc::spu
