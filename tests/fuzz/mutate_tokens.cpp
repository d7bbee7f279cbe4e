// Changes of single bytes nearly always end as syntax errors. These exchange like for like, and so reach the checks.
#include <algorithm>
#include <cctype>
#include <random>
#include <string>
#include <vector>

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t capacity);

namespace {

enum class Kind { Value, Operator, Round, Square, Other };

struct Piece {
  Kind kind;
  size_t start;
  size_t length;
};

constexpr std::string_view values[] = {"0",
                                       "1",
                                       "2",
                                       "-1",
                                       "63",
                                       "64",
                                       "255",
                                       "65536",
                                       "2147483648",
                                       "4294967296",
                                       "(1 << 40)",
                                       "9223372036854775807",
                                       "0xFFFFFFFFFFFFFFFF",
                                       "0.5",
                                       "1e308",
                                       "(-9223372036854775807 - 1)"};
constexpr std::string_view operators[] = {"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "<", "<=", "==", "&&"};

Kind kind_of(char c) {
  if (std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.') return Kind::Value;
  return std::string_view("+-*/%&|^<>").find(c) != std::string_view::npos ? Kind::Operator : Kind::Other;
}

/// Words, operators, and brackets with all that they hold.
std::vector<Piece> pieces_of(std::string_view text) {
  std::vector<Piece> pieces;
  std::vector<size_t> open;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '(' || c == '[') open.push_back(at);
    if ((c == ')' || c == ']') && !open.empty()) {
      pieces.push_back({c == ')' ? Kind::Round : Kind::Square, open.back(), at + 1 - open.back()});
      open.pop_back();
    }
    if (kind_of(c) == Kind::Other) continue;
    if (at == 0 || kind_of(text[at - 1]) != kind_of(c)) pieces.push_back({kind_of(c), at, 0});
    ++pieces.back().length;
  }
  return pieces;
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t capacity, unsigned seed) {
  std::mt19937 random(seed);
  const auto one_of = [&](const auto& all) { return all[random() % std::size(all)]; };
  std::string text(data, size);
  std::vector<Piece> pieces = pieces_of(text);
  if (pieces.empty() || random() % 4 == 0) return LLVMFuzzerMutate(data, size, capacity);
  const Piece old = one_of(pieces);
  std::erase_if(pieces, [&](const Piece& other) { return other.kind != old.kind; });
  const Piece donor = one_of(pieces);
  std::string fresh = text.substr(donor.start, donor.length);
  if (old.kind == Kind::Operator) fresh = one_of(operators);
  if (old.kind == Kind::Value && std::isdigit(static_cast<unsigned char>(text[old.start])) != 0) fresh = one_of(values);
  if (old.kind == Kind::Value && random() % 8 == 0) fresh = one_of(values);
  return text.replace(old.start, old.length, fresh).copy(data, capacity);
}
