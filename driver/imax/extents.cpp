#include "driver/imax/extents.h"

#include <algorithm>
#include <cctype>

namespace kc::imax {
namespace {

/// Names, numbers and single marks. The preprocessor cannot be asked, since what it does depends on the answer.
std::vector<std::string_view> words_of(std::string_view text) {
  const auto in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::vector<std::string_view> words;
  while (!text.empty()) {
    const size_t length = std::max<size_t>(std::ranges::find_if_not(text, in_name) - text.begin(), 1);
    if (std::isspace(static_cast<unsigned char>(text[0])) == 0) words.push_back(text.substr(0, length));
    text.remove_prefix(length);
  }
  return words;
}

}  // namespace

void define_extents(const std::string& source, const std::string& array, const InputData& data, Request& request) {
  const std::vector<std::string_view> words = words_of(source);
  const auto find = [&](std::initializer_list<std::string_view> phrase) {
    return std::ranges::search(words, phrase).begin();
  };
  std::vector<std::string_view> macros;
  auto word = find({array, "["});
  for (; words.end() - word > 3 && word[1] == "[" && word[3] == "]"; word += 3) macros.push_back(word[2]);
  // A raw file has no shape of its own, and a flat array may hold a picture.
  const auto extents = macros.size() > 1 ? data.extents({.rank = static_cast<int>(macros.size())}) : std::nullopt;
  for (size_t d = 0; extents && d < macros.size(); ++d) {
    const bool given =
        std::ranges::any_of(request.defines, [&](const auto& define) { return define.name == macros[d]; });
    if (!given && find({"#", "ifndef", macros[d]}) != words.end()) {
      request.defines.push_back({std::string(macros[d]), std::to_string((*extents)[d])});
    }
  }
}

}  // namespace kc::imax
