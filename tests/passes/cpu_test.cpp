// The shared passes, for machines with such small caches that small arrays take every path.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <random>

#include "frontend/kernel/build_kernel.h"
#include "passes/vector/shuffles.h"
#include "tests/support/kernels.h"
#include "tests/support/random_kernel.h"
#include "tests/support/runners.h"

using namespace kc;

namespace {

using test::small_machine;

std::string fault_on(const Machine& machine, const std::string& source) try {
  const test::Trial trial(build_kernel(source));
  Remarks remarks;
  const test::Runner runner = test::through_passes(trial.kernel, machine, remarks);
  return trial.judge(trial.run(runner, {test::Layout::AtEnd, test::Layout::AtStart})).fault;
} catch (const std::exception& fault) {
  return fault.what();
}

std::string transform_kernel(const std::string& function, int n, int before, int after, bool wide) {
  const std::string real = wide ? "f64" : "f32";
  const std::string complex = wide ? "c128" : "c64";
  const int half = n / 2 + 1;
  return fmt::format("kernel k(x: {}[{}, {}, {}]) -> (y: {}[{}, {}, {}]) {{ y = {}(x, {}axis = 1); }}",
                     function == "rfft" ? real : complex, before, function == "irfft" ? half : n, after,
                     function == "irfft" ? real : complex, before, function == "rfft" ? half : n, after, function,
                     function == "irfft" ? fmt::format("{}, ", n) : "");
}

}  // namespace

TEST_CASE("transforms of every kind, length and axis are right", "[passes][fft]") {
  const std::string functions[] = {"fft", "ifft", "rfft", "irfft"};
  const int lengths[] = {1,  2,   3,   6,   12,  17,  24,   31,   37,   48,   60,  64,
                         74, 100, 128, 210, 256, 729, 1000, 1031, 2048, 2310, 8192};
  for (const uint64_t seed : test::random_kernel_seeds(46)) {
    std::mt19937_64 random(seed);
    const auto n = static_cast<int>(seed < 46 ? lengths[seed / 2] : 1 + random() % (1 << (2 + random() % 12)));
    const int before = std::array{1, 1, 2, 19}[random() % 4];
    const int after = n * before > 3000 ? 1 : std::array{1, 1, 1, 3, 16, 37}[random() % 6];
    const std::string source = transform_kernel(functions[random() % 4], n, before, after, random() % 4 == 0);
    INFO(seed << ": " << source);
    const std::string fault = fault_on(small_machine(random()), source);
    INFO(fault);
    CHECK(fault.empty());
  }
}

TEST_CASE("transforms that no radix fits are turned, and do an update's work once", "[passes][fft]") {
  const auto [shape, call, plan] = GENERATE(table<std::string, std::string, std::string>({
      {"[945]", "fft(x)", "then transposed"},
      {"[3, 625]", "ifft(x)", "then transposed"},
      {"[59049]", "fft(x)", "then transposed"},
      {"[2, 30, 100]", "ifft(x)", "rows turned into columns"},
      {"[23, 50]", "c64(irfft(rfft(re(x)), 50))", "rows turned into columns"},
      {"[31, 45]", "c64(irfft(x, 45))", "rows turned into columns"},
      {"[60, 77]", "fft(x, axis = 0)", "columns at a time"},
  }));
  const std::string source = GENERATE(false, true)
                                 ? fmt::format("kernel k(x: c64{0}, inout y: c64{0}) {{ y = y + {1}; }}", shape, call)
                                 : fmt::format("kernel k(inout x: c64{0}) {{ x = {1}; }}", shape, call);
  INFO(source);
  CHECK_THAT(test::kc_on("compile", source, {"--cpu", "x86-64-v3"}).out, Catch::Contains(plan));
  CHECK(test::disagreement(source, {"--cpu", test::narrower_processor()}) == "");
}

TEST_CASE("a transpose takes n log n shuffles", "[passes]") {
  constexpr int n = 16;
  std::vector<Expr> rows;
  std::vector<simd::Selection> columns(n);
  for (int row = 0; row < n; ++row) {
    rows.push_back(variable("row", Type(Scalar::F32, n)));
    for (int column = 0; column < n; ++column) columns[column].push_back({row, column});
  }
  const std::vector<Expr> built = simd::route(rows, columns);
  CHECK(find_all(built, Op::Shuffle).size() == n * 4);
  for (int element = 0; element < n * n; ++element) {
    Expr from = built[element / n];
    int64_t lane = element % n;
    while (from->op == Op::Shuffle) std::tie(from, lane) = std::pair(from[from->data[lane] / n], from->data[lane] % n);
    if (from != rows[element % n] || lane != element / n) FAIL("element " << element << " is misplaced");
  }
}
