#include "passes/math/expand_math.h"

#include <catch2/catch.hpp>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <random>

#include "driver/native.h"
#include "ir/array.h"
#include "ir/verify.h"
#include "passes/math/shortcuts.h"
#include "tests/support/kernels.h"

namespace kc {
namespace {

struct MathFunction {
  Op op;
  long double (*exact)(long double, long double);
  double ulps;  ///< As docs/language.md states.
};

const MathFunction power{Op::Pow, [](long double x, long double y) { return std::pow(x, y); }, 2};
const MathFunction math_functions[] = {
    {Op::Exp, [](long double x, long double) { return std::exp(x); }, 1.5},
    {Op::Log, [](long double x, long double) { return std::log(x); }, 1.5},
    {Op::Sin, [](long double x, long double) { return std::sin(x); }, 3},
    {Op::Cos, [](long double x, long double) { return std::cos(x); }, 3},
    {Op::Tanh, [](long double x, long double) { return std::tanh(x); }, 3},
    {Op::Atan2, [](long double y, long double x) { return std::atan2(y, x); }, 3},
    power,
    {Op::Exp2, [](long double x, long double) { return std::exp2(x); }, 1.5},
    {Op::Expm1, [](long double x, long double) { return std::expm1(x); }, 3},
    {Op::Log2, [](long double x, long double) { return std::log2(x); }, 3},
    {Op::Log10, [](long double x, long double) { return std::log10(x); }, 3},
    {Op::Log1p, [](long double x, long double) { return std::log1p(x); }, 2},
    {Op::Tan, [](long double x, long double) { return std::tan(x); }, 4},
    {Op::Asin, [](long double x, long double) { return std::asin(x); }, 3},
    {Op::Acos, [](long double x, long double) { return std::acos(x); }, 2},
    {Op::Atan, [](long double x, long double) { return std::atan(x); }, 3},
    {Op::Sinh, [](long double x, long double) { return std::sinh(x); }, 3},
    {Op::Cosh, [](long double x, long double) { return std::cosh(x); }, 3},
    {Op::Erf, [](long double x, long double) { return std::erf(x); }, 3},
    {Op::Rsqrt, [](long double x, long double) { return 1 / std::sqrt(x); }, 2},
    {Op::Hypot, [](long double x, long double y) { return std::hypot(x, y); }, 2},
};

/// Every pair of special values, and then random ones of several kinds.
template <typename T>
std::pair<std::vector<T>, std::vector<T>> arguments(Op op, size_t count) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> special = {0,
                            1,
                            2,
                            3,
                            0.5,
                            2.5,
                            1e10,
                            Limits::denorm_min(),
                            4 * Limits::denorm_min(),
                            Limits::min(),
                            Limits::max(),
                            Limits::infinity(),
                            Limits::quiet_NaN(),
                            1 + Limits::epsilon(),
                            std::log(Limits::max()),
                            std::log(Limits::max()) + T{0.69},
                            std::log(Limits::denorm_min())};
  // The f32 and the f64 that are nearest to a multiple of pi / 2.
  special.push_back(sizeof(T) == 4 ? std::ldexp(16367173.0, 72) : std::ldexp(6381956970095103.0, 797));
  std::vector<T> x;
  std::vector<T> y;
  for (size_t i = 0; i < 4 * special.size() * special.size(); ++i) {
    x.push_back(std::copysign(special[i / 4 % special.size()], i % 2 == 0 ? 1 : -1));
    y.push_back(std::copysign(special[i / 4 / special.size()], i % 4 < 2 ? 1 : -1));
  }
  std::mt19937_64 random(1);
  const auto within = [&](double size) { return size * (static_cast<double>(random()) * 0x1p-63 - 1); };
  const auto any = [&] { return std::ldexp(within(1), static_cast<int>(within(Limits::max_exponent + 20))); };
  for (size_t i = 0; x.size() < count; ++i) {
    const double kinds[] = {any(),
                            within(2),
                            within(std::log(Limits::max()) + 20),
                            within(1e4),
                            within(2e8),
                            std::round(within(i % 2 == 0 ? 5e3 : 1e8)) * std::numbers::pi / 2,
                            1 + within(0.01),
                            within(7),
                            std::ldexp(within(1), static_cast<int>(within(30)) - 30)};
    // Whole vectors without a pole take a shorter way to their logarithms.
    const bool is_log = op == Op::Log || op == Op::Log2 || op == Op::Log10;
    x.push_back(kinds[i % std::size(kinds)]);
    if (is_log && i / 64 % 2 == 0) x.back() = std::abs(x.back());
    const double in_range = within(std::log(Limits::max())) / std::log(std::abs(x.back()));
    const double powers[] = {in_range, std::round(in_range), within(4)};
    const size_t turn = i / std::size(kinds) % 3;
    y.push_back(op == Op::Pow ? powers[turn] : turn == 0 ? any() : x.back() * within(3));
  }
  return {x, y};
}

template <typename T>
double ulps_between(T actual, long double exact) {
  using Limits = std::numeric_limits<T>;
  const T rounded = exact;
  if (std::isnan(actual) || std::isnan(rounded)) return std::isnan(actual) == std::isnan(rounded) ? 0 : INFINITY;
  if (std::signbit(actual) != std::signbit(rounded)) return INFINITY;
  if (std::isinf(actual) || std::isinf(rounded)) return actual == rounded ? 0 : INFINITY;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return std::abs(actual - exact) / std::ldexp(1.0L, exponent - Limits::digits + 1);
}

Function mapping(Op op, Type type, int64_t count, std::optional<double> second = std::nullopt) {
  const auto buffer = [&](const char* name) { return make_tensor({name, type.scalar, {count}}); };
  Function function{"map", {buffer("x"), buffer("y"), buffer("z")}};
  const Axis axis = make_axis("i", count / type.lanes);
  const Expr offset = axis.index * type.lanes;
  std::vector<Expr> args{load(function.buffers[0], type, offset)};
  if (info(op).arity == 2) args.push_back(second ? real(type, *second) : load(function.buffers[1], type, offset));
  function.body = {loop_over(axis, {Assign{{}, {{function.buffers[2], offset, make(op, args)}}}})};
  return function;
}

template <typename T>
void check_accuracy(const MathFunction& math, int lanes, MathPrecision precision, const cpu::Processor& processor,
                    std::optional<double> second = std::nullopt) {
  const char* samples = std::getenv("KC_MATH_SAMPLES");
  const int64_t count = round_up(samples != nullptr ? std::atoll(samples) : 10'000, 64);
  const Type type{sizeof(T) == 4 ? Scalar::F32 : Scalar::F64, lanes};
  const Function function =
      expand_math(take_math_shortcuts(mapping(math.op, type, count, second), processor.machine), precision);
  REQUIRE(verify(function).empty());
  auto [x, y] = arguments<T>(math.op, count);
  if (second) y.assign(count, *second);
  std::vector<T> z(count);
  void* const buffers[] = {x.data(), y.data(), z.data()};
  NativeFunctions({function}, processor)[0](buffers, nullptr);
  double worst = 0;
  size_t at = 0;
  for (size_t i = 0; i < z.size(); ++i) {
    const double error = ulps_between(z[i], math.exact(x[i], y[i]));
    if (error > worst) std::tie(worst, at) = std::pair(error, i);
  }
  INFO(info(math.op).name << " " << name_of(type.scalar) << " x " << lanes << std::hexfloat << " at " << x[at] << ", "
                          << y[at] << " gives " << z[at]);
  const bool widened = type == Scalar::F32 && precision == MathPrecision::Widen;
  CHECK(worst <= (widened ? 0.501 : math.ulps));
}

TEST_CASE("math functions keep their stated errors at every argument", "[math]") {
  const cpu::Processor& host = cpu::host_processor();
  for (const MathFunction& math : math_functions) {
    check_accuracy<float>(math, 8, MathPrecision::Widen, host);
    check_accuracy<double>(math, 4, MathPrecision::Widen, host);
    check_accuracy<float>(math, 1, MathPrecision::Widen, host);
  }
  check_accuracy<float>(power, 4, MathPrecision::Keep, host);
}

#ifdef __x86_64__
TEST_CASE("math functions need no fused multiply and add", "[math]") {
  const cpu::Processor plain = cpu::find_processor("nehalem");
  for (const MathFunction& math : math_functions) {
    check_accuracy<float>(math, 4, MathPrecision::Keep, plain);
    check_accuracy<double>(math, 2, MathPrecision::Keep, plain);
  }
}
#endif

TEST_CASE("erf keeps its stated error with the tables of narrower vectors", "[math]") {
  const MathFunction& erf = *std::ranges::find(math_functions, Op::Erf, &MathFunction::op);
  check_accuracy<float>(erf, 8, MathPrecision::Keep, cpu::find_processor(test::narrower_processor()));
}

TEST_CASE("erf reaches 1 and never passes it, with the tables of any vector", "[math]") {
  constexpr int count = 4096;
  for (const int vector_bytes : {32, 64}) {
    const Function pieces =
        take_math_shortcuts(mapping(Op::Erf, {Scalar::F32, 8}, count), {.vector_bytes = vector_bytes});
    std::vector<float> x(count), z(count);
    for (int i = 0; i < count; ++i) x[i] = static_cast<float>(i) / 1000;
    x.back() = INFINITY;
    void* const buffers[] = {x.data(), nullptr, z.data()};
    NativeFunctions({expand_math(pieces)}, cpu::host_processor())[0](buffers, nullptr);
    CHECK(z.back() == 1);
    CHECK(std::ranges::max(z) == 1);
    double worst = 0;
    for (int i = 0; i < count; ++i)
      worst = std::max(worst, ulps_between(z[i], std::erf(static_cast<long double>(x[i]))));
    CHECK(worst <= 3);
  }
}

TEST_CASE("small constant powers are multiplied out", "[math]") {
  for (const double exponent : {1.0, 2.0, 3.0, -1.0, 0.5}) {
    check_accuracy<float>(power, 4, MathPrecision::Keep, cpu::host_processor(), exponent);
  }
}

}  // namespace
}  // namespace kc
