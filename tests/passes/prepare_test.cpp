// The shared rewrites of the graph, at sizes where they change their method.
#include "passes/prepare.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "driver/kernel.h"
#include "frontend/kernel/build_kernel.h"
#include "tests/support/kernels.h"

using namespace kc;

TEST_CASE("Any number of producers fuse into one consumer", "[passes]") {
  std::string lets;
  std::string sum = "0";
  for (int i = 0; i < 150; ++i) {
    lets += fmt::format("let at{0}[i < 64] = (x[i] + {0}) & 63; let a{0} = x * {0};\n", i);
    sum += fmt::format(" + a{0}[at{0}[i]]", i);
  }
  const std::string source = fmt::format("kernel k(x: i32[64]) -> (y: i32[64]) {{ {} y[i] = {}; }}", lets, sum);
  Remarks remarks;
  CHECK(fuse(specialize(build_kernel(source)), remarks).steps.size() == 1);
  CHECK(test::disagreement(source) == "");
}

TEST_CASE("Transforms too long for whole tables answer an impulse", "[passes][fft]") {
  constexpr const char* source = R"(
    const N = 1;
    const AT = 1234567;
    kernel impulse(a: f32) -> (worst: f64) {
      let x[n < N] = c64(n == AT ? a : 0, 0);
      let y = fft(x);
      worst = max[k < N](abs(c128(y[k]) - f64(a) * cis(-2 * pi * f64(k * AT % N) / N)));
    })";
  const std::string length = GENERATE("8388617", "1 << 26");
  const float height = 1;
  double worst = 1;
  Kernel(source, {.constants = {{"N", length}}})(&height, &worst);
  CHECK(worst < 2e-6);
}

TEST_CASE("A transform is refused with the figure if its tables or arguments cannot fit", "[passes][fft]") {
  const std::string source = "const N = 1; kernel k(x: c64[N]) -> (y: c64[N]) { y = fft(x); }";
  CHECK_THAT(test::kc_on("compile", source, {"-D", "N=1000000007", "--target", "imax"}).err,
             Catch::Contains("test.k:1:") && Catch::Contains("a table of 7629 MiB"));
  CHECK_THAT(test::kc_on("run", source, {"-D", "N=1 << 37"}).err, Catch::Contains("needs 2.00 TiB"));
}
