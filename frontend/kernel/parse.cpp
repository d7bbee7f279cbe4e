#include "frontend/kernel/parse.h"

#include <KernelLexer.h>
#include <KernelParser.h>
#include <fmt/core.h>

#include "frontend/kernel/limits.h"

namespace kc::lang {
namespace {

using Parser = grammar::KernelParser;
using syntax::Expression;
using syntax::Form;
using syntax::Word;

Location location_of(const antlr4::Token* token) {
  return {0, static_cast<int>(token->getLine()), static_cast<int>(token->getCharPositionInLine()) + 1,
          static_cast<int>(token->getStopIndex() + 1 - token->getStartIndex())};
}
Location location_of(antlr4::ParserRuleContext* rule) {
  return syntax::spanning(location_of(rule->getStart()), location_of(rule->getStop()));
}
Word word_of(const antlr4::Token* token) { return {token->getText(), location_of(token)}; }
Word word_of(antlr4::tree::TerminalNode* node) { return word_of(node->getSymbol()); }

/// The type of the token, or 0 for a rule.
size_t token_type(antlr4::tree::ParseTree* child) {
  auto* terminal = dynamic_cast<antlr4::tree::TerminalNode*>(child);
  return terminal != nullptr ? terminal->getSymbol()->getType() : 0;
}

/// Adds each literal of a Numbers token.
void add_numbers(antlr4::tree::ParseTree* run, std::vector<Expression>& entries) {
  auto [text, at] = word_of(dynamic_cast<antlr4::tree::TerminalNode*>(run));
  for (size_t i = 0; i < text.size(); i += at.length) {
    at.length = std::max<int>(text.find_first_of(", \n", i) - i, 1);
    if (at.length > 1 || std::isdigit(text[i]) != 0)
      entries.push_back({Form::Number, at, {text.substr(i, at.length), at}});
    at.column += at.length;
    if (text[i] == '\n') at = {0, at.line + 1, 1, 1};
  }
}

/// Says what was expected in the language's own words, once a line.
class SyntaxErrors : public antlr4::DefaultErrorStrategy {
 public:
  explicit SyntaxErrors(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

  void reportError(antlr4::Parser* parser, const antlr4::RecognitionException& /*cause*/) override { report(parser); }
  void reportUnwantedToken(antlr4::Parser* parser) override { report(parser); }
  void reportMissingToken(antlr4::Parser* parser) override { report(parser); }

  /// Goes on after the statement, so that one slip is one error.
  void recover(antlr4::Parser* parser, std::exception_ptr cause) override {
    const size_t rule = parser->getContext()->getRuleIndex();
    if (rule == Parser::RuleFile || rule == Parser::RuleLone) return;
    const bool whole_kernel = rule == Parser::RuleKernel;
    const bool statement =
        rule == Parser::RuleDefinition || rule == Parser::RuleConstant || rule == Parser::RuleFunction;
    if (!whole_kernel && !statement) std::rethrow_exception(cause);
    for (const antlr4::Token* token = parser->getCurrentToken(); token->getType() != antlr4::Token::EOF;
         token = parser->getCurrentToken()) {
      const std::string text = token->getText();
      const bool starts_line = token->getLine() > parser->getTokenStream()->LT(-1)->getLine();
      // After a broken kernel, only a word at the very start of a line is taken to begin a declaration.
      const bool begins = whole_kernel ? token->getCharPositionInLine() == 0 : starts_line;
      if (begins && (text == "fn" || text == "kernel" || text == "const")) return;
      if (!whole_kernel && (text == "}" || (starts_line && missing_semicolon_))) return;
      parser->consume();
      if (!whole_kernel && text == ";" && parser->getCurrentToken()->getLine() > token->getLine()) return;
    }
  }
  antlr4::Token* recoverInline(antlr4::Parser* parser) override { throw antlr4::InputMismatchException(parser); }
  void sync(antlr4::Parser* /*parser*/) override {}

 private:
  static std::string expectation(antlr4::Parser* parser) {
    const antlr4::misc::IntervalSet expected = parser->getExpectedTokens();
    const size_t rule = parser->getContext()->getRuleIndex();
    if (rule == Parser::RuleFile) return "'const', 'fn' or 'kernel'";
    if (expected.contains(static_cast<size_t>(Parser::Number))) return "a value";
    if (expected.contains(static_cast<size_t>(Parser::Name))) return "a name";
    const ssize_t first = expected.getMinElement();
    return first < 0 ? "the end" : parser->getVocabulary().getDisplayName(first);
  }

  void report(antlr4::Parser* parser) {
    const antlr4::Token* found = parser->getCurrentToken();
    const antlr4::Token* previous = parser->getTokenStream()->LT(-1);
    const bool at_end = found->getType() == antlr4::Token::EOF;
    const std::string expected = expectation(parser);
    missing_semicolon_ = expected == "';'";
    Location location = location_of(found);
    if (previous != nullptr && (at_end || (missing_semicolon_ && previous->getLine() < found->getLine()))) {
      location = location_of(previous);
      location = {0, location.line, location.column + location.length, 1};
    }
    if (location.line == last_line_ || (at_end && last_line_ != 0)) return;
    last_line_ = location.line;
    const std::string text = found->getText().substr(0, 40);
    Diagnostic& fault = diagnostics_.error(
        "syntax", location,
        fmt::format("expected {} before {}", expected, at_end ? "the end of the text" : "'" + text + "'"));
    if (expected == "a name" && !at_end && std::isalpha(text[0]) != 0) {
      fault.help = fmt::format("'{}' is a keyword; choose another name", text);
    }
    if (++count_ == max_errors) throw antlr4::ParseCancellationException();
  }

  Diagnostics& diagnostics_;
  int last_line_ = 0;
  size_t count_ = 0;
  bool missing_semicolon_ = false;
};

int precedence_of(std::string_view symbol) {
  constexpr std::pair<std::string_view, int> levels[] = {
      {"+", 9},  {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10}, {"<", 7}, {"<=", 7}, {">", 7},  {">=", 7}, {"<<", 8},
      {">>", 8}, {"==", 6}, {"!=", 6}, {"&", 5},  {"^", 4},  {"|", 3}, {"&&", 2}, {"||", 1}, {"?", 0}};
  return std::ranges::find(levels, symbol, &std::pair<std::string_view, int>::first)->second;
}

/// An expression as the grammar gives it. Operator i stands between operands i and i + 1.
struct Flat {
  struct Operator {
    Word word;
    int precedence = 0;
    std::unique_ptr<Expression> arm;  ///< What stands between `?` and `:`.
  };
  std::vector<Expression> operands;
  std::vector<Operator> operators;

  /// Moves the operands from `first` to `last`, inclusive, into a tree.
  Expression take(size_t first, size_t last) {
    if (first == last) return std::move(operands[first]);
    int loosest = operators[first].precedence;
    for (size_t i = first; i < last; ++i) loosest = std::min(loosest, operators[i].precedence);
    Expression e{loosest == 0 ? Form::Conditional : Form::Binary,
                 syntax::spanning(operands[first].location, operands[last].location)};
    for (size_t i = first; i < last; ++i) {
      if (operators[i].precedence != loosest) continue;
      e.operands.push_back(take(std::exchange(first, i + 1), i));
      e.words.push_back(std::move(operators[i].word));
      if (operators[i].arm) e.operands.push_back(std::move(*operators[i].arm));
    }
    e.operands.push_back(take(first, last));
    return e;
  }
};

class TreeBuilder {
 public:
  explicit TreeBuilder(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

  syntax::File file(Parser::FileContext* rule) {
    syntax::File file;
    for (antlr4::tree::ParseTree* child : rule->children) {
      if (auto* c = dynamic_cast<Parser::ConstantContext*>(child)) {
        file.emplace_back(constant(c));
      } else if (auto* f = dynamic_cast<Parser::FunctionContext*>(child)) {
        file.emplace_back(function(f));
      } else if (auto* k = dynamic_cast<Parser::KernelContext*>(child)) {
        file.emplace_back(syntax::Kernel{word_of(k->Name()), parameters(k->parameters(0)), parameters(k->parameters(1)),
                                         block(k->block())});
      }
    }
    return file;
  }

  Expression expression(Parser::ExpressionContext* rule) {
    Flat parts = flatten(rule);
    return parts.take(0, parts.operators.size());
  }

 private:
  syntax::Constant constant(Parser::ConstantContext* rule) {
    return {word_of(rule->Name()), rule->type() != nullptr ? std::optional(type(rule->type())) : std::nullopt,
            expression(rule->expression())};
  }

  syntax::Function function(Parser::FunctionContext* rule) {
    return {word_of(rule->Name()), parameters(rule->parameters()), type(rule->type()), expression(rule->expression())};
  }

  syntax::TypeName type(Parser::TypeContext* rule) { return {word_of(rule->Name()), list(rule->brackets())}; }

  std::vector<syntax::Parameter> parameters(Parser::ParametersContext* rule) {
    std::vector<syntax::Parameter> all;
    for (auto* parameter : rule->parameter()) all.push_back({word_of(parameter->Name()), type(parameter->type())});
    return all;
  }

  std::vector<syntax::Statement> block(Parser::BlockContext* rule) {
    std::vector<syntax::Statement> body;
    for (antlr4::tree::ParseTree* child : rule->children) {
      if (auto* c = dynamic_cast<Parser::ConstantContext*>(child)) {
        body.emplace_back(constant(c));
      } else if (auto* f = dynamic_cast<Parser::FunctionContext*>(child)) {
        body.emplace_back(function(f));
      } else if (auto* d = dynamic_cast<Parser::DefinitionContext*>(child)) {
        body.push_back(definition(d));
      } else if (auto* l = dynamic_cast<Parser::LoopContext*>(child)) {
        body.emplace_back(syntax::Loop{word_of(l->Name()), expression(l->expression()), block(l->block())});
      }
    }
    return body;
  }

  syntax::Statement definition(Parser::DefinitionContext* rule) {
    if (rule->keyword != nullptr) {
      return syntax::Declaration{word_of(rule->Name()), rule->keyword->getText() == "var", binders(rule->brackets()),
                                 expression(rule->expression())};
    }
    std::vector<Word> indices;
    for (Expression& index : list(rule->brackets())) {
      if (index.form != Form::Name) {
        diagnostics_.error("syntax", index.location, "an index on the left is a new name, which runs over the extent")
            .help = "define every element at once, as in y[i] = i == 0 ? a : b; only 'let' and 'var' take bounds";
      }
      indices.push_back(std::move(index.word));
    }
    return syntax::Assignment{word_of(rule->Name()), std::move(indices), expression(rule->expression())};
  }

  std::vector<Expression> list(Parser::BracketsContext* rule) {
    std::vector<Expression> all;
    if (rule == nullptr) return all;
    for (antlr4::tree::ParseTree* child : rule->children) {
      if (auto* item = dynamic_cast<Parser::ExpressionContext*>(child)) all.push_back(expression(item));
      if (token_type(child) == Parser::Numbers) add_numbers(child, all);
    }
    return all;
  }

  std::vector<syntax::Binder> binders(Parser::BracketsContext* rule) {
    std::vector<syntax::Binder> all;
    if (rule == nullptr) return all;
    if (!rule->Numbers().empty()) {
      diagnostics_.error("rank-too-high", location_of(rule),
                         fmt::format("an array has at most {} dimensions", max_rank));
    }
    for (auto* item : rule->expression()) {
      Flat parts = flatten(item);
      const size_t last = parts.operators.size();
      size_t name = 0;
      while (name < last && parts.operators[name].word.text != "<") ++name;
      if (name < last && parts.operands[name].form == Form::Name &&
          (name == 0 || parts.operators[name - 1].word.text == "<=")) {
        all.push_back({parts.operands[name].word, name == 0 ? std::nullopt : std::optional(parts.take(0, name - 1)),
                       parts.take(name + 1, last)});
      } else {
        all.push_back({{"", location_of(item)}, std::nullopt, parts.take(0, last)});
      }
    }
    return all;
  }

  Flat flatten(Parser::ExpressionContext* rule) {
    Flat parts;
    for (auto* item : rule->operand()) parts.operands.push_back(operand(item));
    size_t arm = 0;
    for (const antlr4::Token* token : rule->operators) {
      Flat::Operator& added = parts.operators.emplace_back(Flat::Operator{word_of(token)});
      added.precedence = precedence_of(added.word.text);
      if (added.precedence == 0) added.arm = std::make_unique<Expression>(expression(rule->arms[arm++]));
    }
    return parts;
  }

  Expression operand(Parser::OperandContext* rule) {
    Expression e = primary(rule);
    e.location = syntax::spanning(location_of(rule->getStart()), location_of(rule->getStop()));
    for (auto prefix = rule->prefixes.rbegin(); prefix != rule->prefixes.rend(); ++prefix) {
      Expression outer{Form::Unary, e.location, word_of(*prefix)};
      outer.operands.push_back(std::move(e));
      e = std::move(outer);
    }
    return e;
  }

  Expression primary(Parser::OperandContext* rule) {
    if (auto* number = rule->Number()) return {Form::Number, {}, word_of(number)};
    if (auto* name = rule->Name()) {
      if (rule->arguments() != nullptr) return call(word_of(name), rule->brackets(), rule->arguments());
      return {rule->brackets() != nullptr ? Form::Read : Form::Name, {}, word_of(name), list(rule->brackets())};
    }
    if (rule->brackets() != nullptr) return {Form::List, {}, {}, list(rule->brackets())};
    Expression let{Form::Let};
    for (auto* binding : rule->binding()) {
      let.words.push_back(word_of(binding->Name()));
      let.operands.push_back(expression(binding->expression()));
    }
    if (let.words.empty()) return expression(rule->expression());
    let.operands.push_back(expression(rule->expression()));
    return let;
  }

  Expression call(Word name, Parser::BracketsContext* brackets, Parser::ArgumentsContext* arguments) {
    Expression e{brackets != nullptr ? Form::Reduction : Form::Call, {}, std::move(name), {}, {}, binders(brackets)};
    for (antlr4::tree::ParseTree* child : arguments->children) {
      if (auto* argument = dynamic_cast<Parser::ArgumentContext*>(child)) {
        e.words.push_back(argument->Name() != nullptr ? word_of(argument->Name()) : Word{});
        e.operands.push_back(expression(argument->expression()));
      } else if (token_type(child) == Parser::Numbers) {
        add_numbers(child, e.operands);
        e.words.resize(e.operands.size());
      } else if (token_type(child) == Parser::Semicolon) {
        if (e.before_semicolon != 0 || e.word.text != "scan") {
          const Word semicolon = word_of(dynamic_cast<antlr4::tree::TerminalNode*>(child));
          diagnostics_.error("syntax", semicolon.location, "expected ',' or ')' before ';'");
        }
        e.before_semicolon = e.operands.size();
      }
    }
    return e;
  }

  Diagnostics& diagnostics_;
};

template <typename Tree, typename Rule, typename Build>
std::optional<Tree> parse(std::string_view text, Rule* (Parser::*start)(), Diagnostics& diagnostics, Build build) {
  const size_t earlier = diagnostics.all().size();
  const std::optional<std::string> screened = screen(text, diagnostics);
  if (!screened) return std::nullopt;
  antlr4::ANTLRInputStream characters(*screened);
  grammar::KernelLexer lexer(&characters);
  antlr4::CommonTokenStream tokens(&lexer);
  Parser parser(&tokens);
  parser.setErrorHandler(std::make_shared<SyntaxErrors>(diagnostics));
  parser.getInterpreter<antlr4::atn::ParserATNSimulator>()->setPredictionMode(antlr4::atn::PredictionMode::SLL);
  Rule* rule = nullptr;
  try {
    rule = (parser.*start)();
  } catch (const antlr4::ParseCancellationException&) {
    return std::nullopt;
  }
  if (diagnostics.all().size() > earlier) return std::nullopt;
  Tree tree = build(TreeBuilder(diagnostics), rule);
  return diagnostics.all().size() > earlier ? std::nullopt : std::optional(std::move(tree));
}

}  // namespace

std::optional<syntax::File> parse_file(std::string_view text, Diagnostics& diagnostics) {
  auto file = parse<syntax::File>(text, &Parser::file, diagnostics,
                                  [](TreeBuilder builder, auto* rule) { return builder.file(rule); });
  return file && fits_when_expanded(*file, diagnostics) ? std::move(file) : std::nullopt;
}

std::optional<Expression> parse_expression(std::string_view text, Diagnostics& diagnostics) {
  return parse<Expression>(text, &Parser::lone, diagnostics,
                           [](TreeBuilder builder, auto* rule) { return builder.expression(rule->expression()); });
}

}  // namespace kc::lang
