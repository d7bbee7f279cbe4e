#include "ir/source.h"

namespace kc {

int Sources::add(std::string path, std::string text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  // A carriage return by itself ends a line too, as it does for a C compiler.
  for (size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
  files_.push_back({std::move(path), std::move(text)});
  return size() - 1;
}

std::string_view Sources::line(Location location) const {
  if (location.line < 1 || location.file >= size()) return {};
  std::string_view rest = file(location.file).text;
  for (int line = 1; line < location.line; ++line) {
    const size_t end = rest.find('\n');
    if (end == std::string_view::npos) return {};
    rest.remove_prefix(end + 1);
  }
  rest = rest.substr(0, rest.find('\n'));
  if (rest.ends_with('\r')) rest.remove_suffix(1);
  return rest;
}

}  // namespace kc
