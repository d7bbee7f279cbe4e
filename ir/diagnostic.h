#pragma once

#include <deque>
#include <stdexcept>
#include <string>
#include <vector>

#include "ir/source.h"

namespace kc {

enum class Severity { Error, Warning };

/// One fault in the user's program or data: the place, the numbers, and what would work.
struct Diagnostic {
  std::string code;  ///< Lower case with dashes, as listed in docs/diagnostics/.
  Location location;
  std::string message;
  std::vector<std::string> notes;
  std::string help;
  Severity severity = Severity::Error;
};

/// Gathers independent faults, so that one run reports them all.
class Diagnostics {
 public:
  Diagnostic& add(Diagnostic diagnostic) { return all_.emplace_back(std::move(diagnostic)); }
  Diagnostic& error(std::string code, Location location, std::string message) {
    return add({std::move(code), location, std::move(message)});
  }
  [[nodiscard]] bool has_errors() const;
  [[nodiscard]] const std::deque<Diagnostic>& all() const { return all_; }

 private:
  std::deque<Diagnostic> all_;
};

/// A fault of the user's that leaves no way to go on. A fault of kc's own is a std::logic_error.
class Error : public std::runtime_error {
 public:
  explicit Error(Diagnostic fault) : std::runtime_error(fault.message), diagnostic(std::move(fault)) {}
  Diagnostic diagnostic;
};

/// `FILE:LINE:COLUMN: error[code]: ...`, with the line quoted and marked.
[[nodiscard]] std::string render(const Diagnostic& diagnostic, const Sources& sources);

/// A decision that a pass took, with its reason, for the report. The driver drops repeats.
struct Remark {
  Location location;
  std::string text;
};
using Remarks = std::vector<Remark>;

}  // namespace kc
