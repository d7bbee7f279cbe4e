#include "ir/diagnostic.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace kc {
namespace {

constexpr size_t quoted_width = 160;

std::string quote(std::string_view line, Location location) {
  size_t column = std::min<size_t>(std::max(location.column, 1) - 1, line.size());
  if (column > quoted_width - 20) {
    line.remove_prefix(column - quoted_width / 2);
    column = quoted_width / 2;
  }
  std::string shown(line.substr(0, quoted_width));
  // A terminal would obey a control character.
  std::ranges::replace_if(shown, [](unsigned char c) { return std::iscntrl(c) != 0 && c != '\t'; }, '?');
  // Tabs are kept, so that the marks line up however wide the terminal draws them.
  std::string margin = shown.substr(0, column);
  std::ranges::replace_if(margin, [](char c) { return c != '\t'; }, ' ');
  const size_t marks = std::max<size_t>(std::min<size_t>(location.length, shown.size() - column), 1);
  return fmt::format("{:>5} | {}\n      | {}{}\n", location.line, shown, margin, std::string(marks, '^'));
}

}  // namespace

bool Diagnostics::has_errors() const {
  return std::ranges::any_of(all_, [](const Diagnostic& one) { return one.severity == Severity::Error; });
}

std::string render(const Diagnostic& diagnostic, const Sources& sources) {
  const Location at = diagnostic.location;
  const bool placed = at.line > 0 && at.file < sources.size();
  std::string text =
      placed ? fmt::format("{}:{}:{}", sources.file(at.file).path, at.line, std::max(at.column, 1)) : "kc";
  text += fmt::format(": {}[{}]: {}\n", diagnostic.severity == Severity::Error ? "error" : "warning", diagnostic.code,
                      diagnostic.message);
  if (placed) text += quote(sources.line(at), at);
  for (const std::string& note : diagnostic.notes) text += fmt::format("  note: {}\n", note);
  if (!diagnostic.help.empty()) text += fmt::format("  help: {}\n", diagnostic.help);
  return text;
}

}  // namespace kc
