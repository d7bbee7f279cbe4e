#include <catch2/catch.hpp>
#include <sstream>

#include "tests/support/kernels.h"
#include "tests/support/random_kernel.h"

namespace kc::test {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kernels = "tests/passes/imax/kernel/kernels.k";

/// Options for IMAX, in which `N=5` stands for `-D N=5`.
Words options(const std::string& text) {
  Words words{"--target", "imax"};
  std::istringstream stream(text);
  for (std::string word; stream >> word;) {
    if (word.find('=') != std::string::npos) words.emplace_back("-D");
    words.push_back(word);
  }
  return words;
}

ProcessResult run_kc(const std::string& command, const std::string& file, const std::string& text) {
  Words words = options(text);
  words.insert(words.begin(), {command, file});
  return kc(words);
}

/// The first number with that key in a JSON report.
int64_t figure(const ProcessResult& report, const std::string& key) {
  REQUIRE(report.err.find("error") == std::string::npos);
  return std::stoll(report.out.substr(report.out.find('"' + key + "\":") + key.size() + 3));
}

int count(const std::string& text, const std::string& part) {
  int found = 0;
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at) ++found;
  return found;
}

TEST_CASE("The examples are right on IMAX at awkward sizes", "[imax][imax-kernel]") {
  const auto [name, settings] = GENERATE(table<std::string, std::string>({
      {"tone", "H=61 W=322 --chips 4 --rows 16"},
      {"gamma", "H=233 W=317 --chips 4"},
      {"matrix_add", "H=331 W=127 --rows 8 --lmm-kb 32 --arch emax7"},
      {"sgemm", "M=37 N=58 K=131 --chips 4"},
      {"sgemm", "M=9 N=7 K=67 --rows 16"},
      {"blur", "H=41 W=67 --chips 4 --rows 16"},
      {"edges", "H=201 W=303 --chips 4 --lmm-kb 32"},
      {"jacobi", "H=33 W=47 STEPS=6"},
      {"jacobi", "H=3 W=1 STEPS=3 --chips 4 --rows 16"},
      {"fft_batch", "B=7 N=192 --chips 4"},
      {"fft_batch", "B=2 N=35 --rows 16"},
      {"butterflies", "N=32 --chips 4 --rows 16"},
      {"integral", "H=99 W=101 --lmm-kb 32"},
      {"rotate", "H=150 W=301 --lmm-kb 32"},
  }));
  CAPTURE(name, settings);
  CHECK(disagreement(read_file("examples/" + name + ".k"), options(settings)) == "");
}

TEST_CASE("Each way to the IMAX array gives the right result", "[imax][imax-kernel]") {
  const std::string settings =
      GENERATE("fir --chips 4", "fir TAPS=70 --rows 16", "fir_integers TAPS=5", "layer --chips 4", "median3x3 W=64",
               "median_floats", "gradient W=64", "halfwords N=1000", "integers N=99", "floats", "reductions N=99",
               "triangle", "histogram", "transpose --chips 4", "normalize", "smooth");
  CAPTURE(settings);
  CHECK(disagreement(read_file(kernels), options("--kernel " + settings)) == "");
}

TEST_CASE("Random kernels agree with the interpreter on IMAX", "[imax][imax-kernel]") {
  const KernelFeatures features{.types = {"bool", "u8", "u16", "u32", "i8", "i16", "i32", "f32", "c64"},
                                .math = false,
                                .division = false,
                                .most_elements = 1500};
  for (const uint64_t seed : random_kernel_seeds(8)) {
    const std::string source = random_kernel(seed, features);
    CAPTURE(seed, source);
    CHECK(disagreement(source, {"--target", "imax", "--rows", seed % 2 == 0 ? "64" : "16", "--chips",
                                seed % 4 < 2 ? "1" : "4"}) == "");
  }
}

TEST_CASE("Ranges and patterns choose IMAX's own operations", "[imax][imax-kernel]") {
  const auto [file, settings, wanted] = GENERATE(table<std::string, std::string, Words>({
      {"examples/tone.k", "", {"OP_LDR,", "MSK_B7", "OP_MMRG"}},
      {"examples/sgemm.k", "M=64 N=64 K=256", {"OP_FMA", "INIT0?sum0:sum0", "EXP_H1010"}},
      {kernels, "--kernel median3x3 W=64", {"OP_MMID3", "OP_MMIN3", "OP_MMAX3", "8 lanes"}},
      {kernels, "--kernel gradient W=64", {"EXP_B7632", "OP_MLUH", "OP_MSUH", "OP_SRLM", "OP_MH2BW"}},
      {kernels, "--kernel halfwords N=1000", {"OP_MAUH", "4 lanes"}},
  }));
  const std::string code = run_kc("compile", file, settings + " --dump-after emit").out;
  for (const std::string& part : wanted) CHECK_THAT(code, Catch::Contains(part));
}

TEST_CASE("A run counts the cycles that compiling predicts, with transfers overlapped", "[imax][imax-kernel]") {
  const std::string file = "examples/tone.k", settings = "H=400 W=1024 --rows 16 --lmm-kb 32";
  const std::string code = run_kc("compile", file, settings + " --dump-after emit").out;
  CHECK_THAT(code, Catch::Contains("dst_last0"));
  CHECK(figure(run_kc("run", file, settings + " --check --format json"), "cycles") ==
        figure(run_kc("compile", file, settings + " --format json"), "cycles"));
}

TEST_CASE("Blocks are few, and data crosses the link once", "[imax][imax-kernel]") {
  CHECK(count(run_kc("compile", "examples/fft.k", "N=4096").out, "\nBlock ") == 1);
  CHECK(count(run_kc("compile", "examples/blur.k", "H=64 W=64").out, "\nBlock ") == 1);
  const ProcessResult product = run_kc("compile", "examples/sgemm.k", "M=240 N=240 K=240 --chips 4 --format json");
  CHECK(figure(product, "bytes_loaded") == 2 * 240 * 240 * 4);
  CHECK(figure(product, "bytes_drained") == 240 * 240 * 4);
}

TEST_CASE("What the array lacks is reported, and never runs on the host in silence", "[imax][imax-kernel]") {
  CHECK_THAT(run_kc("compile", kernels, "--kernel normalize").out, Catch::Contains("because the array cannot do sqrt"));
  const auto [value, missing] =
      GENERATE(table<std::string, std::string>({{"exp(x[i])", "exp"},
                                                {"1 / x[i]", "division by a variable"},
                                                {"f32(f64(x[i]) * 0.1)", "f64"},
                                                {"f32((i64(n[i]) * 1000) >> 9)", "arithmetic on more than 32 bits"}}));
  const ProcessResult result =
      kc_on("compile",
            "kernel k(x: f32[99], n: i32[99]) -> (y: f32[99]) {\n  let t[i < 99] = " + value + ";\n  y = t + x;\n}\n",
            options(""));
  CHECK(result.status == 1);
  CHECK_THAT(result.err, Catch::Contains("test.k:2:") &&
                             Catch::Contains("error[imax-operation]: the IMAX array cannot do " + missing));
}

TEST_CASE("kc cc builds a kernel's C, which takes any arguments and may be called again", "[imax][imax-kernel]") {
  const TemporaryFolder folder;
  REQUIRE(kc_on("compile", "kernel shift(x: u8[1002], by: u8) -> (y: u8[1001]) { y[i] = x[i + 1] + by; }",
                {"--target", "imax", "--chips", "4", "-o", folder.path()})
              .status == 0);
  write_file(folder / "main.c", R"(#include "shift.h"
int main(void) {
  static uint8_t x[1004], y[1004];
  for (int call = 0; call < 3; ++call) {
    uint8_t* result = call == 2 ? x : y + call;
    for (int i = 0; i < 1004; ++i) x[i] = i + call, y[i] = 7;
    if (shift(x, 5, result) != 0 || y[1001 + call] != 7) return 1;
    for (int i = 0; i < 1001; ++i) if (result[i] != (uint8_t)(i + call + 6)) return 2;
  }
  return 0;
})");
  const ProcessResult built = run_process(
      {kc_program(), "cc", "-Wall", "-Werror", folder / "main.c", folder / "shift.c", "-o", folder / "main"});
  REQUIRE(built.err == "");
  CHECK(run_process({folder / "main"}).status == 0);
}

}  // namespace
}  // namespace kc::test
