#include <algorithm>
#include <unordered_map>

#include "EmaxLexer.h"
#include "EmaxParser.h"
#include "frontend/imax/syntax.h"

namespace kc::imax {
namespace {

using Grammar = grammar::EmaxParser;
using Form = Syntax::Form;

/// Parsing and every walk of a tree recurse, so a statement with more operators than this is refused.
constexpr int most_operators = 1000;

int precedence(std::string_view symbol) {
  constexpr std::string_view levels[] = {" || ",    " && ",        " | ",     " ^ ",   " & ",
                                         " == != ", " < <= > >= ", " << >> ", " + - ", " * / % "};
  const std::string spaced = " " + std::string(symbol) + " ";
  int level = 0;
  while (levels[level].find(spaced) == std::string_view::npos) ++level;
  return level;
}

/// The lexer takes UTF-8, and a file's strings may be in any encoding.
std::string ascii_copy(std::string_view text) {
  std::string copy(text);
  std::ranges::replace_if(copy, [](char c) { return static_cast<unsigned char>(c) >= 0x80; }, '@');
  return copy;
}

struct Lexeme {
  size_t type;
  size_t offset;
  size_t length;
};

/// How much of the text can be lexed without looking further: a separator, all up to the next one, or the rest of a
/// line with a quote or a directive.
size_t piece_length(std::string_view text) {
  const auto ends_piece = [](char c) { return c <= ' ' || c == ',' || c == '(' || c == ')' || c == '[' || c == ']'; };
  size_t length = 0;
  for (; length < text.size() && !ends_piece(text[length]); ++length) {
    if (text[length] == '"' || text[length] == '\'' || text[length] == '#') return text.find('\n');
  }
  return std::max<size_t>(length, 1);
}

/// The generated lexer is slow and a block repeats few words, so it sees each piece only once.
std::vector<Lexeme> lex(std::string_view text) {
  antlr4::ANTLRInputStream input;
  grammar::EmaxLexer lexer(&input);
  lexer.removeErrorListeners();
  std::unordered_map<std::string_view, std::vector<Lexeme>> known;
  std::vector<Lexeme> lexemes;
  for (size_t at = 0; at < text.size();) {
    const std::string_view piece = text.substr(at, piece_length(text.substr(at)));
    const auto [entry, is_new] = known.try_emplace(piece);
    if (is_new) {
      input.load(ascii_copy(piece));
      lexer.reset();
      for (const auto& token : lexer.getAllTokens())
        entry->second.push_back(
            {token->getType(), token->getStartIndex(), token->getStopIndex() + 1 - token->getStartIndex()});
    }
    for (const Lexeme& one : entry->second) lexemes.push_back({one.type, at + one.offset, one.length});
    at += piece.size();
  }
  return lexemes;
}

Syntax around(Form form, std::string text, Syntax operand) {
  Syntax result{form, std::move(text), {}, operand.offset};
  result.operands.push_back(std::move(operand));
  return result;
}

class TreeReader {
 public:
  explicit TreeReader(const std::vector<Token>& tokens) : tokens_(tokens) {}

  Item item(Grammar::ItemContext* node) const {
    Item result{text(node->getStart()), token(node->getStart()).offset, list(node->start)};
    if (node->expression()) result.condition = expression(node->expression());
    result.steps = list(node->next);
    return result;
  }

  std::vector<Declarator> declaration(Grammar::DeclarationContext* node) const {
    std::string type;
    for (antlr4::tree::TerminalNode* word : node->TYPE()) {
      const std::string name = text(word->getSymbol());
      if (name != "static" && name != "register") type += (type.empty() ? "" : " ") + name;
    }
    std::vector<Declarator> result;
    for (Grammar::DeclaratorContext* one : node->declarator()) {
      Declarator& declarator =
          result.emplace_back(Declarator{type, text(one->NAME()->getSymbol()), static_cast<int>(one->stars.size())});
      declarator.offset = token(one->getStart()).offset;
      for (Grammar::ExtentContext* extent : one->extent()) {
        declarator.extents.push_back(extent->expression() ? std::optional(expression(extent->expression()))
                                                          : std::nullopt);
      }
      if (one->initializer()) declarator.initializer = initializer(one->initializer());
    }
    return result;
  }

 private:
  using Tree = antlr4::tree::ParseTree;

  const Token& token(antlr4::Token* one) const { return tokens_[one->getTokenIndex()]; }
  std::string text(antlr4::Token* one) const { return std::string(token(one).text); }
  std::string text(Tree* terminal) const {
    return text(static_cast<antlr4::tree::TerminalNode*>(terminal)->getSymbol());
  }

  std::string verbatim(antlr4::ParserRuleContext* node) const {
    std::string result;
    for (size_t i = node->getStart()->getTokenIndex(); i <= node->getStop()->getTokenIndex(); ++i) {
      result.append(result.empty() ? "" : " ").append(tokens_[i].text);
    }
    return result;
  }

  Syntax assignment(Tree* node) const {
    Syntax left = expression(node->children[0]);
    if (node->children.size() == 1) return left;
    left = around(Form::Binary, "=", std::move(left));
    left.operands.push_back(assignment(node->children[2]));
    return left;
  }

  std::vector<Syntax> list(Grammar::ListContext* node) const {
    std::vector<Syntax> result;
    if (node) result.reserve(node->children.size() / 2 + 1);
    for (size_t i = 0; node && i < node->children.size(); i += 2) result.push_back(assignment(node->children[i]));
    return result;
  }

  Syntax initializer(Grammar::InitializerContext* node) const {
    if (node->expression()) return expression(node->expression());
    Syntax result{Form::List};
    if (!node->initializers()) return result;
    for (Grammar::InitializerContext* one : node->initializers()->initializer())
      result.operands.push_back(initializer(one));
    return result;
  }

  /// Takes operands from `at` on, while the operators between them bind at least this tightly.
  Syntax binary(const std::vector<Tree*>& parts, size_t& at, int level) const {
    Syntax left = operand(static_cast<Grammar::OperandContext*>(parts[at++]));
    while (at < parts.size()) {
      const std::string symbol = text(parts[at]);
      if (symbol == "?" || precedence(symbol) < level) break;
      left = around(Form::Binary, symbol, std::move(left));
      left.operands.push_back(binary(parts, ++at, precedence(symbol) + 1));
    }
    return left;
  }

  Syntax expression(Tree* node) const {
    size_t at = 0;
    Syntax result = binary(node->children, at, 0);
    if (at == node->children.size()) return result;
    result = around(Form::Conditional, "?", std::move(result));
    result.operands.push_back(expression(node->children[at + 1]));
    result.operands.push_back(expression(node->children[at + 3]));
    return result;
  }

  Syntax with_suffix(Syntax value, Grammar::SuffixContext* node) const {
    const std::string opening = text(node->getStart());
    if (opening == "[") {
      value = around(Form::Index, "", std::move(value));
      value.operands.push_back(expression(node->children[1]));
    } else if (opening == "(") {
      value = around(Form::Call, "", std::move(value));
      std::ranges::move(list(node->list()), std::back_inserter(value.operands));
    } else {
      value =
          around(Form::Postfix, opening + (node->children.size() > 1 ? text(node->getStop()) : ""), std::move(value));
    }
    return value;
  }

  Syntax operand(Grammar::OperandContext* node) const {
    const std::vector<Tree*>& parts = node->children;
    const Token& first = token(node->getStart());
    const size_t kind = node->getStart()->getType();
    Syntax value{Form::Verbatim, std::string(first.text), {}, first.offset};
    size_t suffixes = 1;
    if (kind == Grammar::NAME || kind == Grammar::NUMBER) {
      value.form = kind == Grammar::NAME ? Form::Name : Form::Number;
    } else if (first.text == "(" && (&first)[1].kind != Token::Kind::Type) {
      value = expression(parts[1]);
      value.parenthesized = true;
      suffixes = 3;
    } else if (first.text == "sizeof") {
      value.text = verbatim(node);
      return value;
    } else if (kind != Grammar::QUOTED) {
      value.form = first.text == "(" ? Form::Cast : Form::Prefix;
      if (value.form == Form::Cast) value.text = verbatim(static_cast<Grammar::TypeNameContext*>(parts[1]));
      value.operands.push_back(operand(static_cast<Grammar::OperandContext*>(parts.back())));
      return value;
    }
    for (; suffixes < parts.size(); ++suffixes) {
      value = with_suffix(std::move(value), static_cast<Grammar::SuffixContext*>(parts[suffixes]));
    }
    return value;
  }

  const std::vector<Token>& tokens_;
};

/// A name in parentheses is a type if only stars follow it, or if an operand follows the parentheses.
bool names_type(const std::vector<Token>& tokens, size_t at) {
  if (at == 0 || tokens[at - 1].text != "(" || tokens[at].kind != Token::Kind::Name) return false;
  size_t next = at + 1;
  while (next < tokens.size() && tokens[next].text == "*") ++next;
  if (next + 1 >= tokens.size() || tokens[next].text != ")") return false;
  const Token& after = tokens[next + 1];
  const bool is_argument = at > 1 && (tokens[at - 2].kind == Token::Kind::Name || tokens[at - 2].text == "while");
  return !is_argument && (next > at + 1 || after.kind == Token::Kind::Name || std::isdigit(after.text[0]));
}

/// The token at which the statement that starts at `at` gets too deep, if it does.
std::optional<size_t> find_excess(const std::vector<Token>& tokens, size_t at) {
  int operators = 0, open = 0;
  for (; at < tokens.size() && (tokens[at].text != ";" || open > 0); ++at) {
    const char first = tokens[at].text[0];
    open += first == '(' || first == '[' || first == '{' ? 1 : first == ')' || first == ']' || first == '}' ? -1 : 0;
    operators =
        first == ',' && open <= 1 ? 0 : operators + (std::ispunct(static_cast<unsigned char>(first)) && first != ',');
    if (first == '}') operators = 0;
    if (operators + open > most_operators) return at;
    if (first == ';' || (first == '{' && at > 0 && tokens[at - 1].text == ")")) break;
  }
  return std::nullopt;
}

}  // namespace

struct Parser::State {
  explicit State(std::vector<std::unique_ptr<antlr4::Token>> tokens) : source(std::move(tokens)) {
    parser.removeErrorListeners();
    parser.setErrorHandler(std::make_shared<antlr4::BailErrorStrategy>());
    stream.fill();
  }

  template <class Rule>
  auto parse(const std::vector<Token>& tokens, size_t& at, Rule rule) -> std::optional<decltype(rule())> {
    if (const auto excess = find_excess(tokens, at)) {
      at = *excess;
      return std::nullopt;
    }
    parser.reset();
    stream.seek(at);
    try {
      auto result = rule();
      at = stream.index();
      return result;
    } catch (const antlr4::ParseCancellationException&) {
      at = std::min(stream.index(), tokens.size() - 1);
      return std::nullopt;
    }
  }

  antlr4::ListTokenSource source;
  antlr4::BufferedTokenStream stream{&source};
  Grammar parser{&stream};
};

Parser::Parser(std::string_view text, size_t begin, size_t end) {
  const std::vector<Lexeme> lexemes = lex(text.substr(begin, end - begin));
  tokens_.reserve(lexemes.size());
  for (const auto& [type, offset, length] : lexemes) {
    tokens_.push_back({type == Grammar::NAME   ? Token::Kind::Name
                       : type == Grammar::TYPE ? Token::Kind::Type
                                               : Token::Kind::Other,
                       text.substr(begin + offset, length), begin + offset});
  }
  std::vector<std::unique_ptr<antlr4::Token>> input;
  input.reserve(lexemes.size() + 1);
  for (size_t i = 0; i < lexemes.size(); ++i) {
    if (names_type(tokens_, i)) tokens_[i].kind = Token::Kind::Type;
    const size_t type = tokens_[i].kind == Token::Kind::Type ? size_t{Grammar::TYPE} : lexemes[i].type;
    input.push_back(std::make_unique<antlr4::CommonToken>(type));
  }
  input.push_back(std::make_unique<antlr4::CommonToken>(size_t{antlr4::Token::EOF}));
  state_ = std::make_unique<State>(std::move(input));
}

Parser::~Parser() = default;

std::optional<Item> Parser::item(size_t& at) {
  return state_->parse(tokens_, at, [&] { return TreeReader(tokens_).item(state_->parser.item()); });
}

std::optional<std::vector<Declarator>> Parser::declaration(size_t& at) {
  return state_->parse(tokens_, at, [&] { return TreeReader(tokens_).declaration(state_->parser.declaration()); });
}

}  // namespace kc::imax
