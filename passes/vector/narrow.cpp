#include "passes/vector/narrow.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/simplify.h"
#include "ir/traverse.h"
#include "passes/vector/blends.h"
#include "passes/vector/column_tables.h"

namespace kc::simd {
namespace {

/// The value before any conversions that only widen it.
const Expr& core(const Expr& e) {
  const Expr* inner = &e;
  while ((*inner)->op == Op::Cast && is_integer((*inner)->type.scalar) && is_integer((*inner)[0]->type.scalar) &&
         (*inner)[0]->range.within(full_range((*inner)->type.scalar)) &&
         bytes_of((*inner)[0]->type.scalar) <= bytes_of((*inner)->type.scalar)) {
    inner = &(*inner)[0];
  }
  return *inner;
}

/// Constants and broadcasts can be made in any type at no cost.
bool is_flexible(const Expr& e) { return e->op == Op::Const || e->op == Op::Broadcast; }

bool counts_truth(const Expr& e) { return e->op == Op::Cast && e[0]->type.scalar == Scalar::Bool; }

/// The bytes in which a condition's lanes are found.
int mask_bytes(const Expr& condition) { return is_comparison(condition->op) ? bytes_of(condition[0]->type.scalar) : 4; }

/// `bit << n` and `bit * n` as a choice between constants, which bytes can hold.
Expr as_choice(const Expr& old, const std::vector<Expr>& args) {
  const std::optional<Wide> n = old->op == Op::Shl || old->op == Op::Mul ? as_integer(args[1]) : std::nullopt;
  if (!n || !counts_truth(args[0]) || mask_bytes(args[0][0]) > 1 || !old->range.within(full_range(Scalar::U8)))
    return {};
  const Type bytes(Scalar::U8, old->type.lanes);
  const Bits one = 1, other = static_cast<Bits>(args[1]->data[0]);
  const Bits value = apply(old->op, old->type.scalar, old->type.scalar, std::array{one, other});
  const Expr choice = select(args[0][0], constant(bytes, value), constant(bytes, 0));
  return choice->range.within(old->range) ? cast(old->type.scalar, choice) : Expr();
}

Expr as_type(const Expr& e, Scalar type) {
  if (counts_truth(core(e))) return cast(type, core(e)[0]);
  if (e->op == Op::Broadcast) return broadcast(cast(type, e[0]), e->type.lanes);
  if (e->op != Op::Const) return cast(type, core(e));
  std::vector<Bits> lanes;
  lanes.reserve(e->data.size());
  for (const Bits lane : e->data) lanes.push_back(from_integer(type, to_integer(e->type.scalar, lane)));
  return constant_lanes(type, lanes);
}

/// The type of at least `bytes` that holds the range; signed where both would do, as more instructions take those.
Scalar holding(Range range, int bytes) {
  for (; bytes < 8; bytes *= 2) {
    for (const bool with_sign : {bytes > 1, bytes == 1}) {
      if (range.within(full_range(integer_type(bytes, with_sign)))) return integer_type(bytes, with_sign);
    }
  }
  return Scalar::I64;
}

/// The fewest bytes that the operation is worth doing in, or 0 if its meaning depends on its width.
int least_bytes(const Expr& e) {
  if (is_machine_specific(e->op)) return 0;
  switch (e->op) {
    case Op::Not:
    case Op::Popcount:
    case Op::Bitrev:
    case Op::WidenHalf:
    case Op::NarrowHalf:
    case Op::Bitcast: return 0;
    case Op::Shl:
    case Op::Shr: return !e[1]->range.within({0, 31}) ? 0 : e[1]->range.hi < 16 && e[1]->op == Op::Const ? 2 : 4;
    case Op::Mul:
    case Op::Div:
    case Op::Mod: return 2;
    default: return 1;
  }
}

/// Whether it never falls as its first operand rises, and passes NaN on.
bool rises(const Expr& e) {
  if (e->op >= Op::Floor && e->op <= Op::Trunc) return true;
  const std::optional<double> other = e->args.size() == 2 ? as_real(e[1]) : std::nullopt;
  if (!other || !std::isfinite(*other)) return false;
  return e->op == Op::Add || e->op == Op::Min || e->op == Op::Max || (e->op == Op::Mul && *other > 0);
}

/// A float that `convert` turns into a narrow integer, without the clamps whose limits that would saturate anyway.
Expr without_clamps(const Expr& e, const std::function<Expr(const Expr&)>& convert, int depth = 0) {
  constexpr int deepest_clamp = 4;
  if (depth > deepest_clamp || !rises(e)) return e;
  if (e->op == Op::Min || e->op == Op::Max) {
    const Expr at_limit = simplify(convert(e[1]));
    const Range limits = full_range(at_limit->type.scalar);
    if (as_integer(at_limit) == (e->op == Op::Min ? limits.hi : limits.lo))
      return without_clamps(e[0], convert, depth + 1);
  }
  const auto around = [&](const Expr& inner) {
    std::vector<Expr> args = e->args;
    args[0] = inner;
    return with_args(e, std::move(args));
  };
  return around(without_clamps(e[0], [&](const Expr& inner) { return convert(around(inner)); }, depth + 1));
}

/// A conversion from floats saturates, so it needs no clamp, before it or after a wider one.
Expr as_saturation(Scalar type, const Expr& value) {
  const Range limits = full_range(type);
  Expr source = value;
  while ((source->op == Op::Min && as_integer(source[1]) == limits.hi) ||
         (source->op == Op::Max && as_integer(source[1]) == limits.lo)) {
    source = Expr(source[0]);
  }
  if (source->op == Op::Cast && is_float(source[0]->type.scalar) && value->range.within(limits) &&
      limits.within(full_range(source->type.scalar))) {
    source = Expr(source[0]);
  }
  if (!is_float(source->type.scalar)) return {};
  return cast(type, without_clamps(source, [&](const Expr& e) { return cast(type, e); }));
}

/// The distance of two bytes, or their sum or difference with saturation, as arithmetic that needs no wider type.
Expr as_bounded(const Expr& old, const std::vector<Expr>& args) {
  const Expr& inner = core(args[0]);
  if (inner->op != Op::Add && inner->op != Op::Sub) return {};
  const Scalar type = core(inner[0])->type.scalar;
  const Range limits = full_range(type);
  if (!is_unsigned(type) || bytes_of(type) >= bytes_of(inner->type.scalar) || !inner[1]->range.within(limits) ||
      (inner->op == Op::Sub && !is_signed(inner->type.scalar)) ||
      (!is_flexible(inner[1]) && core(inner[1])->type.scalar != type)) {
    return {};
  }
  const Expr a = core(inner[0]), b = as_type(inner[1], type);
  const std::optional<Wide> limit = args.size() > 1 ? as_integer(args[1]) : std::nullopt;
  Expr bounded;
  if (old->op == Op::Abs && inner->op == Op::Sub) bounded = maximum(a, b) - minimum(a, b);
  if (old->op == Op::Max && inner->op == Op::Sub && limit == 0) bounded = maximum(a, b) - b;
  if (old->op == Op::Min && inner->op == Op::Add && limit == limits.hi) bounded = minimum(a, make(Op::Not, {b})) + b;
  return bounded && bounded->range.within(old->range) ? cast(old->type.scalar, bounded) : Expr();
}

constexpr int64_t large = 1 << 30;

bool is_modest(const Expr& e) { return e->range.within({-large / 4, large / 4}); }

/// Stands in for a 64-bit integer from a float, whose conversion and clamps no narrow vector has. It has 32 bits, and
/// is equal where either is modest, and otherwise on the same side. Empty if there is none.
Expr stand_in(const Expr& e, int depth = 0) {
  constexpr int deepest = 4;
  const auto converts = [](const Expr& part) { return part->op == Op::Cast && part[0]->type.scalar == Scalar::F32; };
  if (is_modest(e)) return as_type(e, Scalar::I32);
  if (converts(e)) return cast(Scalar::I32, e[0]);
  if (depth == deepest || e->args.size() != 2) return {};
  if (e->op == Op::Min || e->op == Op::Max) {
    const Expr a = stand_in(e[0], depth + 1), b = stand_in(e[1], depth + 1);
    return a && b ? make(e->op, {a, b}) : Expr();
  }
  const size_t side = is_modest(e[1]) ? 0 : 1;
  const bool moves = e->op == Op::Add || (e->op == Op::Sub && side == 0);
  if (!moves || !converts(e[side]) || !is_modest(e[1 - side])) return {};
  // The sum wraps only from a conversion that saturated, and so must this one.
  const Expr& source = e[side][0];
  const Expr whole = cast(Scalar::I32, source);
  const Expr saturates = make(Op::Le, {constant(source->type, Wide{1} << 63), make(Op::Abs, {source})});
  return make(e->op, {select(saturates, whole, clamp(whole, -large, large)), as_type(e[1 - side], Scalar::I32)});
}

/// A clamp or a comparison that needs only the stand-ins of its operands.
Expr on_stand_ins(const Expr& e) {
  const bool decides = is_comparison(e->op) ? is_modest(e[0]) != is_modest(e[1])
                                            : (e->op == Op::Min || e->op == Op::Max) && is_modest(e);
  if (!decides || e[0]->type.scalar != Scalar::I64 || std::ranges::all_of(e->args, is_modest)) return {};
  const Expr a = stand_in(e[0]), b = stand_in(e[1]);
  Expr result = a && b ? cast(e->type.scalar, make(e->op, {a, b})) : Expr();
  if (result && result->range.within(e->range)) return result;
  // What follows a clamp of stored positions can still be narrow.
  const bool clamps_load =
      e->op == Op::Min && std::ranges::any_of(e->args, [](const Expr& arg) { return arg->op == Op::Load; });
  return clamps_load ? cast(Scalar::I64, cast(Scalar::I32, e)) : Expr();
}

Expr narrow_operation(const Expr& old, std::vector<Expr> args, const Ranges& ranges) {
  const size_t first = old->op == Op::Select ? 1 : 0;
  Range range = range_in(ranges, is_comparison(old->op) ? old[0] : old);
  int bytes = 0;
  for (size_t i = first; i < args.size(); ++i) {
    range = hull(range, range_in(ranges, old[i]));
    const Expr& value = core(args[i]);
    const int own = bytes_of(value->type.scalar);
    if (!is_flexible(args[i])) bytes = std::max(bytes, counts_truth(value) ? std::min(mask_bytes(value[0]), own) : own);
  }
  if (bytes == 0 && old->op == Op::Select) bytes = std::min(mask_bytes(args[0]), 4);
  const Scalar type = holding(range, std::max(bytes == 0 ? 4 : bytes, least_bytes(old)));
  if (least_bytes(old) == 0 || bytes_of(type) >= bytes_of(args.back()->type.scalar)) return {};
  for (size_t i = first; i < args.size(); ++i) args[i] = as_type(args[i], type);
  return cast(old->type.scalar, make(old->op, std::move(args)));
}

}  // namespace

std::vector<Expr> narrow(const std::vector<Expr>& roots) {
  const Ranges ranges = ranges_after_blends(roots);
  return rewrite(roots, [&](const Expr& old, const std::vector<Expr>& args) -> Expr {
    if (old->type.lanes > 1 && old->op == Op::Cast && is_integer(old->type.scalar) && bytes_of(old->type.scalar) < 4) {
      if (Expr saturation = as_saturation(old->type.scalar, args[0])) return saturation;
    }
    if (old->type.lanes == 1 || args.empty() || !is_integer(args.back()->type.scalar)) return {};
    if (const Expr offsets = old->op == Op::Gather ? as_start_and_picks(old) : Expr())
      return gather(old->tensor, offsets);
    if (old->op == Op::Gather) return gather(old->tensor, is_flexible(args[0]) ? args[0] : core(args[0]));
    if (old->op == Op::Cast && is_integer(old->type.scalar)) return as_type(args[0], old->type.scalar);
    if (old->op == Op::Cast && is_float(old->type.scalar) && old[0]->range.within(full_range(Scalar::I32))) {
      return cast(old->type.scalar, as_type(args[0], Scalar::I32));
    }
    if (Expr choice = as_choice(old, args)) return choice;
    if (Expr decided = on_stand_ins(with_args(old, args))) return decided;
    if (Expr bounded = as_bounded(old, args)) return bounded;
    return is_lanewise(old->op) && old->op != Op::Cast ? narrow_operation(old, args, ranges) : Expr();
  });
}

}  // namespace kc::simd
