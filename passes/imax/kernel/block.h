#pragma once

#include <array>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/graph.h"
#include "machines/imax/unit_graph.h"

// What a node of the dataflow graph becomes: host loops around one block.
namespace kc::imax::kernel {

/// Thrown when a node cannot be mapped in the way that is being tried.
struct Unmappable {
  enum class Cause { Form, Lanes, Window, Stores, Length } cause;
  TensorRef tensor;  ///< Whose window is too large.
};

/// Nothing, the result of an instruction, or a word that the host supplies.
struct Value {
  int instruction = -1;
  int host = -1;
  Expand expand = Expand::H3210;

  [[nodiscard]] bool flows() const { return instruction >= 0; }
  explicit operator bool() const { return instruction >= 0 || host >= 0; }
  auto operator<=>(const Value&) const = default;
};

/// The host works it out for each launch. Each half is the low 32 bits of its expression.
struct HostWord {
  Expr low;
  Expr high;

  [[nodiscard]] std::optional<uint64_t> constant() const {
    if (low->op != Op::Const || high->op != Op::Const) return std::nullopt;
    return static_cast<uint32_t>(low->data[0]) | static_cast<uint64_t>(high->data[0]) << 32;
  }
  bool operator==(const HostWord&) const = default;
};

/// The bytes of a tensor that an LMM holds during a launch.
struct Region {
  TensorRef tensor;
  Expr top;  ///< In bytes from the tensor's start.
  int64_t bytes = 0;
  int64_t room = 0;  ///< The least partition that it can have.
  bool written = false;
  bool has_gaps = false;  ///< The stores may leave part of it as it was, or add to it, so it is filled first.
  int64_t covering_launches =
      0;  ///< If it has gaps: so many launches that leave it in place write all of it, if any do.

  /// Its LMM is never filled or drained. It passes values on from one launch to the next: see pipeline.h.
  bool is_scratch = false;
  Expr is_idle;  ///< If there is one, it is true in the launches that have no use for the region.

  bool is_resident = false;  ///< It stays in its LMMs from call to call, where the caller says that it has not changed.

  /// What moves while the array runs, if anything: the next launch's region, or the last launch's results.
  Expr other_top;
  Expr skips_other;  ///< If there is one, it is true in the launches that move nothing.

  int kept_from = -1;  ///< The region whose LMMs it takes over when the ring turns, with their contents.
  int64_t waits = 1;   ///< If it is kept or has another top: the launches that wait for its transfer all the same.

  [[nodiscard]] bool is_prefetched() const { return other_top && !written; }
};

constexpr int offset_operand = 0;  ///< Of an access.
constexpr int data_operand = 1;
constexpr int condition_operands = 2;  ///< And the next. A store that has them is made if either holds.

struct Instruction {
  Kind kind = Kind::Alu;
  std::array<Value, 5> operands;
  Position unit;

  /// An ALU whose s1 is what its unit's store will overwrite, or that store. Both read the slots of their own row.
  bool folded = false;

  AluOps ops;
  bool self_loop = false;  ///< s1 is only the seed.
  bool restarts = false;   ///< It goes back to the seed with each inner loop.
  bool gated = false;      ///< s2 counts only on the first iteration of an inner loop.

  Access access = Access::Nop;
  Mask mask = Mask::W0;
  int region = -1;
  int copy = 0;  ///< Of a store: which copy of the body makes it.
  Expr base;     ///< In bytes from the tensor's start.
  /// The offset goes in as the base, and so whole, because a load in its unit takes the selector of offsets.
  bool by_base = false;
  bool unaligned = false;  ///< It takes both ports of its unit.

  Location origin;  ///< The statement that it serves, if that is not its node's own.

  [[nodiscard]] bool is_conditional() const { return kind == Kind::Store && operands[condition_operands]; }
  /// Whether it is a store of that value, which the ALU of its own unit then makes.
  [[nodiscard]] bool stores(Value value) const { return kind == Kind::Store && value == operands[data_operand]; }
  /// Of its unit's two, if it is an access. A store has its unit to itself.
  [[nodiscard]] int ports() const { return kind == Kind::Store || unaligned ? 2 : 1; }
};

/// The body of the hardware loops. Each instruction comes after those that it reads.
struct Block {
  std::vector<HostWord> hosts;
  std::vector<Region> regions;
  std::vector<Instruction> instructions;
  int64_t inner_count = 1;
  int64_t outer_count = 1;
  int rows = 0;
  int mapdist = 0;
  int chips = 1;

  [[nodiscard]] int loops() const { return outer_count > 1 ? 2 : 1; }
  /// All that the host works out for a launch.
  [[nodiscard]] std::vector<Expr> host_expressions() const;
  /// Whether the host has to write the operand into a slot of the row above.
  [[nodiscard]] bool takes_slot(const Instruction& instruction, int operand) const {
    const int host = instruction.operands[operand].host;
    return host >= 0 && (operand < 3 || !hosts[host].constant());
  }
};

/// A variable that the host sets from the counters of its loops, or from the chip.
struct Origin {
  Expr variable;
  Expr value;
  bool of_neighbour = false;  ///< It belongs to the launch before or after.
};

/// The number of a point of the axes, of which the last runs fastest; and the indices of the point with a number.
[[nodiscard]] Expr number_of(const std::vector<Axis>& axes);
[[nodiscard]] ExprMap digits_of(Expr number, const std::vector<Axis>& axes);

using Variables = std::unordered_map<Expr, int64_t>;

/// The value of an index when each variable that is not listed is at the start of its range.
[[nodiscard]] int64_t evaluate(const Expr& index, const Variables& variables);

/// Without the casts between integers that keep its value.
[[nodiscard]] Expr without_casts(Expr e);

/// Whether an index is a constant plus multiples of variables.
[[nodiscard]] bool is_affine(const Expr& index);

/// The loops that the host runs, outermost first.
struct Launches {
  std::vector<Axis> loops;
  Axis chip;
  std::vector<Origin> origins;

  [[nodiscard]] int64_t count() const;
  /// Of the launch, from 0.
  [[nodiscard]] Expr number() const { return number_of(loops); }
  [[nodiscard]] Variables variables_at(int64_t launch, int chip_number) const;
  /// Whether the expression changes with a loop or with the chip.
  [[nodiscard]] bool varies(const Expr& e, const Axis& axis) const;
  /// How many launches may find the expression changed, with the first.
  [[nodiscard]] int64_t changes(const Expr& e) const;
  /// The variables of the next launch (`step` is 1) or of the last (-1), as further origins. At that end of the loops
  /// they are those of the launch itself.
  [[nodiscard]] ExprMap add_neighbour(int step);
};

/// Whether a region with gaps is filled only when it moves, and gathers the results of several launches in between.
[[nodiscard]] bool gathers_results(const Region& region, const Launches& launches);

/// Whether those launches leave no gap, so that nothing is lost if it is not filled.
[[nodiscard]] bool is_covered_in_place(const Region& region, const Launches& launches);

/// Whether a launch fills the region even if an LMM seems to hold it.
[[nodiscard]] Expr force_of(const Region& region, const Launches& launches, int mapdist);

}  // namespace kc::imax::kernel
