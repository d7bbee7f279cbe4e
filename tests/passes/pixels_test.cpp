// The vectoriser's rewrites for pictures, and for vectors of 32 bytes.
#include <fmt/core.h>

#include <catch2/catch.hpp>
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

std::string source_of(const Case& one) { return std::string("const H = 11; const W = 141;\nkernel k") + one.kernel; }

void check_results(const Case& one) {
  INFO(one.about);
  CHECK(disagreement(source_of(one)) == "");
  CHECK(disagreement(source_of(one), {"--cpu", narrower_processor()}) == "");
  const SizedKernel sized(source_of(one), {.dynamic = {"H", "W"}});
  for (const int64_t size : {1, 67}) CHECK(sized.disagreement({{"H", size % 5}, {"W", size}}) == "");
}

/// The rewrite removes `mark` from the vector code for AVX2.
void check(const Case& one, const std::string& mark) {
  const ProcessResult result = kc_on("compile", source_of(one), {"--cpu", "x86-64-v3", "--dump-after", "vectorize"});
  INFO(one.about << "\n" << result.out << result.err);
  CHECK((result.out.find(mark) == std::string::npos) == one.is_rewritten);
  check_results(one);
}

void check_on_spu(const Case& one) {
  INFO(one.about);
  CHECK(disagreement(source_of(one), {"--target", "cell", "--engine", "spu"}) == "");
}

const Case blends[] = {
    {"weights that add up", true, R"((a: u8[W], b: u8[W], w: u8[W]) -> (y: u8[W]) {
       y = u8((i32(a) * i32(w) + i32(b) * (255 - i32(w)) + 127) / 255); })"},
    {"a step from one toward the other", true, R"((a: u8[W], b: u8[W], w: u8[W]) -> (y: u8[W]) {
       y = u8((i32(a) * 128 + (i32(b) - i32(a)) * i32(w >> 1)) / 127); })"},
    {"a blend that picks from a table", true, R"((a: u8[W], b: u8[W], w: u8[W], t: u8[256]) -> (y: u8[W]) {
       y[i] = t[(i32(a[i]) * i32(w[i] >> 1) + i32(b[i]) * (127 - i32(w[i] >> 1))) / 254]; })"},
    {"weights of their own", false, R"((a: u8[W], b: u8[W], w: u8[W], v: u8[W]) -> (y: u8[W]) {
       y = u8((i32(a) * i32(w) + i32(b) * (255 - i32(v)) + 127) / 255); })"},
    {"a weight that is squared", false, R"((a: u8[W], w: u8[W]) -> (y: u8[W]) {
       y = u8((i32(a) * 255 + i32(w) * (255 - i32(w))) / 255); })"},
};

TEST_CASE("A blend of bytes stays in 16 bits", "[passes][pixels]") {
  for (const Case& one : blends) {
    check(one, "i32x");
    check_on_spu(one);
  }
}

TEST_CASE("The channels of a pixel are fields of one word", "[passes][pixels]") {
  const Case cases[] = {
      {"four bytes", true, R"((p: u8[H, W, 4]) -> (y: i32[H, W]) {
         y[r, c] = 70000 * i32(p[r, c, 0]) + i32(p[r, c, 1]) * i32(p[r, c, 2]) - i32(p[r, c, 3]); })"},
      {"signed halves", true, "(p: i16[W, 2]) -> (y: i32[W]) { y[c] = 3 * i32(p[c, 0]) - i32(p[c, 1]); }"},
      {"three bytes", false, "(p: u8[W, 3]) -> (y: i32[W]) { y[c] = 70000 * i32(p[c, 0]) + i32(p[c, 2]); }"},
      {"half a word at the end", false,
       "(p: i16[2 * W + 1]) -> (y: i32[W]) { y[c] = i32(p[2 * c + 2]) + i32(p[2 * c]); }"},
  };
  for (const Case& one : cases) check(one, "shuffle(");
}

TEST_CASE("Channels are dealt and packed within blocks", "[passes][pixels]") {
  for (const char* kernel : {
           "(p: u8[H, W, 3]) -> (y: u8[3, H, W]) { y[k, r, c] = p[r, c, k]; }",
           "(p: u8[3, H, W]) -> (y: u8[H, W, 3]) { y[r, c, k] = p[k, r, c]; }",
           "(p: u8[H, W, 4]) -> (y: u8[H, W, 3]) { y[r, c, k] = max(p[r, c, 2 - k], p[r, c, 3]); }",
           "(p: i16[W, 5]) -> (y: i16[W]) { y[c] = p[c, 0] + p[c, 4] * p[c, 2]; }",
       }) {
    check({kernel, true, kernel}, "gather(");
  }
}

TEST_CASE("Packed bytes are dealt and widened by one shuffle", "[passes][pixels]") {
  const Case cases[] = {
      {"grey", true, R"((p: u8[H, W, 3]) -> (y: i32[H, W]) {
         y[r, c] = 9798 * i32(p[r, c, 0]) + 19235 * i32(p[r, c, 1]) + 3735 * i32(p[r, c, 2]); })"},
      {"planes of floats", true, "(p: u8[H, W, 3]) -> (y: f32[3, H, W]) { y[k, r, c] = f32(p[r, c, k]); }"},
      {"a mirror", true, "(p: u8[W, 3]) -> (y: f32[W]) { y[c] = f32(p[W - 1 - c, 2]) - f32(p[W - 1 - c, 0]); }"},
      {"signed bytes", false, "(p: i8[H, W, 3]) -> (y: f32[3, H, W]) { y[k, r, c] = f32(p[r, c, k]); }"},
  };
  for (const Case& one : cases) {
    check({one.about, true, one.kernel}, "gather(");
    const ProcessResult result = kc_on("compile", source_of(one), {"--cpu", "x86-64-v3", "--dump-after", "vectorize"});
    INFO(one.about << "\n" << result.out);
    CHECK((result.out.find("bitcast") != std::string::npos) == one.is_rewritten);
  }
}

/// The code for AVX2 has the instruction if the case says so, and gives the right results.
void check_instruction(const Case& one, const std::string& instruction) {
  check_results(one);
  const ProcessResult result = kc_on("compile", source_of(one), {"--cpu", "x86-64-v3", "--dump-after", "asm"});
  INFO(one.about << "\n" << result.out << result.err);
  CHECK((result.out.find(instruction) != std::string::npos) == one.is_rewritten);
}

TEST_CASE("Bytes are multiplied and added in pairs", "[passes][pixels]") {
  const Case cases[] = {
      {"neighbouring taps", true, R"((p: u8[H, W + 4]) -> (y: u8[H, W]) { const T: i32[5] = [-3, 12, 17, 12, -3];
         y[r, c] = u8(clamp(sum[v < 5](T[v] * i32(p[r, c + v])) / 35, 0, 255)); })"},
      {"two pictures", true, "(a: u8[W], b: u8[W]) -> (y: u8[W]) { y = u8((100 * i32(a) + 28 * i32(b) + 64) >> 7); }"},
      {"a sum that would saturate", false,
       "(a: u8[W], b: u8[W]) -> (y: u8[W]) { y = u8((100 * i32(a) + 29 * i32(b)) >> 8); }"},
      {"signed bytes", false, "(a: i8[W], b: i8[W]) -> (y: i8[W]) { y = i8((10 * i32(a) + 28 * i32(b)) >> 6); }"},
  };
  for (const Case& one : cases) check_instruction(one, "vpmaddubsw");
}

TEST_CASE("Running sums of bytes are products with a triangle", "[passes][pixels]") {
  const Case cases[] = {
      {"an area", true, "(p: u8[H, W]) -> (y: u32[H, W]) { y = cumsum(cumsum(u32(p)), axis = 0); }"},
      {"one row", true, "(p: u8[W]) -> (y: i32[W]) { y = cumsum(i32(p)); }"},
      {"signed bytes", false, "(p: i8[W]) -> (y: i32[W]) { y = cumsum(i32(p)); }"},
  };
  for (const Case& one : cases) check_instruction(one, "vpmaddubsw");
}

TEST_CASE("Three channels of bytes are packed by blends, in each row of a tile", "[passes][pixels]") {
  const char* kernel = R"((p: u8[3, H, W], q: u8[H, W]) -> (y: u8[2 * H, W, 3]) {
    y[r, c, k] = p[k, r / 2, c] + q[H - 1 - r / 2, c] * u8(r % 2); })";
  check_instruction({kernel, false, kernel}, "vpor");
}

TEST_CASE("Wide values keep to their registers' blocks", "[passes][pixels]") {
  const Case cases[] = {
      {"floats", false, "(a: u8[W], b: i8[W]) -> (y: i8[W]) { y = i8(round(1.7 * f32(a) - 0.9 * f32(b))); }"},
      {"weights from the call", false, R"((p: u8[H + 1, W + 2], w: i16[2, 3]) -> (y: u8[H, W]) {
         y[r, c] = u8(sum[u < 2, v < 3](i32(w[u, v]) * i32(p[r + u, c + v])) >> 12); })"},
      {"conditions of three widths", false, R"((a: u8[W], b: u8[W]) -> (y: u8[W]) {
         y = f32(a) < 1.3 * f32(b) && (a > 9 || i16(a) + i16(b) > 99) ? u8((i32(a) * i32(b) * 3) >> 10) : b; })"},
      {"halves", false, "(p: u16[W + 2]) -> (y: u16[W]) { y[c] = u16((sum[v < 3](u32(p[c + v])) + 1) / 3); }"},
      {"a mean", false, "(a: u8[W], b: u8[W]) -> (y: u8[W]) { y = u8((i32(a) + i32(b) + 1) / 2); }"},
      {"a distance", false, "(a: u8[W], b: u8[W]) -> (y: u8[W]) { y = abs(i32(a) - i32(b)) > 25 ? 255 : 0; }"},
      {"saturation", false, R"((a: u8[W], b: u8[W]) -> (y: u8[W]) {
         y = u8(min(i32(a) + 40, 255)) ^ u8(max(i32(a) - i32(b), 0)); })"},
  };
  for (const Case& one : cases) check_instruction(one, "vpermq");
}

TEST_CASE("A conversion from floats drops the clamps that it implies", "[passes][pixels]") {
  // Quotients of such small numbers are often infinite, or NaN.
  const std::string head = "(a: i8[W], b: i8[W]) -> (y: u8[W], z: i16[W]) { let q = f32(a >> 4) * 99 / f32(b >> 6); ";
  for (const auto& [is_dropped, rest] : {
           std::pair(true, "y = u8(clamp(q, 0, 255) + 0.5); z = i16(round(clamp(q * 99, -32768, 32767))); }"),
           std::pair(true, "y = u8(clamp(i32(round(q)), 0, 255)); z = i16(q); }"),
           std::pair(false, "y = u8(clamp(q, 0.5, 254.5) + 0.5); z = i16(q); }"),
           std::pair(false, "y = u8(255 - clamp(q, 0, 255)); z = i16(q); }"),
       }) {
    const std::string kernel = head + rest;
    check_instruction({rest, !is_dropped, kernel.c_str()}, "vmaxps");
  }
}

TEST_CASE("Small numbers are divided by a constant exactly", "[passes][pixels]") {
  for (const auto& [count, divisor] : {std::pair(2300, 9), {5000, 49}, {32768, 7}, {65536, 255}, {1 << 21, 25}}) {
    const std::string source = fmt::format(
        "kernel k(z: bool) -> (y: i32[{0}]) {{ y[i] = i32(min(u32(i) + u32(z), {0} - 1) / {1}); }}", count, divisor);
    CHECK(disagreement(source) == "");
  }
}

TEST_CASE("A position from a float is clamped in 32 bits", "[passes][pixels]") {
  // Far outside, infinite or NaN. A sum wraps only where the conversion saturates.
  const std::string head = R"((a: i8[W], t: f32[300]) -> (y: f32[W]) { const S: f32[4] = [1, 3e7, 1e17, 1e30];
    let at[c < W] = i64(f32(a[c] >> 2) * S[a[c] & 3] / f32(c % 5)); )";
  for (const char* rest : {
           "y[c] = t[clamp(at[c], 0, 299)] - t[clamp(at[c] + 1, 0, 299)]; }",
           "y[c] = t[clamp(at[c] - 7, 0, 299)]; }",
           "y[c] = at[c] >= 0 && at[c] < 300 ? t[at[c]] : 5; }",
       }) {
    const std::string kernel = head + rest;
    check_instruction({rest, false, kernel.c_str()}, "vpcmpgtq");
  }
}

TEST_CASE("The channels of a gathered pixel are one word", "[passes][pixels]") {
  const Case cases[] = {
      {"up to the last pixel", true,
       "(p: u8[H, W, 3], at: u8[W]) -> (y: u8[W, 3]) { y[c, k] = p[H - 1, min(i64(at[c]), W - 1), k]; }"},
      {"a palette", true, "(t: u8[256, 3], at: u8[W]) -> (y: u8[W, 3]) { y[c, k] = t[at[c] | 3, 2 - k]; }"},
      {"five channels", false, "(t: u8[256, 5], at: u8[W]) -> (y: u8[W]) { y[c] = t[at[c], 0] ^ t[at[c], 4]; }"},
  };
  for (const Case& one : cases) check_instruction(one, "vpinsrd");
}

TEST_CASE("Nothing is gathered at a mirrored border, or from neighbours that data picks", "[passes][pixels]") {
  const Case cases[] = {
      {"a mirror", true, R"((p: u8[W]) -> (y: u8[W]) {
         y[c] = max[v < 5](p[clamp(W - 1 - abs(W - 1 - abs(c + v - 2)), 0, W - 1)]); })"},
      {"one of nine", true, R"((p: i16[H + 2, W + 2], d: i8[H, W]) -> (y: i16[H, W]) {
         y[r, c] = p[r + 1 + (d[r, c] > 9 ? 1 : d[r, c] < -9 ? -1 : 0), c + i64(d[r, c]) % 3]; })"},
      {"one of four in a row", false, "(p: i16[W + 3], d: u8[W]) -> (y: i16[W]) { y[c] = p[c + i64(d[c] & 3)]; }"},
  };
  for (const Case& one : cases) check(one, "gather(");
}

TEST_CASE("Columns that are the same in every row come from tables", "[passes][pixels]") {
  const Case cases[] = {
      {"to the last byte", true, "(p: u8[H, W, 3]) -> (y: u8[H, 95, 3]) { y[r, c, k] = p[r, c * (W - 1) / 94, k]; }"},
      {"enlarged and mirrored, with weights", true, R"((p: u8[H, W, 3]) -> (y: u8[H, 333, 3]) {
         y[r, c, k] = (let u = f32(332 - c) * f32(W - 1) / 332; let j = clamp(i64(u), 0, W - 1); let a = u - f32(j);
           u8((1 - a) * f32(p[r, j, k]) + a * f32(p[H - 1 - r, min(j + 1, W - 1), k]))); })"},
      {"too far apart", false, "(p: u8[H, 9 * W]) -> (y: u8[H, W]) { y[r, c] = p[r, c * 17 / 2]; }"},
      {"another in each row", false, "(p: u8[H, W, 3]) -> (y: u8[H, W, 3]) { y[r, c, k] = p[r, (c * r) % W, k]; }"},
  };
  for (const Case& one : cases) {
    check_results(one);
    const ProcessResult result = kc_on("compile", source_of(one), {"--cpu", "x86-64-v3", "--dump-after", "vectorize"});
    CHECK((result.out.find("column.picks") != std::string::npos) == one.is_rewritten);
  }
}

TEST_CASE("Pictures are planned for what their values can be", "[passes][pixels]") {
  struct Plan {
    const char* mark;
    bool is_there;
    const char* kernel;
  };
  const Plan plans[] = {
      {".table", true, "(p: u8[H, W], g: f32) -> (y: f32[H, W]) { y = pow(f32(p) / 255, abs(g)); }"},
      {".table", false, "(p: u8[H, W], g: f32[W]) -> (y: f32[H, W]) { y[r, c] = pow(f32(p[r, c]), abs(g[c])); }"},
      {"a: i16", true, R"((p: u8[H + 4, W + 4]) -> (y: i32[H, W]) {
         let a[r < H + 4, c < W] = sum[v < 5]((i32(v) - 9) * i32(p[r, c + v])); y[r, c] = max[u < 5](a[r + u, c]); })"},
      {".dense", true, R"((p: u8[2 * H + 1, 2 * W, 3]) -> (y: u8[H, W, 3]) {
         y[r, c, k] = max[u < 3, v < 3](p[2 * r + u, clamp(2 * c + v - 1, 0, 2 * W - 1), k]); })"},
      {"= max(", true, R"((p: f32[H + 2, W + 2]) -> (y: bool[H, W]) { let q = sqrt(p + 0.9);
         y[r, c] = all[u < 3, v < 3](q[r + 1, c + 1] >= q[r + u, c + v]); })"},
      {"= max(", false, R"((p: f32[H + 2, W + 2]) -> (y: bool[H, W]) { let q = sqrt(p + 0.9);
         y[r, c] = any[u < 3, v < 3](q[r + 1, c + 1] < q[r + u, c + v]); })"},
  };
  for (const Plan& plan : plans) {
    const std::string source = std::string("const H = 37; const W = 141;\nkernel k") + plan.kernel;
    const ProcessResult result = kc_on("compile", source, {"--cpu", "x86-64-v3", "--dump-after", "schedule"});
    INFO(source << "\n" << result.out << result.err);
    CHECK((result.out.find(plan.mark) != std::string::npos) == plan.is_there);
    CHECK(disagreement(source) == "");
    CHECK(SizedKernel(source, {.dynamic = {"H", "W"}}).disagreement({{"H", 2}, {"W", 67}}) == "");
  }
}

TEST_CASE("A choice for a whole row is made before its loop", "[passes][pixels]") {
  const std::string source = R"(const H = 41; const W = 203;
    kernel k(p: f32[H, W]) -> (y: f32[H, W]) {
      var u = p;
      for step < 5 { u[r, c] = r > 0 && r < H - 1 ? 0.5 * (u[r - 1, c] + u[r + 1, c]) : u[r, c]; }
      y = u; })";
  const ProcessResult result = kc_on("compile", source, {"--cpu", "x86-64-v3", "--dump-after", "vectorize"});
  CHECK_THAT(result.out, Catch::Contains("if 0 < "));
  CHECK(disagreement(source) == "");
  CHECK(SizedKernel(source, {.dynamic = {"H", "W"}}).disagreement({{"H", 3}, {"W", 97}}) == "");
}

TEST_CASE("A part of a vector of an input is one masked load", "[passes][pixels]") {
  const std::string source = "kernel k(p: f32[7], q: f32[7]) -> (y: f32[7]) { y = p * q + p / q; }";
  CHECK_THAT(kc_on("compile", source, {"--cpu", "x86-64-v3", "--dump-after", "asm"}).out, Catch::Contains("vmaskmov"));
  CHECK(disagreement(source) == "");
}

TEST_CASE("The two passes of a light separable filter are one tile", "[passes][pixels]") {
  const std::string head = R"(const H = 75; const W = 141; fn row(r: i64) -> i64 = clamp(r, 0, H - 1);
    fn column(c: i64) -> i64 = clamp(c, 0, W - 1); kernel k(p: f32[H, W]) -> (y: f32[H, W]) {
    let a[r < H, c < W] = sum[v < 5]((f32(v) + 0.5) * p[r, column(c + v - 2)]); )";
  for (const auto& [is_joined, rest] : {
           std::pair(true, "y[r, c] = sum[u < 5]((3 - f32(u)) * a[row(r + u - 2), c]); }"),
           std::pair(true, "y[r, c] = sum[u < 4]((1 + f32(u)) * a[row(r - u), c]); }"),
           std::pair(false, "y[r, c] = sum[u < 5](a[row(r + u - 2), column(c + u)]); }"),
       }) {
    const ProcessResult result = kc_on("compile", head + rest, {"--cpu", "x86-64-v3", "--dump-after", "schedule"});
    INFO(rest << "\n" << result.out << result.err);
    CHECK((result.out.find("turn.last") != std::string::npos) == is_joined);
    CHECK(disagreement(head + rest) == "");
    const SizedKernel sized(head + rest, {.dynamic = {"H", "W"}});
    for (const int64_t size : {1, 6, 9, 70}) CHECK(sized.disagreement({{"H", size}, {"W", size + 12}}) == "");
  }
}

TEST_CASE("Taps with a stride of two are right at the end of their array", "[passes][pixels]") {
  for (const char* kernel : {
           "(p: f32[2 * H + 1, 2 * W + 1]) -> (y: f32[H, W]) { y[r, c] = max[u < 3, v < 3](p[2 * r + u, 2 * c + v]); }",
           "(p: f64[2 * W + 6], t: f64[8]) -> (y: f64[W]) { y[c] = sum[v < 8](t[v] * p[2 * c + 7 - v]); }",
           "(p: u8[2 * W + 4]) -> (y: u8[W]) { y[c] = p[2 * c] ^ p[2 * c + 3] ^ p[2 * c + 5]; }",
           "(p: f32[2 * W + 19]) -> (y: f32[W]) { y[c] = sum[v < 21](p[2 * c + v]); }",
       }) {
    check({kernel, true, kernel}, "gather(");
  }
}

TEST_CASE("An integer filter is summed row by row", "[passes][pixels]") {
  const Case cases[] = {
      {"a binomial", true, R"((a: u8[H + 2, W + 2]) -> (y: i16[H, W]) { let p = i16(a);
         y[r, c] = 5 * p[r, c] + 10 * p[r, c + 1] + 5 * p[r, c + 2] + 10 * p[r + 1, c] + 20 * p[r + 1, c + 1] +
           10 * p[r + 1, c + 2] + 5 * p[r + 2, c] + 10 * p[r + 2, c + 1] + 5 * p[r + 2, c + 2]; })"},
      {"negative weights that wrap, and another term", true, R"((p: u16[H + 1, W + 2], q: u16[W]) -> (y: u16[H, W]) {
         y[r, c] = q[c] - 20 * p[r, c] + 10 * p[r, c + 1] + 20 * p[r, c + 2] -
           6 * p[r + 1, c] + 3 * p[r + 1, c + 1] + 6 * p[r + 1, c + 2]; })"},
      {"floats, whose order counts", false, R"((p: f32[H + 1, W + 1]) -> (y: f32[H, W]) {
         y[r, c] = 20 * p[r, c] + 10 * p[r, c + 1] + 6 * p[r + 1, c] + 3 * p[r + 1, c + 1]; })"},
  };
  for (const Case& one : cases) {
    check(one, "* 20");
    check_on_spu(one);
  }
}

TEST_CASE("An index that is divided becomes two axes", "[passes][pixels]") {
  const Case cases[] = {
      {"with points left over", true, R"((a: f32[H, W / 27 + 1], b: f32[27]) -> (y: f32[H, W]) {
         y[r, c] = a[r, c / 27] * b[c % 27]; })"},
      {"from an offset", true, "(a: i32[W], b: i32[19]) -> (y: i32[W]) { y[c] = a[c] - b[(c + 38) % 19]; }"},
  };
  for (const Case& one : cases) {
    check(one, "gather(");
    check_on_spu(one);
    CHECK_THAT(kc_on("compile", source_of(one), {"--cpu", "x86-64-v3"}).out, Catch::Contains("lanes along c0"));
  }
}

TEST_CASE("Fewer rows are unrolled where they fall into one set of the cache", "[passes][pixels]") {
  const std::string source = R"(const N = 1024;
    kernel k(a: f32[19, 8], b: f32[8, N]) -> (c: f32[19, N]) { c[i, j] = sum[p < 8](a[i, p] * b[p, j]); })";
  CHECK_THAT(kc_on("compile", source, {"--cpu", "znver3"}).out, Catch::Contains("i unrolled by 4"));
  CHECK_THAT(kc_on("compile", source, {"--cpu", "znver3", "-D", "N=1000"}).out, Catch::Contains("i unrolled by 8"));
  CHECK(disagreement(source) == "");
}

TEST_CASE("A large transpose takes whole lines both ways", "[passes][pixels]") {
  for (const char* type : {"f32", "i64"}) {
    const std::string source =
        fmt::format("kernel k(a: {0}[141, 99]) -> (y: {0}[99, 141]) {{ y[c, r] = a[r, c]; }}", type);
    CHECK_THAT(kc_on("compile", source, {"--cpu", "x86-64-v3"}).out, Catch::Contains("r unrolled by 2"));
    CHECK(disagreement(source, {"--cpu", narrower_processor()}) == "");
  }
}

}  // namespace
}  // namespace kc::test
