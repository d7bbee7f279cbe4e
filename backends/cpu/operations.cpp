#include <llvm/IR/PatternMatch.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "backends/cpu/emitter.h"
#include "backends/cpu/narrow_integers.h"
#include "backends/cpu/optional_instructions.h"
#include "backends/cpu/special_instructions.h"

namespace kc::cpu {
namespace {

namespace intrinsic = llvm::Intrinsic;

Value number(Value like, Wide value) { return llvm::ConstantInt::get(like->getType(), static_cast<uint64_t>(value)); }
Value real_number(Value like, double value) { return llvm::ConstantFP::get(like->getType(), value); }

Value emit_constant(Emitter& emitter, const Expr& e) {
  const Scalar scalar = e->type.scalar;
  llvm::SmallVector<llvm::Constant*, 16> lanes;
  for (const int64_t bits : e->data) {
    llvm::Constant* lane = emitter.ir.getInt(llvm::APInt(64, bits).zextOrTrunc(bits_of(scalar)));
    lanes.push_back(llvm::ConstantExpr::getBitCast(lane, emitter.type_of(scalar)));
  }
  return e->type.lanes == 1 ? lanes[0] : llvm::ConstantVector::get(lanes);
}

/// Whether an Add, Sub or Mul gives its exact result for all operands in range.
bool never_wraps(const Expr& e) {
  for (const Wide a : {e[0]->range.lo, e[0]->range.hi}) {
    for (const Wide b : {e[1]->range.lo, e[1]->range.hi}) {
      Wide exact = e->op == Op::Add ? a + b : a - b;
      if (e->op == Op::Mul && __builtin_mul_overflow(a, b, &exact)) return false;
      if (!Range{exact, exact}.within(full_range(e->type.scalar))) return false;
    }
  }
  return true;
}

/// In the narrowest lanes that hold both operands, since division costs more than in proportion to the width.
Value unsigned_quotient(Emitter& emitter, Value a, Value b, Wide largest) {
  auto& ir = emitter.ir;
  const unsigned needed = largest < 65536 && lanes_of(a) > 1 ? 16 : largest <= UINT32_MAX ? 32 : 64;
  llvm::Type* narrow = a->getType()->getWithNewBitWidth(std::min(needed, a->getType()->getScalarSizeInBits()));
  return ir.CreateZExt(ir.CreateUDiv(ir.CreateTrunc(a, narrow), ir.CreateTrunc(b, narrow)), a->getType());
}

Wide magnitude(Range range) { return std::max(-range.lo, range.hi); }

/// A 64-bit integer that a double holds exactly, and that rounds to the same f32: the bits that are lost set a last
/// one.
Value rounded_to_odd(Emitter& emitter, Value value, bool with_sign) {
  auto& ir = emitter.ir;
  constexpr int exact_bits = 53;
  constexpr Wide lost = (1 << (64 - exact_bits)) - 1;
  const Value carry = ir.CreateAdd(ir.CreateAnd(value, number(value, lost)), number(value, lost));
  const Value odd = ir.CreateAnd(ir.CreateOr(value, carry), number(value, ~lost));
  const Value size = with_sign ? ir.CreateBinaryIntrinsic(intrinsic::abs, value, ir.getFalse()) : value;
  return ir.CreateSelect(ir.CreateIsNull(ir.CreateLShr(size, exact_bits)), value, odd);
}

/// Doubles from 2^52 to 2^53 are the whole numbers, in order. So an integer that is added to the bits of the middle one
/// is added to its value.
constexpr int64_t middle_whole_double = int64_t{3} << 51;

/// Needs: the magnitudes are below 2^51.
Value exact_doubles(Emitter& emitter, Value integers) {
  auto& ir = emitter.ir;
  const Value middle = llvm::ConstantFP::get(emitter.type_of({Scalar::F64, lanes_of(integers)}), middle_whole_double);
  const Value bits = ir.CreateAdd(integers, ir.CreateBitCast(middle, integers->getType()));
  return ir.CreateFSub(ir.CreateBitCast(bits, middle->getType()), middle);
}

/// Before AVX-512, x86 converts 64-bit integers one by one. Nearly all are indices, which doubles hold exactly.
Value from_wide_lanes(Emitter& emitter, Value value, Range range, llvm::Type* to) {
  auto& ir = emitter.ir;
  constexpr Wide limit = middle_whole_double / 3;
  const Value quick = ir.CreateFPCast(exact_doubles(emitter, value), to);
  if (magnitude(range) < limit) return quick;
  // An idle lane may be poison to LLVM, and no branch may depend on that.
  const Value shifted = ir.CreateAdd(ir.CreateFreeze(value), number(value, limit));
  const Value excess = ir.CreateAnd(shifted, number(value, -2 * limit));
  llvm::BasicBlock* before = ir.GetInsertBlock();
  llvm::BasicBlock* large = emitter.new_block("large");
  llvm::BasicBlock* done = emitter.new_block("converted");
  ir.CreateCondBr(ir.CreateIsNull(ir.CreateOrReduce(excess)), done, large);
  ir.SetInsertPoint(large);
  const Value slow = ir.CreateSIToFP(value, to);
  ir.CreateBr(done);
  ir.SetInsertPoint(done);
  llvm::PHINode* result = ir.CreatePHI(to, 2);
  result->addIncoming(quick, before);
  result->addIncoming(slow, large);
  return result;
}

Value from_integer(Emitter& emitter, Value value, Scalar from, Range range, llvm::Type* to) {
  auto& ir = emitter.ir;
  // Signed 32-bit conversions are the only ones that every vector unit has.
  if (range.within(full_range(Scalar::I32))) {
    return ir.CreateSIToFP(ir.CreateIntCast(value, value->getType()->getWithNewBitWidth(32), is_signed(from)), to);
  }
  if (from == Scalar::I64 && lanes_of(value) > 2 && !emitter.arm() && !emitter.processor.has("avx512dq")) {
    return from_wide_lanes(emitter, value, range, to);
  }
  // For NEON, LLVM goes by way of doubles, and would round twice.
  if (emitter.arm() && bits_of(from) == 64 && lanes_of(value) > 1 && to->getScalarType()->isFloatTy()) {
    value = rounded_to_odd(emitter, value, is_signed(from));
  }
  return is_signed(from) ? ir.CreateSIToFP(value, to) : ir.CreateUIToFP(value, to);
}

/// No vector unit divides integers, but a float quotient of numbers this small never rounds up to a whole number.
Value quotient_by_floats(Emitter& emitter, const Expr& e, Value a, Value b) {
  auto& ir = emitter.ir;
  const Wide largest = std::max(magnitude(e[0]->range), magnitude(e[1]->range));
  llvm::Type* real = emitter.type_of({largest < (1 << 23) ? Scalar::F32 : Scalar::F64, e->type.lanes});
  const Value exact = ir.CreateFDiv(from_integer(emitter, a, e->type.scalar, e[0]->range, real),
                                    from_integer(emitter, b, e->type.scalar, e[1]->range, real));
  llvm::Type* whole = a->getType()->getWithNewBitWidth(largest <= INT32_MAX ? 32 : 64);
  return ir.CreateSExtOrTrunc(ir.CreateFPToSI(ir.CreateUnaryIntrinsic(intrinsic::floor, exact), whole), a->getType());
}

/// Rounds toward minus infinity. `b` is not 0.
Value floor_quotient(Emitter& emitter, const Expr& e, Value a, Value b) {
  auto& ir = emitter.ir;
  const Wide largest = std::max(magnitude(e[0]->range), magnitude(e[1]->range));
  if (e->type.lanes > 1 && !llvm::isa<llvm::Constant>(b) && largest < Wide{1} << 52) {
    return quotient_by_floats(emitter, e, a, b);
  }
  if (e[1]->range.lo >= 0) {
    if (e[0]->range.lo >= 0) return unsigned_quotient(emitter, a, b, largest);
    const Value sign = ir.CreateAShr(a, bits_of(e->type.scalar) - 1);
    return ir.CreateXor(unsigned_quotient(emitter, ir.CreateXor(a, sign), b, largest), sign);
  }
  const Value by_minus_one = ir.CreateICmpEQ(b, number(b, -1));  // The least number over -1 would trap.
  const Value divisor = ir.CreateSelect(by_minus_one, number(b, 1), b);
  const Value truncated = ir.CreateSDiv(a, divisor);
  const Value rounded_up = ir.CreateAnd(ir.CreateICmpNE(ir.CreateMul(truncated, divisor), a),
                                        ir.CreateICmpSLT(ir.CreateXor(a, b), number(a, 0)));
  return ir.CreateSelect(by_minus_one, ir.CreateNeg(a),
                         ir.CreateSub(truncated, ir.CreateZExt(rounded_up, a->getType())));
}

Value emit_division(Emitter& emitter, const Expr& e, Value a, Value b) {
  auto& ir = emitter.ir;
  const std::optional<Wide> fixed = as_integer(e[1]);
  if (fixed && *fixed > 0 && std::has_single_bit(static_cast<uint64_t>(*fixed))) {
    const int shift = std::countr_zero(static_cast<uint64_t>(*fixed));
    if (e->op == Op::Mod) return ir.CreateAnd(a, number(a, *fixed - 1));
    return e[0]->range.lo < 0 ? ir.CreateAShr(a, shift) : ir.CreateLShr(a, shift);
  }
  // A lane that a shuffle left free may be 0, whatever the range says.
  const bool guarded = (e[1]->range.lo <= 0 && e[1]->range.hi >= 0) || (e->type.lanes > 1 && e[1]->op != Op::Const);
  Value by_zero = nullptr;
  if (guarded) {
    if (!llvm::isa<llvm::Constant>(b)) b = ir.CreateFreeze(b);
    by_zero = ir.CreateICmpEQ(b, number(b, 0));
    b = ir.CreateSelect(by_zero, number(b, 1), b);
  }
  const Value quotient = floor_quotient(emitter, e, a, b);
  if (e->op == Op::Mod) return ir.CreateSub(a, ir.CreateMul(quotient, b));
  return guarded ? ir.CreateSelect(by_zero, number(a, 0), quotient) : quotient;
}

Value emit_shift(Emitter& emitter, const Expr& e, Value a, Value count) {
  auto& ir = emitter.ir;
  const int bits = bits_of(e->type.scalar);
  const bool in_range = e[1]->range.within({0, bits - 1});
  if (e->op == Op::Shr && e[0]->range.lo < 0) {
    return ir.CreateAShr(a, in_range ? count : ir.CreateBinaryIntrinsic(intrinsic::umin, count, number(a, bits - 1)));
  }
  const Value shifted = e->op == Op::Shl ? ir.CreateShl(a, count) : ir.CreateLShr(a, count);
  return in_range ? shifted : ir.CreateSelect(ir.CreateICmpULT(count, number(a, bits)), shifted, number(a, 0));
}

/// Its condition comes from data, so it must not turn into a branch.
Value emit_select(Emitter& emitter, Values args) {
  const Value chosen = emitter.ir.CreateSelect(args[0], args[1], args[2]);
  if (auto* instruction = llvm::dyn_cast<llvm::SelectInst>(chosen)) {
    instruction->setMetadata(llvm::LLVMContext::MD_unpredictable, llvm::MDNode::get(instruction->getContext(), {}));
  }
  return chosen;
}

Value emit_integer(Emitter& emitter, const Expr& e, Values args) {
  auto& ir = emitter.ir;
  const Scalar scalar = e[0]->type.scalar;
  const bool sign = is_signed(scalar);
  const int bits = bits_of(scalar);
  const Value a = args[0];
  const Value b = args.back();
  const auto larger = sign ? intrinsic::smax : intrinsic::umax;
  const bool exact = e->op >= Op::Add && e->op <= Op::Mul && never_wraps(e);
  if (const Value scaled = e->op == Op::Shr || e->op == Op::Div ? emit_scaling(emitter, e, a) : nullptr) return scaled;
  switch (e->op) {
    case Op::Add:
      if (const Value sum = emit_byte_products(emitter, e, a, b)) return sum;
      if (const Value sum = accumulated_dot(emitter, a, b)) return sum;
      return ir.CreateAdd(a, b, "", exact && !sign, exact && sign);
    case Op::Sub: return ir.CreateSub(a, b, "", exact && !sign, exact && sign);
    case Op::Mul: return ir.CreateMul(a, b, "", exact && !sign, exact && sign);
    case Op::Div:
    case Op::Mod: return emit_division(emitter, e, a, b);
    case Op::Min: return ir.CreateBinaryIntrinsic(sign ? intrinsic::smin : intrinsic::umin, a, b);
    case Op::Max: return ir.CreateBinaryIntrinsic(larger, a, b);
    case Op::Neg: return ir.CreateNeg(a);
    case Op::Abs: return sign ? ir.CreateBinaryIntrinsic(intrinsic::abs, a, ir.getFalse()) : a;
    case Op::And: return ir.CreateAnd(a, b);
    case Op::Or: return ir.CreateOr(a, b);
    case Op::Xor: return ir.CreateXor(a, b);
    case Op::Not: return ir.CreateNot(a);
    case Op::Shl:
    case Op::Shr: return emit_shift(emitter, e, a, b);
    case Op::Popcount: return ir.CreateUnaryIntrinsic(intrinsic::ctpop, a);
    case Op::Ilog2: {
      const Value positive = ir.CreateBinaryIntrinsic(larger, a, number(a, 1));
      return ir.CreateSub(number(a, bits - 1), ir.CreateBinaryIntrinsic(intrinsic::ctlz, positive, ir.getFalse()));
    }
    case Op::Bitrev: {
      const Value kept = ir.CreateBinaryIntrinsic(intrinsic::umin, b, number(b, bits));
      const Value reversed = ir.CreateUnaryIntrinsic(intrinsic::bitreverse, a);
      const Value some = sign ? ir.CreateICmpSGT(b, number(b, 0)) : ir.CreateICmpNE(b, number(b, 0));
      return ir.CreateSelect(some, ir.CreateLShr(reversed, ir.CreateSub(number(a, bits), kept)), number(a, 0));
    }
    case Op::WidenHalf:
    case Op::NarrowHalf: return emit_half_conversion(emitter, e, a);
    case Op::Eq: return ir.CreateICmpEQ(a, b);
    case Op::Ne: return ir.CreateICmpNE(a, b);
    case Op::Lt: return sign ? ir.CreateICmpSLT(a, b) : ir.CreateICmpULT(a, b);
    case Op::Le: return sign ? ir.CreateICmpSLE(a, b) : ir.CreateICmpULE(a, b);
    default: return nullptr;
  }
}

bool never_nan(const Expr& e) {
  if (e->op == Op::Broadcast) return never_nan(e[0]);
  if (e->op == Op::Cast) return !is_float(e[0]->type.scalar);
  return e->op == Op::Const &&
         std::ranges::none_of(e->data, [&](Bits bits) { return std::isnan(to_double(e->type.scalar, bits)); });
}

/// An extreme as `emit_float_extreme` makes it, whose test for NaN has room for a second operand.
struct HalfTested {
  Value chosen = nullptr;
  Value tested = nullptr;
};

std::optional<HalfTested> as_half_tested(Value extreme) {
  using namespace llvm::PatternMatch;
  HalfTested parts;
  llvm::FCmpInst::Predicate test{};
  const auto is_nan = m_SExt(m_FCmp(test, m_Value(parts.tested), m_Deferred(parts.tested)));
  const bool matches = match(extreme, m_BitCast(m_Or(m_BitCast(m_Value(parts.chosen)), is_nan)));
  return matches && test == llvm::FCmpInst::FCMP_UNO ? std::optional(parts) : std::nullopt;
}

Value emit_float_extreme(Emitter& emitter, const Expr& e, Value a, Value b) {
  auto& ir = emitter.ir;
  const bool least = e->op == Op::Min;
  if (emitter.arm()) return ir.CreateBinaryIntrinsic(least ? intrinsic::minimum : intrinsic::maximum, a, b);
  // x86 gives its second operand when either is NaN, so only the first needs a test.
  if (never_nan(e[1])) std::swap(a, b);
  const bool needs_test = !never_nan(e[0]) && !never_nan(e[1]);
  const auto earlier = [&](int side, Value value) {
    return needs_test && e[side]->op == e->op ? as_half_tested(value) : std::nullopt;
  };
  std::optional<HalfTested> inner = earlier(1, b);
  if (!inner && earlier(0, a)) inner = earlier(0, std::exchange(a, b));
  if (inner) b = inner->chosen;
  const Value chosen = ir.CreateSelect(least ? ir.CreateFCmpOLT(a, b) : ir.CreateFCmpOGT(a, b), a, b);
  if (!needs_test) return chosen;
  const Value is_nan = ir.CreateFCmpUNO(a, inner ? inner->tested : a);
  if (e->type.lanes == 1 || emitter.processor.machine.has_masked_access) return ir.CreateSelect(is_nan, a, chosen);
  // A lane of all ones is a NaN, and `or` is cheaper than a blend.
  llvm::Type* bits = emitter.type_of({integer_type(bytes_of(e->type.scalar), true), e->type.lanes});
  return ir.CreateBitCast(ir.CreateOr(ir.CreateBitCast(chosen, bits), ir.CreateSExt(is_nan, bits)), a->getType());
}

Value emit_float(Emitter& emitter, const Expr& e, Values args) {
  auto& ir = emitter.ir;
  const Value a = args[0];
  const Value b = args.back();
  switch (e->op) {
    case Op::Add: return ir.CreateFAdd(a, b);
    case Op::Sub: return ir.CreateFSub(a, b);
    case Op::Mul: return ir.CreateFMul(a, b);
    case Op::Div: return ir.CreateFDiv(a, b);
    case Op::Min:
    case Op::Max: return emit_float_extreme(emitter, e, a, b);
    case Op::Neg: return ir.CreateFNeg(a);
    case Op::Abs: return ir.CreateUnaryIntrinsic(intrinsic::fabs, a);
    case Op::Fma:
      if (!emitter.processor.machine.has_fma) return ir.CreateFAdd(ir.CreateFMul(a, args[1]), b);
      return ir.CreateIntrinsic(intrinsic::fma, {a->getType()}, args);
    case Op::Eq: return ir.CreateFCmpOEQ(a, b);
    case Op::Ne: return ir.CreateFCmpUNE(a, b);
    case Op::Lt: return ir.CreateFCmpOLT(a, b);
    case Op::Le: return ir.CreateFCmpOLE(a, b);
    case Op::Floor:
    case Op::Ceil:
    case Op::Round:
    case Op::Trunc: return emit_rounding(emitter, e, a);
    case Op::Sqrt: return ir.CreateUnaryIntrinsic(intrinsic::sqrt, a);
    default: return nullptr;
  }
}

constexpr int avx_lanes = 8;

/// LLVM's saturating conversions go lane by lane on x86, so there they are spelled out.
Value saturate(Emitter& emitter, const Expr& e, Value a) {
  auto& ir = emitter.ir;
  const bool sign = is_signed(e->type.scalar);
  llvm::Type* type = emitter.type_of(e->type);
  if (emitter.arm()) {
    return ir.CreateIntrinsic(sign ? intrinsic::fptosi_sat : intrinsic::fptoui_sat, {type, a->getType()}, {a});
  }
  const Range limits = full_range(e->type.scalar);
  const Value lowest = real_number(a, static_cast<double>(limits.lo));
  const Value raised = ir.CreateSelect(ir.CreateFCmpOGT(a, lowest), a, lowest);
  Value result = nullptr;
  if (bits_of(e->type.scalar) < 32) {
    const Value highest = real_number(a, static_cast<double>(limits.hi));
    const Value clamped = ir.CreateSelect(ir.CreateFCmpOLT(raised, highest), raised, highest);
    result = ir.CreateFPToSI(clamped, type->getWithNewBitWidth(32));
  } else if (e->type.scalar == Scalar::I32 && e[0]->type.scalar == Scalar::F32 && e->type.lanes % avx_lanes == 0 &&
             emitter.processor.has("avx2") && !emitter.processor.machine.has_masked_access) {
    // The instruction gives the least number for all that do not fit, and the greatest is its complement.
    const Value converted = converted_by_avx(emitter, a);
    llvm::PatternMatch::match(a, llvm::PatternMatch::m_Intrinsic<intrinsic::roundeven>(llvm::PatternMatch::m_Value(a)));
    const Value too_large = ir.CreateFCmpOGE(a, real_number(a, static_cast<double>(limits.hi + 1)));
    result = ir.CreateXor(converted, ir.CreateSExt(too_large, type));
  } else {
    result = sign ? ir.CreateFPToSI(raised, type) : ir.CreateFPToUI(raised, type);
    const Value too_large = ir.CreateFCmpOGE(a, real_number(a, static_cast<double>(limits.hi + 1)));
    result = ir.CreateSelect(too_large, number(result, limits.hi), result);
  }
  if (sign && !never_nan(e[0])) result = ir.CreateSelect(ir.CreateFCmpORD(a, a), result, number(result, 0));
  return ir.CreateTrunc(result, type);
}

/// A product of bytes that is widened at once, as the terms of a dot product are. From widened operands, which several
/// products share, x86 multiplies and adds in one instruction. Null for any other conversion.
Value widened_product(Emitter& emitter, const Expr& e, Value narrow) {
  const Expr& product = e[0];
  const auto* multiply = llvm::dyn_cast<llvm::BinaryOperator>(narrow);
  if (emitter.arm() || product->op != Op::Mul || !multiply || e->type.lanes == 1 || bits_of(e->type.scalar) != 32 ||
      bits_of(product->type.scalar) != 16 || !never_wraps(product) || product[0]->op == Op::Const ||
      product[1]->op == Op::Const) {
    return nullptr;
  }
  const auto widened = [&](int side) {
    return emitter.ir.CreateIntCast(multiply->getOperand(side), emitter.type_of(e->type), product[side]->range.lo < 0);
  };
  const Value left = widened(0);
  return emitter.ir.CreateMul(left, widened(1));
}

/// Before AVX-512, x86 narrows only with saturation, and LLVM clears the high bits first unless it sees a clamp. So a
/// value that fits gets one that changes nothing, and that joins any which it has.
Value visibly_clamped(Emitter& emitter, const Expr& e, Value wide) {
  const Range limits = full_range(e->type.scalar);
  const int bits = bits_of(e[0]->type.scalar);
  if (emitter.arm() || emitter.processor.machine.has_masked_access || e->type.lanes == 1 || bits > 32 ||
      bits <= bits_of(e->type.scalar) || !e[0]->range.within(limits)) {
    return wide;
  }
  const auto limited = [&](Op op, intrinsic::ID id, Value value, Wide limit) {
    const bool is_there = e[0]->op == op && is_signed(e[0]->type.scalar) && as_integer(e[0][1]) == limit;
    return is_there ? value : emitter.ir.CreateBinaryIntrinsic(id, value, number(value, limit));
  };
  return limited(Op::Max, intrinsic::smax, limited(Op::Min, intrinsic::smin, wide, limits.hi), limits.lo);
}

Value emit_cast(Emitter& emitter, const Expr& e, Value a) {
  auto& ir = emitter.ir;
  const Scalar from = e[0]->type.scalar;
  const Scalar to = e->type.scalar;
  llvm::Type* type = emitter.type_of(e->type);
  if (to == Scalar::Bool) return is_float(from) ? ir.CreateFCmpUNE(a, real_number(a, 0)) : ir.CreateIsNotNull(a);
  if (const Value packed = emit_packing(emitter, e, a)) return packed;
  if (is_float(from)) return is_float(to) ? ir.CreateFPCast(a, type) : saturate(emitter, e, a);
  if (is_float(to)) return from_integer(emitter, a, from, e[0]->range, type);
  const Value product = widened_product(emitter, e, a);
  return product ? product : ir.CreateIntCast(visibly_clamped(emitter, e, a), type, is_signed(from));
}

/// Packing ends with a shuffle of its own, which LLVM does not always join to the next.
Value emit_shuffle(Emitter& emitter, const Expr& e, Values args) {
  std::vector<int> lanes(e->data.begin(), e->data.end());
  const auto* before = llvm::dyn_cast<llvm::ShuffleVectorInst>(args[0]);
  if (e[0] != e[1] || e[0]->op != Op::Cast || before == nullptr) return emitter.shuffle(args[0], args[1], lanes);
  for (int& lane : lanes) lane = lane < 0 ? lane : before->getMaskValue(lane % e[0]->type.lanes);
  return emitter.shuffle(before->getOperand(0), before->getOperand(1), lanes);
}

}  // namespace

Value emit_operation(Emitter& emitter, const Expr& e, Values args) {
  auto& ir = emitter.ir;
  switch (e->op) {
    case Op::Const: return emit_constant(emitter, e);
    case Op::Select: {
      const Value blend = emit_fixed_blend(emitter, e, args);
      return blend ? blend : emit_select(emitter, args);
    }
    case Op::Cast: return emit_cast(emitter, e, args[0]);
    case Op::Bitcast: return ir.CreateBitCast(args[0], emitter.type_of(e->type));
    case Op::Broadcast: return e->type.lanes == 1 ? args[0] : ir.CreateVectorSplat(e->type.lanes, args[0]);
    case Op::Shuffle: return emit_shuffle(emitter, e, args);
    default: break;
  }
  if (is_machine_specific(e->op)) return emit_special(emitter, e, args);
  Value result = nullptr;
  if (is_lanewise(e->op)) result = (is_float(e[0]->type.scalar) ? emit_float : emit_integer)(emitter, e, args);
  if (!result) throw std::logic_error("the cpu code generator met '" + std::string(info(e->op).name) + "'");
  return result;
}

}  // namespace kc::cpu
