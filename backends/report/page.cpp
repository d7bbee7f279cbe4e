#include "backends/report/page.h"

#include <string_view>

namespace kc {
namespace {

constexpr std::string_view page =
#include "page.inc"
    ;

}  // namespace

std::string page_around(const std::string& json) {
  constexpr std::string_view placeholder = "{{data}}";
  const size_t at = page.find(placeholder);
  std::string html(page.substr(0, at));
  // In JSON a '<' can stand only inside a string. Escaped, it cannot end the script element or open a comment.
  for (const char c : json) html += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  return html.append(page.substr(at + placeholder.size()));
}

}  // namespace kc
