#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

// What the tests of the Cell target and of its SPU code share. Options are written as on a command line.
namespace kc::test {

/// The options as words, after `--target cell`.
[[nodiscard]] std::vector<std::string> on_cell(const std::string& options);
[[nodiscard]] std::string example(const std::string& name);

/// What a command prints for a kernel. It must succeed.
[[nodiscard]] std::string cell_report(const std::string& command, const std::string& source,
                                      const std::string& options);
[[nodiscard]] nlohmann::json cell_json(const std::string& command, const std::string& source,
                                       const std::string& options);

}  // namespace kc::test
