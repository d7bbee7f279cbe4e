#include "frontend/kernel/limits.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

namespace kc::lang {
namespace {

Diagnostic too_many_operations(Location location) {
  return {"too-many-operations",
          location,
          "this file has more than a million operations once its functions are expanded, which is the limit",
          {},
          "write what repeats as a reduction or a 'for', and name a shared value with 'let'"};
}

Diagnostic too_deep(Location location, std::string message) {
  return {"nesting-too-deep", location, std::move(message), {}, "name the inner parts with 'let' statements"};
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word(char c) { return is_digit(c) || c == '_' || c == '.' || ((c | 32) >= 'a' && (c | 32) <= 'z'); }
bool is_among(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

class Screen {
 public:
  Screen(std::string_view text, Diagnostics& diagnostics) : text_(text), diagnostics_(diagnostics) {}

  std::optional<std::string> run() {
    while (at_ < text_.size() && strays_ < max_errors) {
      const char c = text_[at_];
      const std::string_view rest = std::string_view(text_).substr(at_);
      if (is_among(c, " \n\t\r\f\v")) {
        blank_until(at_ + 1);
      } else if (rest.starts_with("//")) {
        blank_until(std::min(text_.find_first_of("\r\n", at_), text_.size()));
      } else if (rest.starts_with("/*")) {
        skip_block_comment();
      } else if (is_word(c) || is_among(c, "()[]{}?:;,=<>+-*/%&|^!~")) {
        count(c);
        ++at_;
      } else {
        skip_stray();
      }
    }
    return strays_ == 0 ? std::optional(std::move(text_)) : std::nullopt;
  }

 private:
  [[nodiscard]] Location here(int length = 1) const {
    return {0, line_, static_cast<int>(at_ - line_start_) + 1, length};
  }

  void blank_until(size_t end) {
    for (; at_ < end; ++at_) {
      if (text_[at_] == '\n') {
        ++line_;
        line_start_ = at_ + 1;
      } else {
        text_[at_] = ' ';
      }
    }
  }

  void skip_block_comment() {
    const size_t end = text_.find("*/", at_ + 2);
    if (end == std::string::npos) throw Error({"syntax", here(2), "this comment never ends", {}, "close it with */"});
    blank_until(end + 2);
  }

  void skip_stray() {
    const auto byte = static_cast<unsigned char>(text_[at_]);
    const bool printable = byte > ' ' && byte < 127;
    Diagnostic& fault = diagnostics_.error(
        "stray-character", here(),
        printable ? fmt::format("'{}' is no part of the language", text_[at_])
                  : fmt::format("the byte 0x{:02X} is no part of the language", static_cast<int>(byte)));
    if (byte == '#') fault.help = "start a comment with //, and declare a constant with 'const'";
    if (!printable) fault.help = "outside comments, write plain ASCII: look for a wide space, a dash or a curly quote";
    ++strays_;
    at_ = std::min(text_.find('\n', at_), text_.size());
  }

  /// Counts no more operations or levels than the parser would find.
  void count(char c) {
    const bool after_operand = is_word(previous_) || previous_ == ')' || previous_ == ']';
    const bool in_exponent = in_number_ && (previous_ | 32) == 'e';
    const bool prefix = !after_operand && is_among(c, "-!~");
    const bool negative_literal = prefix && c == '-' && is_digit(text_[at_ + 1]);
    if (after_operand ? !in_exponent && is_among(c, "+-*/%&|^<>?([") : prefix && !negative_literal) ++operations_;
    prefixes_ = prefix ? prefixes_ + 1 : 0;
    in_number_ = is_word(c) && (is_word(previous_) ? in_number_ : is_digit(c));
    previous_ = c;

    if (is_among(c, "([?")) open_.push_back(c);
    if (!open_.empty() && (c == ')' || c == ']' || (c == ':' && open_.back() == '?'))) open_.pop_back();
    blocks_ = std::max(0, blocks_ + (c == '{' ? 1 : 0) - (c == '}' ? 1 : 0));
    if (open_.size() + prefixes_ > max_nesting || blocks_ > max_nesting) {
      throw Error(too_deep(here(), fmt::format("this is nested more than {} deep, which is the limit", max_nesting)));
    }
    if (operations_ > max_operations) throw Error(too_many_operations(here()));
  }

  std::string text_;
  Diagnostics& diagnostics_;
  size_t at_ = 0;
  size_t line_start_ = 0;
  int line_ = 1;
  size_t strays_ = 0;
  char previous_ = ';';
  bool in_number_ = false;
  std::string open_;
  int prefixes_ = 0;
  int blocks_ = 0;
  int64_t operations_ = 0;
};

class Expansion {
 public:
  void operator()(const syntax::Function& function) { functions_[function.name.text] = size_of(function.body); }
  void operator()(const syntax::Kernel& kernel) {
    for (const auto* parameters : {&kernel.inputs, &kernel.outputs}) {
      for (const syntax::Parameter& parameter : *parameters) add(parameter.type);
    }
    add(kernel.body);
  }
  void operator()(const syntax::Constant& constant) {
    if (constant.type) add(*constant.type);
    add(constant.value);
  }
  void operator()(const syntax::Declaration& declaration) {
    for (const syntax::Binder& binder : declaration.binders) add(binder.end);
    add(declaration.value);
  }
  void operator()(const syntax::Assignment& assignment) { add(assignment.value); }
  void operator()(const syntax::Loop& loop) {
    add(loop.count);
    add(loop.body);
  }

 private:
  struct Size {
    int64_t operations = 0;
    int64_t depth = 0;
  };

  void add(const std::vector<syntax::Statement>& body) {
    for (const syntax::Statement& statement : body) std::visit(*this, statement);
  }
  void add(const syntax::TypeName& type) {
    for (const syntax::Expression& extent : type.extents) add(extent);
  }
  void add(const syntax::Expression& e) {
    const Size size = size_of(e);
    operations_ += size.operations;
    if (operations_ > max_operations) throw Error(too_many_operations(e.location));
    if (size.depth > max_expanded_nesting) {
      throw Error(too_deep(e.location, fmt::format("once its functions are expanded, the operations here are nested "
                                                   "more than {} deep; the limit is that, and {} as written",
                                                   max_expanded_nesting, max_nesting)));
    }
  }

  static int64_t own_operations(const syntax::Expression& e) {
    switch (e.form) {
      case syntax::Form::Number:
      case syntax::Form::Name:
      case syntax::Form::List: return 0;
      case syntax::Form::Unary: return e.operands[0].form == syntax::Form::Number ? 0 : 1;
      case syntax::Form::Binary:
      case syntax::Form::Let: return e.words.size();
      case syntax::Form::Conditional: return e.operands.size() / 2;
      default: return std::max<int64_t>(e.binders.size(), 1);
    }
  }

  Size size_of(const syntax::Expression& e) const {
    Size size{own_operations(e)};
    const auto include = [&](Size part) {
      size = {std::min(size.operations + part.operations, max_operations + 1), std::max(size.depth, part.depth)};
    };
    for (const syntax::Expression& operand : e.operands) include(size_of(operand));
    for (const syntax::Binder& binder : e.binders) {
      if (binder.first) include(size_of(*binder.first));
      include(size_of(binder.end));
    }
    if (e.form == syntax::Form::Call && functions_.contains(e.word.text)) include(functions_.at(e.word.text));
    size.depth += std::max<int64_t>(e.binders.size(), 1);
    return size;
  }

  std::unordered_map<std::string, Size> functions_;
  int64_t operations_ = 0;
};

}  // namespace

std::optional<std::string> screen(std::string_view text, Diagnostics& diagnostics) {
  try {
    if (text.size() > max_source_bytes) {
      throw Error({"source-too-large",
                   {},
                   fmt::format("the source has {} bytes, and the limit is 16 MiB", text.size()),
                   {},
                   "pass large tables to the kernel as inputs"});
    }
    if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
      throw Error({"stray-character", {}, "the source is saved as UTF-16", {}, "save it as UTF-8"});
    }
    return Screen(text, diagnostics).run();
  } catch (const Error& error) {
    diagnostics.add(error.diagnostic);
    return std::nullopt;
  }
}

bool fits_when_expanded(const syntax::File& file, Diagnostics& diagnostics) {
  try {
    Expansion expansion;
    for (const auto& declaration : file) std::visit(expansion, declaration);
    return true;
  } catch (const Error& error) {
    diagnostics.add(error.diagnostic);
    return false;
  }
}

}  // namespace kc::lang
