#pragma once

#include <unordered_map>

#include "ir/loops.h"
#include "ir/machine.h"

namespace kc::simd {

/// Turns scalar statements that mention a lane variable into vector ones. Memory is reached through scalar Loads and
/// Stores; each becomes a vector access, a few of them and shuffles, or a gather, by how its offset moves with the
/// lane.
class Widener {
 public:
  Widener(int lanes, const Machine& machine) : lanes_(lanes), machine_(machine) {}

  [[nodiscard]] int lanes() const { return lanes_; }

  /// The i64 variable that numbers the first `active` lanes. The other lanes compute anything, and touch no memory
  /// that could fault.
  [[nodiscard]] Expr lane(int active);

  /// A scalar variable that stands for a register with a value in each of `active` lanes, or for a scalar one if 0.
  [[nodiscard]] Expr make_register(const std::string& name, Scalar type, int active, std::optional<Range> range = {});
  /// The register that such a variable stands for.
  [[nodiscard]] Expr storage(const Expr& var) const;

  /// The number of lanes in which a scalar expression has a value of its own; 0 if it is the same in all.
  [[nodiscard]] int active_lanes(const Expr& e) const;

  [[nodiscard]] Assign widen(const Assign& scalar) const;

  struct Varying {
    Expr vector;
    int active;
  };

 private:
  int lanes_;
  Machine machine_;
  std::unordered_map<int, Expr> lane_variables_;
  std::unordered_map<Expr, Varying> varying_;
};

}  // namespace kc::simd
