#pragma once

#include <variant>

#include "machines/imax/description.h"
#include "passes/imax/kernel/host_work.h"
#include "passes/imax/kernel/mapping.h"
#include "passes/tile/in_place.h"

namespace kc::imax::kernel {

struct Stage;

/// A Repeat, which the host runs.
struct Loop {
  Axis counter;
  std::vector<Carried> carried;  ///< Those that take turns between two buffers.
  std::vector<Stage> body;
  Expr condition;
  /// Whether the host copies them in and out. Otherwise the first iteration reads `initial`, and the last writes
  /// `result`.
  bool copies = false;

  /// Its bounds and its condition, as far as it has them.
  [[nodiscard]] std::vector<Expr> control() const;
  /// Whether one drain after the loop is enough, because each launch sends home the results of the one before.
  [[nodiscard]] bool drains_once() const;
};

struct Stage : std::variant<Mapping, AssignedNode, Loop> {
  using variant::variant;
};

/// A kernel as blocks and host code. Each stage leaves its results in the host's memory.
struct Plan {
  std::string name;
  std::vector<TensorRef> inputs;
  std::vector<TensorRef> outputs;
  std::vector<Stage> stages;
  bool shares_buffers = false;  ///< Otherwise `storage` gives each tensor its own.
  tile::Storage storage;
};

/// Maps each node, and divides those that one block cannot hold. Needs: no Transform. `source` is the graph as it was
/// written, for the lines of errors. Adds an error for each node that has no mapping.
[[nodiscard]] Plan make_plan(const Graph& given, const Graph& source, const Options& options, Remarks& remarks,
                             Diagnostics& diagnostics);

/// Whether the first of two graphs that do the same has pipelines, and with them promises fewer cycles.
[[nodiscard]] bool pipelines_pay(const Graph& chained, const Graph& plain, const Options& options);

/// The tensors that a stage reads or writes, each once. A loop keeps the two sides of its variables to itself.
[[nodiscard]] std::vector<TensorRef> tensors_of(const Stage& stage, const tile::Storage& storage);

/// A guess at the array cycles of the host's own loops.
[[nodiscard]] double host_cycles(const std::vector<Stage>& stages);

/// A stage that is not a Loop, on one line.
[[nodiscard]] std::string describe(const Stage& stage);
[[nodiscard]] std::string to_string(const Plan& plan);

}  // namespace kc::imax::kernel
