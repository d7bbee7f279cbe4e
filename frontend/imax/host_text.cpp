// The C around the blocks. It belongs to the C compiler: only declarations and plain uses of names are read here.
#include <fmt/core.h>

#include <algorithm>

#include "frontend/imax/program.h"

namespace kc::imax {
namespace {

using Tokens = std::vector<Token>;
constexpr std::string_view builtin_types =
    "typedef unsigned char Uchar;\ntypedef unsigned short Ushort;\ntypedef unsigned int Uint;\n"
    "typedef unsigned long long Ull;\ntypedef long long Sll;\n";
constexpr int64_t largest_array = int64_t{1} << 30;

/// The token after the name at `at` and its subscripts. If they are very long, it is taken to be `=`.
std::string_view after_subscripts(const Tokens& tokens, size_t at) {
  const size_t farthest = at + 200;
  int open = 0;
  for (++at; at < tokens.size() && (open > 0 || tokens[at].text == "["); ++at) {
    if (at == farthest) return "=";
    open += nesting(tokens[at]);
  }
  return at < tokens.size() ? tokens[at].text : "";
}

bool is_update(std::string_view text) {
  return text == "++" || text == "--" ||
         (text.ends_with('=') && text != "==" && text != "!=" && text != "<=" && text != ">=");
}

std::string_view before(const Tokens& tokens, size_t at) { return at > 0 ? tokens[at - 1].text : ""; }

bool in_declaration(const Tokens& tokens, size_t at) {
  while (at > 0 && tokens[at - 1].text != ";" && tokens[at - 1].text != "{" && tokens[at - 1].text != "}") {
    if (tokens[--at].text == "=") return false;
  }
  return tokens[at].kind == Token::Kind::Type;
}

class DeclarationReader {
 public:
  DeclarationReader(Reader& reader, HostProgram& program) : reader_(reader), program_(program) {}

  void run() {
    const std::string& text = reader_.source.text();
    program_.is_straight = true;
    program_.file_scope = builtin_types;
    size_t begin = 0;
    bool in_block = false;
    for (const Marker& marker : reader_.source.markers()) {
      if (!in_block) read_stretch(begin, marker.begin);
      in_block = marker.is("begin");
      begin = marker.end;
    }
    if (!in_block) read_stretch(begin, text.size());
    for (const std::string& name : changed_) {
      if (const auto found = reader_.variables.find(name); found != reader_.variables.end()) {
        found->second.changes = true;
      }
    }
    for (const std::string_view name :
         {"CHIP", "LANE", "LOOP0", "LOOP1", "INIT0", "INIT1", "AR[64][4]", "BR[64][4][4]"}) {
      if (!reader_.variables.contains(name.substr(0, name.find('[')))) {
        program_.file_scope += fmt::format("static Ull {};\n", name);
      }
    }
    for (Tensor& array : arrays_) {
      if (reader_.variables.at(array.name).changes) array.role = Role::Output;
      program_.arrays.push_back(make_tensor(std::move(array)));
    }
  }

 private:
  void replace(const Token& first, const Token& last, std::string text) {
    program_.replacements.push_back(
        {{first.offset, last.offset + last.text.size(), reader_.source.locate(first.offset).line,
          reader_.source.locate(last.offset).line},
         std::move(text)});
  }

  void hoist(const Token& first, const Token& last) {
    program_.file_scope +=
        reader_.source.text().substr(first.offset, last.offset + last.text.size() - first.offset) + "\n";
    replace(first, last, "");
  }

  /// The last token of the declaration or function that starts at `at`, and whether it is a function.
  static std::pair<size_t, bool> end_of_declaration(const Tokens& tokens, size_t at) {
    bool is_function = false, has_initializer = false;
    for (int open = 0; at + 1 < tokens.size(); ++at) {
      has_initializer |= tokens[at].text == "=";
      is_function |= open == 0 && !has_initializer && tokens[at].text == "(" &&
                     tokens[at - 1].kind == Token::Kind::Name && tokens[at - 1].text != "__attribute__";
      open += nesting(tokens[at]);
      if (open == 0 && (tokens[at].text == ";" || (is_function && tokens[at].text == "}"))) break;
    }
    return {at, is_function};
  }

  void read_stretch(size_t begin, size_t end) {
    Parser parser(reader_.source.text(), begin, end);
    const Tokens& tokens = parser.tokens();
    for (size_t at = 0; at < tokens.size(); ++at) {
      const size_t first = at;
      if (open_ == 0 && reader_.source.is_included(tokens[at].offset)) {
        while (at + 1 < tokens.size() && reader_.source.is_included(tokens[at + 1].offset)) ++at;
        hoist(tokens[first], tokens[at]);
      } else if (open_ == 0 && tokens[at].kind == Token::Kind::Type) {
        const auto [last, is_function] = end_of_declaration(tokens, at);
        const auto declarators = parser.declaration(at);
        const bool names_type =
            tokens[first].text == "typedef" || tokens[first].text == "enum" || tokens[first].text == "extern";
        if (is_function || names_type) {
          hoist(tokens[first], tokens[last]);
        } else if (declarators) {
          std::string text;
          for (const Declarator& one : *declarators) text += declare(one);
          replace(tokens[first], tokens[last], text);
        }
        for (at = first; at < last; ++at) note_use(tokens, at, declarators.has_value());
      } else {
        open_ += nesting(tokens[at]);
        program_.is_straight &= tokens[at].text != "goto" && tokens[at].text != "return";
        note_use(tokens, at, false);
      }
    }
    program_.is_straight &= open_ == 0 && (tokens.empty() || tokens.back().text == ";" || tokens.back().text == "}");
  }

  void note_use(const Tokens& tokens, size_t at, bool is_declaration) {
    if (tokens[at].kind != Token::Kind::Name) return;
    const std::string_view previous = before(tokens, at), next = after_subscripts(tokens, at);
    const bool whole = at + 1 < tokens.size() && tokens[at + 1].text != "[";
    const auto known = reader_.variables.find(tokens[at].text);
    const bool is_array = known != reader_.variables.end() && !known->second.shape.empty();
    // An array that a statement passes on may be written through a pointer.
    const bool escapes = is_array ? !is_declaration && (whole || previous == "&") : previous == "&" && whole;
    if (escapes || previous == "++" || previous == "--" || (is_update(next) && !(is_declaration && next == "="))) {
      changed_.emplace_back(tokens[at].text);
    }
  }

  std::vector<int64_t> shape_of(const Declarator& one) {
    std::vector<int64_t> shape;
    int64_t bytes = bytes_of(scalar_type(one.type).value_or(Scalar::U8));
    for (const std::optional<Syntax>& extent : one.extents) {
      const bool counted = !extent && one.extents.size() == 1 && one.initializer;
      const auto value = extent    ? evaluate_constant(*extent)
                         : counted ? one.initializer->operands.size()
                                   : std::optional<uint64_t>();
      if (!value || (counted && *value == 0)) return {};
      bytes *= static_cast<int64_t>(std::min<uint64_t>(*value, largest_array + 1));
      if (bytes == 0 || bytes > largest_array) {
        reader_.error("array-size", one.offset,
                      fmt::format("'{}' has an extent of {}", one.name, static_cast<int64_t>(*value)),
                      "an array holds from one element to 1 GiB");
        return {};
      }
      shape.push_back(static_cast<int64_t>(*value));
    }
    return shape;
  }

  /// Returns what stays in the function. Arrays of numbers and plain variables go to file scope, where they start as 0.
  std::string declare(const Declarator& one) {
    Variable variable{one, shape_of(one)};
    const auto element = scalar_type(one.type);
    const bool is_constant = !one.initializer || !find_part(*one.initializer, [](const Syntax& part) {
      return part.form == Syntax::Form::Name;
    });
    variable.is_data = element && one.stars == 0 && !variable.shape.empty() && is_constant;
    std::string type = one.type;
    if (const size_t at = type.find("const"); variable.is_data && at != std::string::npos) type.erase(at, 5);
    std::string text = type + " " + std::string(one.stars, '*') + one.name;
    for (const std::optional<Syntax>& extent : one.extents) text += "[" + (extent ? to_c(*extent) : "") + "]";
    if (!one.extents.empty()) text += " __attribute__((aligned(64)))";
    text += (one.initializer ? " = " + to_c(*one.initializer) : "") + ";";
    const bool repeats = !reader_.variables.emplace(one.name, variable).second;
    if (variable.is_data && !repeats) {
      arrays_.push_back({one.name, *element, variable.shape, Role::Input, false, reader_.source.locate(one.offset)});
      program_.initialized.push_back(one.initializer.has_value());
    }
    if (!variable.is_data && (one.initializer || variable.shape.size() != one.extents.size())) return text;
    program_.file_scope += (variable.is_data ? "" : "static ") + text + "\n";
    return "";
  }

  Reader& reader_;
  HostProgram& program_;
  std::vector<Tensor> arrays_;
  std::vector<std::string> changed_;
  int open_ = 0;
};

/// Where the first use of a name reads it, or null if there is none, or it does something else.
const Token* first_read(const Tokens& tokens, std::string_view name, bool subscripted) {
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at].text != name || before(tokens, at) == "." || before(tokens, at) == "->") continue;
    if (subscripted && (at + 1 == tokens.size() || tokens[at + 1].text != "[")) return nullptr;
    const bool reads = before(tokens, at) != "&" && after_subscripts(tokens, at) != "=" && !in_declaration(tokens, at);
    return reads ? &tokens[at] : nullptr;
  }
  return nullptr;
}

}  // namespace

void read_declarations(Reader& reader, HostProgram& program) { DeclarationReader(reader, program).run(); }

void check_host_reads(Reader& reader, const HostBlock& block, const std::set<std::string>& results) {
  constexpr size_t farthest = 4000;
  const std::string& text = reader.source.text();
  size_t end = std::min(text.size(), block.extent.end + farthest), drain = text.size();
  const std::vector<Marker>& markers = reader.source.markers();
  for (auto next = std::ranges::lower_bound(markers, block.extent.end, {}, &Marker::begin);
       next != markers.end() && next->begin < end; ++next) {
    drain = std::min(drain, next->begin);
    if (next->is("begin")) end = next->begin;
  }
  Tokens tokens = Parser(text, block.extent.end, end).tokens();
  // Only what surely runs after the block counts: not another function, nor the other arm of an `if`.
  int open = 0;
  for (size_t at = 0; at < tokens.size(); ++at) {
    open = std::max(open + nesting(tokens[at]), 0);
    const bool new_function = open == 0 && text[tokens[at].offset - 1] == '\n' && before(tokens, at) == "}" &&
                              text[tokens[at - 1].offset - 1] == '\n' && reader.variables.empty();
    if (new_function || (open == 0 && (tokens[at].text == "else" || tokens[at].text == "case"))) tokens.resize(at);
  }
  for (const std::string& name : results) {
    if (const Token* read = first_read(tokens, name, false)) {
      reader.fault(
          "stale-host-variable", reader.source.locate(read->offset),
          fmt::format("'{}' still has its value from before the block: no register comes back to the host", name),
          "store the value in the block, and read it from memory after drain_dirty_lmm");
    }
  }
  std::erase_if(tokens, [&](const Token& token) { return token.offset > drain; });
  const UnitGraph& graph = block.graph;
  for (int window = 0; window < std::ssize(graph.windows); ++window) {
    const auto stores = [&](const Operation& op) { return op.kind == Kind::Store && op.window == window; };
    const Window& written = graph.windows[window];
    const std::string& array = graph.hosts[written.top].text;
    const Token* read = std::ranges::any_of(graph.operations, stores) ? first_read(tokens, array, true) : nullptr;
    if (!read) continue;
    reader.fault("read-before-drain", reader.source.locate(read->offset),
                 fmt::format("the host reads '{}' while the results of line {} are still in the LMM", array,
                             written.location.line),
                 "put //EMAX5A drain_dirty_lmm before this line");
  }
}

}  // namespace kc::imax
