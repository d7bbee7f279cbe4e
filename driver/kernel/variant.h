#pragma once

#include <mutex>

#include "driver/kernel/arguments.h"
#include "driver/kernel/placement.h"
#include "driver/target.h"
#include "ir/sizes.h"

namespace kc {

/// Shapes by the name of their input.
using InputShapes = std::map<std::string, Shape>;

/// One compilation of a kernel, and the way from a caller's arguments to its code. Once it is compiled, any thread may
/// use it. Faults are thrown as the C++ interface's errors.
class Variant {
 public:
  /// Runs the front end, for which the shapes set constants as data files do.
  Variant(const std::string& source, const CompileOptions& options, const InputShapes& shapes = {});
  void compile();

  [[nodiscard]] const Graph& graph() const { return graph_; }
  /// The constants that the shapes have set.
  [[nodiscard]] const std::map<std::string, int64_t>& inferred() const { return inferred_; }
  /// With each dynamic constant at the value that it had for the front end.
  [[nodiscard]] const Fit& usual() const { return usual_; }
  /// At the sizes that the shapes of the first arguments give. Whether they then agree is for the caller to check.
  [[nodiscard]] Fit fit(std::span<const Shape> shapes) const;
  [[nodiscard]] std::vector<std::string> size_names() const;
  [[nodiscard]] int64_t working_bytes() const { return program_->working_bytes(); }
  [[nodiscard]] NativeCode entry() const { return has_inout_ ? nullptr : code_; }

  void check(std::span<const Pointee> given) const;
  void run(std::span<void* const> arguments, std::span<const int64_t> sizes);
  /// The arguments have passed `check_arguments`.
  void run(const Fit& fit, std::span<const ArrayView> arguments);

  void measured(double seconds) { program_->measured(seconds); }
  [[nodiscard]] Report summary();
  [[nodiscard]] std::string report();
  [[nodiscard]] std::string page();

 private:
  /// An argument whose strides the code takes: where those of its first dimensions stand among the sizes.
  using StridePlaces = std::vector<size_t>;

  void describe_arguments();
  [[nodiscard]] Fit fit_at(std::vector<int64_t> sizes) const;
  /// These two stand apart, so that the usual call saves no registers for them.
  [[nodiscard]] int run_with_inouts(std::span<void* const> arguments, std::span<const int64_t> sizes) const;
  /// Nothing has been written yet. It finds the words for the call's fault, or makes the copy that cures it.
  void run_or_explain(std::span<void* const> arguments, std::span<const int64_t> sizes);
  void run_on_copies(const Fit& fit, std::span<const ArrayView> arguments);
  /// The code takes each argument as it lies, and nothing that it writes overlaps anything else.
  void run_in_place(const Fit& fit, std::span<const ArrayView> arguments);
  [[nodiscard]] bool takes(size_t argument, const Placement& placement) const;

  Compilation compilation_;
  Graph graph_;
  std::map<std::string, int64_t> inferred_;
  Sizing sizing_;
  Fit usual_;
  std::vector<size_t> tensor_of_;    ///< For each argument, its place among the graph's inputs and outputs.
  std::vector<size_t> argument_of_;  ///< The other way. An inout is one argument and two tensors.
  std::vector<StridePlaces> stride_places_;
  std::vector<Pointee> pointees_;
  bool has_inout_ = false;
  std::unique_ptr<Program> program_;
  NativeCode code_ = nullptr;
  NativeCode checked_code_ = nullptr;
  std::mutex using_program_;
};

}  // namespace kc
