#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <regex>
#include <sstream>

#include "tests/support/kernels.h"

namespace kc::test {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kernels = "tests/passes/imax/kernel/kernels.k";
constexpr const char* models = "tests/passes/imax/kernel/models.k";
constexpr const char* benchmarks = "bench/kernels/imax_models.k";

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
      {"edges", "H=45 W=256"},
      {"butterflies", "N=8192 --lmm-kb 32"},
      {"jacobi", "H=33 W=47 STEPS=6"},
      {"jacobi", "H=3 W=1 STEPS=3 --chips 4 --rows 16"},
      {"fft_batch", "B=7 N=192 --chips 4"},
      {"fft_batch", "B=2 N=35 --rows 16"},
      {"fft_batch", "B=45 N=384 --lmm-kb 32"},
      {"butterflies", "N=32 --chips 4 --rows 16"},
      {"integral", "H=99 W=101 --lmm-kb 32"},
      {"quantised_layer", "HEADS=2 HEAD=32 HIDDEN=96 CONTEXT=9 --arch emax7 --kernel layer"},
      {"rotate", "H=150 W=301 --lmm-kb 32"},
  }));
  CAPTURE(name, settings);
  CHECK(disagreement(read_file("examples/" + name + ".k"), options(settings)) == "");
}

TEST_CASE("Each way to the IMAX array gives the right result", "[imax][imax-kernel]") {
  const std::string settings = GENERATE(
      "fir --chips 4", "fir TAPS=70 --rows 16", "fir_integers TAPS=5", "layer --chips 4", "median3x3 W=64",
      "median_floats", "gradient W=64", "halfwords N=1000", "integers N=99", "floats", "reductions N=99", "triangle",
      "histogram", "transpose --chips 4", "normalize", "smooth", "extremes H=99 W=150", "complex_product", "wide_scan",
      "chosen_by_sum", "prefix N=10007 H=131 W=200 --lmm-kb 32", "transpose H=200 W=256 --lmm-kb 32");
  CAPTURE(settings);
  CHECK(disagreement(read_file(kernels), options("--kernel " + settings)) == "");
}

TEST_CASE("Ranges and patterns choose IMAX's own operations", "[imax][imax-kernel]") {
  const auto [file, settings, wanted] = GENERATE(table<std::string, std::string, Words>({
      {"examples/tone.k", "", {"OP_LDR,", "MSK_B7", "OP_MMRG"}},
      {"examples/sgemm.k", "M=32 N=64 K=256", {"OP_FMA", "INIT0?sum0:sum0", "EXP_H1010"}},
      {"examples/sgemm.k", "M=60 N=131 K=70", {"2 lanes", "OP_STWR"}},
      {kernels, "--kernel fir N=20001", {"2 lanes", "OP_STWR"}},
      {"examples/edges.k", "H=200 W=512", {"8 lanes"}},
      {kernels, "--kernel median3x3 W=64", {"OP_MMID3", "OP_MMIN3", "OP_MMAX3", "8 lanes"}},
      {kernels, "--kernel gradient W=64", {"EXP_B7632", "OP_MLUH", "OP_MSUH", "OP_SRLM", "OP_MH2BW"}},
      {kernels, "--kernel halfwords N=1000", {"OP_MAUH", "4 lanes"}},
      {kernels, "--kernel bytes H=99 W=256", {"8 lanes"}},
      {kernels, "--kernel halfword_border H=99 W=256 --rows 16", {"4 lanes"}},
      {kernels, "--kernel histogram H=101 W=307 --chips 4", {"MSK_D0", "memset("}},
      {kernels, "--kernel weighted H=7 W=1001 --rows 16", {"MSK_D0", "OP_FMA"}},
      {kernels, "--kernel matches H=200 W=300", {"cex(OP_CEXE", "OP_STR, ex0"}},
  }));
  CAPTURE(file, settings);
  const std::string code = run_kc("compile", file, settings + " --dump-after emit").out;
  for (const std::string& part : wanted) CHECK_THAT(code, Catch::Contains(part));
  CHECK(disagreement(read_file(file), options(settings)) == "");
}

TEST_CASE("A run counts the cycles that compiling predicts, with transfers overlapped", "[imax][imax-kernel]") {
  const auto [file, settings, wanted] = GENERATE(table<std::string, std::string, Words>({
      {"examples/tone.k", "H=400 W=1024 --rows 16", {"dst_last0"}},
      {kernels, "--kernel rectify N=228600 --rows 16", {"x_next0", "mapdist=0"}},
      {kernels, "--kernel cube C=60 H=28 W=254 --rows 32", {"kept by mapdist"}},
      {kernels, "--kernel planes C=31 H=61 W=256 --rows 16 --chips 4", {"kept by mapdist", "prefetched"}},
  }));
  CAPTURE(file, settings);
  const auto run = [&file = file, &settings = settings](const std::string& command, const std::string& more) {
    return run_kc(command, file, settings + " --lmm-kb 32 " + more);
  };
  const std::string code = run("compile", "--dump-after emit").out;
  for (const std::string& part : wanted) CHECK_THAT(code, Catch::Contains(part));
  CHECK(figure(run("run", "--check --format json"), "cycles") == figure(run("compile", "--format json"), "cycles"));
}

TEST_CASE("Each line of a stencil crosses the link once where mapdist keeps it", "[imax][imax-kernel]") {
  const ProcessResult report =
      run_kc("compile", kernels, "--kernel cube C=60 H=28 W=254 --rows 32 --lmm-kb 32 --format json");
  CHECK(figure(report, "launches") > 2);
  CHECK(figure(report, "bytes_loaded") == 62 * 30 * 256 * 4);
}

TEST_CASE("A kernel's units cite its own lines", "[imax][imax-kernel]") {
  const std::string report =
      kc_on("compile", "kernel k(x: f32[99]) -> (y: f32[99]) {\n\n  y = x + x * x;\n}\n", options("")).out;
  CHECK_THAT(report, Catch::Contains("FOR LOOP0 :3 ") && Catch::Contains("FMA :3 "));
}

TEST_CASE("Blocks are few, and data crosses the link once", "[imax][imax-kernel]") {
  CHECK(count(run_kc("compile", "examples/fft.k", "N=4096").out, "\nBlock ") == 1);
  CHECK(count(run_kc("compile", "examples/blur.k", "H=64 W=64").out, "\nBlock ") == 1);
  const ProcessResult product = run_kc("compile", "examples/sgemm.k", "M=240 N=240 K=240 --chips 4 --format json");
  CHECK(figure(product, "bytes_loaded") == 2 * 240 * 240 * 4);
  CHECK(figure(product, "bytes_drained") == 240 * 240 * 4);
}

TEST_CASE("Long runs of nodes are joined in batches, until a block is full", "[imax][imax-kernel]") {
  constexpr int nodes = 70;
  std::string outputs, scalings, chain;
  for (int i = 0; i < nodes; ++i) {
    outputs += fmt::format("{}y{}: i32[64]", i == 0 ? "" : ", ", i);
    scalings += fmt::format("y{} = x + {};\n", i, i + 1);
    chain += fmt::format("let t{}[i < {}] = t{}[i] ^ t{}[i + 1];\n", i + 1, 99 - i, i, i);
  }
  const std::string side_by_side = fmt::format("kernel k(x: i32[64]) -> ({}) {{ {} }}", outputs, scalings);
  const std::string chained = fmt::format("kernel k(t0: i32[100]) -> (y: i32[30]) {{ {} y = t{}; }}", chain, nodes);
  CHECK(count(kc_on("compile", side_by_side, options("")).out, "\nBlock ") == 1);
  CHECK(count(kc_on("compile", side_by_side, options("--rows 16")).out, "\nBlock ") == 2);
  CHECK(count(kc_on("compile", chained, options("")).out, "\nBlock ") <= 7);
  CHECK(disagreement(side_by_side, options("--rows 16")) == "");
  CHECK(disagreement(chained, options("")) == "");
}

TEST_CASE("Stages that share a search keep their own arrays and constants", "[imax][imax-kernel]") {
  std::string source = "kernel k(t0: f32[9, 40]) -> (y: f32[9, 40]) {\n";
  for (int i = 0; i < 20; ++i) {
    source += fmt::format("let t{0}[j < 9, i < 40] = t{1}[max(j - 1, 0), i] * 0.{2} + t{1}[j, min(i + 1, 39)];\n",
                          i + 1, i, i + 11);
  }
  CHECK(disagreement(source + "y = t20; }", options("--rows 32")) == "");
}

TEST_CASE("A body that is divided keeps its clamps beside its reads", "[imax][imax-kernel]") {
  const ProcessResult report =
      run_kc("compile", kernels, "--kernel clamped_planes --rows 16 --lmm-kb 32 --format json");
  CHECK(figure(report, "bytes_drained") <= 8 * 35 * 27 * 127 * 4);
}

TEST_CASE("What the array lacks is reported, and never runs on the host in silence", "[imax][imax-kernel]") {
  CHECK_THAT(run_kc("compile", kernels, "--kernel normalize").out,
             Catch::Contains("the host computes 1 value for 'norm'"));
  const auto [value, missing] =
      GENERATE(table<std::string, std::string>({{"3 % x[i]", "the remainder of floats"},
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

TEST_CASE("A warning at the same place does not hide a refusal", "[imax][imax-kernel]") {
  const ProcessResult result = kc_on(
      "compile", "kernel k(x: f64[17, 8]) -> (y: i8[8]) { let t = cumsum(i8(x * 200)); y[i] = t[4, i] + t[i, 7]; }",
      options(""));
  CHECK(result.status == 1);
  CHECK_THAT(result.err, Catch::Contains("warning[narrow-sum]") && Catch::Contains("error[imax-operation]"));
}

/// Compiles the kernel `k`, builds it with the main function, and gives that program's exit status.
int status_with(const std::string& kernel, const std::string& settings, const std::string& wanted,
                const std::string& main) {
  const TemporaryFolder folder;
  Words words = options(settings), command{kc_program(), "cc", "-Wall", "-Werror", folder / "main.c", folder / "k.c"};
  command.insert(command.end(), words.begin() + 2, words.end());
  command.insert(command.end(), {"-o", folder / "main"});
  words.insert(words.end(), {"-o", folder.path()});
  REQUIRE(kc_on("compile", kernel, words).status == 0);
  CHECK_THAT(read_file(folder / "k.c"), Catch::Contains(wanted));
  write_file(folder / "main.c", "#include \"k.h\"\nint main(void) {" + main + "\nreturn 0;}");
  REQUIRE(run_process(command).err == "");
  return run_process({folder / "main"}).status;
}

TEST_CASE("kc cc builds a kernel's C, which takes any arguments and may be called again", "[imax][imax-kernel]") {
  CHECK(
      status_with("kernel k(x: u8[1002], by: u8) -> (y: u8[1001]) { y[i] = x[i + 1] + by; }", "--chips 4", "OP_ST", R"(
    static uint8_t x[1004], y[1004];
    for (int call = 0; call < 3; ++call) {
      uint8_t* result = call == 2 ? x : y + call;
      for (int i = 0; i < 1004; ++i) x[i] = i + call, y[i] = 7;
      if (k(x, 5, result) != 0 || y[1001 + call] != 7) return 1;
      for (int i = 0; i < 1001; ++i) if (result[i] != (uint8_t)(i + call + 6)) return 2;
    })") == 0);
}

TEST_CASE("A later call finds nothing stale where an earlier one prefetched", "[imax][imax-kernel]") {
  // With 16 rows the prefetch shares its window's partition, and with 8 the ring turns.
  const std::string rows = GENERATE("16", "8");
  // The buffer stays for the second call. Then it starts where the last launch's windows did, for any likely size.
  CHECK(status_with("kernel k(x: f32[228600]) -> (y: f32[228600]) { y = max(x, 0) * x; }", "--lmm-kb 32 --rows " + rows,
                    "prefetched", R"(
    enum { n = 228600 };
    static _Alignas(8) float x[2 * n], y[n];
    const int starts[] = {0, 0, n - n / 12, 0, n - n / 30, 0, n / 5 - n / 60};
    for (int call = 0; call < 7; ++call) {
      float* given = x + starts[call];
      for (int i = 0; i < n; ++i) given[i] = (float)((i + call) % 11 - 3);
      if (k(given, y) != 0) return 1;
      for (int i = 0; i < n; ++i) if (y[i] != (given[i] > 0 ? given[i] * given[i] : 0)) return 2;
    })") == 0);
}

TEST_CASE("A call of few launches does not prefetch what the last call left", "[imax][imax-kernel]") {
  const int rows = GENERATE(17, 26, 35);
  const std::string kernel = fmt::format(
      "kernel k(a: u8[11], x: u8[{0}, 70]) -> (y: u8[{0}, 70]) {{"
      "  y[i, j] = x[i, (j ^ (1 << j % 4)) % 70] + a[min(2 * j + 1, 10)]; }}",
      rows);
  CHECK(status_with(kernel, "--lmm-kb 32", "EMAX5A begin", fmt::format("enum {{ n = {} }};", rows * 70) + R"(
    static _Alignas(8) uint8_t a[16], x[n], y[n];
    for (int call = 0; call < 3; ++call) {
      for (int i = 0; i < n; ++i) x[i] = call + 1;
      if (k(a, x, y) != 0) return 1;
      for (int i = 0; i < n; ++i) if (y[i] != call + 1) return 2;
    })") == 0);
}

TEST_CASE("An inout is updated where it lies, and may overlap no other argument", "[imax][imax-kernel]") {
  CHECK(status_with("kernel k(inout c: i32[90, 8], at: i32, row: i32[8]) { c[clamp(at, 0, 89), d] = row[d] + 1; }", "",
                    "EMAX5A begin", R"(
    static _Alignas(8) int32_t c[721], row[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    if (k(c, 2, row) != 0 || k(c + 1, 99, row) != 0 || k(c, 0, c + 8) != 2) return 1;
    for (int i = 0; i < 721; ++i) if (c[i] != (i / 8 == 2 ? i - 14 : i > 712 ? i - 711 : 0)) return 2;)") == 0);
}

TEST_CASE("Resident weights cross the link again unless the caller keeps them", "[imax][imax-kernel]") {
  const std::string kernel =
      "kernel k(w: i32[96, 256], x: i32[256]) -> (y: i32[96]) { y[r] = sum[c < 256](w[r, c] ^ x[c]); }";
  const TemporaryFolder folder;
  write_file(folder / "main.c", R"(#include "k.h"
    int main(void) {
      static _Alignas(8) int32_t w[96 * 256], x[256], y[96];
      for (int call = 0; call < 4; ++call) {
        x[0] = call;
        if (call % 2 == 0) w[95 * 256 + 1] += 10; else k_keep();
        if (k(w, x, y) != 0 || y[95] != call + call / 2 * 10 + 10) return 1;
      }
    })");
  const ProcessResult report = kc_on("compile", kernel, options("--lmm-kb 32 --resident w -o " + folder.path()));
  CHECK_THAT(report.out, Catch::Contains("A later call after k_keep()") && Catch::Contains("loads 1024 bytes"));
  REQUIRE(run_process({kc_program(), "cc", folder / "main.c", folder / "k.c", "-o", folder / "main"}).err == "");
  CHECK(run_process({folder / "main"}).status == 0);
  CHECK_THAT(kc_on("compile", kernel, options("--resident y")).err, Catch::Contains("'y' is none"));
}

TEST_CASE("Updates and control are right on IMAX, and their work is on the array", "[imax][imax-kernel]") {
  const std::string name = GENERATE("append", "eliminate", "settle", "border");
  CAPTURE(name);
  CHECK(count(run_kc("compile", models, "--kernel " + name).out, "\nBlock ") >= 1);
  CHECK(disagreement(read_file(models), options("--kernel " + name)) == "");
}

TEST_CASE("Products of bytes use the operations of 2025, where the board has them", "[imax][imax-kernel]") {
  const auto [file, settings] = GENERATE(table<std::string, std::string>({
      {benchmarks, "q8_0 ROWS=5 COLUMNS=96"},
      {benchmarks, "q6_k ROWS=3 COLUMNS=256"},
      {benchmarks, "q3_k ROWS=3 COLUMNS=256"},
      {models, "packed_blocks"},
      {models, "byte_operations"},
      {models, "bit_planes"},
  }));
  CAPTURE(settings);
  const std::string chosen = "--arch emax7 --kernel " + settings;
  CHECK_THAT(run_kc("compile", file, chosen + " --dump-after emit").out,
             Catch::Contains("OP_AD32") && Catch::Contains("EXP_B7632"));
  CHECK(disagreement(read_file(file), options(chosen)) == "");
}

TEST_CASE("The conversions of 2025 unpack weights of six and three bits", "[imax][imax-kernel]") {
  const auto code = [](const std::string& name) {
    return run_kc("compile", benchmarks, "--arch emax7 ROWS=3 COLUMNS=256 --dump-after emit --kernel " + name).out;
  };
  CHECK_THAT(code("q6_k"), Catch::Contains("OP_CVT86"));
  CHECK_THAT(code("q3_k"), Catch::Contains("OP_CVT53"));
}

TEST_CASE("A batch of transforms crosses the link once as a pipeline, and otherwise once for every four bits",
          "[imax][imax-kernel]") {
  const auto [settings, bytes] = GENERATE(table<std::string, int64_t>({
      {"B=64 N=256", 64 * 256 * 8},
      {"B=48 N=512", 48 * 512 * 8},
      {"B=12 N=4096", 3 * 12 * 4096 * 8},  // A transform is more than half an LMM.
  }));
  CAPTURE(settings);
  const auto report = [&settings = settings](const std::string& command, const std::string& more) {
    return run_kc(command, "examples/fft_batch.k", settings + " --lmm-kb 32 --format json " + more);
  };
  const ProcessResult predicted = report("compile", "");
  CHECK(figure(predicted, "bytes_drained") == bytes);
  CHECK(figure(report("run", "--check"), "cycles") == figure(predicted, "cycles"));
}

TEST_CASE("A pipeline is right on odd batches, on few rows, and beside other work", "[imax][imax-kernel]") {
  const std::string settings = GENERATE("inverse C=37", "inverse C=60 --rows 32", "filtered C=23");
  CAPTURE(settings);
  CHECK_THAT(run_kc("compile", kernels, "--dump-after map --kernel " + settings).out, Catch::Contains("as a pipeline"));
  CHECK(disagreement(read_file(kernels), options("--kernel " + settings)) == "");
}

TEST_CASE("Kernels can keep to the older operations", "[imax][imax-kernel]") {
  const std::string chosen = "--arch emax7 --kernel q8_0 ROWS=5 COLUMNS=96";
  CHECK_THAT(run_kc("compile", benchmarks, chosen).out, Catch::Contains("operations of 2025"));
  CHECK_THAT(run_kc("compile", benchmarks, chosen + " --opcodes 2024").out,
             Catch::Contains("Block ") && !Catch::Contains("2025"));
}

TEST_CASE("Gathers, sparse rows and scans take the way that suits them", "[imax][imax-kernel]") {
  const auto [name, wanted] = GENERATE(table<std::string, std::string>({
      {"sparse", "beyond their slots"},
      {"neighbours", "y.slices"},
      {"bags", "y.slices"},
      {"lookup", "far larger than an LMM"},
      {"wide_histogram", "blocks would take several times as long"},
      {"parity", "9 times:"},
      {"filter", "a self-loop cannot carry"},
      {"filters", "each of its steps is a launch"},
      {"quotients", "Block "},
      {"functions", "Block "},
      {"halfword_rows", "LDWR a_"},
      {"conversions", "2 lanes"},
      {"ties", "Block "},
      {"shared_divisors", "many quotients share each divisor"},
  }));
  CAPTURE(name);
  const std::string settings = "--lmm-kb 32 --kernel " + name;
  // A report's remarks are wrapped.
  const std::string report = std::regex_replace(run_kc("compile", models, settings).out, std::regex(R"(\s+)"), " ");
  CHECK_THAT(report, Catch::Contains(wanted));
  CHECK(disagreement(read_file(models), options(settings)) == "");
}

TEST_CASE("Short blocks are phases of one, and a run counts what compiling predicts", "[imax][imax-kernel]") {
  const std::string settings = "--kernel sparse_product";
  CHECK_THAT(run_kc("compile", benchmarks, settings + " --dump-after map").out, Catch::Contains("in the block before"));
  CHECK(figure(run_kc("run", benchmarks, settings + " --check --format json"), "cycles") ==
        figure(run_kc("compile", benchmarks, settings + " --format json"), "cycles"));
}

TEST_CASE("A window that several launches write in full is not filled first", "[imax][imax-kernel]") {
  const std::string settings = "--kernel neighbours NODES=600 DEGREE=8 --lmm-kb 32";
  CHECK_THAT(run_kc("compile", benchmarks, settings + " --dump-after emit").out,
             Catch::Contains("machine allow=partial-store:neighbours_") && Catch::Contains("y.rows+y.slices"));
  CHECK(disagreement(read_file(benchmarks), options(settings)) == "");
}

TEST_CASE("A stencil of many copies keeps its planes on several chips", "[imax][imax-kernel]") {
  CHECK_THAT(run_kc("compile", "bench/kernels/imax.k", "--kernel stencil --chips 4 --dump-after map").out,
             Catch::Contains("kept by mapdist"));
}

TEST_CASE("The report names what has become a table", "[imax][imax-kernel]") {
  const std::string source = R"(kernel k(x: f32[64, 1000]) -> (y: f32[64, 1000]) {
    let wave[i < 1000] = sin(f32(i) * 0.01);
    y[r, i] = x[r, i] * wave[i] + f32(cos(f64(i)));
  })";
  const std::string report = std::regex_replace(kc_on("compile", source, options("")).out, std::regex(R"(\s+)"), " ");
  CHECK_THAT(report, Catch::Contains("line 2: 'wave' reads no input, so kc computes its 1000 values into a table") &&
                         Catch::Contains("line 3: a part of 'y' that needs f64 reads no input"));
}

TEST_CASE("Long tables stand in a file of their own", "[imax][imax-kernel]") {
  const std::string kernel =
      "kernel k(x: u16[9]) -> (y: u8[9]) { let t[i < 65536] = u8(sqrt(f64(i))); y[i] = t[x[i]]; }";
  CHECK(disagreement(kernel, options("")) == "");
  CHECK(status_with(kernel, "", "#include \"k-tables.h\"", R"(
    uint16_t x[9] = {65535, 144};
    uint8_t y[9];
    if (k(x, y) != 0 || y[0] != 255 || y[1] != 12) return 1;)") == 0);
}

}  // namespace
}  // namespace kc::test
