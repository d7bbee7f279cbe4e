#pragma once

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "ir/graph.h"
#include "ir/imax/unit_graph.h"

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
  bool written = false;
  bool has_gaps = false;  ///< The stores may leave part of it as it was, so it is filled first.
  Expr last_top;          ///< If there is one, the results of the launch before go home while the array runs.
};

constexpr int offset_operand = 0;  ///< Of an access.
constexpr int data_operand = 1;

struct Instruction {
  Kind kind = Kind::Alu;
  std::array<Value, 5> operands;
  Position unit;

  AluOps ops;
  bool self_loop = false;  ///< s1 is only the seed.
  bool restarts = false;   ///< It goes back to the seed with each inner loop.
  bool gated = false;      ///< s2 counts only on the first iteration of an inner loop.

  Access access = Access::Nop;
  Mask mask = Mask::W0;
  int region = -1;
  int copy = 0;            ///< Of a store: which copy of the body makes it.
  Expr base;               ///< In bytes from the tensor's start.
  bool unaligned = false;  ///< It takes both ports of its unit.
};

/// The body of the hardware loops. Each instruction comes after those that it reads.
struct Block {
  std::vector<HostWord> hosts;
  std::vector<Region> regions;
  std::vector<Instruction> instructions;
  int64_t inner_count = 1;
  int64_t outer_count = 1;
  int rows = 0;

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
};

/// The loops that the host runs, outermost first.
struct Launches {
  std::vector<Axis> loops;
  Axis chip;
  std::vector<Origin> origins;

  [[nodiscard]] int64_t count() const;
  /// Whether the expression changes with a loop or with the chip.
  [[nodiscard]] bool varies(const Expr& e, const Axis& axis) const;
  /// The variables of the launch before, as further origins. In the first launch they are its own.
  [[nodiscard]] ExprMap add_last_launch();
};

}  // namespace kc::imax::kernel
