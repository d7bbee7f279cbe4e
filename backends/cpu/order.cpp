#include "backends/cpu/order.h"

#include <algorithm>
#include <climits>
#include <deque>

#include "backends/cpu/interleave.h"
#include "backends/cpu/lockstep.h"
#include "ir/traverse.h"

namespace kc::cpu {
namespace {

class Ordering {
 public:
  Ordering(const std::vector<Expr>& roots, int registers) {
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
    follows_factors_ = has_many_weights(registers);
  }

  [[nodiscard]] bool follows_factors() const { return follows_factors_; }

  std::vector<Expr> run() && {
    // A constant's age depends on what else the process compiles, so it must not decide when a store can be made.
    for (int next = 0; next < static_cast<int>(values_.size()); ++next) {
      if (values_[next].expr->op == Op::Const && values_[next].users.empty()) place(next);
    }
    for (int next = 0; next < static_cast<int>(values_.size()); ++next) {
      // Loads and constants wait for their first use.
      if (!is_cheap(next) || values_[next].users.empty()) place(next);
      while (!candidates_.empty() || !sharers_.empty()) {
        const bool shares = candidates_.empty();
        std::deque<int>& queue = shares ? sharers_ : candidates_;
        const int first = queue.front();
        queue.pop_front();
        if (shares ? is_ready(first) : frees_a_register(first)) place(first);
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

  /// Whether it is mostly products of vectors in memory with more weights than the registers hold.
  [[nodiscard]] bool has_many_weights(int registers) const {
    int weights = 0;
    int balance = 0;
    for (int number = 0; number < static_cast<int>(values_.size()); ++number) {
      const Value& value = values_[number];
      if (value.expr->type.lanes == 1) continue;
      weights += value.expr->op == Op::Broadcast || value.expr->op == Op::Const ? 1 : 0;
      if (is_cheap(number)) continue;
      const bool multiplies = (value.expr->op == Op::Fma || value.expr->op == Op::Mul) && value.operands.size() > 1;
      balance += multiplies && is_cheap(value.operands[0]) && is_cheap(value.operands[1]) ? 1 : -2;
    }
    return weights >= registers && balance > 0;
  }

  [[nodiscard]] bool is_ready(int number) const {
    return std::ranges::all_of(values_[number].operands,
                               [&](int operand) { return values_[operand].placed || is_cheap(operand); });
  }

  /// The products that can use a factor while it is in a register. Those of a sample go first, and soon free it.
  void consider_sharers_of(int number) {
    for (const int operand : values_[number].operands) {
      const Value& factor = values_[operand];
      if (!is_cheap(operand) || factor.expr->type.lanes == 1) continue;
      sharers_.insert(factor.expr->op == Op::Load ? sharers_.begin() : sharers_.end(), factor.users.begin(),
                      factor.users.end());
    }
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
    if (follows_factors_) consider_sharers_of(number);
  }

  void consider_users_of(int number) {
    for (const int user : values_[number].users) {
      if (!values_[user].placed) candidates_.push_back(user);
    }
  }

  std::vector<Value> values_;
  std::deque<int> candidates_;
  bool follows_factors_ = false;
  std::deque<int> sharers_;
  std::vector<Expr> order_;
};

}  // namespace

std::vector<Expr> evaluation_order(const std::vector<Expr>& roots, const Machine& machine) {
  const bool is_cramped = machine.has_few_registers();
  Ordering ordering(roots, is_cramped ? machine.vector_registers : INT_MAX);
  if (ordering.follows_factors()) return std::move(ordering).run();
  if (is_cramped) {
    if (std::optional<std::vector<Expr>> order = in_lockstep(postorder(roots))) return *order;
  }
  // Each chain needs about four registers. With 16 they spill anyway, and enough to fill the pipes are then quickest.
  return with_chains_interleaved(std::move(ordering).run(), is_cramped ? 8 : 4);
}

}  // namespace kc::cpu
