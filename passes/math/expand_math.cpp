#include "passes/math/expand_math.h"

#include <algorithm>
#include <map>

#include "passes/math/functions.h"

namespace kc {
namespace {

bool is_trigonometric(const Expr& e) { return e->op == Op::Sin || e->op == Op::Cos; }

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

Expr sine_or_cosine(Op op, const Expr& x, const math::Angle& angle) {
  return op == Op::Sin ? math::sin(x, angle) : math::cos(angle);
}

/// Sines and cosines whose angles are reduced together, since none depends on another.
class AngleStage {
 public:
  /// The registers that will hold the angle and its reduction.
  std::pair<Expr, math::Angle> add(const Expr& x) {
    if (const auto known = registers_.find(x); known != registers_.end()) return known->second;
    const math::Angle small = math::reduce_small_angle(x);
    const Expr angle = variable("angle", x->type);
    const math::Angle reduced{variable("quadrant", small.quadrant->type), variable("rest", x->type)};
    const math::Angle any = math::reduce_any_angle(angle, reduced);
    quick_.insert(quick_.end(), {{angle, x}, {reduced.quadrant, small.quadrant}, {reduced.rest, small.rest}});
    thorough_.insert(thorough_.end(), {{reduced.quadrant, any.quadrant}, {reduced.rest, any.rest}});
    const Expr large = math::is_large_angle(angle);
    Expr& of_this_width = large_[x->type.lanes];
    of_this_width = of_this_width ? make(Op::Or, {of_this_width, large}) : large;
    return registers_[x] = {angle, reduced};
  }

  /// Large angles are rare, so their long reduction is behind a branch.
  void emit(Block& block, Location location) {
    Expr condition;
    for (const auto& [lanes, large] : large_) {
      condition = condition ? make(Op::Or, {condition, any_lane(large)}) : any_lane(large);
    }
    block.emplace_back(Assign{std::move(quick_), {}, location});
    block.emplace_back(If{condition, {Assign{std::move(thorough_), {}, location}}});
  }

 private:
  std::unordered_map<Expr, std::pair<Expr, math::Angle>> registers_;
  std::vector<Set> quick_;
  std::vector<Set> thorough_;
  std::map<int, Expr> large_;
};

class Expander {
 public:
  explicit Expander(MathPrecision precision) : may_widen_(precision == MathPrecision::Widen) {}

  /// Expands the calls in straight-line code, where there is room for a branch before it.
  void expand_assignments(Block& block) const {
    Block expanded;
    for (Stmt& stmt : block) {
      for (Block* inner : blocks_of(stmt)) expand_assignments(*inner);
      const Assign* assign = std::get_if<Assign>(&stmt);
      if (assign == nullptr) {
        expanded.push_back(std::move(stmt));
        continue;
      }
      const Location location = assign->location;
      std::vector<AngleStage> stages;
      Block alone;
      alone.push_back(std::move(stmt));
      transform_expressions(alone, [&](const std::vector<Expr>& roots) { return expand(roots, &stages); });
      for (AngleStage& stage : stages) stage.emit(expanded, location);
      append(expanded, std::move(alone));
    }
    block = std::move(expanded);
  }

  /// Without `stages`, every angle takes the long way.
  std::vector<Expr> expand(const std::vector<Expr>& roots, std::vector<AngleStage>* stages) const {
    const std::vector<Expr> all = postorder(roots);
    if (std::ranges::none_of(all, [](const Expr& e) { return is_transcendental(e->op); })) return roots;
    std::unordered_map<Expr, size_t> stages_needed;
    for (const Expr& e : all) {
      size_t needed = 0;
      for (const Expr& arg : e->args) needed = std::max(needed, stages_needed.at(arg));
      stages_needed[e] = needed + (is_trigonometric(e) ? 1 : 0);
    }
    return rewrite(roots, [&](const Expr& call, std::vector<Expr> args) -> Expr {
      if (!is_transcendental(call->op)) return {};
      const bool widened = may_widen_ && call->type == Scalar::F32;
      for (Expr& arg : args) arg = widened ? cast(Scalar::F64, arg) : arg;
      AngleStage* stage = nullptr;
      if (stages != nullptr && is_trigonometric(call)) {
        stages->resize(std::max(stages->size(), stages_needed.at(call)));
        stage = &(*stages)[stages_needed.at(call) - 1];
      }
      const Expr result = expand_call(call->op, args, stage);
      return widened ? cast(Scalar::F32, result) : result;
    });
  }

 private:
  Expr expand_call(Op op, const std::vector<Expr>& args, AngleStage* stage) const {
    const Expr& x = args[0];
    switch (op) {
      case Op::Exp: return math::exp(x);
      case Op::Log: return math::log(x);
      case Op::Tanh: return math::tanh(x);
      case Op::Atan2: return math::atan2(x, args[1]);
      case Op::Pow: return math::pow(x, args[1], may_widen_);
      default: break;
    }
    if (stage == nullptr) return sine_or_cosine(op, x, math::reduce_any_angle(x, math::reduce_small_angle(x)));
    const auto [angle, reduced] = stage->add(x);
    return sine_or_cosine(op, angle, reduced);
  }

  bool may_widen_;
};

}  // namespace

Function expand_math(Function function, MathPrecision precision) {
  bool has_calls = false;
  for_each_statement(function.body, [&](const Stmt& stmt) {
    has_calls = has_calls || std::ranges::any_of(postorder(expressions(stmt)),
                                                 [](const Expr& e) { return is_transcendental(e->op); });
  });
  if (!has_calls) return function;
  const Expander expander(precision);
  expander.expand_assignments(function.body);
  transform_expressions(function.body, [&](const std::vector<Expr>& roots) { return expander.expand(roots, nullptr); });
  return function;
}

}  // namespace kc
