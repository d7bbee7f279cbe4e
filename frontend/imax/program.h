#pragma once

#include <string>
#include <vector>

#include "frontend/imax/evaluate.h"
#include "frontend/imax/preprocessed.h"
#include "ir/imax/host_program.h"

namespace kc::imax {

/// Finds the blocks of file 0 and gives each its C meaning, with the idioms that docs/imax-blocks.md lists. A block
/// without a loop is left out. `is_fragment` says that the file is a .emax file.
[[nodiscard]] HostProgram read_program(const Preprocessed& source, bool is_fragment, const Options& options,
                                       Diagnostics& diagnostics);

/// What the parts of the front end share.
struct Reader {
  const Preprocessed& source;
  const Options& options;
  Diagnostics& diagnostics;
  Variables variables;
  int errors = 0;  ///< Of those that leave a block no meaning.

  void error(std::string code, Location location, std::string message, std::string help);
  void error(std::string code, size_t offset, std::string message, std::string help);
  /// A fault that --allow can let pass.
  void fault(std::string code, Location location, std::string message, std::string help);
};

/// Reads the declarations of a .emax file, and moves to file scope what cannot stand inside a function.
void read_declarations(Reader& reader, HostProgram& program);

/// Reads the text between two markers. `results` gets the variables that its statements assign.
[[nodiscard]] HostBlock read_block(Reader& reader, const Marker& begin, const Marker& end,
                                   std::vector<std::string>& results);

/// Reports host code after a block that reads what the machine has not delivered.
void check_host_reads(Reader& reader, const HostBlock& block, const std::vector<std::string>& results);

}  // namespace kc::imax
