#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kc::imax {

/// A C expression.
struct Syntax {
  /// A Verbatim is a string or a `sizeof`. A List is what braces hold.
  enum class Form { Name, Number, Verbatim, Prefix, Postfix, Binary, Conditional, Cast, Index, Call, List };
  Form form = Form::Name;
  std::string text;  ///< The name, number, operator or type.
  std::vector<Syntax> operands;
  size_t offset = 0;  ///< In the preprocessed text.
  bool parenthesized = false;

  [[nodiscard]] bool is(Form wanted, std::string_view spelling) const { return form == wanted && text == spelling; }
  [[nodiscard]] const Syntax& operator[](size_t index) const { return operands[index]; }
};

[[nodiscard]] std::string to_c(const Syntax& syntax);
/// The outermost part for which `matches` holds, or null.
[[nodiscard]] const Syntax* find_part(const Syntax& syntax, const std::function<bool(const Syntax&)>& matches);

/// A loop header, a call, a brace or a lone semicolon.
struct Item {
  std::string keyword;
  size_t offset = 0;
  std::vector<Syntax> arguments;  ///< Or what a `for` starts with.
  Syntax condition;
  std::vector<Syntax> steps;
};

struct Declarator {
  std::string type;  ///< Without its storage class.
  std::string name;
  int stars = 0;
  std::vector<std::optional<Syntax>> extents;
  std::optional<Syntax> initializer;
  size_t offset = 0;
};

struct Token {
  enum class Kind { Name, Type, Other };
  Kind kind = Kind::Other;
  char symbol = 0;  ///< Its number in the grammar.
  std::string_view text;
  size_t offset = 0;
};

/// 1 for an opening bracket of any kind, and -1 for a closing one.
[[nodiscard]] int nesting(const Token& token);

/// Reads a stretch of preprocessed C.
class Parser {
 public:
  Parser(std::string_view text, size_t begin, size_t end);
  ~Parser();

  [[nodiscard]] const std::vector<Token>& tokens() const { return tokens_; }
  /// These parse from token `at` and move it past what they took, or fail and move it to the token at fault.
  [[nodiscard]] std::optional<Item> item(size_t& at);
  [[nodiscard]] std::optional<std::vector<Declarator>> declaration(size_t& at);

 private:
  struct Shapes;
  std::vector<Token> tokens_;
  std::unique_ptr<Shapes> shapes_;
};

/// Reads the start of a file's first block as it was written, only so that the lexer learns its words.
void warm_up_parser(std::string_view source);

}  // namespace kc::imax
