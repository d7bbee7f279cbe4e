#include <algorithm>
#include <span>
#include <unordered_map>

#include "EmaxLexer.h"
#include "EmaxParser.h"
#include "frontend/imax/syntax.h"
#include "ir/text.h"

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
std::vector<Token> lex(std::string_view text, size_t begin, size_t end) {
  antlr4::ANTLRInputStream input;
  grammar::EmaxLexer lexer(&input);
  lexer.removeErrorListeners();
  std::unordered_map<std::string_view, std::vector<Token>> known;
  std::vector<Token> tokens;
  for (size_t at = begin; at < end;) {
    const std::string_view rest = text.substr(at, end - at), piece = rest.substr(0, piece_length(rest));
    const auto [entry, is_new] = known.try_emplace(piece);
    if (is_new) {
      input.load(ascii_copy(piece));
      lexer.reset();
      for (auto one = lexer.nextToken(); one->getType() != antlr4::Token::EOF; one = lexer.nextToken()) {
        const size_t symbol = one->getType(), start = one->getStartIndex();
        const Token::Kind kind = symbol == Grammar::NAME   ? Token::Kind::Name
                                 : symbol == Grammar::TYPE ? Token::Kind::Type
                                                           : Token::Kind::Other;
        entry->second.push_back(
            {kind, static_cast<char>(symbol), piece.substr(start, one->getStopIndex() + 1 - start), start});
      }
    }
    for (const Token& one : entry->second) tokens.emplace_back(one).offset += at;
    at += piece.size();
  }
  return tokens;
}

Syntax around(Form form, std::string text, Syntax operand) {
  Syntax result{form, std::move(text), {}, operand.offset};
  result.operands.push_back(std::move(operand));
  return result;
}

class TreeReader {
 public:
  explicit TreeReader(std::span<const Token> tokens) : tokens_(tokens) {}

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
    const size_t first = node->getStart()->getTokenIndex();
    return join(tokens_.subspan(first, node->getStop()->getTokenIndex() + 1 - first), " ", &Token::text);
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
    for (Grammar::InitializerContext* one : node->initializers()->initializer()) {
      result.operands.push_back(initializer(one));
    }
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

  std::span<const Token> tokens_;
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

/// The tokens that a statement or a loop header at `at` can take. If it gets too deep, they end there, unfinished.
std::span<const Token> statement_at(std::span<const Token> tokens, size_t at) {
  size_t end = at;
  for (int operators = 0, open = 0; end < tokens.size() && operators + open <= most_operators; ++end) {
    const char first = tokens[end].text[0];
    const bool is_brace = first == '{' || first == '}';
    if ((first == ';' && open <= 0) || (is_brace && end == at)) return tokens.subspan(at, end + 1 - at);
    if (first == '{' && tokens[end - 1].text == ")") break;
    open += nesting(tokens[end]);
    const bool separates = first == '}' || (first == ',' && open <= 1);
    operators = separates ? 0 : operators + (std::ispunct(static_cast<unsigned char>(first)) && first != ',');
  }
  return tokens.subspan(at, end - at);
}

std::vector<std::unique_ptr<antlr4::Token>> symbols_of(std::span<const Token> tokens) {
  std::vector<std::unique_ptr<antlr4::Token>> symbols;
  symbols.reserve(tokens.size() + 1);
  for (const Token& token : tokens) symbols.push_back(std::make_unique<antlr4::CommonToken>(size_t(token.symbol)));
  symbols.push_back(std::make_unique<antlr4::CommonToken>(size_t{antlr4::Token::EOF}));
  return symbols;
}

/// What a rule makes of some tokens. It depends on their symbols alone.
template <class Context>
struct Parse {
  Parse(std::span<const Token> tokens, Context* (Grammar::*rule)()) : source(symbols_of(tokens)) {
    parser.removeErrorListeners();
    parser.setErrorHandler(std::make_shared<antlr4::BailErrorStrategy>());
    try {
      tree = (parser.*rule)();
    } catch (const antlr4::ParseCancellationException&) {
      tree = nullptr;
    }
  }

  /// The token after those that it took, or the one at fault.
  size_t end(size_t first, size_t count) { return std::min(first + stream.index(), tree ? count : count - 1); }

  antlr4::ListTokenSource source;
  antlr4::BufferedTokenStream stream{&source};
  Grammar parser{&stream};
  Context* tree = nullptr;
};

}  // namespace

/// A block's statements have few shapes, and each is parsed once.
struct Parser::Shapes : std::unordered_map<std::string, Parse<Grammar::ItemContext>> {};

int nesting(const Token& token) {
  const char first = token.text[0];
  return first == '(' || first == '[' || first == '{' ? 1 : first == ')' || first == ']' || first == '}' ? -1 : 0;
}

Parser::Parser(std::string_view text, size_t begin, size_t end)
    : tokens_(lex(text, begin, end)), shapes_(std::make_unique<Shapes>()) {
  for (size_t i = 0; i < tokens_.size(); ++i) {
    if (names_type(tokens_, i)) {
      std::tie(tokens_[i].kind, tokens_[i].symbol) = std::pair(Token::Kind::Type, Grammar::TYPE);
    }
  }
}

Parser::~Parser() = default;

void warm_up_parser(std::string_view source) {
  constexpr size_t sample_bytes = 6000;
  const std::string sample = "exe(1, &x[2], (Ull)y); " +
                             std::string(source.substr(std::min(source.find("//EMAX5A"), source.size()), sample_bytes));
  size_t at = 0;
  std::ignore = Parser(sample, 0, sample.size()).item(at);
}

std::optional<Item> Parser::item(size_t& at) {
  const std::span<const Token> own = statement_at(tokens_, at);
  std::string shape(own.size(), 0);
  std::ranges::transform(own, shape.begin(), &Token::symbol);
  auto& parse = shapes_->try_emplace(std::move(shape), own, &Grammar::item).first->second;
  at = parse.end(at, tokens_.size());
  return parse.tree ? std::optional(TreeReader(own).item(parse.tree)) : std::nullopt;
}

std::optional<std::vector<Declarator>> Parser::declaration(size_t& at) {
  const std::span<const Token> own = statement_at(tokens_, at);
  Parse parse(own, &Grammar::declaration);
  at = parse.end(at, tokens_.size());
  return parse.tree ? std::optional(TreeReader(own).declaration(parse.tree)) : std::nullopt;
}

}  // namespace kc::imax
