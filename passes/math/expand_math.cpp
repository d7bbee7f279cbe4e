#include "passes/math/expand_math.h"

#include <algorithm>
#include <map>

#include "ir/origins.h"
#include "passes/math/functions.h"

namespace kc {
namespace {

/// Begins the names of the registers that a slow path sets. No name of a user's has a dot.
constexpr std::string_view reduced_prefix = "reduced.";

std::string reduced_name(const char* part) { return std::string(reduced_prefix) + part; }

bool is_remainder(const Expr& e) { return e->op == Op::Mod && is_float(e->type.scalar); }
bool is_inverse_root(const Expr& e) {
  if (e->type.scalar != Scalar::F32) return false;
  return e->op == Op::Rsqrt || (e->op == Op::Div && e[1]->op == Op::Sqrt && as_real(e[0]) == 1);
}
bool is_call(const Expr& e) { return is_transcendental(e->op) || is_remainder(e); }
bool is_logarithm(Op op) { return op == Op::Log || op == Op::Log2 || op == Op::Log10; }

Expr straight(Op op, const std::vector<Expr>& args, bool may_widen) {
  switch (op) {
    case Op::Exp: return math::exp(args[0]);
    case Op::Exp2: return math::exp2(args[0]);
    case Op::Expm1: return math::expm1(args[0]);
    case Op::Log: return math::log(args[0]);
    case Op::Log2: return math::log2(args[0]);
    case Op::Log10: return math::log10(args[0]);
    case Op::Log1p: return math::log1p(args[0]);
    case Op::Asin: return math::asin(args[0]);
    case Op::Acos: return math::acos(args[0]);
    case Op::Atan: return math::atan(args[0]);
    case Op::Sinh: return math::sinh(args[0]);
    case Op::Cosh: return math::cosh(args[0]);
    case Op::Tanh: return math::tanh(args[0]);
    case Op::Erf: return math::erf(args[0]);
    case Op::Rsqrt: return real(args[0]->type, 1) / make(Op::Sqrt, args);
    case Op::Hypot: return math::hypot(args[0], args[1]);
    case Op::Atan2: return math::atan2(args[0], args[1]);
    default: return math::pow(args[0], args[1], may_widen);
  }
}

Expr of_angle(Op op, const Expr& angle, const math::Angle& reduced) {
  return op == Op::Sin ? math::sin(angle, reduced) : op == Op::Tan ? math::tan(angle, reduced) : math::cos(reduced);
}

Expr any_lane(Expr condition) {
  for (int lanes = condition->type.lanes / 2; lanes > 0; lanes /= 2) {
    const auto half = [&](int first) {
      std::vector<int64_t> picked(lanes);
      for (int lane = 0; lane < lanes; ++lane) picked[lane] = first + lane;
      return shuffle(condition, condition, picked);
    };
    condition = make(Op::Or, {half(0), half(lanes)});
  }
  return condition;
}

/// Whether any of some conditions holds in any lane.
class AnyOf {
 public:
  void add(const Expr& condition) {
    Expr& of_this_width = by_lanes_[condition->type.lanes];
    of_this_width = of_this_width ? make(Op::Or, {of_this_width, condition}) : condition;
  }

  /// Empty if there are none.
  [[nodiscard]] Expr condition() const {
    Expr any;
    for (const auto& [lanes, some] : by_lanes_) any = any ? make(Op::Or, {any, any_lane(some)}) : any_lane(some);
    return any;
  }

 private:
  std::map<int, Expr> by_lanes_;
};

/// The statements that prepare some circular functions, logarithms and remainders, of which none depends on another.
/// Large angles, poles and large quotients are rare, so the long work on them is behind a branch that they all share.
class Preparation {
 public:
  /// What stands for the call, with these operands, after the statements.
  Expr add(const Expr& call, const std::vector<Expr>& args) {
    const size_t earlier = quick_.size();
    Expr result = is_remainder(call)       ? remainder(args[0], args[1])
                  : is_logarithm(call->op) ? logarithm(call, args[0])
                                           : circular(call->op, args[0]);
    for (size_t s = earlier; s < quick_.size(); ++s) pass_on_origin(call, quick_[s].value);
    return result;
  }

  void emit(Block& block, Location location) {
    if (!quick_.empty()) block.emplace_back(Assign{std::move(quick_), {}, location});
    if (const Expr large = large_angles_.condition()) {
      block.emplace_back(If{large, {Assign{std::move(thorough_), {}, location}}});
    }
    if (const Expr unusual = unusual_logs_.condition()) {
      block.emplace_back(
          If{unusual, {Assign{std::move(any_logs_), {}, location}}, {Assign{std::move(usual_logs_), {}, location}}});
    }
    if (const Expr is_long = long_remainders_.condition()) {
      For steps = loop_over(make_axis("step", most_steps_), {Assign{std::move(shortening_), {}, location}});
      steps.condition = is_long;
      block.emplace_back(std::move(steps));
    }
  }

 private:
  Expr circular(Op op, const Expr& x) {
    if (!angles_.contains(x)) add_angle(x);
    const auto& [angle, reduced] = angles_.at(x);
    return of_angle(op, angle, reduced);
  }

  Expr logarithm(const Expr& call, const Expr& argument) {
    const Expr x = quick_.emplace_back(Set{variable(reduced_name("log"), argument->type), argument}).variable;
    unusual_logs_.add(math::is_unusual_for_log(x));
    any_logs_.push_back({x, straight(call->op, {x}, false)});
    usual_logs_.push_back({x, math::usual_log(call->op, x)});
    pass_on_origin(call, usual_logs_.back().value);
    return x;
  }

  Expr remainder(const Expr& a, const Expr& b) {
    if (as_real(b) == 1) return a - make(Op::Floor, {a});
    const Expr dividend = kept(a, "dividend");
    const Expr divisor = kept(b, "divisor");
    const Expr rest = kept(make(Op::Abs, {a}), reduced_name("rest"));
    long_remainders_.add(math::is_long_remainder(rest, divisor));
    shortening_.push_back({rest, math::shorten_remainder(rest, divisor)});
    most_steps_ = std::max(most_steps_, math::most_remainder_steps(a));
    return math::finish_remainder(rest, dividend, divisor);
  }

  /// The value in a register, unless it is a constant.
  Expr kept(const Expr& value, const std::string& name) {
    return value->op == Op::Const ? value : quick_.emplace_back(Set{variable(name, value->type), value}).variable;
  }

  void add_angle(const Expr& x) {
    const math::Angle small = math::reduce_small_angle(x);
    const Expr angle = kept(x, "angle");
    const math::Angle reduced{kept(small.quadrant, reduced_name("quadrant")), kept(small.rest, reduced_name("rest"))};
    const math::Angle any = math::reduce_any_angle(angle, reduced);
    thorough_.insert(thorough_.end(), {{reduced.quadrant, any.quadrant}, {reduced.rest, any.rest}});
    large_angles_.add(math::is_large_angle(angle));
    angles_[x] = {angle, reduced};
  }

  std::vector<Set> quick_;
  std::unordered_map<Expr, std::pair<Expr, math::Angle>> angles_;  ///< The registers of each angle and its reduction.
  AnyOf large_angles_;
  std::vector<Set> thorough_;
  AnyOf unusual_logs_;
  std::vector<Set> any_logs_;
  std::vector<Set> usual_logs_;
  AnyOf long_remainders_;
  std::vector<Set> shortening_;
  int most_steps_ = 0;
};

class Expander {
 public:
  Expander(MathPrecision precision, InverseRoots inverse_roots)
      : may_widen_(precision == MathPrecision::Widen), keeps_inverse_roots_(inverse_roots == InverseRoots::Estimated) {}

  void expand(Block& block) const {
    Block expanded;
    for (Stmt& stmt : block) {
      for (Block* inner : blocks_of(stmt)) expand(*inner);
      if (!has_calls(stmt)) {
        expanded.push_back(std::move(stmt));
        continue;
      }
      const Assign* assign = std::get_if<Assign>(&stmt);
      const Location location = assign != nullptr ? assign->location : Location{};
      std::vector<Preparation> preparations;
      Block alone;
      alone.push_back(std::move(stmt));
      transform_expressions(alone, [&](const std::vector<Expr>& roots) { return expand(roots, preparations); });
      for (Preparation& preparation : preparations) preparation.emit(expanded, location);
      append(expanded, std::move(alone));
    }
    block = std::move(expanded);
  }

 private:
  [[nodiscard]] bool has_slow_path(const Expr& e) const {
    // The machines with slow f64 have slow branches too.
    const bool branches_for_poles = may_widen_ && is_logarithm(e->op);
    return e->op == Op::Sin || e->op == Op::Cos || e->op == Op::Tan || is_remainder(e) || branches_for_poles;
  }

  static bool has_calls(const Stmt& stmt) {
    return std::ranges::any_of(postorder(expressions(stmt)),
                               [](const Expr& e) { return is_call(e) || is_inverse_root(e); });
  }

  /// A call with a slow path goes into the preparation after the last that its operands need.
  std::vector<Expr> expand(const std::vector<Expr>& roots, std::vector<Preparation>& preparations) const {
    std::unordered_map<Expr, size_t> needed_before;
    for (const Expr& e : postorder(roots)) {
      size_t needed = 0;
      for (const Expr& arg : e->args) needed = std::max(needed, needed_before.at(arg) + (has_slow_path(arg) ? 1 : 0));
      needed_before[e] = needed;
      if (has_slow_path(e)) preparations.resize(std::max(preparations.size(), needed + 1));
    }
    return rewrite(roots, [&](const Expr& call, std::vector<Expr> args) -> Expr {
      if (keeps_inverse_roots_ && is_inverse_root(call)) {
        return make(Op::Rsqrt, {call->op == Op::Div ? args[1][0] : args[0]});
      }
      if (!is_call(call)) return {};
      const bool widened = may_widen_ && call->type == Scalar::F32 && !is_remainder(call);
      for (Expr& arg : args) arg = widened ? cast(Scalar::F64, arg) : arg;
      const Expr result = has_slow_path(call) ? preparations[needed_before.at(call)].add(call, args)
                                              : straight(call->op, args, may_widen_);
      return widened ? cast(Scalar::F32, result) : result;
    });
  }

  bool may_widen_;
  bool keeps_inverse_roots_;
};

}  // namespace

Expr expand_without_branches(Op op, const std::vector<Expr>& args) {
  if (op != Op::Sin && op != Op::Cos && op != Op::Tan) return straight(op, args, false);
  return of_angle(op, args[0], math::reduce_any_angle(args[0], math::reduce_small_angle(args[0])));
}

bool is_slow_path(const Block& body) {
  const Assign* assign = body.size() == 1 ? std::get_if<Assign>(&body.front()) : nullptr;
  return assign != nullptr && !assign->sets.empty() && assign->sets[0].variable->name.starts_with(reduced_prefix);
}

Function expand_math(Function function, MathPrecision precision, InverseRoots inverse_roots) {
  Expander(precision, inverse_roots).expand(function.body);
  return function;
}

}  // namespace kc
