// Every operation of the language, on every pair of extreme values, as variables and as constants.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <cmath>
#include <limits>

#include "ir/print.h"
#include "tests/support/extremes.h"
#include "tests/support/random_expression.h"
#include "tests/support/survey.h"

namespace kc::test {
namespace {

/// An expression in the operands $0 and $1.
struct Operation {
  Op op;
  Scalar operand;
  Scalar result;
  std::string pattern;
};

void add_from_table(Op op, Scalar type, std::vector<Operation>& all) {
  const OpInfo& about = info(op);
  const std::string name(about.name);
  const std::string symbol(op == Op::Not && type == Scalar::Bool ? "!" : about.symbol);
  const bool orders = op == Op::Min || op == Op::Max || op == Op::Lt || op == Op::Le;
  if (op == Op::Fma || !applies(op, type) || (orders && type == Scalar::Bool)) return;  // The language has none.
  if (op == Op::Cast || op == Op::Bitcast) {
    for (const Scalar to : all_scalars) {
      const std::string target(name_of(to));
      if (to == type) continue;
      if (op == Op::Cast) all.push_back({op, type, to, target + "($0)"});
      if (op == Op::Bitcast && bits_of(to) == bits_of(type))
        all.push_back({op, type, to, "bitcast(" + target + ", $0)"});
    }
    return;
  }
  const std::string pattern = op == Op::Select   ? "(i % 3 == 0 ? $0 : $1)"
                              : symbol.empty()   ? name + (about.arity == 1 ? "($0)" : "($0, $1)")
                              : about.arity == 1 ? "(" + symbol + "$0)"
                                                 : "($0 " + symbol + " $1)";
  all.push_back({op, type, is_comparison(op) ? Scalar::Bool : type, pattern});
}

/// One term differs from the others, and lies in neither the first vector nor the last.
void add_reductions(Scalar type, std::vector<Operation>& all) {
  const auto add = [&](Reduction kind, Scalar result) {
    all.push_back({combiner(kind), type, result, std::string(name_of(kind)) + "[k < 37](k == 20 ? $0 : $1)"});
  };
  using enum Reduction;
  if (type == Scalar::Bool) {
    for (const Reduction kind : {All, Any}) add(kind, type);
    return;
  }
  for (const Reduction kind : {Min, Max}) add(kind, type);
  for (const Reduction kind : {ArgMin, ArgMax}) add(kind, Scalar::I64);
  if (is_integer(type)) add(Prod, type);
  if (is_integer(type) && bits_of(type) >= 32) add(Sum, type);
}

std::vector<Operation> all_operations() {
  std::vector<Operation> all;
  for (const Scalar type : all_scalars) {
    for (Op op = Op::Add; is_lanewise(op); op = static_cast<Op>(static_cast<int>(op) + 1))
      add_from_table(op, type, all);
    add_reductions(type, all);
  }
  return all;
}

/// Whether the SPU has this number.
bool is_spu_number(Scalar type, Bits bits) {
  if (!is_float(type)) return true;
  const double value = to_double(type, bits);
  if (type == Scalar::F64) return std::fpclassify(value) != FP_SUBNORMAL;
  return std::isnormal(static_cast<float>(value)) || bits == 0;
}

/// In units of the last place. The manual gives the host's bounds, and the others' ways of rounding.
double allowed_error(const Operation& operation, Floats floats) {
  const Op op = operation.op;
  if (is_transcendental(op)) return floats == Floats::Spu && operation.result == Scalar::F32 ? 32 : 4;
  const bool rounds = (op >= Op::Add && op <= Op::Mod) || op == Op::Sqrt || op == Op::Cast;
  if (floats == Floats::Spu && rounds) return op == Op::Div || op == Op::Sqrt ? 2 : operation.result == Scalar::F32;
  return floats == Floats::Imax && op == Op::Div ? 1 : 0;
}

bool is_right(const Operation& operation, Floats floats, Bits a, Bits b, Bits actual, Bits expected) {
  const Scalar type = operation.result;
  if (actual == expected) return true;
  if (floats == Floats::Spu &&
      !(is_spu_number(operation.operand, a) && is_spu_number(operation.operand, b) && is_spu_number(type, expected))) {
    return true;
  }
  if (!is_float(type)) return false;
  const double got = to_double(type, actual);
  const double wanted = to_double(type, expected);
  if (std::isnan(got) || std::isnan(wanted)) return std::isnan(got) && std::isnan(wanted);
  // Either zero is the lesser of the two.
  if (got == wanted) return operation.op == Op::Min || operation.op == Op::Max || floats == Floats::Spu;
  const bool single = type == Scalar::F32;
  const double epsilon = single ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
  const double least = single ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  // What rounds toward zero from the least normal number is zero.
  if (floats == Floats::Spu && got == 0 && std::abs(wanted) == least) return allowed_error(operation, floats) > 0;
  double error = std::abs(got - wanted);
  double size = std::max(std::abs(wanted), least);
  if (operation.op == Op::Mod && floats != Floats::Ieee) {
    // The product may be fused, and the quotient may round to the other side of a whole number.
    if (!std::isfinite(wanted)) return true;
    error = std::min(error, std::abs(error - std::abs(to_double(type, b))));
    return !(error > 4 * epsilon * std::max(std::abs(to_double(type, a)), std::abs(to_double(type, b))));
  }
  return std::isfinite(wanted) && error <= allowed_error(operation, floats) * epsilon * size;
}

/// A kernel whose output has a row for each form of one operation: on two variables, and then with each extreme as a
/// constant on either side.
class Walk {
 public:
  Walk(Operation operation, bool with_constants)
      : operation_(std::move(operation)), values_(extreme_values(operation_.operand)) {
    rows_.emplace_back();
    for (size_t v = 0; with_constants && v < values_.size(); ++v) {
      rows_.push_back({std::nullopt, values_[v]});
      rows_.push_back({values_[v], std::nullopt});
    }
  }

  [[nodiscard]] Case make_case() const {
    const Scalar type = operation_.operand;
    std::vector<Array> inputs(2, Array(type, {pairs()}));
    for (int64_t i = 0; i < pairs(); ++i) {
      for (const int side : {0, 1}) store_bits(type, inputs[side].data(), i, variable(side, i));
    }
    return {source(), inputs, [this](const Trial& trial, const std::vector<Array>& outputs, Floats floats) {
              return judge(trial.expected, outputs, floats);
            }};
  }

 private:
  /// The operands that are constants.
  using Row = std::array<std::optional<Bits>, 2>;

  [[nodiscard]] int64_t pairs() const { return std::ssize(values_) * std::ssize(values_); }
  [[nodiscard]] Bits variable(int side, int64_t i) const {
    return values_[side == 0 ? i % values_.size() : i / values_.size()];
  }

  [[nodiscard]] std::string expression(const Row& row) const {
    const auto operand = [&](int side) {
      return row[side] ? typed_literal(operation_.operand, *row[side]) : side == 0 ? "a[i]" : "b[i]";
    };
    return fill(operation_.pattern, {operand(0), operand(1)});
  }

  [[nodiscard]] std::string source() const {
    std::string outputs;
    std::string body;
    for (size_t r = 0; r < rows_.size(); ++r) {
      outputs += fmt::format("{}y{}: {}[{}]", r == 0 ? "" : ", ", r, name_of(operation_.result), pairs());
      body += fmt::format("  y{}[i] = {};\n", r, expression(rows_[r]));
    }
    return fmt::format("kernel walk(a: {0}[{1}], b: {0}[{1}]) -> ({2}) {{\n{3}}}\n", name_of(operation_.operand),
                       pairs(), outputs, body);
  }

  [[nodiscard]] std::string judge(const std::vector<Array>& expected, const std::vector<Array>& outputs,
                                  Floats floats) const {
    const bool is_binary = operation_.pattern.find("$1") != std::string::npos;
    const auto result = [&](const Array& array, int64_t i) { return load_bits(operation_.result, array.data(), i); };
    for (size_t r = 0; r < rows_.size(); ++r) {
      for (int64_t i = 0; i < pairs(); ++i) {
        const Bits a = rows_[r][0].value_or(variable(0, i));
        const Bits b = is_binary ? rows_[r][1].value_or(variable(1, i)) : a;
        if (is_right(operation_, floats, a, b, result(outputs[r], i), result(expected[r], i))) continue;
        return fmt::format("{} on the {} values {} and {} is {}, where {} was expected", expression(rows_[r]),
                           name_of(operation_.operand), value_text(operation_.operand, a),
                           value_text(operation_.operand, b), value_text(operation_.result, result(outputs[r], i)),
                           value_text(operation_.result, result(expected[r], i)));
      }
    }
    return "";
  }

  Operation operation_;
  std::vector<Bits> values_;
  std::vector<Row> rows_;
};

TEST_CASE("Every operation is right at the extremes of every type, as variables", "[targets][operations]") {
  Survey survey(6);
  uint64_t seed = 0;
  for (const Operation& operation : all_operations()) {
    const Walk walk(operation, false);
    CHECK(survey.run(walk.make_case(), seed++) == "");
  }
  survey.report();
  CHECK(survey.passed() > 50);
}

TEST_CASE("Every operation is right at the extremes of every type, as constants", "[targets][operations]") {
  Survey survey(1);
  uint64_t seed = 1000;
  for (const Operation& operation : all_operations()) {
    // With no variable left, it is the interpreter's own arithmetic that folds it.
    if (operation.pattern.find("$1") == std::string::npos) continue;
    const Walk walk(operation, true);
    CHECK(survey.run(walk.make_case(), seed++) == "");
  }
  survey.report();
  CHECK(survey.passed() > 5);
}

}  // namespace
}  // namespace kc::test
