#include "ir/source.h"

namespace kc {

int Sources::add(std::string path, std::string text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  // A carriage return by itself ends a line too, as it does for a C compiler.
  for (size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
  std::vector<size_t>& starts = line_starts_.emplace_back(1, 0);
  for (size_t at = text.find('\n'); at != std::string::npos; at = text.find('\n', at + 1)) starts.push_back(at + 1);
  files_.push_back({std::move(path), std::move(text)});
  return size() - 1;
}

std::string_view Sources::line(Location location) const {
  if (location.line < 1 || location.file >= size() || location.line > line_starts_[location.file].size()) return {};
  std::string_view rest = file(location.file).text;
  rest.remove_prefix(line_starts_[location.file][location.line - 1]);
  rest = rest.substr(0, rest.find('\n'));
  if (rest.ends_with('\r')) rest.remove_suffix(1);
  return rest;
}

}  // namespace kc
