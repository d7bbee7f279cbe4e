#pragma once

#include <unordered_map>

#include "ir/loops.h"

// Where the rows of an array lie no constant apart, each row that a statement touches gets a pointer, which is worked
// out before the inner loops. Those then keep one index for all the rows.
//
//   x[(c * H + y + 1 + u) * W + v]     inside loops over c, u and v, is     (x + (y + 1) * W)[(c * H + u) * W + v]
namespace kc::cpu {

/// A flat offset as a sum. Either expression may be empty.
struct Address {
  Expr row;  ///< The inner loops do not change it.
  Expr index;
  int64_t fixed = 0;
};

/// The loops around the statement that is being emitted.
class LoopStack {
 public:
  void enter(const For& loop);
  void leave() { trips_.pop_back(); }
  /// Notes a register that changes with the innermost loop.
  void set(const Expr& variable) { depths_[variable] = trips_.size(); }
  /// Whether the innermost loop changes it.
  [[nodiscard]] bool moves(const Expr& e) const;

  /// For the offset of each access of the statement that gains by a pointer of its own.
  [[nodiscard]] std::unordered_map<Expr, Address> addresses_in(const Stmt& stmt) const;

 private:
  std::vector<double> trips_;
  std::unordered_map<Expr, size_t> depths_;  ///< How many loops stood around a Var where it was last set.
};

}  // namespace kc::cpu
