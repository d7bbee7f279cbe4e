#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "tests/driver/cell/reports.h"
#include "tests/support/kernels.h"

namespace kc::spu {
namespace {

using test::cell_json;
using test::example;
using test::on_cell;

TEST_CASE("The examples are right on the simulator, and take the cycles that the report says", "[spu]") {
  const auto [name, options] = GENERATE(table<std::string, std::string>({
      {"blur", "-D H=67 -D W=131 --spes 3"},
      {"butterflies", "-D N=256 --spes 2"},
      {"convolve", "-D B=5 -D N=120"},
      {"edges", "-D H=97 -D W=333"},
      {"fft", "-D N=64"},
      {"fft", "-D N=4096 --spes 8"},
      {"fft_batch", "-D B=7 -D N=97"},
      {"gamma", "-D H=31 -D W=45"},
      {"integral", "-D H=77 -D W=129"},
      {"jacobi", "-D H=65 -D W=50 -D STEPS=5"},
      {"matrix_add", "-D H=1 -D W=1"},
      {"sgemm", "-D M=67 -D N=130 -D K=301 --spes 5"},
      {"tone", "-D H=50 -D W=33 --spes 1"},
  }));
  INFO(name << " " << options);
  const double executed = cell_json("run", example(name), options + " --engine spu --check")["cycles"];
  CHECK(cell_json("compile", example(name), options)["cycles"].get<double>() == Approx(executed).epsilon(0.02));
}

TEST_CASE("Kernels that strain the schedule are right on the simulator", "[spu]") {
  const std::string name = GENERATE("bins", "distant", "histogram", "lookup", "loops", "reductions", "scans",
                                    "searches", "triangle", "volume");
  INFO(name);
  CHECK(test::disagreement(read_file("tests/driver/cell/kernels/" + name + ".k"), on_cell("--engine spu")) == "");
}

TEST_CASE("Products and transforms come near the SPU's limit, in modelled cycles", "[spu]") {
  const auto compute = [](const std::string& name, const std::string& options) {
    return cell_json("compile", example(name), options + " --spes 1")["spes"][0]["compute_cycles"].get<double>();
  };
  CHECK(compute("sgemm", "-D M=768 -D N=768 -D K=768") < 768.0 * 768 * 768 / 4 * 1.025);
  CHECK(compute("fft_batch", "-D B=64 -D N=1024") < 64 * 7800);
  CHECK(compute("fft", "-D N=64") <= 480);
}

TEST_CASE("Cycles are unknown until a run where data decides a trip count", "[spu]") {
  const std::string source = "kernel runs(n: u8[40], x: i32[255]) -> (y: i32[40]) { y[i] = sum[k < n[i]](x[k]); }";
  CHECK(cell_json("compile", source, "")["cycles"].is_null());
  CHECK(cell_json("run", source, "--engine spu --check")["cycles"] > 0);
}

/// A chain of 64-bit divisions, each of which takes hundreds of bytes of code.
std::string divisions(int count) {
  std::string text = "kernel chain(x: i64[64], b: u8[64]) -> (y: u8[64]) {\n  let t0 = x * x;\n";
  for (int i = 0; i < count; ++i) text += fmt::format("  let t{} = (t{} ^ x) / (i64(b) - {}) + x;\n", i + 1, i, i);
  return text + fmt::format("  y = u8(t{});\n}}\n", count);
}

TEST_CASE("Large code takes room from the tiles, and code that cannot fit is refused where it is needed", "[spu]") {
  CHECK(test::disagreement(divisions(25), on_cell("--engine spu --spes 1")) == "");
  const ProcessResult refused = test::kc_on("run", divisions(400), on_cell("--engine spu --spes 1"));
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Catch::Contains("error[cell-code-too-large]"));
}

TEST_CASE("Code that no local store holds is fetched in overlays, which the report counts", "[spu]") {
  const std::string source = read_file("tests/driver/spu/overlays.k");
  const nlohmann::json executed = cell_json("run", source, "--spes 3 --engine spu --check");
  CHECK(executed["spes"][2]["dma_bytes"] > 256 << 10);
  CHECK_THAT(test::cell_report("compile", source, "--spes 3"), Catch::Contains("the code is fetched in "));
  CHECK(cell_json("compile", source, "--spes 3")["cycles"].get<double>() ==
        Approx(executed["cycles"].get<double>()).epsilon(0.02));
}

TEST_CASE("The SPU's truncation does not add up along a running sum", "[spu]") {
  const std::string source = "kernel total(x: f32[400000]) -> (y: f32[400000]) { y = cumsum(abs(x)); }";
  CHECK(cell_json("run", source, "--spes 1 --engine spu --check")["phases"].size() > 1);
}

TEST_CASE("A report needs no machine code", "[spu]") {
  const std::string source = "kernel last(x: u8[2147483664]) -> (y: u8) { y = x[2147483663]; }";
  const ProcessResult estimated = test::kc_on("compile", source, on_cell(""));
  CHECK_THAT(estimated.err, Catch::Contains("warning[cell-array-too-large]"));
  CHECK_THAT(estimated.out, Catch::Contains("estimated from operation counts"));
}

TEST_CASE("An SPE can be traced, and its local store dumped", "[spu]") {
  const TemporaryFolder folder;
  write_file(folder / "fft.k", example("fft"));
  const auto run = [&](const std::string& options) {
    return run_process(
        {"sh", "-c", "cd \"$1\" && \"$0\" run fft.k --target cell " + options, test::kc_program(), folder.path()});
  };
  CHECK_THAT(run("--engine spu --trace-spe 0 --dump-spe 0").err,
             Catch::Contains("wrch    $ch21") && Catch::Contains("line 5"));
  CHECK(read_file(folder / "fft_1d.spe0.bin").size() == 256 << 10);
  CHECK(run("--trace-spe 0").status == 2);
  CHECK(run("--engine spu --dump-spe 3").status == 2);
}

}  // namespace
}  // namespace kc::spu
