// Programs with updates and control, against the interpreter, and what each of them copies.
#include <catch2/catch.hpp>
#include <string>

#include "tests/support/kernels.h"

namespace kc::test {
namespace {

/// The tiles of the host's loops.
int tiles_of(const std::string& source) {
  const ProcessResult result = kc_on("compile", source, {"--dump-after", "schedule"});
  INFO(result.err);
  REQUIRE(result.status == 0);
  int count = 0;
  for (size_t at = 0; (at = result.out.find(" node ", at)) != std::string::npos; ++at) ++count;
  return count;
}

struct Program {
  const char* about;
  int tiles;  ///< One for each statement, and one for each copy that it needs. 0 if that is for the machine to say.
  const char* source;
};

const Program programs[] = {
    {"a row is appended where the array lies", 1,
     "kernel k(inout c: f32[300, 20], at: i32, row: f32[20]) { c[clamp(at, 0, 299), d] = row[d]; }"},
    {"an inout that nothing changes costs nothing", 1,
     "kernel k(inout a: i32[100]) -> (s: i32) { s = sum[i < 100](a[i]); }"},
    {"several inouts change in one pass", 1,
     "kernel k(inout m: f32[999], inout w: f32[999], g: f32[999]) { m = m * 0.9 + g; w = w - m; }"},
    {"a shift keeps its values until it has read them all", 2,
     "kernel k(inout a: i32[100]) { a[1 <= i < 100] = a[i - 1]; }"},
    {"two inouts change places", 3, "kernel k(inout a: i32[100], inout b: i32[100]) { let t = a; a = b; b = t; }"},
    {"an input is copied before it is changed", 2,
     "kernel k(a: i32[100]) -> (b: i32[100]) { var v = a; v[3] = v[4]; b = v; }"},
    {"an old value that is still needed is copied", 3,
     "kernel k(inout a: i32[100]) -> (d: i32[100]) { let old = a; a[i < 50] = a[99 - i]; d = a - old; }"},
    {"elimination copies nothing", 2, R"(kernel k(inout m: i32[30, 30]) {
       for k < 30 {
         m[k + 1 <= i < 30, k] = m[i, k] ^ m[k, k];
         m[k + 1 <= i < 30, k + 1 <= j < 30] = m[i, j] - m[i, k] * m[k, j];
       } })"},
    {"shortest paths copy a row and a column", 3, R"(kernel k(inout d: i32[67, 67]) {
       for k < 67 while d[0, 0] != 77 { d[i, j] = min(d[i, j], d[i, k] + d[k, j]); } })"},
    {"a row that is saved for a swap is not read after the swap", 3, R"(kernel k(inout m: i32[20, 30], p: u8) {
       let saved[j < 30] = m[p % 20, j];
       m[p % 20, j] = m[0, j];
       m[0, j] = saved[j]; })"},
    {"the arms of an if write where the array lies", 3, R"(kernel k(inout a: i32[500], n: i32) {
       if n % 2 == 0 { a = a + 1; } else { a[i < 7] = 0; } })"},
    {"a loop that stops takes turns between two buffers", 3, R"(kernel k(inout a: i32[500], n: u8) {
       for s < n while a[s] % 7 != 0 { a[i] = a[(i + 1) % 500] + i32(s); } })"},
    {"a product is added to what is there", 0, R"(kernel k(inout c: f32[40, 96], a: f32[40, 1500], b: f32[1500, 96]) {
       c[i, j] = c[i, j] * 0.5 + sum[p < 1500](a[i, p] * b[p, j]); })"},
};

TEST_CASE("Programs that change their arrays agree with the interpreter", "[passes][in-place]") {
  for (const Program& program : programs) {
    INFO(program.about);
    CHECK(disagreement(program.source) == "");
  }
}

TEST_CASE("Only what the right side would see changed is copied", "[passes][in-place]") {
  for (const Program& program : programs) {
    INFO(program.about);
    if (program.tiles > 0) CHECK(tiles_of(program.source) == program.tiles);
  }
}

TEST_CASE("Scans of fewer rows than a vector has lanes store nothing past the last", "[passes][in-place]") {
  CHECK(disagreement(R"(kernel k(x: u64[38]) -> (y: f64[3, 1000]) {
    var t[i < 3, j < 1000] = f64(x[min(2 * j + 1, 37)] % 100);
    for i64(x[33]) % 4 <= n < 5 {
      t[0 <= i < i64(x[n + n]) % 4, j] = scan[j](s = t[1, j]; s * 0.25 + (0.25 * t[2, j] + f64(x[j % 38] % 10)));
    }
    y = t; })") == "");
}

}  // namespace
}  // namespace kc::test
