#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace kc {

/// Where a command prints.
struct Console {
  std::FILE* out = stdout;
  std::FILE* err = stderr;

  void print(std::string_view text) const { std::fwrite(text.data(), 1, text.size(), out); }
  /// Throws an Error if the text cannot be written, as on a full disk.
  void print_whole(std::string_view text) const;
  void complain(std::string_view text) const { std::fwrite(text.data(), 1, text.size(), err); }
  void note(const std::string& text) const { complain("kc: note: " + text + "\n"); }

  [[nodiscard]] bool shows_progress() const;
  [[nodiscard]] bool has_colour() const;
};

}  // namespace kc
