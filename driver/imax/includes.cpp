#include "driver/imax/includes.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>

#include "driver/system.h"
#include "ir/text.h"

namespace kc::imax {
namespace {

namespace fs = std::filesystem;

bool is_include(std::string_view line) {
  line = trimmed(line);
  return line.starts_with('#') && trimmed(line.substr(1)).starts_with("include");
}

/// Gives each #include that was found beside the file the path that `rename` makes of its absolute one.
std::string with_includes_renamed(const SourceFile& file, const std::function<std::string(const fs::path&)>& rename) {
  const fs::path home = fs::absolute(file.path).parent_path();
  std::string text;
  for (const std::string_view line : lines_of(file.text)) {
    const size_t open = line.find('"'), close = line.find('"', open + 1);
    std::error_code ignored;
    const bool is_quoted = is_include(line) && close != std::string_view::npos;
    const fs::path header = is_quoted ? home / line.substr(open + 1, close - open - 1) : fs::path();
    text += is_quoted && fs::is_regular_file(header, ignored)
                ? fmt::format("{}{}{}", line.substr(0, open + 1), rename(header), line.substr(close))
                : std::string(line);
    text += '\n';
  }
  return text;
}

bool holds_marker(const std::string& path) {
  Sources header;
  return has_marker(header.file(header.add(path, read_file(path))).text);
}

class Inliner {
 public:
  Inliner(const std::vector<Inclusion>& inclusions, Sources& sources)
      : inclusions_(inclusions), sources_(sources), children_(inclusions.size() + 1) {
    std::map<std::string, bool> marked;
    for (int i = static_cast<int>(inclusions.size()) - 1; i >= 0; --i) {
      const auto [entry, added] = marked.try_emplace(inclusions[i].path);
      if (added) entry->second = holds_marker(entry->first);
      if (!entry->second && children_[i + 1].empty()) continue;
      if (inclusions[i].parent < -1) {
        throw Error({"block-marker",
                     {},
                     fmt::format("{} has a marker, which kc cannot reach through -include or a system header",
                                 inclusions[i].path),
                     {},
                     "write #include for it in the file that is compiled"});
      }
      std::vector<int>& siblings = children_[inclusions[i].parent + 1];
      siblings.insert(siblings.begin(), i);
    }
  }

  /// `index` is that of the file's inclusion, or -1.
  std::string text_of(int index, const std::string& path, const std::string& own_text) {
    const std::vector<std::string_view> lines = lines_of(own_text);
    std::string text;
    size_t next = 0;
    const auto copy_until = [&](size_t end) {
      for (; next < end; ++next) text.append(lines[next]) += '\n';
    };
    for (const int child : children_[index + 1]) {
      const Inclusion& included = inclusions_[child];
      // A comment may carry the directive on over more lines.
      const size_t after = std::min<size_t>(included.next_line - 1, lines.size());
      size_t directive = after;
      while (directive > next && !is_include(lines[directive - 1])) --directive;
      if (directive == next) throw Error({"block-marker", {}, "a #line hides where " + included.path + " is included"});
      copy_until(directive - 1);
      next = after;
      const SourceFile& file = sources_.file(sources_.add(included.path, read_file(included.path)));
      text += line_directive(file.path, 1) + text_of(child, file.path, with_includes_renamed(file, &fs::path::native));
      text += "\n" + line_directive(path, included.next_line);
    }
    copy_until(lines.size());
    return text;
  }

  [[nodiscard]] bool has_work() const { return !children_[0].empty(); }

 private:
  const std::vector<Inclusion>& inclusions_;
  Sources& sources_;
  std::vector<std::vector<int>> children_;  ///< Those that lead to a marker; file 0's come first.
};

}  // namespace

std::string with_includes_from(const SourceFile& file, const std::string& folder) {
  return with_includes_renamed(file, [&](const fs::path& header) {
    std::error_code ignored;
    return fs::proximate(header, fs::current_path() / folder, ignored).string();
  });
}

std::string with_blocks_included(const std::vector<Inclusion>& inclusions, Sources& sources) {
  Inliner inliner(inclusions, sources);
  const SourceFile& file = sources.file(0);
  return inliner.has_work() ? inliner.text_of(-1, file.path, file.text) : file.text;
}

}  // namespace kc::imax
