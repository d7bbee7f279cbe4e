// One compilation for every size and stride.
#include <sys/mman.h>

#include <catch2/catch.hpp>
#include <random>

#include "driver/build.h"
#include "ir/text.h"
#include "tests/support/kernels.h"
#include "tests/support/random_kernel.h"
#include "tests/support/sized_kernel.h"
#include "tests/support/survey.h"

namespace kc::test {
namespace {

using Constants = SizedKernel::Constants;

/// From 1 up, and around the widths of vectors and tiles.
constexpr int64_t awkward[] = {1,  2,  3,  4,  5,  7,  8,   9,   15,  16,  17,  31,
                               32, 33, 47, 63, 64, 65, 127, 129, 257, 513, 1025};

/// Each constant takes each awkward value in turn, beside random ones of the others that keep the product small.
std::vector<Constants> awkward_sizes(const std::vector<std::string>& names, int64_t most_product) {
  std::mt19937_64 random(names.size());
  std::vector<Constants> all(1);
  for (const std::string& name : names) all[0][name] = 1;
  for (const std::string& leader : names) {
    for (const int64_t value : awkward) {
      if (value > most_product) break;
      Constants& sizes = all.emplace_back(Constants{{leader, value}});
      int64_t product = value;
      for (const std::string& name : names) {
        const size_t fitting = std::ranges::upper_bound(awkward, most_product / product) - awkward;
        if (name != leader) product *= sizes[name] = awkward[random() % fitting];
      }
    }
  }
  return all;
}

/// Every array of two dimensions or more.
std::vector<std::string> arrays_with_rows(const Graph& kernel) {
  std::vector<std::string> names;
  const Sizing sizing(kernel);
  for (const TensorRef& tensor : sizing.tensors()) {
    if (tensor->rank() > (tensor->complex ? 2 : 1)) names.push_back(tensor->name);
  }
  return names;
}

struct Example {
  std::string path;
  std::vector<std::string> dynamic;
  int64_t most_product;
  std::map<std::string, std::string> defines;
};

const Example examples[] = {
    {"blur", {"H", "W"}, 3000},
    {"algorithms/canny", {"H", "W"}, 600},
    {"algorithms/edit_distance", {"M", "N"}, 300},
    {"algorithms/lu", {"N"}, 33},
    {"butterflies", {"N"}, 129},
    {"convolve", {"B"}, 33, {{"N", "64"}}},
    {"edges", {"H", "W"}, 3000},
    {"fft_batch", {"B"}, 65, {{"N", "64"}}},
    {"gamma", {"H", "W"}, 3000},
    {"integral", {"H", "W"}, 3000},
    {"jacobi", {"H", "W", "STEPS"}, 3000},
    {"matrix_add", {"H", "W"}, 3000},
    {"rotate", {"H", "W"}, 3000},
    {"sgemm", {"M", "N", "K"}, 30'000},
    {"tone", {"H", "W"}, 3000},
    {"gallery/block_match", {"H", "W"}, 3000, {{"BLOCK", "4"}, {"REACH", "1"}}},
    {"gallery/equalize", {"H", "W"}, 3000},
    {"gallery/fill_add", {"H", "W"}, 3000},
    {"gallery/iir", {"C", "N"}, 3000},
    {"gallery/nbody", {"N"}, 65},
    {"gallery/quantized_dot", {"M", "N"}, 10'000},
    {"gallery/resize", {"H", "W", "NEW_H", "NEW_W"}, 10'000},
    {"gallery/sha256", {"N"}, 33},
    {"gallery/spmv", {"N", "NONZEROS"}, 3000},
};

TEST_CASE("An example that is built once is right at every size", "[dynamic][examples]") {
  const Example& example = examples[GENERATE(range(size_t{0}, std::size(examples)))];
  DYNAMIC_SECTION(example.path) {
    const std::string source = read_file("examples/" + example.path + ".k");
    KernelOptions options{.defines = example.defines, .dynamic = example.dynamic};
    const bool is_strided = (&example - examples) % 2 == (is_quick_run() ? 0 : 1);
    if (is_strided) options.strided = arrays_with_rows(build_kernel(source, options));
    const SizedKernel kernel(source, options);
    int admitted = 0;
    for (const Constants& sizes : awkward_sizes(example.dynamic, example.most_product)) {
      if (!kernel.admits(sizes)) continue;
      ++admitted;
      REQUIRE(kernel.disagreement(sizes) == "");
    }
    CHECK(admitted >= 5);
  }
}

TEST_CASE("What an update without points would read is not copied from outside the array", "[dynamic][empty]") {
  const std::string body =
      GENERATE("for p < N { b[p + 1 <= i < N, j] = b[i, j] - l[i, p] * b[p, j]; }",
               "b[1 <= i < N, j] = b[i, j] + b[1, j] + l[0, 0];", "b[i, j < i] = b[i, j] + b[i - 1, 0] + l[0, 0];");
  DYNAMIC_SECTION(body) {
    const SizedKernel kernel("const N = 70; kernel k(l: i32[N, N], inout b: i32[N, N]) { " + body + " }",
                             {.dynamic = {"N"}});
    for (const int64_t n : {1, 2, 3, 7, 8, 9, 17}) {
      if (n > 1 || kernel.admits({{"N", n}})) CHECK(kernel.disagreement({{"N", n}}) == "");
    }
  }
}

TEST_CASE("Random kernels are right with their extents and strides given at the call", "[dynamic][random]") {
  constexpr uint64_t quick_seeds = 12;
  constexpr int tries = 6;
  int away_from_usual = 0;
  for (const uint64_t seed : random_kernel_seeds(quick_seeds)) {
    const auto draw = seed % 4 < 2 ? random_kernel : random_algorithm;
    auto [source, options] = with_dynamic_extents(draw(seed, {.non_finite = false, .most_elements = 2000}));
    INFO("seed " << seed << ", --dynamic " << join(options.dynamic, ",") << "\n" << source);
    const Graph graph = build_kernel(source, options);
    if (seed % 2 == 1) options.strided = arrays_with_rows(graph);
    INFO("--strided " << join(options.strided, ","));
    std::optional<SizedKernel> kernel;
    CHECK_NOTHROW(kernel = seed % 3 == 0 ? SizedKernel(source, options)
                                         : SizedKernel(source, options, small_machine(seed / 3)));
    if (!kernel) continue;
    CHECK(kernel->disagreement({}) == "");
    std::mt19937_64 random(seed);
    for (int attempt = 0; attempt < tries; ++attempt) {
      Constants sizes;
      for (const Size& size : graph.sizes) {
        const int64_t choices[] = {1, 2, size.usual / 2 + 1, size.usual - 1, size.usual + 1, 2 * size.usual + 1};
        Constants changed = sizes;
        changed[size.variable->name] = choices[random() % std::size(choices)];
        if (kernel->admits(changed)) sizes = changed;
      }
      if (sizes.empty()) continue;
      ++away_from_usual;
      CHECK(kernel->disagreement(sizes) == "");
    }
  }
  if (is_quick_run()) CHECK(away_from_usual >= 2 * quick_seeds);
}

TEST_CASE("A transform's batch may be any size, along or across memory", "[dynamic]") {
  const std::string call =
      GENERATE("fft(x, axis = 0)", "ifft(x, axis = 1)", "c64(irfft(rfft(re(x), axis = 1), 37, axis = 1))");
  const std::string shape = call.starts_with("fft") ? "[48, A, B]" : "[A, 37, B]";
  const SizedKernel kernel(
      "const A = 3; const B = 100; kernel k(x: c64" + shape + ") -> (y: c64" + shape + ") { y = " + call + "; }",
      {.dynamic = {"A", "B"}});
  for (const int64_t b : {1, 5, 16, 101, 300}) CHECK(kernel.disagreement({{"A", 1 + b % 3}, {"B", b}}) == "");
}

TEST_CASE("A batch of transforms that is turned into columns may end within a vector", "[dynamic][fft]") {
  const SizedKernel kernel("const B = 64; kernel k(x: f32[B, 40]) -> (y: c64[B, 21]) { y = rfft(x); }",
                           {.dynamic = {"B"}}, small_machine(1));
  for (const int64_t b : {1, 7, 8, 9, 101}) CHECK(kernel.disagreement({{"B", b}}) == "");
}

TEST_CASE("A stencil on pixels of several channels needs no gather at its borders", "[dynamic]") {
  const std::string source = R"(const H = 40; const W = 640;
    kernel k(x: u8[H, W, 3]) -> (y: u8[H, W, 3]) {
      y[i, j, c] = u8(sum[t < 5](u16(x[i, clamp(j + t - 2, 0, W - 1), c]) * u16(t + 1)) >> 4);
    })";
  const uint64_t kind = GENERATE(0, 1);
  const ProcessResult plan =
      kc_on("compile", source, {"--dynamic", "H,W", "--cpu", kind == 0 ? "x86-64-v4" : "haswell"});
  CHECK_THAT(plan.out, Catch::Contains("loads") && !Catch::Contains("gather"));
  const SizedKernel kernel(source, {.dynamic = {"H", "W"}}, small_machine(kind));
  for (const int64_t w : {1, 2, 3, 4, 11, 12, 14, 15, 21, 22, 43, 64, 65, 130})
    CHECK(kernel.disagreement({{"H", 3}, {"W", w}}) == "");
}

TEST_CASE("Lanes that store to one element do so even if the last of them is off", "[dynamic]") {
  const SizedKernel kernel(R"(const H = 8; const W = 127;
    kernel k(inout m: u8[H, W]) { m[i, j] = m[(i + 1) / 2 % 8, 93] + u8(j); })",
                           {.dynamic = {"H", "W"}}, small_machine(0));
  for (const int64_t h : {8, 9, 70}) CHECK(kernel.disagreement({{"H", h}}) == "");
}

TEST_CASE("A sum that is usually short is as accurate when it is long", "[dynamic]") {
  const std::string body = GENERATE("y[b] = sum[i < N](abs(x[i, b]) + 0.1);",
                                    "let bins[B] = scatter[i < N](i % B, abs(x[i, 0]) + 0.1); y = bins;",
                                    "let sums = cumsum(abs(x) + 0.1, axis = 0); y[b] = sums[N - 1, b];");
  const SizedKernel kernel("const N = 3; const B = 1; kernel k(x: f32[N, B]) -> (y: f32[B]) {" + body + "}",
                           {.dynamic = {"N", "B"}});
  CHECK(kernel.disagreement({{"N", 500'001}, {"B", 2}}) == "");
}

TEST_CASE("A loop of stencils makes any number of steps, several in each pass", "[dynamic]") {
  const std::string source = R"(const H = 300; const W = 200; const STEPS = 20;
    kernel k(a: i32[H, W], b: i32[H, W]) -> (c: i32[H, W], d: i32[H, W]) {
      var u = a;
      var v = b;
      for s < STEPS - 2 {
        u[y, x] = u[max(y - 1, 0), x] + v[y, min(x + 1, W - 1)] + i32(s);
        v[1 <= y < H - 1, x] = v[y + 1, x] ^ u[y - 1, x];
      }
      c = u;
      d = v;
    })";
  CHECK_THAT(kc_on("compile", source, {"--dynamic", "H,W,STEPS"}).out, Catch::Contains("for s < (STEPS + "));
  const SizedKernel kernel(source, {.dynamic = {"H", "W", "STEPS"}});
  for (int64_t steps = 1; steps < 14; ++steps) {
    CHECK(kernel.disagreement({{"H", 2 + steps}, {"W", 3 * steps}, {"STEPS", steps}}) == "");
  }
}

TEST_CASE("Two passes over a matrix of any size become one", "[dynamic]") {
  const std::string source = R"(const M = 4000; const N = 2000;
    kernel k(a: f32[M, N], x: f32[N]) -> (y: f32[N]) {
      let t[i < M] = sum[j < N](a[i, j] * x[j]);
      y[j] = sum[i < M](a[i, j] * t[i]);
    })";
  CHECK_THAT(kc_on("compile", source, {"--dynamic", "M,N"}).out, Catch::Contains("for block"));
  const SizedKernel kernel(source, {.dynamic = {"M", "N"}});
  for (const auto& [m, n] : {std::pair{1, 1}, {7, 33}, {9, 16}, {65, 130}, {1001, 900}, {70'001, 2}}) {
    CHECK(kernel.disagreement({{"M", m}, {"N", n}}) == "");
  }
}

TEST_CASE("A wide product turns a transposed operand, at any size", "[dynamic]") {
  const std::string source = R"(const M = 100; const N = 1024; const K = 100;
    kernel k(a: f32[K, M], b: f32[K, N]) -> (c: f32[M, N]) { c[i, j] = sum[t < K](a[t, i] * b[t, j]); })";
  CHECK_THAT(kc_on("compile", source, {"--dynamic", "M,N,K"}).out, Catch::Contains("a.packed"));
  const SizedKernel kernel(source, {.dynamic = {"M", "N", "K"}});
  for (const auto& [m, n, k] : {std::tuple{1, 1, 1}, {64, 131, 101}, {17, 17, 800}, {65, 3, 4200}}) {
    CHECK(kernel.disagreement({{"M", m}, {"N", n}, {"K", k}}) == "");
  }
}

TEST_CASE("A position becomes the nearest float, however large it is", "[dynamic]") {
  // The results are integers again, so that a last bit cannot hide in a tolerance.
  const std::string source = R"(const N = 64;
    kernel k() -> (near: i64[N], far: i64[N], narrow: i64[N]) {
      near[i] = i64(f64(i * 1023 - 9000));
      far[i] = i64(f64(((i % 8 - 4) << (48 + i / 8 % 12)) + i % 3 - 1));
      narrow[i] = i64(f32(((i % 2 * 2 - 1) * 16777217 << (20 + i / 2 % 18)) + i % 3 - 1));
    })";
  const SizedKernel kernel(source, {.dynamic = {"N"}});
  CHECK(kernel.disagreement({{"N", 300}}) == "");
}

TEST_CASE("An array may have more than 2^31 elements", "[dynamic]") {
  Compilation compilation{{.command = Command::Run}};
  const std::string source = R"(const H = 8; const W = 8;
    kernel k(x: u8[H, W]) -> (total: u64, last: u8[4]) {
      total = sum[i < H, j < W](u64(x[i, j]));
      last[j] = x[H - 1, W - 4 + j];
    })";
  const auto program = compile_kernel(build_kernel(source, {.dynamic = {"H", "W"}}), compilation);
  // Pages that are only read all show one page of zeros, and so take no memory.
  const int64_t sizes[] = {32'771, 65'537};
  const size_t count = sizes[0] * sizes[1];
  auto* x = static_cast<uint8_t*>(
      mmap(nullptr, count, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  REQUIRE(x != MAP_FAILED);
  madvise(x, count, MADV_HUGEPAGE);
  x[5] = 1;
  x[size_t{1} << 31] = 20;
  x[count - 2] = 200;
  uint64_t total = 0;
  std::array<uint8_t, 4> last{};
  void* const arguments[] = {x, &total, last.data()};
  CHECK(program->checked_code()(arguments, sizes) == 0);
  munmap(x, count);
  CHECK(total == 221);
  CHECK(last == std::array<uint8_t, 4>{0, 0, 200, 0});
}

TEST_CASE("kc run takes the sizes from -D and from data, and checks them", "[dynamic]") {
  const std::string source = R"(const H = 4; const W = 9; const WIDER = W + 2;
    kernel k(x: u8[H, WIDER]) -> (y: u8[H, W]) { y[i, j] = x[i, j + 2]; })";
  CHECK_THAT(kc_on("run", source, {"--dynamic", "H,W", "-D", "W=1 << 5", "--check"}).out,
             Catch::Contains("y: u8[4, 32]"));
  const TemporaryFolder folder;
  write_file(folder / "x.pgm", "P5 5 2 255\n0123456789");
  const ProcessResult run =
      kc_on("run", source, {"--dynamic", "H,W", "--strided", "x", "--in", "x=" + folder / "x.pgm"});
  CHECK_THAT(run.out, Catch::Contains("H = 2, W = 3") && Catch::Contains("[50, 51, 52, 55, 56, 57]"));
  CHECK_THAT(kc_on("run", source, {"--dynamic", "W", "-D", "W=0"}).err, Catch::Contains("needs W >= 1, but W is 0"));
}

constexpr const char* particles = R"(const N = 16;
  kernel step(dt: f32, at: f32[3, N], speed: f32[N, 3]) -> (energy: f32[N], twice: f32, next: f32[3, N]) {
    next[d, i] = at[d, i] + dt * speed[i, d];
    energy[i] = sum[d < 3](speed[i, d] * speed[i, d]);
    twice = dt + dt;
  })";

TEST_CASE("Tiny usual sizes get a plan for larger ones, within what the kernel admits", "[dynamic]") {
  const std::string source = R"(const N = 20; const C = 3; const K = 40;
    kernel k(a: f32[N, N, C], b: u8[K]) -> (c: f32[N, C], total: u16) {
      c[i, d] = sum[i <= j < N](a[i, j, d]);
      total = sum[k < K](u16(b[k]));
    })";
  CHECK_THAT(kc_on("compile", source, {"--dynamic", "N,C"}).out, Catch::Contains("N = 2560, C = 3"));
  CHECK_THAT(kc_on("compile", source, {"--dynamic", "N,C,K"}).out, Catch::Contains("N = 80, C = 3, K = 160"));
  CHECK_THAT(kc_on("compile", source, {"--dynamic", "N", "-D", "N=999"}).out, !Catch::Contains("tiny"));
}

TEST_CASE("A run counts the work of its own sizes", "[dynamic]") {
  const std::string source = R"(const T = 300; kernel k(x: f32[T, 50]) -> (y: f32[50]) {
    var s[j < 50] = x[0, j];
    for 1 <= t < T { s[j] = s[49 - j] * x[t, j]; }
    y = s;
  })";
  CHECK_THAT(kc_on("run", source, {"--dynamic", "T", "-D", "T=1001"}).out, Catch::Contains("50.0 kFLOP"));
}

TEST_CASE("The Cell and IMAX take any number of independent items", "[dynamic]") {
  const Words target{"--target", GENERATE("cell", "imax")};
  const SizedKernel moving(particles, {.dynamic = {"N"}}, target);
  for (const int64_t n : {1, 16, 17, 50}) CHECK(moving.disagreement({{"N", n}}) == "");
  const SizedKernel product(read_file("examples/sgemm.k"),
                            {.defines = {{"M", "8"}, {"N", "16"}, {"K", "5"}}, .dynamic = {"M", "N"}}, target);
  for (const int64_t m : {1, 8, 19}) CHECK(product.disagreement({{"M", m}, {"N", 35 - m}}) == "");
}

TEST_CASE("Generated host code runs the chunks too", "[dynamic]") {
  const TemporaryFolder folder;
  REQUIRE(kc_on("compile", particles, {"--target", "imax", "--dynamic", "N", "-o", folder.path()}).status == 0);
  const CProgram program{.compiler = {kc_program(), "cc"},
                         .inputs = {folder / "step.c"},
                         .declarations = read_file(folder / "step.h"),
                         .call =
                             "step(0, 0, a[1], a[2], a[3], a[4], a[5]) != 3 || "
                             "step(37, 0, a[1], a[2], a[5], a[4], a[5]) != 2 || "
                             "step(37, *(float*)a[0], a[1], a[2], a[3], a[4], a[5])"};
  const Trial trial(build_kernel(particles, {.defines = {{"N", "37"}}}));
  const Runner runner = [&](const Arena& arena, const std::vector<Call>& calls) { run_program(program, arena, calls); };
  CHECK(trial.judge(trial.run(runner, {Layout::AtEnd})).fault == "");
}

TEST_CASE("An inout is updated a chunk at a time", "[dynamic]") {
  const SizedKernel kernel("const N = 16; kernel k(inout at: f32[3, N], v: f32[N]) { at[d, i] = at[d, i] + v[i]; }",
                           {.dynamic = {"N"}}, Words{"--target", GENERATE("cell", "imax")});
  for (const int64_t n : {1, 16, 50}) CHECK(kernel.disagreement({{"N", n}}) == "");
}

TEST_CASE("The Cell and IMAX say why they refuse other sizes", "[dynamic]") {
  const auto refusal = [](const std::string& body, const std::string& option = "--dynamic") {
    const std::string source = "const N = 8; kernel k(x: f32[N, 4]) -> (y: f32[N, 4]) {" + body + "}";
    return kc_on("compile", source, {"--target", "cell", option, option == "--dynamic" ? "N" : "x"}).err;
  };
  CHECK_THAT(refusal("y[i, j] = x[min(i + 1, N - 1), j];"), Catch::Contains("'y' needs another item of 'x'"));
  CHECK_THAT(refusal("y[i, j] = sum[k < N](x[k, j]);"), Catch::Contains("'y' combines different items"));
  CHECK_THAT(refusal("y = cumsum(x, axis = 0);"), Catch::Contains("combines different items"));
  CHECK_THAT(refusal("y = x / N;"), Catch::Contains("computes with the number of items"));
  CHECK_THAT(refusal("y[i, j] = x[i, j] + f32(i);"), Catch::Contains("computes with an item's position"));
  CHECK_THAT(refusal("y = x;", "--strided"), Catch::Contains("--strided is for the cpu target"));
}

}  // namespace
}  // namespace kc::test
