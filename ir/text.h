#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// Lists, counts and lines, for messages, listings and generated code.
namespace kc {

/// The text of each item, with the separator between them.
template <class Items, class TextOf = std::identity>
[[nodiscard]] std::string join(const Items& items, std::string_view separator, TextOf text_of = {}) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text.append(before).append(std::invoke(text_of, item));
    before = separator;
  }
  return text;
}

/// "1 row", "2 rows". Give `many` where it is not `one` with an s.
[[nodiscard]] std::string counted(int64_t count, std::string_view one, std::string_view many = {});

/// The lines of a text, without their line feeds. They point into it.
[[nodiscard]] std::vector<std::string_view> lines_of(std::string_view text);

}  // namespace kc
