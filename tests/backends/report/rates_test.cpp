#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "tests/support/kernels.h"

namespace kc {
namespace {

using Catch::Contains;

/// Each sum may be 4,096 terms long, though all of them together are no longer.
const std::string rows = R"(const N = 256; kernel rows(first: u32[N + 1], v: f32[16 * N]) -> (y: f32[N]) {
  y[r] = sum[first[r] <= k < min(first[r + 1], 16 * N)](v[k]);
})";

nlohmann::json json_of(const std::string& source, const std::string& target) {
  return nlohmann::json::parse(test::kc_on("compile", source, {"--target", target, "--format", "json"}).out);
}

}  // namespace

TEST_CASE("No rate is given where data decides the work", "[report]") {
  CHECK_THAT(test::kc_on("compile", rows, {"--target", "cell"}).out,
             Contains("a guess, which gives no rates") && !Contains("FLOPS") && !Contains("op/s") && !Contains("B/s"));
  CHECK_THAT(test::kc_on("run", rows, {"--target", "cell", "--engine", "spu", "--in", "first=0"}).out,
             Contains("B/s of arguments") && !Contains("FLOPS") && !Contains("op/s"));
  CHECK(!json_of(rows, "cell").contains("roofline"));

  CHECK_THAT(test::kc_on("bench", rows, {"--in", "first=0"}).out, Contains("There is no rate") &&
                                                                      Contains("An unknown number of operations") &&
                                                                      !Contains("/s") && !Contains("%"));
  CHECK(json_of(rows, "cpu")["operations"].is_null());
}

TEST_CASE("A loop that stops, or an if, has no count until a run gives one", "[report]") {
  const std::string source = GENERATE(
      "kernel k(x: f32[256]) -> (y: f32[256]) { var v = x; for n < 1000 while v[0] < 9 { v = v * 2 + 1; } y = v; }",
      "kernel k(x: f32[256]) -> (y: f32[256]) { var v = x; if x[0] < 9 { v = v * 2 + 1; } y = v; }");
  CHECK(json_of(source, "cpu")["operations"].is_null());
  for (const std::string target : {"cell", "imax"}) {
    CHECK_THAT(test::kc_on("compile", source, {"--target", target}).out,
               Contains("a guess") && !Contains("of the limit"));
    CHECK(!json_of(source, target).contains("share_of_limit"));
  }
  CHECK_THAT(test::kc_on("run", source, {"--target", "imax"}).out, !Contains("a guess") && Contains("longest phase"));
}

TEST_CASE("Triangles are counted as triangles", "[report]") {
  CHECK(json_of("kernel k(x: f32[99]) -> (y: f32[99]) { y[i] = sum[k < i + 1](x[k] * x[i]); }", "cpu")["operations"] ==
        99 * 100 / 2 + 98 * 99 / 2);
  const std::string elimination = R"(const N = 600; kernel k(inout a: f32[N, N]) {
    for k < N { a[k + 1 <= i < N, k + 1 <= j < N] = a[i, j] - a[i, k] * a[k, j]; }
  })";
  CHECK(json_of(elimination, "cpu")["operations"].get<double>() == Approx(2.0 * 599 * 600 * 1199 / 6).epsilon(0.005));
}

TEST_CASE("A kernel is held to the machine's limit, and not to its own code", "[report]") {
  // Each step waits for the one before, so one lane of one SPE is busy now and then.
  const std::string chain = R"(kernel k(x: f32[4096]) -> (y: f32[4096]) {
    y = scan[i < 4096](s = f32(0); s * s * 0.1 + x[i]);
  })";
  const nlohmann::json slow = json_of(chain, "cell");
  CHECK(slow["bound"] == "compute");
  CHECK(slow["share_of_limit"] < 0.2);
  CHECK_THAT(test::kc_on("compile", chain, {"--target", "cell"}).out, Contains("The largest loss"));
  CHECK_THAT(test::kc({"compile", "examples/matrix_add.k"}).out, Contains("likely set by memory"));
  CHECK_THAT(test::kc({"compile", "examples/sgemm.k"}).out, Contains("likely set by arithmetic"));
}

TEST_CASE("Code that saves work is not beyond the limit", "[report]") {
  const std::string source =
      GENERATE("kernel k(a: f32[94, 94]) -> (y: f32[64, 64]) { y[i, j] = sum[u < 31, v < 31](a[i + u, j + v]); }",
               "kernel k(a: f32[512, 512]) -> (y: f32[8, 8]) { y[i, j] = a[i, j]; }");
  const auto report = nlohmann::json::parse(test::kc_on("bench", source, {"--format", "json"}).out);
  const nlohmann::json& roofline = report["roofline"];
  const double seconds = report["seconds"].get<double>() * (1 + 1e-9);
  CHECK(roofline["operations"].get<double>() / seconds <= roofline["peak_operations_per_second"].get<double>());
  CHECK(roofline["bytes"].get<double>() / seconds <= roofline["peak_bytes_per_second"].get<double>());
}

TEST_CASE("The loop nest gives run-time bounds in the kernel's own words", "[report]") {
  const std::string source = "const N = 1000000; kernel k(x: f32[N]) -> (y: f32[N]) { y = x * x; }";
  CHECK_THAT(test::kc_on("compile", source, {"--dynamic", "N", "--cpu", "haswell"}).out,
             Contains("1.00 MFLOP") && Contains(": about 17857 steps") && !Contains("< steps"));
}

TEST_CASE("A window that moves counts its own terms", "[report]") {
  const std::string source = "kernel k(x: f32[1099]) -> (y: f32[1000]) { y[i] = sum[i <= k < i + 100](x[k] * x[i]); }";
  CHECK(json_of(source, "cpu")["operations"] == 1000 * (100 + 99));
}

}  // namespace kc
