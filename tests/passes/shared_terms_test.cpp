// The rewrites of reductions that everyday kernels need. Each stands beside a near miss, and runs with fixed sizes and
// with sizes at the call.
#include <catch2/catch.hpp>
#include <regex>
#include <string>

#include "tests/support/kernels.h"
#include "tests/support/sized_kernel.h"

namespace kc::test {
namespace {

struct Case {
  const char* about;
  bool is_rewritten;
  const char* kernel;
};

std::string source_of(const Case& one) {
  return std::string("const H = 23; const W = 70; const K = 37;\nkernel k") + one.kernel + "\n";
}

void check(const Case& one, const std::string& remark, const std::string& processor = "native") {
  const std::string source = source_of(one);
  const ProcessResult result = kc_on("compile", source, {"--cpu", processor});
  INFO(one.about << " on " << processor << "\n" << result.out << result.err);
  CHECK((result.out.find(remark) != std::string::npos) == one.is_rewritten);
  CHECK(disagreement(source) == "");
  const SizedKernel sized(source, {.dynamic = {"H", "W", "K"}});
  for (const int64_t size : {1, 6, 67}) CHECK(sized.disagreement({{"H", size}, {"W", size + 2}, {"K", size}}) == "");
}

const Case windows[] = {
    {"a clamped maximum", true, R"((a: u8[H, W]) -> (y: u8[H, W]) {
       y[r, c] = max[u < 13, v < 17](a[clamp(r + u - 6, 0, H - 1), clamp(c + v - 8, 0, W - 1)]); })"},
    {"a float sum inside the picture", true, R"((a: f32[H + 6, W + 22]) -> (y: f32[H, W]) {
       y[r, c] = sum[u < 7, v < 23](a[r + u, c + v]); })"},
    {"zeros beyond the border", true, R"((a: i8[W]) -> (y: i32[W]) {
       y[i] = sum[-15 <= j < 16](i + j >= 0 && i + j < W ? i32(a[i + j]) : 0); })"},
    {"bounds that stop at the border", true, R"((a: f64[H, W]) -> (y: f64[H, W]) {
       y[r, i] = min[max(i - 9, 0) <= j < min(i + 12, W)](a[r, j]); })"},
    {"terms that run backwards, and wrap", true,
     "(a: u32[W + 99]) -> (y: u32[W]) { y[i] = sum[j < 100](a[i + 99 - j]); }"},
    {"a result that is an index", true, R"((a: bool[W + 29], t: f32[31]) -> (y: f32[W]) {
       y[i] = t[sum[j < 30](i32(a[i + j]))]; })"},
    {"an update", true, "(inout a: i32[W + 40]) { a[i < W] = max[j < 41](a[i + j]); }"},
    {"weights differ between neighbours", false, R"((a: f32[W + 29], t: f32[30]) -> (y: f32[W]) {
       y[i] = sum[j < 30](t[j] * a[i + j]); })"},
    {"a term knows its point", false, "(a: f32[W + 29]) -> (y: f32[W]) { y[i] = max[j < 30](a[i + j] - a[i]); }"},
    {"a stride", false, "(a: f32[2 * W + 29]) -> (y: f32[W]) { y[i] = max[j < 30](a[2 * i + j]); }"},
};

TEST_CASE("Neighbouring windows share their terms", "[passes][terms]") {
  for (const Case& one : windows) check(one, "shares the terms of a window");
}

TEST_CASE("A window is right on the Cell and on IMAX", "[passes][terms]") {
  for (const char* target : {"cell", "imax"}) CHECK(disagreement(source_of(windows[0]), {"--target", target}) == "");
}

TEST_CASE("A huge term leaves no trace in the windows after it", "[passes][terms]") {
  CHECK(disagreement(R"(kernel k(a: u8[200]) -> (y: i32[160]) {
    let x[i < 200] = i == 3 ? 1e30 : i == 5 ? inf : f32(a[i]);
    y[i] = i32(sum[j < 41](x[i + j])); })") == "");
}

const Case long_filters[] = {
    {"a convolution", true,
     "(x: f32[3499], h: f32[500]) -> (y: f32[3000]) { y[i] = sum[p < 500](h[p] * x[i + 499 - p]); }"},
    {"a bank of causal filters", true, R"((x: f32[5600], h: f32[2, 600]) -> (y: f32[2, 5600]) {
       y[c, i] = 2 * sum[p < 600](p <= i ? h[c, p] * x[i - p] : 0); })"},
    {"channels with their border repeated", true, R"((x: i16[2, 5600], h: f32[601]) -> (y: f32[2, 5600]) {
       y[c, i] = sum[-300 <= p < 301](f32(x[c, clamp(i + p, 0, 5599)]) * h[p + 300]); })"},
    {"bounds that stop at both ends", true, R"((x: f32[5000], h: f32[600]) -> (y: f32[5599]) {
       y[i] = sum[max(i - 4999, 0) <= p < min(i + 1, 600)](h[p] * x[i - p]); })"},
    {"too few results", false, "(x: f32[599], h: f32[500]) -> (y: f32[100]) { y[i] = sum[p < 500](h[p] * x[i + p]); }"},
    {"no wider type", false, "(x: f64[3499], h: f64[500]) -> (y: f64[3000]) { y[i] = sum[p < 500](h[p] * x[i + p]); }"},
};

TEST_CASE("A reduction that many points share is computed once", "[passes][terms]") {
  const Case shared[] = {
      {"by a row", true, "(a: f32[H, W]) -> (y: f32[H, W]) { y[i, j] = a[i, j] - sum[p < W](a[i, p]) / W; }"},
      {"by a column, and by all", true, R"((a: i32[W, W]) -> (y: i32[W, W]) {
         y[i, j] = i32(argmax[p < W](a[p, j])) + (a[i, j] ^ max[p < W](a[p, p])); })"},
      {"inside another", true, R"((a: i32[H, W], b: i32[W, 20], c: i32[20, W]) -> (y: i32[H, W]) {
         y[i, j] = sum[q < 20](sum[p < W](a[i, p] * b[p, q]) * c[q, j]); })"},
      {"in an update", true, R"((inout v: i32[9, W]) {
         for k < 9 { v[k + 1 <= i < 9, j] = v[i, j] - sum[p < W](v[i, p] * v[k + 1, p]) * v[k, j]; } })"},
      {"by the steps of a scan", true, R"((a: i32[H, W]) -> (y: i32[H, W]) {
         let s[i < H] = scan[t < W](u = i32(0); u * 3 + a[i, t] - min[p < W](a[i, p])); y = s; })"},
      {"by rows that may have no points", false, R"((inout v: i32[W, W]) {
         v[i, j < i] = sum[p < W](v[i - 1, p]); })"},
      {"down the columns", true, "(a: f32[H, W]) -> (y: f32) { y = max[j < W](sum[i < H](abs(a[i, j]))); }"},
      {"along the rows", false, "(a: f32[H, W]) -> (y: f32) { y = max[i < H](sum[j < W](abs(a[i, j]))); }"},
      {"by none", false, "(a: f32[W, W]) -> (y: f32[W, W]) { y[i, j] = sum[p < W](a[i, p] * a[p, j]); }"},
  };
  for (const Case& one : shared) {
    check(one, "computed first");
    for (const char* target : {"cell", "imax"}) CHECK(disagreement(source_of(one), {"--target", target}) == "");
  }
}

TEST_CASE("A reduction that fills no vectors among the terms of a lone sum is computed first", "[passes][terms]") {
  const Case products[] = {
      {"a residual", true, R"((a: f64[H, K], b: f64[K, W], c: f64[H, W]) -> (y: f64) {
         y = sum[i < H, j < W](abs(c[i, j] - sum[p < K](a[i, p] * b[p, j]))); })"},
      {"windows", true, R"((a: f32[W + 10]) -> (y: i32) {
         y = sum[i < W](i32(all[p < 11](p == 5 || a[i + 5] > 0.5 * a[i + p]))); })"},
      {"pairs of points", true, R"((a: f64[W, 2]) -> (y: f64) {
         y = sum[i < W, j < i](abs(a[i, 0] - a[j, 0]) * abs(a[i, 1] - a[j, 1])); })"},
      {"rows that share nothing", false, R"((a: f32[H, W, K], b: f32[H, W, K]) -> (y: f32) {
         y = sum[i < H, j < W](abs(sum[p < K](a[i, j, p] * b[i, j, p]))); })"},
  };
  for (const Case& one : products) check(one, "computed first");
}

TEST_CASE("Nothing is stored that grows with a size faster than the arguments do", "[passes][terms]") {
  const std::string source = source_of({"", true, R"((a: f32[W, K]) -> (y: f32) {
    y = sum[i < W, j < W](exp(sum[p < K](a[i, p] * a[j, p]))); })"});
  const auto is_stored = [&](const std::string& size) {
    return kc_on("compile", source, {"--dynamic", size}).out.find("computed first") != std::string::npos;
  };
  CHECK(is_stored("K"));
  CHECK_FALSE(is_stored("W"));
}

TEST_CASE("A nest of sums over several factors is taken one index at a time", "[passes][terms]") {
  const Case nests[] = {
      {"quadratic forms", true, R"((x: f32[H, K], a: f32[K, K]) -> (y: f32[H]) {
         y[n] = sum[i < K, j < K](x[n, i] * a[i, j] * x[n, j]); })"},
      {"a chain of integers, which wraps", true,
       R"((a: i32[H, K], b: i32[K, 9], c: i32[9, 5], d: i32[5, W]) -> (y: i32[H, W]) {
         y[i, j] = sum[p < K, q < 9, r < 5](a[i, p] * b[p, q] * c[q, r] * d[r, j]); })"},
      {"a separable filter", true, R"((a: f64[H, W], g: f64[9]) -> (y: f64[H, W]) {
         y[r, c] = sum[-4 <= u < 5, -4 <= v < 5](
           g[u + 4] * g[v + 4] * a[clamp(r - u, 0, H - 1), clamp(c + v, 0, W - 1)]) / 2; })"},
      {"an update", true, R"((inout p: f64[K, K], f: f64[K, K]) {
         for t < 2 { p[i, j] = sum[m < K, n < K](f[i, m] * p[m, n] * f[j, n]); } })"},
      {"small matrices", true, R"((p: f32[W, 4, 4], f: f32[4, 4]) -> (y: f32[W, 4, 4]) {
         y[b, i, j] = sum[m < 4, n < 4](f[i, m] * p[b, m, n] * f[j, n]); })"},
      {"a sum as a factor", true, R"((q: f32[200, 8], p: f32[W, 8], v: f32[W, 9]) -> (y: f32[200, 9]) {
         y[i, e] = sum[j < W](sum[d < 8](q[i, d] * p[j, d]) * v[j, e]); })"},
      {"the best order already", false, R"((a: f32[H, K], b: f32[K, W], x: f32[W]) -> (y: f32[H]) {
         y[i] = sum[p < K](a[i, p] * sum[j < W](b[p, j] * x[j])); })"},
      {"every factor has every index", false, R"((x: f32[H, K, 3], w: f32[W, K, 3]) -> (y: f32[H, W]) {
         y[i, j] = sum[p < K, q < 3](x[i, p, q] * w[j, p, q] * w[0, p, q]); })"},
      {"a triangle", false, R"((x: f32[H, K], a: f32[K, K]) -> (y: f32[H]) {
         y[n] = sum[i < K, j < i](x[n, i] * a[i, j] * x[n, j]); })"},
  };
  for (const Case& one : nests) check(one, "one index at a time");
}

TEST_CASE("Factors that underflow in another order are summed as written", "[passes][terms]") {
  const std::string scales =
      GENERATE("1e30; const A = 1e-25; const Y = 1e-25", "1e-25; const A = 1e30; const Y = 1e-25");
  const std::string source = "const X = " + scales + R"(;
    kernel k(p: f32[40, 50], q: f32[50, 60], r: f32[60, 30]) -> (y: f32[40, 30]) {
      let x = p * X; let a = q * A; let z = r * Y;
      y[i, j] = sum[k < 50, l < 60](x[i, k] * a[k, l] * z[l, j]);
    })";
  const ProcessResult run = kc_on("run", source, {"--check"});
  CHECK_THAT(run.out, Catch::Contains("agrees with the interpreter"));
  CHECK_THAT(kc_on("compile", source).out, Catch::Contains("one index at a time"));
}

TEST_CASE("Factors that are not finite, or overflow in another order, are summed as written", "[passes][terms]") {
  const auto [first, rest] = GENERATE(table<std::string, std::string>({{"inf", "1"}, {"1e-30", "1e30"}}));
  // In row 0, an infinity meets terms of both signs, or a tiny factor makes up for two huge ones.
  const std::string source =
      "kernel k(z: u8[20, 16]) -> (y: u8[20]) {\n"
      "  let u[n < 20, i < 16] = n == 0 ? f32(" +
      first +
      ") : f32(z[n, i] & 0);\n"
      "  let a[i < 16, j < 64] = f32(" +
      rest +
      ") * f32(j == 0 ? -1 : 1 + i64(z[i, 0] & 1));\n"
      "  let v[n < 20, j < 64] = f32(" +
      rest +
      ") * f32(1 + (z[n, 0] & 1));\n"
      "  let q[n < 20] = sum[i < 16, j < 64](u[n, i] * a[i, j] * v[n, j]);\n"
      "  y[n] = isnan(q[n]) ? 1 : isinf(q[n]) ? 2 : 0; }";
  CHECK(kc_on("compile", source).out.find("one index at a time") != std::string::npos);
  CHECK(disagreement(source) == "");
}

TEST_CASE("A value that a statement repeats is stored first", "[passes][terms]") {
  const Case values[] = {
      {"a table", true, R"((x: f32[H, K]) -> (y: f32[H, W]) {
         y[f, j] = sum[n < K](x[f, n] * cos(0.1 * f32(n * j))); })"},
      {"a call in two statements", true, R"((x: f32[H, W]) -> (y: f32[H, W]) {
         y[i, j] = exp(x[i, j]) / sum[p < W](exp(x[i, p])); })"},
      {"the fields of a structure", true, R"((a: f64[200, 2], b: f64[W, 2]) -> (y: f64[200, W]) {
         y[i, j] = max(a[i, 0], b[j, 0]) - min(a[i, 1], b[j, 1]); })"},
      {"a scaled operand", true, R"((x: f32[K, W], w: f32[K], z: f32[K, 99]) -> (y: f32[99, W]) {
         y[i, j] = sum[n < K](x[n, j] / (2 + abs(w[n])) * z[n, i]); })"},
      {"in a scan", true, R"((x: f32[H, W], w: f32[W]) -> (y: f32[H, W]) {
         let s[c < H] = scan[t < W](u = f32(0); u * sin(w[t]) + x[c, t]); y = s; })"},
      {"once for each short row", true, "(a: f32[H], b: f32[W]) -> (y: f32[H, W]) { y[i, j] = exp(a[i]) + b[j]; }"},
      {"once for each long row", false,
       "(a: f32[H], b: f32[3000]) -> (y: f32[H, 3000]) { y[i, j] = exp(a[i]) + b[j]; }"},
      {"in a window", true, R"((x: f32[W + K - 1], w: f32[H, K]) -> (y: f32[H, W]) {
         y[m, t] = sum[p < K](w[m, p] * tanh(x[t + p])); })"},
      {"a circulant", true, R"((x: f32[W], v: f32[W]) -> (y: f32[W]) {
         y[i] = sum[j < W](x[(i - j + W) % W] * v[j]); })"},
      {"in a lone scan", true, R"((x: f32[W]) -> (y: f32[W]) {
         let s = scan[t < W](u = f32(0); 0.5 * u + exp(x[t])); y = sin(s); })"},
      {"positions", true, R"((s: f32[200, W], g: f32) -> (y: f32[200, 50]) {
         y[r, c] = s[r, clamp(i64(f32(c) * g), 0, W - 1)]; })"},
      {"a window with a stride", false, R"((x: f32[2 * W + 2], w: f32[H, 3]) -> (y: f32[H, W]) {
         y[m, t] = sum[p < 3](w[m, p] * tanh(x[2 * t + p])); })"},
  };
  for (const Case& one : values) check(one, "repeats a value");
}

TEST_CASE("Statements that reduce the same elements take one pass", "[passes][terms]") {
  const Case siblings[] = {
      {"columns", true, R"((a: f32[K, W]) -> (lo: f32[W], y: f32[W], hi: f32[W]) {
         lo[j] = min[i < K](a[i, j]); y = 2 * lo; hi[j] = max[i < K](a[i, j]); })"},
      {"nests", true, R"((a: i32[H, W], b: i32[H, W]) -> (p: i32, q: i32, r: i32) {
         p = sum[i < H, j < W](a[i, j]); q = max[i < H](sum[j < W](b[i, j])); r = sum[i < H, j < W](a[i, j] * b[i, j]); })"},
      {"rows and columns of a large matrix", true,
       R"((a: f32[600, 300]) -> (p: f32[600], q: f32[600], r: f32[300], s: f32[300]) {
         p[i] = sum[j < 300](a[i, j]); q[i] = max[j < 300](a[i, j]);
         r[j] = sum[i < 600](a[i, j] * q[i]); s[j] = min[i < 600](a[i, j] - p[i]); })"},
      {"one needs the other", false, R"((a: f32[H, W]) -> (m: f32[H], v: f32[H]) {
         m[i] = sum[j < W](a[i, j]); v[i] = max[j < W](a[i, j] - m[i]); })"},
      {"other elements", false, R"((a: f32[W, W]) -> (p: f32[W], q: f32[W]) {
         p[i] = sum[j < W](a[i, j]); q[i] = sum[j < W](a[j, i]); })"},
  };
  for (const Case& one : siblings) check(one, "reduced in one pass");
}

TEST_CASE("Reductions of ever more of the same terms are one scan", "[passes][terms]") {
  const Case runs[] = {
      {"a mean so far", true, "(a: f32[W, H]) -> (y: f32[W, H]) { y[t, d] = sum[p < t + 1](a[p, d]) / f32(t + 1); }"},
      {"the rest of a row", true, "(a: i16[H, W]) -> (y: i16[H, W]) { y[r, t] = max[t + 1 <= p < W](a[r, p]); }"},
      {"a mask", true, "(a: f64[W]) -> (y: f64[W]) { y[t] = min[p < W](p < t ? a[p] : inf); }"},
      {"terms that know their point", false, "(a: f32[W]) -> (y: f32[W]) { y[t] = max[p < t + 1](a[p] - a[t]); }"},
      {"both ends move", false, "(a: f32[2 * W]) -> (y: f32[W]) { y[t] = sum[t <= p < 2 * t](a[p]); }"},
  };
  for (const Case& one : runs) check(one, "what a scan has reached");
}

TEST_CASE("Sums of the terms with a point's own key are one scatter", "[passes][terms]") {
  const Case keyed[] = {
      {"counts", true, "(a: i8[H, W]) -> (y: i32[K]) { y[b] = sum[r < H, c < W](i32(i64(a[r, c]) == b)); }"},
      {"rows, with a second condition", true, R"((a: f32[W, H], g: u8[W]) -> (y: f32[K, H]) {
         y[b, d] = sum[n < W](b == i64(g[n] / 4) && a[n, d] > 0 ? a[n, d] : 0); })"},
      {"bins for each row", true, R"((a: f64[H, W], g: u8[H, W]) -> (y: f64[H, 20]) {
         y[r, b] = sum[n < W](g[r, n] / 8 == u8(b) ? a[r, n] : 0); })"},
      {"two keys", true, R"((a: u8[H, W + 1]) -> (y: i32[K, 4]) {
         y[p, q] = sum[r < H, c < W](i32(i64(a[r, c] / 8) == p && i64(a[r, c + 1] / 32) == q)); })"},
      {"an index that wraps", false, "(a: u8[W]) -> (y: i32[300]) { y[b] = sum[n < W](i32(a[n] == u8(b))); }"},
      {"terms that know their bin", false, R"((a: u8[W]) -> (y: i64[K]) {
         y[b] = sum[n < W](i64(a[n]) == b ? n * b : 0); })"},
  };
  for (const Case& one : keyed) check(one, "to its bin");
}

TEST_CASE("What a loop does not change is computed before it", "[passes][terms]") {
  const Case loops[] = {
      {"the input of a recurrent layer", true, R"((x: f32[W, K], u: f32[H, K]) -> (y: f32[H]) {
         var h[i < H] = f32(0); for t < W { h[i] = 0.5 * h[i] + sum[j < K](u[i, j] * x[t, j]); } y = h; })"},
      {"the costs of a path", true, R"((a: f64[H], b: f64[W]) -> (y: f64) {
         var m[i < H + 1, j < W + 1] = f64(i + j);
         for i < H { for j < W { m[i + 1, j + 1] = exp(a[i] - b[j]) + min(m[i, j + 1], m[i + 1, j]); } }
         y = m[H, W]; })"},
      {"the same in every iteration", true, R"((c: f32[W, W]) -> (y: f32[W]) {
         var a[i < W] = f32(1); for t < 70 { a[i] = 1 / sum[j < W](exp(c[i, j]) * a[j]); } y = a; })"},
      {"vector code that is new each time", false, R"((x: f32[H, W]) -> (y: f32[W]) {
         var h[i < W] = f32(0); for t < H { h[i] = 0.5 * h[i] + exp(x[t, i]); } y = h; })"},
  };
  for (const Case& one : loops) check(one, "before the loop");
}

TEST_CASE("A loop over small matrices has one in each lane", "[passes][terms]") {
  const Case loops[] = {
      {"elimination", true, R"((inout m: f64[W, 5, 5]) {
         for p < 4 { m[b, p + 1 <= i < 5, j] = m[b, i, j] - m[b, i, p] * m[b, p, j] / (9 + abs(m[b, p, p])); } })"},
      {"two variables, an input and a shared one", true, R"((r: i32[W, 7], s: i32[7]) -> (y: i32[W, 7], z: i32[W]) {
         var a = r; var e[b < W] = i32(1);
         for 1 <= m < 7 { let g[b < W] = sum[j < m](a[b, j] * r[b, m - j]) + e[b];
                          for j < m { a[b, j] = a[b, j] * g[b] + s[j]; } e = e ^ g; }
         y = a; z = e; })"},
      {"an item reads its neighbour", false, R"((inout m: i32[W, 5]) {
         for p < 5 { m[b, p] = m[b, p] + m[(b + 1) % W, 4 - p]; } })"},
      {"long rows", false, "(inout m: i32[W, K]) { for p < K { m[b, p <= j < K] = m[b, j] * m[b, p]; } }"},
  };
  for (const Case& one : loops) check(one, "in each lane");
}

TEST_CASE("A loop that fills an array from the top starts with its first rows", "[passes][terms]") {
  const auto [update, is_put_off] = GENERATE(table<std::string, bool>({
      {"for 2 <= r < H { m[r, c] = m[r, c] + m[r - 2, max(c - 1, 0)] * m[r - 1, c]; }", true},
      {"for r < H { m[r, c] = m[r, W - 1 - c] - sum[p < W](m[r, p]) * m[r / 2, 0]; }", false},
      {"for 1 <= r < H { m[r, c] = m[r - 1, c] * m[H - 1, c] + 1; }", false},
      {"for 1 <= r < H - 1 { m[r, c] = m[r, c] * m[r - 1, c]; }", false},
      {"for 1 <= r < H { m[r, 1 <= c < W] = m[r, c] * m[r - 1, c - 1]; }", false},
  }));
  const std::string kernel = "(e: i32[H, W]) -> (y: i32[H, W]) { var m = e + 1; " + update + " y = m; }";
  const Case one{update.c_str(), true, kernel.c_str()};
  check(one, "Loop nest");
  const std::string code = kc_on("compile", source_of(one), {"--dump-after", "schedule"}).out;
  CHECK((code.find("e[r + 2, c]") != std::string::npos) == is_put_off);
}

TEST_CASE("Short rows are reduced a vector of them at a time", "[passes][terms]") {
  const char* const kernels[] = {
      "(a: f32[W, K], b: f32[K]) -> (y: f32[W]) { y[i] = exp(sum[p < K](a[i, p] * b[p])); }",
      "(a: f64[H, 17]) -> (y: f64[H]) { y[i] = (let m = max[p < 17](a[i, p]); sum[p < 17](exp(a[i, p] - m))); }",
      "(a: i32[W, 3, K], r: u8[H]) -> (y: i32[H]) { y[i] = min[u < 3, p < K](a[i64(r[i]) % W, u, p]); }",
      "(a: u8[W, K]) -> (y: i32[W]) { y[i] = max[p < K](i32(a[i, p]) * 3) - min[p < K](i32(a[i, p]) + i32(i)); }",
      "(inout a: f32[W, K]) { for t < 3 { a[t <= i < W, 0] = sum[p < K](a[i, p]); } }",
  };
  for (const char* kernel : kernels) check({kernel, true, kernel}, "lanes along");
  const std::string code = kc_on("compile", source_of({"", true, kernels[0]}), {"--cpu", "x86-64-v3"}).out;
  CHECK(code.find("y = 1 x f32x8") != std::string::npos);
  CHECK(code.find("gather") == std::string::npos);
}

TEST_CASE("Short rows, long chains and a few sequences each fill several vectors", "[passes][terms]") {
  const Case steps[] = {
      {"rows of ten", true, R"((x: f32[W, 10], s: f32[W]) -> (y: f32[W, 10]) { y[n, c] = exp(x[n, c] * s[n]); })"},
      {"a polynomial", true, R"((x: f64[300], c: f64[14]) -> (y: f64[300]) {
         var p[i < 300] = f64(0); for t < 14 { p = p * x + c[t]; } y = p; })"},
      {"several sequences", true, R"((x: f32[W, 24]) -> (y: f32[W, 24]) {
         let s[c < 24] = scan[t < W](u = f32(0); x[t, c] / (2 + u * u)); y[t, c] = s[c, t]; })"},
      {"one operation", false, "(x: f32[300]) -> (y: f32[300]) { y = x + 1; }"},
  };
  for (const Case& one : steps) check(one, "unrolled by", "x86-64-v3");
}

TEST_CASE("A scan is stored in the order of its operands", "[passes][terms]") {
  const Case scans[] = {
      {"down the rows", false, R"((x: f32[H, W]) -> (y: f32[H, W]) {
         let s[c < W] = scan[t < H](u = f32(0); 0.5 * u + x[t, c]); y[t, c] = s[c, t]; })"},
      {"up the rows", false, R"((x: i32[H, W]) -> (y: i32[H, W]) {
         let s[c < W] = scan[t < H](u = i32(1); 3 * u + x[H - 1 - t, c]); y[t, c] = 2 * s[c, H - 1 - t]; })"},
      {"backwards along the rows", false, R"((x: i32[H, W]) -> (y: i32[H, W]) {
         let s[r < H] = scan[t < W](u = i32(1); 3 * u + x[r, W - 1 - t]); y[r, t] = s[r, W - 1 - t]; })"},
      {"two states, with an axis of their own", true, R"((x: i32[H, W], a: i32[9]) -> (y: i32[H, W]) {
         let (s, q)[c < W, m < 9] = scan[t < H](u = i32(0), v = i32(1); a[m] * u + x[t, c], u ^ v);
         y[t, c] = sum[m < 9](s[c, m, t] * q[c, m, H - 1 - t]); })"},
  };
  for (const Case& one : scans) check(one, "buffer s:");
}

TEST_CASE("The arms of a choice share a call", "[passes][terms]") {
  const auto [value, is_shared] = GENERATE(table<std::string, bool>({
      {"a[i] > 0 ? 1 / (1 + exp(-a[i])) : exp(a[i]) / (1 + exp(a[i]))", true},
      {"a[i] > 0.5 ? -exp(2 * a[i]) : a[i] < 0 ? exp(a[i] - 1) : 0", true},
      {"(a[i] > 0 ? exp(-a[i]) : exp(a[i] + 1)) + exp(-a[i]) + exp(a[i] + 1)", false},
      {"a[i] > 0 ? exp(a[0]) : exp(a[1])", false},
  }));
  const std::string source = "kernel k(a: f32[300]) -> (y: f32[300]) { y[i] = " + value + "; }";
  const std::string text = kc_on("compile", source, {"--dump-after", "share-terms"}).out;
  INFO(text);
  CHECK(std::regex_search(text, std::regex(R"(exp\([^()]*\?)")) == is_shared);
  CHECK(disagreement(source) == "");
}

TEST_CASE("Terms that their index picks are written out", "[passes][terms]") {
  const std::string source = R"(kernel k(d: f32[100, 16]) -> (y: f32[100, 4]) {
    y[n, b] = min[s < 16]((s >> b & 1) == 1 ? d[n, s] : inf); })";
  CHECK_THAT(kc_on("compile", source, {}).out, Catch::Contains("Loop nest") && !Catch::Contains("for s"));
  CHECK(disagreement(source) == "");
}

TEST_CASE("Outputs that read one large array take one pass over it", "[passes][terms]") {
  const std::string source = R"(kernel k(a: f32[300, 1000]) -> (y: f32[300, 1000], z: u8[300, 1000]) {
    y = 0.95 * a;
    z[i, j] = a[i, max(j - 1, 0)] > 0 ? 255 : 0; })";
  CHECK_THAT(kc_on("compile", source, {}).out, Catch::Contains("z, y = "));
  CHECK(disagreement(source) == "");
}

TEST_CASE("The rows of a 64-bit sum take 32 bits where those hold them", "[passes][terms]") {
  const auto [term, is_narrow] = GENERATE(table<std::string, bool>(
      {{"r * r * (p - 128)", true}, {"c * r * p * -5000000000", true}, {"(c * c * c + r) * p", false}}));
  const std::string source =
      "kernel k(a: u8[40, 1000]) -> (y: i64) { y = sum[r < 40, c < 1000]((let p = i64(a[r, c]); " + term + ")); }";
  INFO(term);
  CHECK(std::regex_search(kc_on("compile", source, {}).out, std::regex("sum = [0-9]+ x i32")) == is_narrow);
  CHECK(disagreement(source) == "");
}

TEST_CASE("The extremes of positions take 32 bits, unless there may be none", "[passes][terms]") {
  const Case extremes[] = {
      {"a box", true, "(a: u8[40, 90]) -> (y: i64) { y = max[r < 40, c < 90](a[r, c] > 250 ? c : -1); }"},
      {"a triangle", false, "(a: u8[40, 90]) -> (y: i64[40]) { y[r] = max[c < r](a[r, c] > 250 ? c : -1); }"},
  };
  for (const Case& one : extremes) check(one, "lanes = 1 x i32");
}

TEST_CASE("A long filter goes through transforms", "[passes][terms]") {
  for (const Case& one : long_filters) {
    INFO(one.about);
    CHECK((kc_on("compile", source_of(one), {}).out.find("by transforms") != std::string::npos) == one.is_rewritten);
    CHECK(disagreement(source_of(one)) == "");
  }
}

TEST_CASE("A filter by transforms is exact where its sum is, whatever stands beside its terms", "[passes][terms]") {
  for (const char* odd : {"1", "1e30", "inf", "nan"}) {
    const std::string source = std::string("const ODD = ") + odd + R"(;
      kernel k(a: i8[6499], h: i8[500]) -> (bits: u32[6000]) {
        let x[i < 6499] = i == 3 ? f32(ODD) : i > 5000 ? 0 : f32(a[i] % 3 - 1);
        let y[i < 6000] = sum[p < 500](f32(h[p] % 4 + 1) * x[i + p]);
        bits[i] = i > 3 ? bitcast(u32, y[i]) : isnan(y[i]) ? 1 : isinf(y[i]) ? 2 : y[i] > 1e29 ? 3 : 4; })";
    INFO(odd);
    CHECK(kc_on("compile", source, {}).out.find("by transforms") != std::string::npos);
    CHECK(disagreement(source) == "");
  }
}

TEST_CASE("A function that a whole vector does not use is skipped", "[passes][terms]") {
  const char* kernel = R"((a: f32[H + 6, W + 6]) -> (y: f32[H, W]) {
    y[r, c] = sum[u < 7, v < 7](a[r + u, c + v] * (u * u + v * v > 20 ? 0 : exp(a[r + u, c + v] - a[r, c]))); })";
  check({kernel, true, kernel}, "else\n");
}

const Case dots[] = {
    {"unsigned by signed", true, R"((a: u8[H, K], b: i8[K, W]) -> (y: i32[H, W]) {
       y[i, j] = sum[p < K](i32(a[i, p]) * i32(b[p, j])); })"},
    {"signed by signed, in 64 bits", true, R"((a: i8[H, 40], b: i8[W, 40]) -> (y: i64[H, W]) {
       y[i, j] = sum[p < 40](i64(a[i, p]) * i64(b[j, p])); })"},
    {"unsigned by unsigned", true, R"((a: u8[K, H], b: u8[K, W]) -> (y: u32[H, W]) {
       y[i, j] = sum[p < K](u32(a[p, i]) * u32(b[p, j])); })"},
    {"zero points", true, R"((a: u8[H, K], b: u8[K, W], z: u8) -> (y: i32[H, W]) {
       y[i, j] = sum[p < K]((i32(a[i, p]) - i32(z)) * (i32(b[p, j]) - 3)); })"},
    {"a matrix that is read once", true, R"((a: i16[H, K], x: i16[K]) -> (y: i32[H]) {
       y[i] = sum[p < K](i32(a[i, p]) * i32(x[p])); })"},
    {"bytes that are read once", true, R"((a: i8[H, K], x: i8[K]) -> (y: i32[H]) {
       y[i] = sum[p < K](i32(a[i, p]) * i32(x[p])); })"},
    {"a convolution", true, R"((x: i16[W + 98], t: i16[99]) -> (y: i32[W]) {
       y[i] = sum[p < 99](i32(t[p]) * i32(x[i + 98 - p])); })"},
    {"distances", true, R"((a: u8[H, K], b: u8[W, K]) -> (y: i32[H, W]) {
       y[i, j] = sum[p < K](abs(i32(a[i, p]) - i32(b[j, p]))); })"},
    {"the nearest by squares", true, R"((a: u8[H, K], b: u8[W, K]) -> (y: i64[H]) {
       y[i] = argmin[j < W](sum[p < K]((let gap = i32(a[i, p]) - i32(b[j, p]); gap * gap))); })"},
    {"a product that wraps in 16 bits", false, R"((a: i16[H, K], x: i16[K]) -> (y: i32[H]) {
       y[i] = sum[p < K](i32(i16(a[i, p] * x[p]))); })"},
    {"a sum that needs 64 bits", false, R"((a: i16[H, K], x: i16[K]) -> (y: i64[H]) {
       y[i] = sum[p < K](i64(a[i, p]) * i64(x[p])); })"},
    {"unsigned halves", false, R"((a: u16[H, K], x: i16[K]) -> (y: i32[H]) {
       y[i] = sum[p < K](i32(a[i, p]) * i32(x[p])); })"},
};

TEST_CASE("Narrow terms are taken several at a time", "[passes][terms]") {
  for (const Case& one : dots) {
    check(one, "several narrow terms", "icelake-server");
    INFO(one.about);
    CHECK(disagreement(source_of(one), {"--cpu", narrower_processor()}) == "");
  }
}

TEST_CASE("NEON multiplies bytes of either sign with its signed instruction", "[passes][terms][foreign]") {
  for (const Case& one : {dots[0], dots[1], dots[2]}) {
    INFO(one.about);
    CHECK_THAT(kc_on("compile", source_of(one), {"--cpu", "neoverse-n1", "--dump-after", "fuse"}).out,
               Catch::Contains("dot_signed_bytes"));
    CHECK(disagreement(source_of(one), {"--cpu", "neoverse-n1"}) == "");
  }
}

TEST_CASE("A head's slice of the rows is no window, and stays a product", "[passes][terms]") {
  check({"scores", true, R"((q: f32[K, 64], p: f32[W, 64]) -> (y: f32[2, K, W]) {
           y[h, i, j] = sum[d < 32](q[i, 32 * h + d] * p[j, 32 * h + d]); })"},
        "for d < ");
}

TEST_CASE("The filters of a group share their operand", "[passes][terms]") {
  const Case layers[] = {
      {"groups of four", true, R"((x: f32[6 * H, W + 8], w: f32[4 * H, 6, 9]) -> (y: f32[4 * H, W]) {
         y[m, t] = sum[c < 6, p < 9](w[m, c, p] * x[m / 4 * 6 + c, t + p]); })"},
      {"a short last group", false, R"((x: f32[3, K, W], w: f32[10, K]) -> (y: f32[10, W]) {
         y[m, t] = sum[c < K](w[m, c] * x[m / 4, c, t]); })"},
  };
  for (const Case& one : layers) check(one, "m0 unrolled by", "x86-64-v3");
}

TEST_CASE("A short search is written out, and keeps to the first best term or NaN", "[passes][terms]") {
  check({"", false, R"((a: u8[W, 6]) -> (y: i64[W], z: i64[W]) {
           let x[i < W, p < 6] = a[i, p] < 20 ? nan : f32(a[i, p] / 64);
           y[i] = argmax[1 <= p < 6](x[i, p]); z[i] = argmin[p < 3](a[i, p] / 128); })"},
        "argmax = ", "x86-64-v3");
}

TEST_CASE("Rows that share one vector of weights are used while they are in the cache", "[passes][terms]") {
  const Case passes[] = {
      {"a projection", true, R"((x: f32[3000, W], v: f32[W]) -> (y: f32[3000, W]) {
         let d[n < 3000] = sum[p < W](x[n, p] * v[p]); y[n, j] = x[n, j] - d[n] * v[j]; })"},
      {"sums down the columns", false, R"((x: f32[W, 3000], v: f32[W]) -> (y: f32[W, 3000]) {
         let d[j < 3000] = sum[p < W](x[p, j] * v[p]); y[n, j] = x[n, j] - d[j] * v[n]; })"},
  };
  for (const Case& one : passes) check(one, "advance along");
}

TEST_CASE("Threads share the terms of a small product with long sums, and not its rows", "[passes][terms]") {
  const auto [terms, is_cut] = GENERATE(table<std::string, bool>({{"60001", true}, {"2000", false}}));
  const std::string source = "const N = " + terms + R"(; kernel k(a: f32[N, 15], b: f32[N, 14]) -> (g: f32[15, 14]) {
    g[i, j] = sum[n < N](a[n, i] * b[n, j]); })";
  CHECK((kc_on("compile", source, {"--threads", "2"}).out.find("g.partial") != std::string::npos) == is_cut);
  CHECK(disagreement(source, {"--threads", "2"}) == "");
}

TEST_CASE("Threads take whole blocks of a product's columns, where each block is short", "[passes][terms]") {
  const std::string source = R"(kernel k(x: f32[300], a: f32[300, 4000]) -> (y: f32[4000]) {
    y[j] = sum[k < 300](x[k] * a[k, j]); })";
  CHECK_THAT(kc_on("compile", source, {"--threads", "2", "--cpu", "haswell"}).out,
             Catch::Contains("Loop nest\n  parallel for j < 2"));
  CHECK(disagreement(source, {"--threads", "2"}) == "");
}

TEST_CASE("Half of a symmetric product is copied", "[passes][terms]") {
  const Case cases[] = {
      {"a matrix and its transpose", true, R"((a: f64[W + 40, K]) -> (y: f64[W + 40, W + 40]) {
         y[i, j] = sum[p < K](a[i, p] * a[j, p]) / 3; })"},
      {"distances within a set", true, R"((a: f64[K, W + 40]) -> (y: f64[W + 40, W + 40]) {
         y[i, j] = sqrt(sum[p < K]((a[p, i] - a[p, j]) * (a[p, i] - a[p, j]))); })"},
      {"rows that are scaled", false, R"((a: f64[W + 40, K]) -> (y: f64[W + 40, W + 40]) {
         y[i, j] = sum[p < K](a[i, p] * a[j, p]) * a[i, 0]; })"},
      {"differences with their signs", false, R"((a: f64[W + 40, K]) -> (y: f64[W + 40, W + 40]) {
         y[i, j] = max[p < K](a[i, p] - a[j, p]); })"},
  };
  for (const Case& one : cases) check(one, "is symmetric");
}

TEST_CASE("Points that seek a centre are packed along the lanes", "[passes][terms]") {
  check({"the nearest centre", true, R"((a: f32[W, H], b: f32[K, H]) -> (y: i64[W]) {
           y[i] = argmin[j < K](sum[p < H](abs(a[i, p] - b[j, p]))); })"},
        "rereads its operands");
}

TEST_CASE("Filters that overflow the cache are packed, even where their channels come last", "[passes][terms]") {
  const std::string layer = R"(const F = 333;
    kernel k(x: f32[9, 11, 40], w: f32[2, 2, 40, F]) -> (y: f32[8, 10, F]) {
      y[r, s, f] = sum[u < 2, v < 2, c < 40](w[u, v, c, f] * x[r + u, s + v, c]); })";
  CHECK_THAT(kc_on("compile", layer, {"--cpu", "haswell"}).out, Catch::Contains("rereads its operands"));
  CHECK_THAT(kc_on("compile", layer, {"--cpu", "haswell", "-D", "F=64"}).out, !Catch::Contains("rereads its operands"));
  CHECK(disagreement(layer, {"--cpu", narrower_processor(), "-D", "F=421"}) == "");
}

TEST_CASE("A filter that skips results deals its samples into phases", "[passes][terms]") {
  const Case cases[] = {
      {"a correlation", true, R"((x: f32[4 * W + 44], t: f32[48]) -> (y: f32[W]) {
         y[i] = sum[p < 48](t[p] * x[4 * i + p]); })"},
      {"rows, backwards, with a term left over", true, R"((x: f32[H, 3 * W + 37], t: f32[40]) -> (y: f32[H, W]) {
         y[r, i] = sum[2 <= p < 42](t[p - 2] * x[r, 3 * i + 41 - p]); })"},
      {"taps that skip too", false, R"((x: f32[2 * W + 77], t: f32[40]) -> (y: f32[W]) {
         y[i] = sum[p < 40](t[p] * x[2 * i + 2 * p]); })"},
  };
  for (const Case& one : cases) check(one, "into phases", "x86-64-v3");
}

TEST_CASE("A search across lanes gives the first best term, or the first NaN", "[passes][terms]") {
  for (const char* term :
       {"a[i, p] % 3", "f32(a[i, p] % 5)", "a[i, p] < 4 ? nan : f64(a[i, p])", "f32(a[i, p]) - inf"}) {
    const std::string kernel =
        std::string("(a: u8[H, 3 * W]) -> (y: i64[H], z: i64[H]) { fn t(i: i64, p: i64) -> f64 = f64(") + term +
        "); y[i] = argmax[p < 3 * W](t(i, p)); z[i] = argmin[i <= p < 3 * W](t(i, p)); }";
    check({term, true, kernel.c_str()}, "along its reduction");
  }
}

TEST_CASE("Triangles and long filters keep their values in register tiles", "[passes][terms]") {
  for (const char* kernel : {
           "(a: f32[W, W], b: f32[W, W]) -> (y: f32[W, W]) { y[i, j] = sum[p < i + 1](a[i, p] * b[p, j]); }",
           "(a: f32[W, W], b: f32[W, W]) -> (y: f32[W, W]) { y[i, j] = sum[j <= p < W](a[i, p] * b[p, j]); }",
           "(a: i32[W, W], b: i32[W, W]) -> (y: i32[W, W]) { y[i, j] = max[j <= p < i](a[i, p] + b[p, j]); }",
           "(a: f32[W, W], b: f32[W, W]) -> (y: f32[W, W]) { y[i, j] = sum[p < W](p > i ? 0 : a[i, p] * b[p, j]); }",
           "(a: f32[W, W]) -> (y: f32[W]) { y[i] = max[p < W](p < i && a[i, p] < 0.5 ? a[p, i] : -inf); }",
           ("(a: f32[H + 13, W + 10], t: f32[14, 11]) -> (y: f32[H, W]) {"
            "  y[r, c] = sum[u < 14, v < 11](t[u, v] * a[r + u, c + v]); }"),
           "(a: f32[W, W], x: f32[W]) -> (y: f32[W]) { y[i] = sum[i <= p < W](a[i, p] * x[p]); }",
           "(x: f32[W + 180], t: f32[181]) -> (y: f32[W]) { y[i] = sum[p < 181](t[p] * x[i + 180 - p]); }",
       }) {
    check({kernel, true, kernel}, "lanes along");
  }
}

}  // namespace
}  // namespace kc::test
