#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ir/diagnostic.h"

namespace kc::lang {

/// A quick pass over the bytes, before the parser spends time and stack on them. Gives the text with its comments and
/// white space turned into spaces, or nothing if it holds a stray character or is too long, too deep or has too many
/// operations.
[[nodiscard]] std::optional<std::string> screen(std::string_view text, Diagnostics& diagnostics);

}  // namespace kc::lang
