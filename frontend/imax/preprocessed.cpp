#include "frontend/imax/preprocessed.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <iomanip>
#include <sstream>

#include "ir/imax/opcodes.h"

namespace kc::imax {
namespace {

constexpr std::string_view marker = "//EMAX5A";
constexpr std::string_view pragma = "#pragma EMAX5A";

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(text.find('\n', at), text.size());
    lines.push_back(text.substr(at, end - at));
    at = end + 1;
  }
  return lines;
}

std::string_view without_bom(std::string_view text) { return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0); }
std::string_view trimmed(std::string_view line) {
  return line.substr(std::min(line.find_first_not_of(" \t"), line.size()));
}
bool in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }

/// Where a token stands in a line, not counting longer words that contain it.
std::vector<size_t> occurrences(std::string_view line, std::string_view token) {
  std::vector<size_t> found;
  for (size_t at = line.find(token); at != std::string_view::npos; at = line.find(token, at + token.size())) {
    const size_t end = at + token.size();
    if (!in_word(token[0]) || ((at == 0 || !in_word(line[at - 1])) && (end == line.size() || !in_word(line[end])))) {
      found.push_back(at);
    }
  }
  return found;
}

}  // namespace

int first_marker(std::string_view text) {
  if (text.find(marker) == std::string_view::npos) return 0;
  const std::vector<std::string_view> lines = lines_of(without_bom(text));
  const auto found =
      std::ranges::find_if(lines, [](std::string_view line) { return trimmed(line).starts_with(marker); });
  return found == lines.end() ? 0 : static_cast<int>(found - lines.begin()) + 1;
}

std::string line_directive(const Sources& sources, int line) {
  std::string name;
  for (const char c : sources.file(0).path) name += c == '\n' ? "\\n" : std::string(c == '"' || c == '\\', '\\') + c;
  return fmt::format("# {} \"{}\"\n", line, name);
}

std::string mark_blocks(const Sources& sources, Diagnostics& diagnostics) {
  std::string text = line_directive(sources, 1);
  int number = 0;
  for (const std::string_view line : lines_of(without_bom(sources.file(0).text))) {
    const std::string_view start = trimmed(line);
    const Location location{0, ++number, static_cast<int>(line.size() - start.size()) + 1, 2};
    if (start.starts_with(marker) || start.starts_with("//EMAX5T")) {
      text.append(pragma)
          .append(start[marker.size() - 1] == 'T' ? " transaction " : " ")
          .append(start.substr(marker.size()));
    } else {
      text += line;
    }
    text += '\n';
    if (start.starts_with("// ") && trimmed(start.substr(2)).starts_with("EMAX5A begin")) {
      diagnostics.add({"block-marker",
                       location,
                       "this is a comment and not a marker, so the block stays plain C",
                       {},
                       "write //EMAX5A without a space",
                       Severity::Warning});
    }
  }
  // The preprocessor turns names into the numbers of whichever header the program includes.
  text += "\n\n" + line_directive(sources, 1);
  for (const std::string_view name : {"OP_FML", "OP_ADD"}) {
    text += fmt::format("#if defined({0}) && {0} != {1}\n#error \"{0} has the number of an older emax6.h\"\n#endif\n",
                        name, *find_opcode(Family::First, name));
  }
  return text;
}

Preprocessed::Preprocessed(std::string text, const Sources& sources)
    : text_(std::move(text)), source_lines_(lines_of(sources.file(0).text)) {
  int number = 1, depth = 0;
  for (const std::string_view line : lines_of(text_)) {
    const auto offset = static_cast<size_t>(line.data() - text_.data());
    if (line.starts_with("# ") && line.size() > 2 && std::isdigit(line[2])) {
      // `# LINE "FILE" FLAGS`: flag 1 enters a file, 2 returns to one, and 3 marks the system's.
      const std::string_view flags = line.substr(line.rfind('"') + 1);
      depth += flags.starts_with(" 1") ? 1 : flags.starts_with(" 2") ? -1 : 0;
      if (depth == 0) number = std::atoi(line.data() + 2);
      if (flags == " 1") {
        std::istringstream(std::string(line.substr(line.find('"')))) >> std::quoted(headers_.emplace_back());
        if (headers_.back().starts_with('<')) headers_.pop_back();
      }
      continue;
    }
    if (depth == 0 || lines_.empty() || !lines_.back().included) lines_.push_back({offset, number, depth > 0});
    if (depth > 0) continue;
    if (trimmed(line).starts_with(pragma)) {
      const std::string_view written = number <= std::ssize(source_lines_) ? source_lines_[number - 1] : "";
      const auto column = static_cast<int>(written.size() - trimmed(written).size()) + 1;
      Marker& found =
          markers_.emplace_back(Marker{{}, offset, offset + line.size(), {0, number, column, marker.size()}});
      std::istringstream words{std::string(trimmed(line).substr(pragma.size()))};
      for (std::string word; words >> word;) found.words.push_back(word);
    }
    ++number;
  }
  if (lines_.empty() || lines_[0].offset > 0) lines_.insert(lines_.begin(), {0, 1, true});
}

const Preprocessed::Line& Preprocessed::line_at(size_t offset) const {
  return *std::prev(std::ranges::upper_bound(lines_, offset, {}, &Line::offset));
}

Location Preprocessed::locate(size_t offset) const {
  const Line& line = line_at(offset);
  if (line.number < 1 || line.number > std::ssize(source_lines_)) return {0, line.number, 1, 1};
  const std::string_view written = source_lines_[line.number - 1];
  size_t length = 1;
  while (in_word(text_[offset]) && in_word(text_[offset + length])) ++length;
  const std::string_view token = std::string_view(text_).substr(offset, length);
  const std::vector<size_t> places = line.included ? std::vector<size_t>() : occurrences(written, token);
  if (places.empty()) {
    const std::string_view start = trimmed(written);
    const auto word = std::ranges::find_if_not(start, in_word) - start.begin();
    return {0, line.number, static_cast<int>(written.size() - start.size()) + 1, static_cast<int>(word)};
  }
  const size_t before = occurrences(std::string_view(text_).substr(line.offset, offset - line.offset), token).size();
  return {0, line.number, static_cast<int>(places[std::min(before, places.size() - 1)]) + 1, static_cast<int>(length)};
}

}  // namespace kc::imax
