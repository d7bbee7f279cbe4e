#include <fmt/core.h>
#include <sys/mman.h>

#include <catch2/catch.hpp>

#include "tests/support/random_kernel.h"
#include "tests/support/survey.h"

namespace kc::test {
namespace {

/// Each goes a way of its own through the vectoriser, the Cell's transfers and IMAX's lanes.
constexpr const char* shapes[] = {
    "(x: u8[N]) -> (y: u8[N]) { y[i] = x[i] + x[N - 1 - i]; }",
    "(x: i16[3, N]) -> (y: i16[3, N]) { y[r, i] = x[r, max(i - 1, 0)] - x[min(r + 1, 2), min(i + 2, N - 1)]; }",
    "(x: u8[N, 3], t: u32[256]) -> (y: u32[N]) { y[i] = t[x[i, 0]] + u32(x[i, 2]); }",
    "(x: f32[N, 19]) -> (y: f32[19, N], z: f32[N]) { y[i, j] = x[j, i]; z[j] = max[i < 19](x[j, i]); }",
    "(x: i32[5, N]) -> (y: i32[5], z: i32[5, N]) { y[r] = sum[i < N](x[r, i]); z = cumsum(x); }",
    "(a: f32[7, N], b: f32[N, N]) -> (c: f32[7, N]) { c[i, j] = sum[k < N](a[i, k] * b[k, j]); }",
    "(x: f64[N], b: bool[N]) -> (y: i64, z: bool[N]) { y = argmax[i < N](x[i]); z = (x > 0) ^ b; }",
    "(x: c64[2, N]) -> (y: c64[2, N]) { y = fft(x); }",
};

TEST_CASE("Extents around each width of vector and tile are right on every engine", "[targets][extents]") {
  Survey survey(5);
  uint64_t seed = 0;
  for (const char* shape : shapes) {
    for (const int width : {2, 4, 8, 16, 24, 32, 48, 64, 128, 256}) {
      for (const int extent : {width - 1, width, width + 1}) {
        const Case one{fmt::format("const N = {};\nkernel sized{}\n", extent, shape)};
        INFO(one.source);
        CHECK(survey.run(one, seed++) == "");
      }
    }
  }
  survey.report();
  CHECK(survey.passed() > 30);
}

TEST_CASE("Every engine takes misaligned and overlapping arguments, from several threads", "[targets][calls]") {
  Survey survey(Survey::every_engine);
  const Case one{R"(kernel mirror(x: i32[9001], gain: i32) -> (y: i32[9001], total: i32) {
    total = sum[i < 9001](x[i]);
    y[i] = x[9000 - i] + gain + total;
  })"};
  CHECK(survey.run(one, 0) == "");
  for (const Engine& engine : engines()) CHECK(survey.passed(engine) == 1);
}

// From 46,341 on, the square of an index no longer fits 31 bits, and from 65,536 on not 32.
TEST_CASE("Transforms of long prime lengths are right", "[targets][primes]") {
  Survey survey(is_quick_run() ? Survey::every_engine : 100);
  uint64_t seed = 0;
  for (const int length : is_quick_run() ? std::vector{65'539} : std::vector{46'349, 65'539, 131'101}) {
    for (const char* shape :
         {"(x: c64[N]) -> (y: c64[N]) { y = fft(x); }", "(x: f64[N]) -> (y: f64[N]) { y = irfft(rfft(x) * 2, N); }"}) {
      const Case one{.source = fmt::format("const N = {};\nkernel prime{}\n", length, shape),
                     .suits = [](const Engine& engine) { return !is_quick_run() || engine.name == "cpu"; }};
      INFO(one.source);
      CHECK(survey.run(one, seed++) == "");
    }
  }
  survey.report();
  CHECK(survey.passed() > 0);
}

/// Zeros that take no memory until they are written.
class Zeros {
 public:
  explicit Zeros(int64_t bytes)
      : bytes_(bytes),
        data_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    madvise(data_, bytes, MADV_HUGEPAGE);
  }
  Zeros(const Zeros&) = delete;
  ~Zeros() { munmap(data_, bytes_); }

  template <class T>
  [[nodiscard]] T* as() const {
    return static_cast<T*>(data_);
  }

 private:
  int64_t bytes_;
  void* data_;
};

constexpr int64_t side = 65'600;
constexpr int64_t huge = side * side;
/// Either side of 2^31 and of 2^32, and at both ends.
constexpr int64_t marks[] = {0, 0x7fff'ffff, 0x8000'0000, 0x8000'0041, 0xffff'ffff, 0x1'0000'0000, huge - 1};

struct HugeCase {
  const char* kernel;  ///< Its `x` is zero but for m + 1 at each marks[m], and its `at` has the marks.
  /// Where that number is in the output.
  int64_t (*place)(int64_t mark, int64_t m);
};

constexpr HugeCase huge_cases[] = {
    {"(x: u8[N], at: i64[7]) -> (y: u8[N]) { y[i] = x[N - 1 - i]; }",
     [](int64_t mark, int64_t) { return huge - 1 - mark; }},
    {"(x: u8[S, S], at: i64[7]) -> (y: u8[S, S]) { y[i, j] = x[j, i]; }",
     [](int64_t mark, int64_t) { return mark % side * side + mark / side; }},
    {"(x: u8[N], at: i64[7]) -> (y: u8[70]) { y[i] = x[clamp(at[i % 7], 0, N - 1)]; }",
     [](int64_t, int64_t m) { return 63 + m; }},
    {"(x: u8[N], at: i64[7]) -> (y: u8[7]) { let top = argmax[i < N](x[i]); let total = sum[i < N](i64(x[i]) * i);"
     " let wanted = sum[m < 7](at[m] * (m + 1)); y[m] = top == N - 1 && total == wanted ? u8(m + 1) : 0; }",
     [](int64_t, int64_t m) { return m; }},
    {"(x: u8[S, S], at: i64[7]) -> (y: u8[S, S]) { var v = x; for s < 2 { v[i, j] = v[S - 1 - i, j]; } y = v; }",
     [](int64_t mark, int64_t) { return mark; }},
};

// The interpreter would take many minutes, so the answers are known ones. It needs 16 GiB.
TEST_CASE("Arrays past 2^31 and 2^32 bytes are right, or refused with the reason", "[.][huge]") {
  const Zeros x(huge);
  for (size_t m = 0; m < std::size(marks); ++m) x.as<uint8_t>()[marks[m]] = m + 1;
  const auto [name, options] = GENERATE(table<std::string, Words>({{"cpu", {}},
                                                                   {"x86-64", {"--cpu", "x86-64"}},
                                                                   {"cell", {"--target", "cell"}},
                                                                   {"spu", {"--target", "cell", "--engine", "spu"}},
                                                                   {"imax", {"--target", "imax"}}}));
  if (std::ranges::count(engines(), name, &Engine::name) == 0) return;
  for (const uint64_t seed : random_kernel_seeds(std::size(huge_cases))) {
    const auto& [text, place] = huge_cases[seed % std::size(huge_cases)];
    INFO(name << ": " << text);
    try {
      const Kernel kernel(fmt::format("const S = {}; const N = S * S; kernel huge{}", side, text),
                          compile_options(options));
      const Zeros y(kernel.outputs()[0].bytes);
      kernel(x.as<uint8_t>(), marks, y.as<uint8_t>());
      for (size_t m = 0; m < std::size(marks); ++m) CHECK(y.as<uint8_t>()[place(marks[m], m)] == m + 1);
      fmt::print("{}: ran {}\n", name, text);
    } catch (const KernelError& error) {
      INFO(error.what());
      CHECK(is_documented_refusal(error));
      fmt::print("{}: refused {}\n", name, text);
    }
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace kc::test
