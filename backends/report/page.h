#pragma once

#include <string>

namespace kc {

/// The HTML, style and script of page/, which draw this JSON.
[[nodiscard]] std::string page_around(const std::string& json);

}  // namespace kc
