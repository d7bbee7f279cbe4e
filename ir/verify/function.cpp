// Checks that each variable is set before it is used, and each buffer is used only where it lives; that a parallel loop
// sets no register from outside; and that bounds, conditions, offsets and registers have their types.
#include <fmt/core.h>

#include "ir/print.h"
#include "ir/verify.h"
#include "ir/verify/scope.h"

namespace kc {
namespace {

class FunctionVerifier : public VerifierScope {
 public:
  void check(const Function& function) {
    place = fmt::format("function '{}'", function.name);
    tensors.insert(function.buffers.begin(), function.buffers.end());
    variables.insert(function.indices.begin(), function.indices.end());
    check(function.body);
  }

 private:
  void check(const Block& block) {
    for (const Stmt& stmt : block) {
      std::visit(
          [&](const auto& one) {
            if constexpr (requires { this->check_statement(one); }) {
              check_statement(one);
            } else {
              check_expressions(expressions(stmt), true);
            }
          },
          stmt);
    }
  }

  void check_value(const Expr& e, Type type, const char* what) {
    check_expressions({e}, true);
    require(e->type == type, [&] {
      return fmt::format("{}, {}, is {} and not {}", what, to_string(e), to_string(e->type), to_string(type));
    });
  }

  void check_statement(const For& loop) {
    check_value(loop.first, Scalar::I64, "the start of a loop");
    check_value(loop.end, Scalar::I64, "the end of a loop");
    const bool fresh = variables.insert(loop.index).second;
    require(fresh && loop.index->op == Op::Var && loop.index->type == Scalar::I64,
            [&] { return fmt::format("the loop index '{}' is no new i64 variable", loop.index->name); });
    if (loop.first->op == Op::Const && loop.end->op == Op::Const && !loop.condition) {
      const Range visited{loop.first->range.lo, loop.end->range.lo - 1};
      require(visited.lo > visited.hi || visited.within(loop.index->range),
              [&] { return fmt::format("the loop index '{}' leaves its range", loop.index->name); });
    }
    if (loop.condition) check_value(loop.condition, Scalar::Bool, "the condition of a loop");
    const size_t outer_registers = registers_.size();
    const size_t outer_shared = shared_;
    if (loop.parallel) shared_ = outer_registers;
    check(loop.body);
    shared_ = outer_shared;
    // Each thread had its own registers.
    for (; loop.parallel && registers_.size() > outer_registers; registers_.pop_back()) {
      variables.erase(registers_.back());
      positions_.erase(registers_.back());
    }
    if (fresh) variables.erase(loop.index);
  }

  void check_statement(const If& branch) {
    check_value(branch.condition, Scalar::Bool, "a condition");
    check(branch.then);
    check(branch.otherwise);
  }

  void check_statement(const Allocate& allocation) {
    const bool fresh = tensors.insert(allocation.buffer).second;
    require(fresh, [&] { return fmt::format("'{}' is allocated where it already lives", allocation.buffer->name); });
    check(allocation.body);
    if (fresh) tensors.erase(allocation.buffer);
  }

  void check_statement(const Assign& assign) {
    std::vector<Expr> roots;
    roots.reserve(assign.sets.size() + 2 * assign.stores.size());
    for (const Set& set : assign.sets) roots.push_back(set.value);
    for (const Store& store : assign.stores) {
      roots.insert(roots.end(), {store.offset, store.value});
      check_written(store.buffer);
      require(store.offset->type == Scalar::I64,
              [&] { return fmt::format("a store to '{}' has an offset that is no i64", store.buffer->name); });
    }
    check_expressions(roots, true);
    for (const Set& set : assign.sets) check_set(set);
  }

  void check_set(const Set& set) {
    const Expr& target = set.variable;
    require(target->op == Op::Var && target->type == set.value->type,
            [&] { return fmt::format("'{}' is set to a value of type {}", target->name, to_string(set.value->type)); });
    if (variables.insert(target).second) {
      positions_[target] = registers_.size();
      registers_.push_back(target);
    }
    const auto position = positions_.find(target);
    require(position != positions_.end(), [&] { return fmt::format("the index '{}' is set", target->name); });
    require(position == positions_.end() || position->second >= shared_,
            [&] { return fmt::format("a parallel loop sets '{}', which is from outside it", target->name); });
  }

  void check_statement(const Node& tile) {
    check_node(tile);
    for (const Write& write : tile.writes) check_written(write.tensor);
  }

  void check_written(const TensorRef& buffer) {
    require(tensors.contains(buffer),
            [&] { return fmt::format("'{}' is written where it does not live", buffer->name); });
  }

  std::vector<Expr> registers_;
  std::unordered_map<Expr, size_t> positions_;
  size_t shared_ = 0;  ///< How many of the registers are from outside the innermost parallel loop.
};

}  // namespace

std::vector<std::string> verify(const Function& function) {
  FunctionVerifier verifier;
  verifier.check(function);
  return std::move(verifier.faults);
}

}  // namespace kc
