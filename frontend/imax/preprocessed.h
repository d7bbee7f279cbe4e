#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/diagnostic.h"

namespace kc::imax {

/// The line of the first `//EMAX5A` marker, or 0 if the text has none.
[[nodiscard]] int first_marker(std::string_view text);

/// File 0 as the C preprocessor should get it: each marker is a pragma, so that it outlives the comments.
[[nodiscard]] std::string mark_blocks(const Sources& sources, Diagnostics& diagnostics);

/// A `#line` directive for a line of file 0.
[[nodiscard]] std::string line_directive(const Sources& sources, int line);

struct Marker {
  std::vector<std::string> words;  ///< Those after `//EMAX5A`.
  size_t begin = 0;                ///< Of its line in the preprocessed text.
  size_t end = 0;
  Location location;
};

/// What the preprocessor made of `mark_blocks`.
class Preprocessed {
 public:
  Preprocessed(std::string text, const Sources& sources);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const std::vector<Marker>& markers() const { return markers_; }
  /// The files that were included, but for the system's.
  [[nodiscard]] const std::vector<std::string>& headers() const { return headers_; }
  [[nodiscard]] bool is_included(size_t offset) const { return line_at(offset).included; }
  /// Where the token at this offset stands in file 0; what a macro or an #include gave is put at the line that did it.
  [[nodiscard]] Location locate(size_t offset) const;

 private:
  struct Line {
    size_t offset;
    int number;
    bool included;
  };
  [[nodiscard]] const Line& line_at(size_t offset) const;

  std::string text_;
  std::vector<std::string_view> source_lines_;
  std::vector<Line> lines_;
  std::vector<Marker> markers_;
  std::vector<std::string> headers_;
};

}  // namespace kc::imax
