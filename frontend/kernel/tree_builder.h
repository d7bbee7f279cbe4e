#pragma once

#include <memory>
#include <string_view>

#include "frontend/kernel/syntax.h"
#include "ir/diagnostic.h"

namespace kc::lang {

/// Builds the syntax tree while the parser runs. Rules and token types have the numbers that ANTLR gives Kernel.g4's.
class TreeBuilder {
 public:
  /// Reports what the grammar lets through but the language lacks.
  explicit TreeBuilder(Diagnostics& diagnostics);
  ~TreeBuilder();

  /// Starts a rule inside the one that is open. `start` is its first token.
  void open(size_t rule, Location start);
  void add_token(size_t type, std::string_view text, Location location);
  /// Ends the innermost rule, which must be whole. The outermost one stays open.
  void close();

  /// What the outermost rule holds, if it is `file` or `lone`.
  [[nodiscard]] syntax::File take_file();
  [[nodiscard]] syntax::Expression take_expression();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kc::lang
