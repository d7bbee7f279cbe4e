// The forms that make code for any size quick, each at the sizes where it gives way to another.
#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "tests/support/kernels.h"
#include "tests/support/sized_kernel.h"

namespace kc::test {
namespace {

/// Vectors of 32 bytes, and no masks.
const uint64_t like_avx2 = 1;

std::string plan_of(const std::string& source, const std::string& dynamic) {
  return kc_on("compile", source, {"--dynamic", dynamic, "--cpu", "haswell"}).out;
}

TEST_CASE("Whole vectors take the borders of rows of any length", "[dynamic]") {
  const auto [type, left, right] = GENERATE(table<std::string, int, int>(
      {{"u8", 1, 1}, {"u8", 0, 15}, {"u8", 33, 0}, {"f32", 2, 3}, {"f32", 9, 16}, {"f32", 1, 17}}));
  const std::string source = fmt::format(R"(const H = 40; const W = 640;
    kernel k(x: {0}[H, W]) -> (y: {0}[H, W]) {{
      y[i, j] = j > 0 && j < W - 1 ? max(x[i, max(j - {1}, 0)], x[i, clamp(j + {2}, 0, W - 1)]) : x[i, j];
    }})",
                                         type, left, right);
  INFO(source);
  const SizedKernel kernel(source, {.dynamic = {"H", "W"}}, small_machine(like_avx2));
  for (int64_t w = 1; w < 140; w += w < 72 ? 1 : 7) REQUIRE(kernel.disagreement({{"H", 2}, {"W", w}}) == "");
}

TEST_CASE("A periodic field of any size wraps in whole vectors", "[dynamic]") {
  const std::string source = R"(const H = 40; const W = 200; const STEPS = 3;
    kernel k(a: i32[H, W]) -> (b: i32[H, W]) {
      var u = a;
      for s < STEPS { u[y, x] = u[(y + 1) % H, x] + 3 * u[y, (x - 2) % W] - u[y, (x + 9) % W] + u[y, x]; }
      b = u;
    })";
  CHECK_THAT(plan_of(source, "H,W,STEPS"), !Catch::Contains("gather"));
  const SizedKernel kernel(source, {.dynamic = {"H", "W", "STEPS"}}, small_machine(like_avx2));
  for (int64_t w = 1; w < 45; ++w) REQUIRE(kernel.disagreement({{"H", 1 + w % 3}, {"W", w}}) == "");
}

TEST_CASE("Rows that follow each other are one loop, unless they are a crop's", "[dynamic]") {
  const std::string source = R"(const H = 40; const W = 40;
    kernel k(x: f32[3, H, W]) -> (y: f32[3, H, W]) {
      let most[c < 3] = max[i < H, j < W](x[c, i, j]);
      let total[c < 3] = sum[i < H, j < W](abs(x[c, i, j]));
      y[c, i, j] = x[c, i, j] * most[c] + total[c];
    })";
  CHECK_THAT(plan_of(source, "H,W"), Catch::Contains("lanes along i*j") && !Catch::Contains("for j"));
  const SizedKernel kernel(source, {.dynamic = {"H", "W"}, .strided = GENERATE(Words(), Words{"x"}, Words{"y"})});
  for (const auto& [h, w] : {std::pair{1, 1}, {7, 1}, {1, 9}, {13, 11}, {301, 257}}) {
    CHECK(kernel.disagreement({{"H", h}, {"W", w}}) == "");
  }
}

TEST_CASE("Strided taps read nothing past a row of any length", "[dynamic]") {
  const std::string body = GENERATE("u8((u16(x[i, 2 * j]) + u16(x[i, 2 * j + 1])) / 2)", "x[i, 2 * j]",
                                    "x[i, j / 2 * 2] - x[i, j / 2 * 2 + 1]");
  const SizedKernel kernel(
      "const H = 9; const W = 320; kernel k(x: u8[H, 2 * W]) -> (y: u8[H, W]) { y[i, j] = " + body + "; }",
      {.dynamic = {"H", "W"}, .strided = GENERATE(Words(), Words{"x"})}, small_machine(like_avx2));
  for (const int64_t w : {1, 31, 32, 33, 64, 97}) CHECK(kernel.disagreement({{"H", 3}, {"W", w}}) == "");
}

TEST_CASE("Positions take 32 bits at modest sizes, and 64 at any others", "[dynamic]") {
  const std::string source = R"(const H = 600; const W = 800;
    kernel k(x: f32[H, W], at: i32[H, W]) -> (y: f32[H, W], best: i64[H]) {
      y[i, j] = x[clamp(at[i, j], 0, H - 1), clamp(at[i, j] >> 8, 0, W - 1)] + f32(i * W + j);
      best[i] = argmax[j < W](x[i, j]);
    })";
  CHECK_THAT(plan_of(source, "H,W"), Catch::Contains("positions of 32 bits"));
  const SizedKernel kernel(source, {.dynamic = {"H", "W"}}, small_machine(GENERATE(0, 1)));
  for (const auto& [h, w] : {std::pair{1, 1}, {33, 70}, {2, 100'001}, {100'001, 2}}) {
    CHECK(kernel.disagreement({{"H", h}, {"W", w}}) == "");
  }
}

TEST_CASE("Positions that the call works out take 32 bits too, whether their lanes are near or far", "[dynamic]") {
  const std::string source = read_file("examples/gallery/resize.k");
  CHECK_THAT(kc_on("compile", source, {"--dynamic", "H,W,NEW_H,NEW_W", "--cpu", "haswell", "--dump-after", "llvm"}).out,
             Catch::Contains("avx2.permd"));
  const SizedKernel kernel(source, {.dynamic = {"H", "W", "NEW_H", "NEW_W"}}, small_machine(GENERATE(0, 1)));
  for (const auto& [w, new_w] : {std::pair{1, 1}, {5, 70}, {100, 151}, {100, 100}, {300, 67}, {9'000'000, 40}}) {
    CHECK(kernel.disagreement({{"H", w > 1000 ? 1 : 7}, {"W", w}, {"NEW_H", w > 1000 ? 1 : 9}, {"NEW_W", new_w}}) ==
          "");
  }
}

TEST_CASE("The sum of a picture of any size takes its rows along the lanes, and shares them out", "[dynamic]") {
  const std::string source = R"(const H = 480; const W = 640;
    kernel k(p: f32[H, W]) -> (mass: f32) { mass = sum[y < H, x < W](abs(p[y, x])); })";
  CHECK_THAT(plan_of(source, "H,W"), !Catch::Contains("gather") && Catch::Contains("for part: about 8 steps"));
  const SizedKernel kernel(source, {.dynamic = {"H", "W"}}, small_machine(GENERATE(0, 1)));
  for (const auto& [h, w] : {std::pair{1, 1}, {9, 70}, {65, 3}, {100'001, 2}, {2, 100'001}}) {
    CHECK(kernel.disagreement({{"H", h}, {"W", w}}) == "");
  }
}

TEST_CASE("A crop of a colour picture is read in whole vectors", "[dynamic]") {
  const std::string source = R"(const H = 480; const W = 640;
    kernel k(a: u8[H, W, 3], b: u8[H, W, 3]) -> (c: u8[H, W, 3]) {
      c[y, x, k] = max(a[y, x, 1], b[max(y - 1, 0), min(x + 1, W - 1), 2 - k]);
    })";
  const std::string plan = kc_on("compile", source, {"--dynamic", "H,W", "--strided", "a,b,c", "--cpu", "haswell"}).out;
  CHECK_THAT(plan.substr(0, plan.find("else")), Catch::Contains("stride1 == 3") && Catch::Contains("u8x32"));
  const SizedKernel kernel(source, {.dynamic = {"H", "W"}, .strided = {"a", "b", "c"}}, small_machine(GENERATE(0, 1)));
  for (const int64_t w : {1, 2, 31, 33, 67, 200}) CHECK(kernel.disagreement({{"H", 5}, {"W", w}}) == "");
}

TEST_CASE("A causal mask leaves a product of any size its register tile", "[dynamic]") {
  const std::string source = R"(const Q = 32; const P = 256;
    kernel k(q: f32[Q, 64], keys: f32[P + Q, 64]) -> (s: f32[Q, P + Q]) {
      s[i, t] = t <= P + i ? sum[d < 64](q[i, d] * keys[t, d]) : -1;
    })";
  CHECK_THAT(plan_of(source, "Q,P"), !Catch::Contains("sum = 1 x f32:"));
  const SizedKernel kernel(source, {.dynamic = {"Q", "P"}}, small_machine(GENERATE(0, 1)));
  for (const auto& [q, p] : {std::pair{1, 1}, {7, 30}, {33, 70}})
    CHECK(kernel.disagreement({{"Q", q}, {"P", p}}) == "");
}

TEST_CASE("A recursive filter keeps its last samples in registers", "[dynamic]") {
  const std::string taps = GENERATE("x[c, t] + 2 * x[c, max(t - 1, 0)] + (t >= 2 ? x[c, t - 2] : 7)",
                                    "x[c, t + 2] - x[c, t + 1] * x[c, t]", "x[c, x[c, t + 1] & 1] ^ x[c, x[c, t] & 1]");
  const std::string source =
      "const C = 16; const N = 400; kernel k(x: i32[C, N + 2]) -> (y: i32[C, N]) {"
      "y[c] = scan[t < N](s = 1; (s >> 1) + (" +
      taps + ")); }";
  CHECK_THAT(plan_of(source, "C,N"), Catch::Contains("delay"));
  const SizedKernel kernel(source, {.dynamic = {"C", "N"}}, small_machine(GENERATE(0, 1)));
  for (const int64_t n : {1, 2, 3, 9, 40}) CHECK(kernel.disagreement({{"C", 20 - n / 3}, {"N", n}}) == "");
}

TEST_CASE("Any number of channels is right, and a few are quick", "[dynamic]") {
  const std::string source = R"(const H = 90; const W = 640; const C = 3;
    kernel k(a: u8[H, W, C], scale: f32[C]) -> (b: f32[C, H, W], sums: i32[H, C]) {
      b[c, y, x] = f32(a[y, W - 1 - x, c]) * scale[c];
      sums[y, c] = sum[x < W](i32(a[y, x, c]));
    })";
  CHECK_THAT(plan_of(source, "H,W,C"), Catch::Contains("if C == 4"));
  KernelOptions options{.dynamic = {"H", "W", "C"}};
  if (GENERATE(false, true)) options.strided = {"a", "sums"};
  const SizedKernel kernel(source, options, small_machine(like_avx2));
  for (int64_t c = 1; c < 7; ++c) CHECK(kernel.disagreement({{"H", 3}, {"W", 17 * c}, {"C", c}}) == "");
}

TEST_CASE("A layer's picture gets its border once", "[dynamic]") {
  const std::string sample = GENERATE("(x + k >= 1 && x + k <= W ? p[c, x + k - 1] : 0)", "p[c, max(x - 3 * k, 0)]",
                                      "p[c, clamp(2 * x + k - 1, 0, W - 1)]", "p[c, min(5 * x + k, W - 1)]");
  const std::string source =
      "const W = 200; const K = 3; kernel k(p: f32[5, W], w: f32[96, 5, K]) -> (y: f32[96, W]) {"
      "y[f, x] = sum[c < 5, k < K](w[f, c, k] * " +
      sample + "); }";
  CHECK_THAT(plan_of(source, "W,K"), Catch::Contains("y.padded"));
  const SizedKernel kernel(source, {.dynamic = {"W", "K"}}, small_machine(like_avx2));
  for (const auto& [w, k] : {std::pair{1, 1}, {1, 4}, {2, 2}, {19, 3}, {40, 7}}) {
    CHECK(kernel.disagreement({{"W", w}, {"K", k}}) == "");
  }
}

TEST_CASE("A filter of any length has an interior", "[dynamic]") {
  const std::string source = R"(const N = 100000; const K = 21; kernel k(x: f32[N], h: f32[K]) -> (y: f32[N]) {
    y[i] = sum[k < K](h[k] * (i + k >= 4 && i + k - 4 < N ? x[i + k - 4] : 0));
  })";
  CHECK_THAT(plan_of(source, "N,K"), Catch::Contains("sum = 8 x f32x8: 9 loads, 8 operations"));
}

TEST_CASE("The last bytes of a row are the end of one vector", "[dynamic]") {
  const SizedKernel kernel(R"(const W = 700; kernel k(p: u8[3, W]) -> (total: u32[3], most: u8[3], at: i64[3]) {
      total[y] = sum[x < W](u32(p[y, x]) ^ 5);
      most[y] = max[x < W](p[y, x]);
      at[y] = argmin[x < W](p[y, x] >> 6);
    })",
                           {.dynamic = {"W"}}, small_machine(like_avx2));
  for (const int64_t w : {1, 7, 8, 9, 31, 32, 33, 95, 257}) CHECK(kernel.disagreement({{"W", w}}) == "");
}

TEST_CASE("A stencil that tells odd pixels from even ones leaves only a few to its borders", "[dynamic]") {
  const std::string source = R"(const W = 640; kernel k(s: u8[300, W]) -> (d: u8[300, W]) {
    d[y, x] = x % 2 == 0 ? s[y, max(x - 1, 0)] : s[y, min(x + 1, W - 1)] ^ s[y, x / 4];
  })";
  CHECK_THAT(plan_of(source, "W"), Catch::Contains("for x: about 8 steps"));
  const SizedKernel kernel(source, {.dynamic = {"W"}}, small_machine(like_avx2));
  for (const int64_t w : {1, 2, 35, 36, 37, 38, 39, 40, 41, 69, 103}) CHECK(kernel.disagreement({{"W", w}}) == "");
}

TEST_CASE("A few scans share one vector", "[dynamic]") {
  const SizedKernel kernel(R"(const C = 16; const N = 400; kernel k(x: f32[C, N]) -> (y: f32[C, N]) {
      y[c] = scan[t < N](s = 0; s + (x[c, t] > s ? 0.25 : 0.01) * (x[c, t] - s));
    })",
                           {.dynamic = {"C", "N"}}, small_machine(like_avx2));
  for (int64_t channels = 1; channels < 11; ++channels) {
    CHECK(kernel.disagreement({{"C", channels}, {"N", 7 * channels}}) == "");
  }
}

TEST_CASE("A gather whose first lane has a constant offset reads the right elements", "[dynamic]") {
  const SizedKernel kernel(
      "kernel k(x: c128[15, 15]) -> (y: i16[4]) { y[j] = j % 2 == 1 ? i16(im(x[j, j]) * 200) : 0; }",
      {.strided = {"x"}});
  CHECK(kernel.disagreement({}) == "");
}

TEST_CASE("An index that is divided by a size becomes two axes", "[dynamic]") {
  const std::string source = R"(const N = 700000; const M = 24;
    kernel k(a: f32[N], b: f32[M]) -> (c: f32[N]) { c[j] = a[j / M] * b[j % M]; })";
  CHECK_THAT(plan_of(source, "N,M"), Catch::Contains("lanes along j0") && !Catch::Contains("gather"));
  const SizedKernel kernel(source, {.dynamic = {"N", "M"}});
  for (const auto& [n, m] :
       {std::pair{1, 1}, {5, 9}, {100, 1}, {100, 7}, {99, 11}, {700'001, 33}, {700'001, 300'007}}) {
    CHECK(kernel.disagreement({{"N", n}, {"M", m}}) == "");
  }
}

TEST_CASE("A nest of sums stays accurate, whichever of its loops is long", "[dynamic][long-sums]") {
  const Kernel kernel(R"(const A = 8; const B = 28; const C = 28;
    kernel k(x: f32[4]) -> (y: f32[4]) {
      y[i] = sum[a < A, b < B, c < C, d < 3](x[(i + a + b + c + d) % 4]);
    })",
                      {.dynamic = {"A", "B", "C"}});
  constexpr float term = 0.1F;
  constexpr double epsilons = 512;
  const std::vector<float> x(4, term);
  for (const auto& [a, b, c] :
       {std::tuple{1, 1, 1}, {3, 57, 3}, {1 << 21, 1, 1}, {1, 1 << 21, 2}, {2, 1, 1 << 21}, {131, 129, 171}}) {
    std::vector<float> y(4);
    kernel({a, b, c}, x.data(), y.data());
    const double exact = 3.0 * a * b * c * term;
    for (const float sum : y) CHECK(std::abs(sum - exact) <= epsilons * std::numeric_limits<float>::epsilon() * exact);
  }
}

TEST_CASE("A long filter goes through transforms at any length", "[dynamic]") {
  const std::string body = GENERATE("sum[k < 500](h[k] * x[c, i + k])", "sum[k < min(i + 1, 500)](h[k] * x[c, i - k])");
  const std::string source = R"(const C = 2; const N = 20000;
    kernel k(x: f32[C, N + 499], h: f32[500]) -> (y: f32[C, N]) { y[c, i] = )" +
                             body + "; }";
  CHECK_THAT(plan_of(source, "C,N"), Catch::Contains("by transforms"));
  const SizedKernel kernel(source, {.dynamic = {"C", "N"}});
  for (const auto& [c, n] : {std::pair{1, 1}, {3, 65}, {1, 3072}, {1, 7169}}) {
    CHECK(kernel.disagreement({{"C", c}, {"N", n}}) == "");
  }
}

TEST_CASE("Rows go to a few bins in runs, however many they are", "[dynamic]") {
  const std::string source = R"(const N = 20000; const M = 40;
    kernel k(x: f32[N, M], label: u8[N]) -> (y: f32[4, M]) {
      let totals[4, M] = scatter[i < N, j < M](label[i] % 4, j, abs(x[i, j]) + 0.1);
      y = totals;
    })";
  CHECK_THAT(plan_of(source, "N,M"), !Catch::Contains("f64"));
  const SizedKernel kernel(source, {.dynamic = {"N", "M"}});
  for (const auto& [n, m] : {std::pair{1, 1}, {1024, 9}, {1025, 17}, {300'001, 2}}) {
    CHECK(kernel.disagreement({{"N", n}, {"M", m}}) == "");
  }
}

TEST_CASE("The filters of a layer are packed at any size", "[dynamic]") {
  const std::string source = R"(const C = 24; const M = 48; const H = 28; const W = 28;
    kernel k(x: f32[C, H + 2, W + 2], dy: f32[M, H, W]) -> (dw: f32[M, C, 3, 3]) {
      dw[m, c, u, v] = sum[y < H, z < W](dy[m, y, z] * x[c, y + u, z + v]);
    })";
  CHECK_THAT(plan_of(source, "C,M,H,W"), Catch::Contains("packed along m"));
  const SizedKernel kernel(source, {.dynamic = {"C", "M", "H", "W"}});
  for (const auto& [c, m, h] : {std::tuple{1, 1, 1}, {2, 7, 3}, {3, 17, 25}, {5, 33, 9}}) {
    CHECK(kernel.disagreement({{"C", c}, {"M", m}, {"H", h}, {"W", h + m}}) == "");
  }
}

TEST_CASE("A product is right on both sides of the sizes where its plan changes", "[dynamic]") {
  const KernelOptions options{.defines = {{"M", GENERATE("24", "512")}}, .dynamic = {"M", "N", "K"}};
  const SizedKernel kernel(read_file("examples/sgemm.k"), options, small_machine(GENERATE(0, 1)));
  for (const auto& [m, n, k] : {std::tuple{32, 64, 192},
                                {33, 64, 25},
                                {3, 65, 25},
                                {3, 9, 193},
                                {1, 200, 70},
                                {16, 131, 33},
                                {17, 131, 33},
                                {7, 12, 5},
                                {5, 25, 300},
                                {40, 23, 9}}) {
    CHECK(kernel.disagreement({{"M", m}, {"N", n}, {"K", k}}) == "");
  }
}

TEST_CASE("A small matrix of any size times a vector ends its rows together", "[dynamic]") {
  const std::string source = R"(const M = 64; const N = 64;
    kernel k(a: f32[M, N], x: f32[N]) -> (y: f32[M]) { y[i] = sum[j < N](a[i, j] * x[j]); })";
  CHECK_THAT(plan_of(source, "M,N"), Catch::Contains("total = 1 x f32x8"));
  const SizedKernel kernel(source, {.dynamic = {"M", "N"}}, small_machine(GENERATE(0, 1)));
  for (const int64_t m : {1, 7, 8, 9, 64, 65}) {
    for (const int64_t n : {1, 8, 13, 192, 193}) CHECK(kernel.disagreement({{"M", m}, {"N", n}}) == "");
  }
}

TEST_CASE("The points left after a border and unrolled steps end with the axis", "[dynamic]") {
  const SizedKernel kernel(R"(const N = 17; const M = 12; const C = 5;
    kernel k(a: i16[C, M], b: f32[N, M, C], p: f32[N, C], q: f32[M, N]) -> (o: f32[N, M, C]) {
      o[i, j, c] = f32(a[C - 1 - c, j]) - b[i, j, clamp(i64(f32(c) * 0.75), 0, C - 1)] - (p[(i - 1) % N, c] - q[j, i]);
    })",
                           {.dynamic = {"N", "M", "C"}});
  for (int64_t n = 30; n < 76; ++n) CHECK(kernel.disagreement({{"N", n}, {"M", 2}, {"C", 2}}) == "");
}

TEST_CASE("A stage that is read from any distance gets no line buffer", "[dynamic]") {
  const SizedKernel kernel(R"(const M = 2; const N = 7;
    kernel k(x: f64[N, N], z: u8[M, N]) -> (y: f64[N, N]) {
      let t = u8(sqrt(f32(z)));
      y[j, m] = f64(t[j % 2, m]) * x[j, m];
    })",
                           {.dynamic = {"M", "N"}});
  for (const int64_t n : {7, 40}) CHECK(kernel.disagreement({{"N", n}}) == "");
}

TEST_CASE("A short loop of long sums stays a loop", "[dynamic]") {
  const std::string source = R"(const N = 100000;
    kernel k(x: i32[40], w: i32[N]) -> (y: i32[40]) {
      var v = x;
      for 1 <= r < 40 { v[r] = v[r - 1] * 3 + sum[k < N](w[k] ^ v[r - 1]); }
      y = v;
    })";
  CHECK_THAT(plan_of(source, "N"), Catch::Contains("for r < 39"));
  CHECK(SizedKernel(source, {.dynamic = {"N"}}).disagreement({{"N", 37}}) == "");
}

TEST_CASE("A tiny product is one register tile", "[dynamic]") {
  const SizedKernel kernel(R"(const M = 300; const N = 300; const K = 300;
    kernel k(a: f32[M, K], b: f32[K, N], bias: f32[N]) -> (c: f32[M, N]) {
      c[i, j] = max(bias[j] + sum[k < K](a[i, k] * b[k, j]), f32(i - j));
    })",
                           {.dynamic = {"M", "N", "K"}, .strided = {"b", "c"}}, small_machine(GENERATE(0, 1)));
  for (const int64_t m : {1, 4, 5, 8, 9}) {
    for (int64_t n = 3; n < 10; ++n) {
      for (const int64_t k : {1, 15, 16}) CHECK(kernel.disagreement({{"M", m}, {"N", n}, {"K", k}}) == "");
    }
  }
}

TEST_CASE("A loop that reads its input and writes its result where they lie may have any count", "[dynamic]") {
  const std::string ends =
      GENERATE("(a: i32[H, W]) -> (c: i32[H, W]) { var u = a;", "(inout c: i32[H, W]) { var u = c;");
  const SizedKernel kernel("const H = 300; const W = 200; const STEPS = 20; kernel k" + ends + R"(
      for s < STEPS - 1 { u[y, x] = u[max(y - 1, 0), x] + u[y, min(x + 1, W - 1)] + i32(s); }
      c = u;
    })",
                           {.dynamic = {"H", "W", "STEPS"}}, small_machine(like_avx2));
  for (int64_t steps = 1; steps < 13; ++steps) {
    CHECK(kernel.disagreement({{"H", 9 + steps}, {"W", 5 * steps}, {"STEPS", steps}}) == "");
  }
}

}  // namespace
}  // namespace kc::test
