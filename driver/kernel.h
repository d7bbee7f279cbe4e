#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

// kc's C++ interface, installed as <kc/kernel.h>: compile a kernel from text, and call it on your own buffers.
namespace kc {

struct CompileOptions {
  std::map<std::string, std::string> constants;  ///< As -D gives them.
  std::string kernel;                            ///< May be empty if the text has only one.
  std::string target = "cpu";                    ///< "cell" and "imax" run on their models.
  std::map<std::string, std::string> options;    ///< The target's own, as {"spes", "6"}. A flag's value is empty.
  std::string path = "kernel.k";                 ///< What diagnostics call the text.
  bool cache = true;                             ///< Keep and reuse what was compiled, on disk.
};

/// `what` has the diagnostics, as the command line prints them.
struct KernelError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Parameter {
  std::string name;
  std::string type;            ///< Of the elements, as "f32" or "c64".
  std::vector<int64_t> shape;  ///< Empty for a scalar.
  int64_t bytes = 0;
};

class Kernel {
 public:
  /// Throws KernelError.
  explicit Kernel(const std::string& source, const CompileOptions& options = {});
  Kernel(Kernel&&) noexcept;
  Kernel& operator=(Kernel&&) noexcept;
  ~Kernel();

  [[nodiscard]] const std::vector<Parameter>& inputs() const;
  [[nodiscard]] const std::vector<Parameter>& outputs() const;
  /// The memory that a call takes beside its arguments.
  [[nodiscard]] int64_t working_bytes() const;

  /// Takes a pointer for each input and then each output, scalars too. Arrays are dense and row-major. Any number of
  /// threads may call it at once. An output may overlap an input, at the cost of a copy. Throws KernelError if outputs
  /// overlap or a model finds a fault, and std::bad_alloc.
  void run(std::span<void* const> arguments) const;

  template <class... Elements>
  void operator()(Elements*... arguments) const {
    void* const pointers[] = {const_cast<void*>(static_cast<const void*>(arguments))...};
    run(pointers);
  }

  /// The code itself, for the cpu target: `entry()(arguments, nullptr)` checks nothing, and returns 0 on success.
  using Entry = int (*)(void* const* arguments, const int64_t*);
  [[nodiscard]] Entry entry() const;

  /// What `kc compile` prints.
  [[nodiscard]] std::string report() const;
  /// For cell and imax: the last run's time on the real machine, by the model.
  [[nodiscard]] std::optional<double> modelled_seconds() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Caps the threads of every kernel in this process. 0 restores the default, which is KC_THREADS or all processors.
void set_threads(int threads);

}  // namespace kc
