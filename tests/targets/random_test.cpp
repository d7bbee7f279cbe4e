#include <catch2/catch.hpp>
#include <cstdlib>

#include "tests/support/random_kernel.h"
#include "tests/support/survey.h"

namespace kc::test {
namespace {

constexpr uint64_t quick_seeds = 32;
constexpr int least_on_each_engine = 3;

/// The seeds take turns at what every target has, at what all but IMAX have, and at infinities and NaN.
KernelFeatures features_for(uint64_t seed) {
  KernelFeatures features{.non_finite = seed % 4 == 3, .most_elements = seed % 7 == 6 ? 40'000 : 6000};
  if (seed % 17 == 16) features.most_elements = 300'000;
  if (seed % 4 != 0) return features;
  return {.types = {"bool", "u8", "u16", "u32", "i8", "i16", "i32", "f32", "c64"},
          .math = false,
          .non_finite = seed % 16 == 0,
          .division = false,
          .most_elements = seed % 7 == 6 ? 20'000 : 1500};
}

void check_seed(Survey& survey, uint64_t seed) {
  const KernelFeatures features = features_for(seed);
  const auto suits = [&](const Engine& engine) {
    // IMAX refuses most kernels that use what it lacks, but some of it runs on its host.
    if (engine.is_imax()) return !features.math || (seed % 8 == 1 && features.most_elements <= 6000);
    return engine.floats != Floats::Spu || !features.non_finite;
  };
  const Case one{.source = random_kernel(seed, features), .suits = suits};
  INFO("seed " << seed << "\n" << one.source);
  CHECK(survey.run(one, seed) == "");
}

TEST_CASE("Random kernels are right on every engine", "[targets][random]") {
  // A few seeds that are asked for by number need not suit every engine.
  const bool is_sample = std::getenv("KC_SEEDS") == nullptr || std::getenv("KC_MINUTES") != nullptr;
  Survey survey(is_quick_run() ? 50 : 100, is_sample ? least_on_each_engine : 0);
  for_each_seed(quick_seeds, [&](uint64_t seed) { check_seed(survey, seed); });
  survey.report();
  CHECK(survey.passed() >= (is_quick_run() ? 2 * quick_seeds : 1));
  if (is_sample) CHECK(survey.shortfalls() == "");
}

TEST_CASE("An engine that refuses kernels or is excused for them does not pass", "[targets]") {
  const auto shortfalls = [](const std::string& engine, const std::string& body) {
    Survey survey(Survey::every_engine);
    const Case one{.source = "kernel k(x: f32[4, 999]) -> (y: f32[4]) {" + body + "}",
                   .suits = [&](const Engine& other) { return other.name == engine; }};
    for (uint64_t seed = 0; seed < 3; ++seed) CHECK(survey.run(one, seed) == "");
    return survey.shortfalls();
  };
  if (!is_quick_run()) return;
  CHECK(shortfalls("imax", "y[i] = sum[k < 999](x[i, k]);") == "");
  CHECK_THAT(shortfalls("imax", "y[i] = f32(sum[k < 999](f64(x[i, k])));"), Catch::Contains("3 were refused"));
  CHECK_THAT(shortfalls("cpu", "y[i] = sum[k < 999](x[i, k]) - sum[k < 999](x[i, 998 - k]);"),
             Catch::Contains("3 were excused"));
  CHECK_THAT(Survey(100, 1).shortfalls(), Catch::Contains("cpu: 0 passed"));
}

}  // namespace
}  // namespace kc::test
