#include <algorithm>

#include "backends/spu/select.h"

namespace kc::spu {
namespace {

Value pick_lanes(const Value& a, const Value& b, const std::vector<int64_t>& lanes) {
  Value result{a.width};
  for (const int64_t lane : lanes) {
    if (lane < 0) {
      result.bytes.resize(result.bytes.size() + a.width);
    } else {
      result.append(lane < a.lanes() ? a.lane(lane) : b.lane(lane - a.lanes()));
    }
  }
  return result;
}

Value shuffle_value(Builder& builder, const Value& a, const Value& second, const std::vector<int64_t>& lanes) {
  const Value b = resize_mask(second, a.width);  // Only masks can differ in width.
  Value merged = pick_lanes(a, b, lanes);
  if (!is_scattered(merged)) return merged;
  // Merging further would cost more than it saves: a transpose would take three shuffles a register for two.
  const Value staged = pick_lanes(packed(builder, a), packed(builder, b), lanes);
  return is_scattered(staged) ? merged : staged;
}

std::optional<Value> shift_bytes(const Expr& e, const Value& value) {
  const std::optional<Wide> count = as_integer(e[1]);
  if (!count || *count % 8 != 0 || *count < 0 || *count >= Wide{8} * value.width) return std::nullopt;
  if (e->op == Op::Shr && e[0]->range.lo < 0) return std::nullopt;
  const int step = static_cast<int>(e->op == Op::Shl ? *count : -*count) / 8;
  Value result{value.width};
  for (int i = 0; i < value.lanes(); ++i) {
    for (int j = step; j < step + value.width; ++j) {
      result.bytes.push_back(j >= 0 && j < value.width ? value.lane(i)[j] : Byte::of(0));
    }
  }
  return result;
}

/// And, Or or Xor, where one operand decides or passes on each byte of the other. Also Add, where one byte is zero.
std::optional<Value> combine_bytes(Op op, const Value& a, const Value& b) {
  if (a.width != b.width) return std::nullopt;
  const Byte neutral = Byte::of(op == Op::And ? 0xff : 0), decisive = Byte::of(op == Op::And ? 0 : 0xff);
  Value result{a.width};
  for (size_t i = 0; i < a.bytes.size(); ++i) {
    const Byte x = a.bytes[i], y = b.bytes[i];
    if (x == neutral || y == neutral) {
      result.bytes.push_back(x == neutral ? y : x);
    } else if ((op == Op::And || op == Op::Or) && (x == decisive || y == decisive)) {
      result.bytes.push_back(decisive);
    } else {
      return std::nullopt;
    }
  }
  return result;
}

std::optional<Value> select_lanes(const Value& mask, const Value& then, const Value& otherwise) {
  if (!mask.is_constant()) return std::nullopt;
  std::vector<int64_t> lanes(mask.lanes());
  for (int i = 0; i < mask.lanes(); ++i) lanes[i] = mask.lane(i)[0].index != 0 ? i : mask.lanes() + i;
  return pick_lanes(then, resize_mask(otherwise, then.width), lanes);
}

}  // namespace

std::optional<Value> rearrange(Builder& builder, const Expr& e, const std::vector<Value>& args) {
  const Scalar type = e->type.scalar;
  switch (e->op) {
    case Op::Const: {
      std::vector<int64_t> lanes(e->type.lanes);
      for (size_t i = 0; i < lanes.size(); ++i) lanes[i] = type == Scalar::Bool ? -e->data[i] : e->data[i];
      return constant_value(bytes_of(type), lanes);
    }
    case Op::Broadcast: return pick_lanes(args[0], args[0], std::vector<int64_t>(e->type.lanes));
    case Op::Shuffle: return shuffle_value(builder, args[0], args[1], e->data);
    case Op::Bitcast: return reinterpret(args[0], bytes_of(type));
    case Op::Shl:
    case Op::Shr: return shift_bytes(e, args[0]);
    case Op::Select: return select_lanes(args[0], args[1], args[2]);
    case Op::Add:
    case Op::And:
    case Op::Or:
    case Op::Xor: return is_float(type) ? std::nullopt : combine_bytes(e->op, args[0], args[1]);
    case Op::Cast: {
      const Scalar from = e[0]->type.scalar;
      if (from == type) return args[0];
      const bool keeps_bytes = bytes_of(type) <= bytes_of(from) || e[0]->range.lo >= 0;
      if (!is_integer(from) || !is_integer(type) || !keeps_bytes) return std::nullopt;
      return resize(args[0], bytes_of(type));
    }
    default: return std::nullopt;
  }
}

}  // namespace kc::spu
