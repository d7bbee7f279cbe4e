#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "frontend/kernel/syntax.h"
#include "ir/diagnostic.h"

namespace kc::lang {

constexpr size_t max_source_bytes = 16 << 20;
constexpr int max_nesting = 256;
constexpr int max_expanded_nesting = 1024;
constexpr int64_t max_operations = 1'000'000;
constexpr int64_t max_array_bytes = int64_t{1} << 40;
constexpr int64_t max_data_bound = int64_t{1} << 32;
constexpr int max_rank = 8;
constexpr size_t max_errors = 100;

/// A quick pass over the bytes, before the parser spends time and stack on them. Gives the text with its comments and
/// white space turned into spaces, or nothing if it holds a stray character or is plainly past a limit.
[[nodiscard]] std::optional<std::string> screen(std::string_view text, Diagnostics& diagnostics);

/// Whether the file keeps to the limits once its functions are expanded. It is counted without expanding them.
[[nodiscard]] bool fits_when_expanded(const syntax::File& file, Diagnostics& diagnostics);

}  // namespace kc::lang
