#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/support/kernels.h"
#include "tests/support/random_kernel.h"

namespace kc::spu {
namespace {

std::vector<std::string> on_cell(const std::string& options) {
  std::istringstream stream("--target cell " + options);
  return {std::istream_iterator<std::string>(stream), {}};
}

std::string example(const std::string& name) { return read_file("examples/" + name + ".k"); }

nlohmann::json report(const std::string& command, const std::string& source, const std::string& options) {
  const ProcessResult result = test::kc_on(command, source, on_cell("--format json " + options));
  INFO(result.err);
  REQUIRE(result.status == 0);
  return nlohmann::json::parse(result.out);
}

TEST_CASE("The examples are right on the simulator, and take the cycles that the report says", "[spu]") {
  const auto [name, options] = GENERATE(table<std::string, std::string>({
      {"blur", "-D H=67 -D W=131 --spes 3"},
      {"butterflies", "-D N=256 --spes 2"},
      {"convolve", "-D B=5 -D N=120"},
      {"edges", "-D H=97 -D W=333"},
      {"fft", "-D N=64"},
      {"fft", "-D N=4096 --spes 8"},
      {"fft_batch", "-D B=7 -D N=97"},
      {"gamma", "-D H=31 -D W=45"},
      {"integral", "-D H=77 -D W=129"},
      {"jacobi", "-D H=65 -D W=50 -D STEPS=5"},
      {"matrix_add", "-D H=1 -D W=1"},
      {"sgemm", "-D M=67 -D N=130 -D K=301 --spes 5"},
      {"tone", "-D H=50 -D W=33 --spes 1"},
  }));
  INFO(name << " " << options);
  const double executed = report("run", example(name), options + " --engine spu --check")["cycles"];
  CHECK(report("compile", example(name), options)["cycles"].get<double>() == Approx(executed).epsilon(0.02));
}

TEST_CASE("Kernels that strain the schedule are right on the simulator", "[spu]") {
  const std::string name =
      GENERATE("distant", "histogram", "lookup", "loops", "reductions", "scans", "triangle", "volume");
  INFO(name);
  CHECK(test::disagreement(read_file("tests/driver/cell/kernels/" + name + ".k"), on_cell("--engine spu")) == "");
}

TEST_CASE("Random kernels are right on the simulator", "[spu][random]") {
  for (const uint64_t seed : test::random_kernel_seeds(16)) {
    const std::string source = test::random_kernel(seed, {.non_finite = false});
    INFO("seed " << seed << "\n" << source);
    CHECK(test::disagreement(source, on_cell(fmt::format("--engine spu --spes {}", seed % 8 + 1))) == "");
  }
}

}  // namespace
}  // namespace kc::spu
