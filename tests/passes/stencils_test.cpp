// How stencils, gathers and ragged rows are arranged for a processor with AVX2.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <string>

#include "tests/support/kernels.h"
#include "tests/support/sized_kernel.h"

namespace kc::test {
namespace {

std::string source_of(const std::string& kernel) {
  return "const H = 75; const W = 301;\n"
         "fn row(y: i64) -> i64 = clamp(y, 0, H - 1);\n"
         "fn column(x: i64) -> i64 = clamp(x, 0, W - 1);\n"
         "kernel k" +
         kernel;
}

std::string code_after(const char* pass, const std::string& kernel) {
  return kc_on("compile", source_of(kernel), {"--cpu", "x86-64-v3", "--dump-after", pass}).out;
}

void check_values(const std::string& kernel) {
  INFO(kernel);
  CHECK(disagreement(source_of(kernel)) == "");
  CHECK(disagreement(source_of(kernel), {"--cpu", narrower_processor()}) == "");
  const SizedKernel sized(source_of(kernel), {.dynamic = {"H", "W"}});
  for (const int64_t size : {1, 3, 6, 37}) CHECK(sized.disagreement({{"H", size}, {"W", 2 * size + 1}}) == "");
}

TEST_CASE("A pipeline takes several rows in a step where they share loads", "[passes][stencils]") {
  const auto blur = [](int gap) {
    return fmt::format(R"((a: f32[H, W], t: f32[9]) -> (y: f32[H, W]) {{
      let across[r < H, c < W] = sum[p < 9](t[p] * a[r, column(c + p - 4)]);
      y[r, c] = sum[p < 3](t[p] * across[row(r + {} * (p - 1)), c]); }})",
                       gap);
  };
  for (const int gap : {1, 3, 4}) {
    CHECK((code_after("schedule", blur(gap)).find("<= step <") != std::string::npos) == (gap < 4));
    check_values(blur(gap));
  }
}

TEST_CASE("A filter with more weights than registers is summed by columns", "[passes][stencils]") {
  const auto filter = [](int size) {
    return fmt::format(R"((a: f32[H, W], t: f32[{0}, {0}]) -> (y: f32[H, W]) {{
      y[r, c] = sum[u < {0}, v < {0}](t[u, v] * a[row(r + u - 1), column(c + v - 1)]); }})",
                       size);
  };
  for (const int size : {3, 5, 9}) {
    const std::string code = code_after("share-terms", filter(size));
    CHECK_THAT(code, Catch::Contains(size == 5 ? "y[r, c] = sum[0 <= v <" : "y[r, c] = sum[0 <= u <"));
    check_values(filter(size));
  }
}

TEST_CASE("Weights that move with the point keep the loop that they share with their sum", "[passes][stencils]") {
  const std::string code = code_after("share-terms", R"((a: f32[H + 4, W + 4]) -> (y: f32[H, W]) {
    y[r, c] = sum[u < 5, v < 5](exp(a[r + u, c + v] - a[r, c]) * a[r + u, c + v]); })");
  CHECK_THAT(code, Catch::Contains("y[r, c] = sum[0 <= u <"));
}

TEST_CASE("A filter of many weights keeps its loop where registers are few", "[passes][stencils]") {
  for (const int taps : {15, 16, 31}) {
    const std::string kernel = fmt::format(
        "(a: f32[H, W + 30], t: f32[{0}]) -> (y: f32[H, W]) {{ y[r, c] = sum[p < {0}](t[p] * a[r, c + p]); }}", taps);
    CHECK((code_after("specialize", kernel).find("sum[") != std::string::npos) == (taps > 15));
    check_values(kernel);
  }
}

TEST_CASE("A short product whose rows fill a set of the cache stays a product", "[passes][stencils]") {
  for (const int columns : {1000, 1024}) {
    const std::string kernel = fmt::format(
        "(a: f32[H, 8], b: f32[8, {0}]) -> (y: f32[H, {0}]) {{ y[r, c] = sum[p < 8](a[r, p] * b[p, c]); }}", columns);
    CHECK((code_after("schedule", kernel).find("packed") != std::string::npos) == (columns == 1024));
    CHECK(disagreement(source_of(kernel), {"--cpu", narrower_processor()}) == "");
  }
}

TEST_CASE("Bits from comparisons of bytes stay bytes", "[passes][stencils]") {
  const std::string kernel = R"((a: u8[H, W]) -> (y: u8[H, W]) {
    y[r, c] = u8(sum[p < 8](i32(a[r, column(c + p - 4)] > a[r, c]) << p) + i32(a[r, c] == 9) * 0); })";
  CHECK_THAT(code_after("vectorize", kernel), !Catch::Contains("i32x32(a[") && !Catch::Contains("<< 7"));
  check_values(kernel);
  check_values("(a: i8[W], b: f32[W]) -> (y: i32[W]) { y = i32(a < 3) * 200 - (i32(a > -9) << 8) + i32(b < 0) * 3; }");
}

TEST_CASE("Words pass through tables of bytes, and channels are weighted in pairs", "[passes][stencils]") {
  const std::string tone = R"((a: u32[W], t: u8[2, 256], s: u8[100]) -> (y: u32[W]) {
    y[c] = u32(t[0, a[c] >> 24]) << 24 | u32(t[1, (a[c] >> 8) & 255]) << 8 | u32(s[a[c] % 97 + 3]); })";
  CHECK_THAT(code_after("vectorize", tone), Catch::Contains("bitcast(u32x8, gather("));
  check_values(tone);
  const std::string grey = R"((a: u8[W, 3]) -> (y: i32[W]) {
    y[c] = -9798 * i32(a[c, 0]) + 19235 * i32(a[c, 1]) - 3735 * i32(a[c, 2]); })";
  check_values(grey);
  check_values("(a: u8[W, 3]) -> (y: u32[W]) { y[c] = 32767 * u32(a[c, 0]) + 30000 * u32(a[c, 1]) + u32(a[c, 2]); }");
}

TEST_CASE("The taps of bytes are cut from two loads, and none passes the end", "[passes][stencils]") {
  const std::string kernel = "(a: u8[H, W + 20]) -> (y: u8[H, W]) { y[r, c] = max[p < 5](a[r, c + 5 * p]); }";
  CHECK_THAT(code_after("vectorize", kernel), Catch::Contains("<5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 32,"));
  check_values(kernel);
  check_values("(a: i16[W + 4]) -> (y: i16[W]) { y[c] = min[p < 5](a[c + p]); }");
}

TEST_CASE("A chain of extremes passes on a NaN from any place", "[passes][stencils]") {
  for (const char* type : {"f32", "f64"}) {
    check_values(fmt::format(R"((a: u8[H + 2, W + 4]) -> (y: u8[H, W]) {{
      fn at(r: i64, c: i64) -> {0} = a[r, c] < 8 ? nan : {0}(a[r, c]) - 0.5;
      y[r, c] = (let most = max[u < 3, v < 5](at(r + u, c + v)); isnan(most) ? 0 : u8(most)); }})",
                             type));
  }
}

TEST_CASE("Ragged rows are right at every length, and where their bounds cross", "[passes][stencils]") {
  for (const char* length : {"i64(n[r] % 20) - 2", "i64(n[r]) * 40"}) {
    check_values(fmt::format(R"((n: u8[H], picks: u16[W + 10200], x: f32[W]) -> (y: f32[H]) {{
      y[r] = sum[r % W + 2 <= e < min(r % W + 2 + {}, W + 10200)](x[i64(picks[e]) % W]); }})",
                             length));
  }
}

TEST_CASE("Neighbouring gathers share their offsets", "[passes][stencils]") {
  for (const char* place : {"c * 2 / 3", "c * 9 / 4 % W", "c * c / W", "W - 1 - c * 7 / 8", "i64(a[r, c]) % W"}) {
    for (const char* type : {"u8", "i32"}) {
      check_values(fmt::format(R"((a: u8[H, W], b: {0}[H + 1, W + 1]) -> (y: {0}[H, W]) {{
        y[r, c] = (let p = column({1}); b[r, p] ^ b[r, p + 1] ^ b[r + 1, p] & b[r + 1, p + 1]); }})",
                               type, place));
    }
  }
}

TEST_CASE("Chains of one shape may follow each other through a gather", "[passes][stencils]") {
  check_values(R"((a: f32[W], t: f32[W]) -> (y: f32[W]) {
    fn next(v: f32) -> f32 = exp(t[clamp(i32(v * 50), 0, W - 1)]);
    y[c] = next(next(next(a[c]))); })");
}

TEST_CASE("A call that no step changes goes before its loop", "[passes][stencils]") {
  const std::string kernel = "(a: f32[W], s: f32) -> (y: f32[W]) { y = a * log(s * s + 1) + sin(s); }";
  CHECK_THAT(code_after("expand-math", kernel), Catch::Contains("\n  if ") && !Catch::Contains("\n    if "));
  check_values(kernel);
}

}  // namespace
}  // namespace kc::test
