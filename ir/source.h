#pragma once

#include <compare>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace kc {

/// A stretch of one source line. Lines and columns count from 1, columns in bytes; line 0 means "nowhere".
struct Location {
  int file = 0;
  int line = 0;
  int column = 0;
  int length = 0;

  auto operator<=>(const Location&) const = default;
};

struct SourceFile {
  std::string path;
  std::string text;
};

/// The files that locations point into. File 0 is the one that the user named.
class Sources {
 public:
  int add(std::string path, std::string text);
  [[nodiscard]] const SourceFile& file(int index) const { return files_.at(index); }
  [[nodiscard]] int size() const { return static_cast<int>(files_.size()); }
  /// The text of the location's line without its line end; empty if there is no such line.
  [[nodiscard]] std::string_view line(Location location) const;

 private:
  std::deque<SourceFile> files_;
  std::vector<std::vector<size_t>> line_starts_;  ///< For each file.
};

}  // namespace kc
