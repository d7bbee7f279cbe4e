#include "frontend/kernel/build_kernel.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <random>

#include "ir/interpret.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "tests/support/kernels.h"
#include "tests/support/random_kernel.h"

namespace kc::test {
namespace {

/// The codes of the diagnostics, with a space after each.
std::string codes_of(const std::string& source, const KernelOptions& options = {}) {
  Sources sources;
  sources.add("test.k", source);
  Diagnostics diagnostics;
  static_cast<void>(build_kernel(sources, options, diagnostics));
  std::string codes;
  for (const Diagnostic& diagnostic : diagnostics.all()) codes += diagnostic.code + " ";
  return codes;
}

std::string repeated(const std::string& text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

std::string kernel_of(const std::string& value) { return "kernel k(x: i64) -> (y: i64) { y = " + value + "; }"; }

int64_t result_for(const std::string& source, int64_t x) {
  Array input(Scalar::I64, {});
  *input.as<int64_t>() = x;
  return *interpret(build_kernel(source), {input})[0].as<int64_t>();
}

/// Functions f0 to f`count`, each of which has this body, with `g` for the one before.
std::string function_chain(int count, const std::string& body) {
  std::string text = "fn f0(v: i64) -> i64 = v + 1;\n";
  for (int f = 1; f <= count; ++f) {
    text += fmt::format("fn f{}(v: i64) -> i64 = {};\n", f,
                        fmt::format(fmt::runtime(body), fmt::arg("g", fmt::format("f{}", f - 1))));
  }
  return text + kernel_of(fmt::format("f{}(x)", count));
}

const std::string sized =
    "const H = 2; const W = 3; const D = 2 * W; const T: u8[1] = [1];"
    "kernel k(a: f32[H, W], b: f32[W + 1]) -> (y: f32[H, D]) { y = 0; }";

TEST_CASE("defines take the place of constants", "[language]") {
  CHECK(type_string(*build_kernel(sized, {{{"W", "1 << 4"}}}).outputs[0]) == "f32[2, 32]");
  CHECK(codes_of(sized, {{{"X", "1"}}}) == "bad-define ");
  CHECK(codes_of(sized, {{{"W", "4 +"}}}) == "bad-define ");
  CHECK(codes_of(sized, {{{"W", "wide"}}}) == "bad-define ");
  CHECK(codes_of(sized, {{{"W", "sum[k < 4](1)"}}}) == "bad-define ");
  CHECK(codes_of(sized, {{{"T", "1"}}}) == "bad-define ");
  CHECK(codes_of(sized, {{{"H", "2.5"}}}) == "does-not-fit does-not-fit ");
}

TEST_CASE("a constant that stands alone as an extent comes from the data, unless it is defined", "[language]") {
  KernelOptions options;
  options.extents_of = [](const InputDeclaration& input) {
    return std::vector<int64_t>(input.rank, input.name == "a" ? 5 : 9);
  };
  CHECK(type_string(*build_kernel(sized, options).outputs[0]) == "f32[5, 10]");
  options.defines["H"] = "7";
  CHECK(type_string(*build_kernel(sized, options).outputs[0]) == "f32[7, 10]");
}

TEST_CASE("one kernel is chosen among several", "[language]") {
  const std::string two = "kernel a() -> (y: u8) { y = 1; } kernel b() -> (y: u8) { y = 256; }";
  CHECK(build_kernel(two, {.kernel = "a"}).name == "a");
  CHECK(codes_of(two) == "no-kernel ");
  CHECK(codes_of(two, {.kernel = "c"}) == "no-kernel ");
  CHECK(codes_of("") == "no-kernel ");
  CHECK_THAT(kc_on("check", two).err, Catch::Contains("error[does-not-fit]"));
}

TEST_CASE("a source is read however it was saved", "[language]") {
  CHECK(result_for("\xEF\xBB\xBF// \x93\xFA\x96\x7B\x8C\xEA \xFF\r\nkernel\tk(x: i64) -> (y: i64) {\r\n/* \xC0 */ y = "
                   "x + 1; }// end",
                   1) == 2);
  CHECK(result_for("// old line ends\r" + kernel_of("x"), 1) == 1);
  CHECK(codes_of(std::string("\xFF\xFEk\0e\0", 6)) == "stray-character ");
}

TEST_CASE("a source past a limit is refused", "[language]") {
  CHECK(codes_of(std::string((16 << 20) + 1, ' ')) == "source-too-large ");
  CHECK(codes_of(kernel_of(repeated("(", 257) + "x" + repeated(")", 257))) == "nesting-too-deep ");
  CHECK(codes_of(kernel_of(repeated("-", 100'000) + "x")) == "nesting-too-deep ");
  CHECK(codes_of(kernel_of(repeated("x > 0 ? ", 300) + "x" + repeated(" : 0", 300))) == "nesting-too-deep ");
  CHECK(codes_of(kernel_of("x" + repeated("+x", 1'000'001))) == "too-many-operations ");
  CHECK(codes_of(function_chain(40, "{g}(v) + {g}(v + 1)")) == "too-many-operations ");
  // The operations are counted before the syntax is looked at.
  CHECK(codes_of(function_chain(40, "{g}(v) == {g}(v) v")) == "too-many-operations ");
  CHECK(codes_of(function_chain(2000, "{g}(v)")) == "nesting-too-deep ");
  CHECK(codes_of("const C = sum[k < 1 << 40](k);" + kernel_of("C")) == "constant-too-large ");
  CHECK_THAT(codes_of(kernel_of("x" + repeated(" + z", 500))), Catch::EndsWith("unknown-name too-many-errors "));
}

TEST_CASE("a long or deep source within the limits works", "[language]") {
  CHECK(result_for(kernel_of(repeated("(1 + ", 256) + "x" + repeated(")", 256)), 1) == 257);
  CHECK(result_for(kernel_of("x" + repeated(" + x", 30'000)), 2) == 60'002);
  CHECK(result_for(kernel_of("(1 << x)" + repeated(" + 1", 30'000)), 2) == 30'004);
  CHECK(result_for(kernel_of(repeated("x < 0 ? 0 : ", 5000) + "x"), 2) == 2);
  CHECK(result_for(function_chain(12, "{g}({g}(v))"), 0) == 4096);
  CHECK(result_for(function_chain(500, "sum[k < 1]({g}(v + k))"), 0) == 1);
}

TEST_CASE("bits of untyped integers are counted and reversed at any size", "[language]") {
  CHECK(result_for(kernel_of("popcount((1 << 4000) - 1) + popcount(0)"), 0) == 4000);
  CHECK(result_for(kernel_of("bitrev(3 << 3997, 4000)"), 0) == 6);
  CHECK(result_for(kernel_of("bitrev(-6, 5)"), 0) == 0b01011);
  CHECK(result_for(kernel_of("bitrev(5, 0) + bitrev(5, -1)"), 0) == 0);
}

TEST_CASE("whole-array statements make no needless steps", "[language]") {
  const auto steps = [](const std::string& body) {
    return build_kernel("kernel k(x: c64[4, 4]) -> (y: c64[4, 4]) {" + body + "}").steps.size();
  };
  CHECK(steps("y = conj(x) * x + 1;") == 1);
  CHECK(steps("let same = x; y = fft(same);") == 1);
  CHECK(steps("y = cumsum(cumsum(2 * x), axis = 0);") == 2);
  CHECK(steps("y = ifft(fft(x) * x);") == 3);
}

TEST_CASE("only an index that needs its guard is clamped", "[language]") {
  const Graph graph = build_kernel("kernel k(x: f32[8]) -> (y: f32[8]) { y[i] = i > 0 ? x[i - 1] : x[i]; }");
  const std::vector<Expr> all = expressions(std::get<Node>(graph.steps[0]));
  CHECK(find_all(all, Op::Max).size() == 1);
  for (const Expr& read : find_all(all, Op::Read)) CHECK(read[0]->range.within({0, 7}));
}

/// A small random expression in `i` and `j`.
std::string random_index(std::mt19937& random, int depth) {
  if (depth == 0) return random() % 3 == 0 ? std::to_string(random() % 9) : random() % 2 == 0 ? "i" : "j";
  constexpr const char* patterns[] = {"({0} + {1})",      "({0} - {1})",           "({0} - {1})",   "({0} * {1})",
                                      "({0} / {1})",      "({0} % {1})",           "({0} & {1})",   "({0} | {1})",
                                      "({0} >> 1)",       "min({0}, {1})",         "max({0}, {1})", "abs({0})",
                                      "i64(u8({0} + i))", "({0} < {1} ? {0} : i)", "~{0}"};
  const std::string a = random_index(random, random() % depth);
  const std::string b = random_index(random, depth - 1);
  return fmt::format(fmt::runtime(patterns[random() % std::size(patterns)]), a, b);
}

TEST_CASE("no read that leaves its array is ever proved", "[language]") {
  int proved = 0;
  for (const uint64_t seed : random_kernel_seeds(1500)) {
    std::mt19937 random(seed);
    const std::string index = random_index(random, 1 + random() % 3);
    std::string guard = "true";
    for (int term = 0; term < 3; ++term) {
      constexpr const char* comparisons[] = {"<", "<=", ">", ">=", "==", "!="};
      const std::string left = random() % 3 == 0 ? index : random_index(random, random() % 2);
      const std::string right = random_index(random, random() % 2);
      const char* join = term > 0 && random() % 4 == 0 ? "||" : "&&";
      guard = fmt::format("({} {} {} {} {})", guard, join, left, comparisons[random() % 6], right);
    }
    if (random() % 4 == 0) guard.insert(0, "!");
    const auto kernel = [&](const std::string& value) {
      return fmt::format("kernel k() -> (y: bool) {{ let a[n < 6] = false; y = any[i < 8, j < 8]({} && {}); }}", guard,
                         value);
    };
    if (!codes_of(kernel("a[" + index + "]")).empty()) continue;
    ++proved;
    INFO(kernel("a[" + index + "]"));
    CHECK_FALSE(*interpret(build_kernel(kernel(fmt::format("({0} < 0 || {0} > 5)", index))), {})[0].as<bool>());
  }
  CHECK(proved > 400);
}

TEST_CASE("random kernels are well typed, and their graphs sound", "[language]") {
  for (const uint64_t seed : random_kernel_seeds(300)) {
    const std::string source = random_kernel(seed);
    INFO("seed " << seed << "\n" << source);
    CHECK_NOTHROW([&] { CHECK(verify(build_kernel(source)) == std::vector<std::string>()); }());
  }
}

}  // namespace
}  // namespace kc::test
