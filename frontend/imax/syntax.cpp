#include "frontend/imax/syntax.h"

#include <span>

#include "ir/text.h"

namespace kc::imax {
namespace {

std::string inner(const Syntax& syntax) { return syntax.parenthesized ? "(" + to_c(syntax) + ")" : to_c(syntax); }

std::string joined(const Syntax& syntax, size_t first) {
  return join(std::span(syntax.operands).subspan(first), ", ", inner);
}

}  // namespace

std::string to_c(const Syntax& syntax) {
  using enum Syntax::Form;
  switch (syntax.form) {
    case Prefix: return syntax.text + (syntax[0].form == Prefix ? " " : "") + inner(syntax[0]);
    case Postfix: return inner(syntax[0]) + syntax.text;
    case Binary: return inner(syntax[0]) + " " + syntax.text + " " + inner(syntax[1]);
    case Conditional: return inner(syntax[0]) + " ? " + inner(syntax[1]) + " : " + inner(syntax[2]);
    case Cast: return "(" + syntax.text + ")" + inner(syntax[0]);
    case Index: return inner(syntax[0]) + "[" + to_c(syntax[1]) + "]";
    case Call: return inner(syntax[0]) + "(" + joined(syntax, 1) + ")";
    case List: return "{" + joined(syntax, 0) + "}";
    default: return syntax.text;
  }
}

const Syntax* find_part(const Syntax& syntax, const std::function<bool(const Syntax&)>& matches) {
  if (matches(syntax)) return &syntax;
  for (const Syntax& operand : syntax.operands) {
    if (const Syntax* found = find_part(operand, matches)) return found;
  }
  return nullptr;
}

}  // namespace kc::imax
