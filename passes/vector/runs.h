#pragma once

#include <string_view>

#include "ir/loops.h"
#include "passes/rewrite/accuracy.h"

// Keeps float sums accurate whose length is known only at run time. Their accumulators go on through a whole nest of
// loops, and a counter says when they have taken a run of terms. They are then emptied into memory, where the runs are
// added on two levels. Most sums end within their first run, and pay only for the counter.
namespace kc::simd {

/// An accumulator is emptied once it has so many terms, and may take as many again between two looks at the counter.
constexpr int64_t run_terms = accurate_terms / 2;

/// Of the buffers in which the runs wait.
constexpr std::string_view runs_buffer_name = "sum.earlier";

/// Whether the branch counts terms only where the data gives a sum very many, and so is hardly ever taken.
[[nodiscard]] bool is_for_long_row(const If& branch);

class Runs {
 public:
  /// Each sum is the registers that take turns at it, all of one type.
  Runs(std::vector<std::vector<Expr>> sums, Location location);

  /// Goes before code that gives each register at most `terms` more.
  [[nodiscard]] Block make_room(const Expr& terms) const;

  /// The whole nest, after which the registers hold all the terms again.
  [[nodiscard]] Block around(Block nest) const;

 private:
  struct Sum {
    std::vector<Expr> registers;
    TensorRef buffer;
    int64_t place = 0;  ///< Of its first level. The second follows.

    [[nodiscard]] Expr offset(const Expr& level) const { return level * registers[0]->type.lanes + place; }
  };

  [[nodiscard]] Stmt take_back(const Expr& includes_second_level) const;
  [[nodiscard]] Block empty() const;

  std::vector<Sum> sums_;
  std::vector<TensorRef> buffers_;
  Location location_;
  Expr terms_;  ///< In the run that is under way.
  Expr runs_;   ///< That have ended.
};

}  // namespace kc::simd
