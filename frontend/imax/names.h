#pragma once

#include <map>
#include <set>
#include <string>

#include "frontend/imax/program.h"

namespace kc::imax {

/// The expression inside any casts that keep all 64 bits.
[[nodiscard]] const Syntax& uncast(const Syntax& syntax);
/// A variable with its subscripts folded, as `BR[2][0][1]` or `x[CHIP]`; empty for any other expression.
[[nodiscard]] std::string variable_name(const Syntax& syntax);

/// What each name means at one point of a block.
class Names {
 public:
  Names(Reader& reader, HostBlock& block)
      : reader_(reader), block_(block), evaluator_(reader.variables, block.graph.unknowns) {}

  /// Tells it beforehand of a statement that assigns the name.
  void announce(const std::string& name, int statement) { last_assignment_[name] = statement; }
  [[nodiscard]] int last_assignment(const std::string& name) const;
  void define(const std::string& name, Operand value) { values_[name] = value; }
  [[nodiscard]] bool is_defined(const std::string& name) const { return values_.contains(name); }

  /// Takes `name = start` from a loop header.
  void start(const Syntax& assignment, bool in_inner_loop);
  [[nodiscard]] bool restarts(const std::string& name) const { return restarting_.contains(name); }

  /// A flowing value or a host value.
  [[nodiscard]] Operand read(const Syntax& syntax);
  /// The same, but a variable that the block assigns later gives its value at the launch, as a self-loop wants.
  [[nodiscard]] Operand seed(const Syntax& syntax);
  /// A host value, and an error if it flows. `what` names its place for the message.
  [[nodiscard]] int host(const Syntax& syntax, std::string_view what, bool is_number);
  /// A host value that kc makes up.
  [[nodiscard]] Operand derived(const std::string& text, bool per_chip);
  [[nodiscard]] Evaluator& evaluator() { return evaluator_; }

 private:
  Operand intern(const Syntax& syntax, bool is_number);
  const Syntax* find_flowing(const Syntax& syntax) const;

  Reader& reader_;
  HostBlock& block_;
  Evaluator evaluator_;
  std::map<std::string, int> last_assignment_;
  std::map<std::string, Operand> values_;
  std::map<std::string, Syntax> starts_;
  std::set<std::string> restarting_;
  std::map<std::string, int> hosts_;
};

}  // namespace kc::imax
