#include "driver/imax/machine_marker.h"

#include <fmt/core.h>

#include "driver/imax/blocks.h"

namespace kc::imax {

Options with_marked_machine(Options options, const Request& request, const std::vector<Marker>& markers) {
  const std::vector<TargetOption> known = target_options();
  Request marked;
  for (const Marker& marker : markers) {
    for (size_t i = 1; marker.is("machine") && i < marker.words.size(); ++i) {
      const std::string& word = marker.words[i];
      const std::string name = word.substr(0, word.find('=')), value = word.substr(word.find('=') + 1);
      const size_t colon = value.find(':');
      if (name == "allow" && colon != std::string::npos && colon + 1 < value.size() &&
          std::ranges::count(allowable_codes, value.substr(0, colon)) > 0) {
        options.allowed.push_back(value);
        continue;
      }
      if ((name != "arch" && name != "rows" && name != "lmm-kb") ||
          std::ranges::count(std::ranges::find(known, name, &TargetOption::name)->choices, value) == 0) {
        throw Error({"block-marker",
                     marker.location,
                     fmt::format("'{}' describes no machine", word),
                     {},
                     "write arch=, rows=, lmm-kb= and allow=CODE:BLOCK, with the values of those options"});
      }
      if (request.has(name) && name != "arch") continue;
      const std::string earlier = request.text(name).value_or(marked.text(name).value_or(value));
      if (earlier != value) {
        throw Error({"block-marker",
                     marker.location,
                     fmt::format("this code is for --{} {}, but {} asks for {}", name, value,
                                 request.has(name) ? "the command line" : "an earlier marker", earlier),
                     {},
                     "generate it again for that machine, or compile it apart"});
      }
      marked.options[name] = {value};
    }
  }
  return options_of(marked, std::move(options));
}

}  // namespace kc::imax
