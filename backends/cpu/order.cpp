#include "backends/cpu/order.h"

#include <algorithm>
#include <deque>

#include "backends/cpu/interleave.h"
#include "backends/cpu/lockstep.h"
#include "ir/traverse.h"

namespace kc::cpu {
namespace {

class Ordering {
 public:
  explicit Ordering(const std::vector<Expr>& roots) {
    std::unordered_map<Expr, int> numbers;
    for (const Expr& e : postorder(roots)) {
      const int number = numbers[e] = static_cast<int>(values_.size());
      values_.push_back({e});
      for (const Expr& arg : e->args) {
        const int operand = numbers[arg];
        if (std::ranges::count(values_[number].operands, operand) > 0) continue;
        values_[number].operands.push_back(operand);
        values_[operand].users.push_back(number);
        ++values_[operand].uses_left;
      }
    }
  }

  std::vector<Expr> run() && {
    // A constant's age depends on what else the process compiles, so it must not decide when a store can be made.
    for (int next = 0; next < static_cast<int>(values_.size()); ++next) {
      if (values_[next].expr->op == Op::Const && values_[next].users.empty()) place(next);
    }
    for (int next = 0; next < static_cast<int>(values_.size()); ++next) {
      // Loads and constants wait for their first use.
      if (!is_cheap(next) || values_[next].users.empty()) place(next);
      for (; !candidates_.empty(); candidates_.pop_front()) {
        if (frees_a_register(candidates_.front())) place(candidates_.front());
      }
    }
    return std::move(order_);
  }

 private:
  struct Value {
    Expr expr;
    std::vector<int> operands;
    std::vector<int> users;
    int uses_left = 0;
    bool placed = false;
  };

  /// It can be had from memory at any time.
  [[nodiscard]] bool is_cheap(int number) const {
    const Expr& e = values_[number].expr;
    const auto is_leaf = [](const Expr& one) { return one->op == Op::Const || one->op == Op::Var; };
    const Expr& source = e->op == Op::Broadcast ? e[0] : e;
    return is_leaf(source) || (source->op == Op::Load && !source[0]->reads_memory);
  }

  [[nodiscard]] bool frees_a_register(int number) const {
    int freed = 0;
    for (const int operand : values_[number].operands) {
      const Value& value = values_[operand];
      if (!value.placed && !is_cheap(operand)) return false;
      if (value.expr->op == Op::Const || value.expr->type.lanes == 1) continue;
      freed += value.placed ? (value.uses_left == 1 ? 1 : 0) : (value.uses_left == 1 ? 0 : -1);
    }
    return freed > 0;
  }

  void place(int number) {
    Value& value = values_[number];
    if (value.placed) return;
    value.placed = true;
    for (const int operand : value.operands) place(operand);
    order_.push_back(value.expr);
    for (const int operand : value.operands) {
      if (--values_[operand].uses_left == 1) consider_users_of(operand);
    }
    consider_users_of(number);
  }

  void consider_users_of(int number) {
    for (const int user : values_[number].users) {
      if (!values_[user].placed) candidates_.push_back(user);
    }
  }

  std::vector<Value> values_;
  std::deque<int> candidates_;
  std::vector<Expr> order_;
};

}  // namespace

std::vector<Expr> evaluation_order(const std::vector<Expr>& roots, const Machine& machine) {
  if (machine.vector_registers <= 16) {
    if (std::optional<std::vector<Expr>> order = in_lockstep(postorder(roots))) return *order;
  }
  // Each chain needs about four registers. With 16 they spill anyway, and enough to fill the pipes are then quickest.
  const int chains = machine.vector_registers > 16 ? 4 : 8;
  return with_chains_interleaved(Ordering(roots).run(), chains);
}

}  // namespace kc::cpu
