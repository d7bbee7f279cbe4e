#pragma once

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

namespace kc {

/// Where a command prints.
struct Console {
  std::FILE* out = stdout;
  std::FILE* err = stderr;

  void print(std::string_view text) const { std::fwrite(text.data(), 1, text.size(), out); }
  void complain(std::string_view text) const { std::fwrite(text.data(), 1, text.size(), err); }
  void note(const std::string& text) const { complain("kc: note: " + text + "\n"); }

  [[nodiscard]] bool shows_progress() const { return isatty(fileno(err)) != 0; }
  [[nodiscard]] bool has_colour() const {
    const char* refusal = std::getenv("NO_COLOR");
    return isatty(fileno(out)) != 0 && (!refusal || !*refusal);
  }
};

}  // namespace kc
