#include <catch2/catch.hpp>

#include "frontend/kernel/build_kernel.h"
#include "ir/verify.h"
#include "tests/support/random_kernel.h"
#include "tests/support/survey.h"

namespace kc::test {
namespace {

TEST_CASE("Random algorithms are well typed, and their graphs sound", "[language][random]") {
  for (const uint64_t seed : random_kernel_seeds(150)) {
    const std::string source = random_algorithm(seed);
    INFO("seed " << seed << "\n" << source);
    CHECK_NOTHROW([&] { CHECK(verify(build_kernel(source)) == std::vector<std::string>()); }());
  }
}

TEST_CASE("Random algorithms are right on every engine", "[targets][random]") {
  Survey survey(is_quick_run() ? 50 : 100);
  for_each_seed(16, [&](uint64_t seed) {
    // Every second seed keeps to what IMAX has.
    KernelFeatures features{.math = false, .non_finite = false, .division = seed % 2 == 1, .most_elements = 3000};
    if (!features.division) features.types = {"bool", "u8", "u16", "u32", "i8", "i16", "i32", "f32"};
    const Case one{.source = random_algorithm(seed, features),
                   .suits = [&](const Engine& engine) { return !engine.is_imax() || !features.division; }};
    INFO("seed " << seed << "\n" << one.source);
    CHECK(survey.run(one, seed) == "");
  });
  survey.report();
  CHECK(survey.passed() >= (is_quick_run() ? 16 : 1));
}

}  // namespace
}  // namespace kc::test
