#include "tests/driver/cell/reports.h"

#include <catch2/catch.hpp>
#include <iterator>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/support/kernels.h"

namespace kc::test {

std::vector<std::string> on_cell(const std::string& options) {
  std::istringstream stream("--target cell " + options);
  return {std::istream_iterator<std::string>(stream), {}};
}

std::string example(const std::string& name) { return read_file("examples/" + name + ".k"); }

std::string cell_report(const std::string& command, const std::string& source, const std::string& options) {
  const ProcessResult result = kc_on(command, source, on_cell(options));
  INFO(result.err);
  REQUIRE(result.status == 0);
  return result.out;
}

nlohmann::json cell_json(const std::string& command, const std::string& source, const std::string& options) {
  return nlohmann::json::parse(cell_report(command, source, options + " --format json"));
}

}  // namespace kc::test
