#pragma once

#include <optional>

#include "backends/imax/kernel/c_expressions.h"
#include "passes/imax/kernel/mapping.h"

namespace kc::imax::kernel {

/// A host variable that decides which windows move: a top, or a `force`.
struct WindowVariable {
  std::string name;
  TensorRef tensor;  ///< If there is one, the value is in bytes from its start.
  Expr value;
  Expr is_null;              ///< If there is one, the launches in which the variable is 0 instead.
  bool unless_kept = false;  ///< It is 0 in a call that keeps the resident inputs.
};

/// The C variable that is set in a call whose resident inputs are those of the last.
constexpr std::string_view kept_flag = "kc_inputs_kept";

/// What a block's text needs of a mapping.
struct CStatements {
  std::vector<std::string> lines;
  std::string variables;           ///< Those that the lines define, each after a comma.
  std::string totals;              ///< Those of them that restart with the inner loop, each before an equals sign.
  std::vector<std::string> given;  ///< In a phase: the host variables that the lines read,
  std::vector<std::string> seeds;  ///< and what starts its self-loops.
  int loops = 1;
};

struct CBlock {
  std::string code;
  std::vector<WindowVariable> windows;
  CStatements statements;
};

/// The body of a function that launches the block. Only what conv-c2c also takes stands in the block. A phase calls
/// the function of `c_shared_block` for each launch instead.
[[nodiscard]] CBlock c_block(const Mapping& mapping, const std::string& name, CNames& names, const Options& options);

/// The function that holds the block of those phases.
[[nodiscard]] std::string c_shared_block(const std::vector<CStatements>& phases, const std::string& name,
                                         const Options& options);

/// The kernel's line that a statement of such a block serves, which a comment at its end gives.
[[nodiscard]] std::optional<int> cited_line(std::string_view statement);

}  // namespace kc::imax::kernel
