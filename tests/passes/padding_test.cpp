#include <catch2/catch.hpp>

#include "tests/support/kernels.h"
#include "tests/support/sized_kernel.h"

namespace kc::test {
namespace {

std::string plan_of(const std::string& source) { return kc_on("compile", source, {"--cpu", "haswell"}).out; }

TEST_CASE("A layer of fixed size pads its picture, and a lone filter does not", "[passes]") {
  const std::string type = GENERATE("f32", "i32");
  const auto layer = [&](const std::string& filters) {
    return "kernel k(x: " + type + "[4, 9, 14], w: " + type + "[" + filters + ", 4, 3, 3]) -> (y: " + type + "[" +
           filters + R"(, 9, 7]) {
      y[f, r, s] = sum[c < 4, u < 3, v < 3](w[f, c, u, v] * (r + u > 0 ? x[c, min(r + u - 1, 8), max(2 * s + v - 1, 0)] : 1));
    })";
  };
  CHECK_THAT(plan_of(layer("40")), Catch::Contains("y.padded"));
  CHECK_THAT(plan_of(layer("1")), !Catch::Contains("y.padded"));
  CHECK(SizedKernel(layer("40"), {}).disagreement({}) == "");
}

TEST_CASE("Sums that are read as one long axis keep a loop of their own", "[passes]") {
  const std::string source = R"(kernel k(a: f32[17, 40], b: f32[40, 17]) -> (best: i64) {
    let c[i < 17, j < 17] = sum[k < 40](a[i, k] * b[k, j]);
    best = argmin[d < 17 * 17](c[d / 17, d % 17]);
  })";
  CHECK_THAT(plan_of(source), Catch::Contains("'c': 8 lanes along j"));
  CHECK(SizedKernel(source, {}).disagreement({}) == "");
}

}  // namespace
}  // namespace kc::test
