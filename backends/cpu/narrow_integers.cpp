#include "backends/cpu/narrow_integers.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/PatternMatch.h>

#include <cmath>

namespace kc::cpu {
namespace {

namespace intrinsic = llvm::Intrinsic;
using namespace llvm::PatternMatch;

constexpr int register_bytes = 32;

bool fills_registers(const Emitter& emitter, Type type) {
  return emitter.processor.has("avx2") && emitter.processor.machine.vector_bytes == register_bytes &&
         type.lanes * bytes_of(type.scalar) >= register_bytes;
}

Value number(Value like, Wide value) { return llvm::ConstantInt::get(like->getType(), static_cast<uint64_t>(value)); }

std::vector<Value> registers_of(Emitter& emitter, Value vector) {
  const int lanes = 8 * register_bytes / static_cast<int>(vector->getType()->getScalarSizeInBits());
  std::vector<Value> parts;
  for (int first = 0; first < lanes_of(vector); first += lanes) parts.push_back(emitter.slice(vector, first, lanes));
  return parts;
}

Value joined(Emitter& emitter, Values parts) {
  return parts.size() == 1 ? parts[0] : llvm::concatenateVectors(emitter.ir, parts);
}

/// An instruction with two operands of one size, on each register.
Value on_registers(Emitter& emitter, intrinsic::ID id, Value a, Value b) {
  auto& ir = emitter.ir;
  llvm::FunctionType* type = intrinsic::getType(ir.getContext(), id);
  std::vector<Value> parts = registers_of(emitter, a);
  const std::vector<Value> seconds = registers_of(emitter, b);
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = ir.CreateIntrinsic(
        id, {},
        {ir.CreateBitCast(parts[i], type->getParamType(0)), ir.CreateBitCast(seconds[i], type->getParamType(1))});
  }
  return joined(emitter, parts);
}

/// Signed integers whose saturation is the Cast.
Value before_saturation(Emitter& emitter, const Expr& e, Value wide) {
  auto& ir = emitter.ir;
  const Range limits = full_range(e->type.scalar);
  if (is_float(e[0]->type.scalar)) {
    const Value whole = converted_by_avx(emitter, wide, static_cast<double>(limits.hi));
    return limits.lo == 0 ? whole : ir.CreateSelect(ir.CreateFCmpORD(wide, wide), whole, number(whole, 0));
  }
  if (!e[0]->range.within(limits)) return nullptr;
  for (Expr from = e[0]; is_signed(from->type.scalar) && (from->op == Op::Min || from->op == Op::Max);
       from = Expr(from[0])) {
    if (as_integer(from[1]) != (from->op == Op::Min ? limits.hi : limits.lo) || !llvm::isa<llvm::MinMaxIntrinsic>(wide))
      break;
    wide = llvm::cast<llvm::MinMaxIntrinsic>(wide)->getLHS();
  }
  return wide;
}

/// LLVM makes one instruction of a mean, or of the high half of a product, only if it does the narrowing itself.
bool ends_idiom(const Expr& wide) {
  const Wide by = wide->op == Op::Shr || wide->op == Op::Div ? as_integer(wide[1]).value_or(0) : 0;
  return wide->op == Op::Div ? by == 2 : by == 1 || (by == 16 && wide[0]->op == Op::Mul);
}

}  // namespace

Value opaque(llvm::IRBuilder<>& ir, Value value) {
  llvm::Type* type = value->getType();
  const char* registers = type->isVectorTy() ? "=x,0" : "=r,0";
  llvm::CallInst* copy =
      ir.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(type, {type}, false), "", registers, false), {value});
  copy->setDoesNotAccessMemory();
  copy->setDoesNotThrow();
  copy->addFnAttr(llvm::Attribute::WillReturn);
  return copy;
}

Value emit_fixed_blend(Emitter& emitter, const Expr& e, Values args) {
  if (e[0]->op != Op::Const || e[1]->op != Op::Shuffle || e->type.lanes != register_bytes ||
      bytes_of(e->type.scalar) != 1 || e->type.scalar == Scalar::Bool || !fills_registers(emitter, e->type)) {
    return nullptr;
  }
  const Value mask = opaque(emitter.ir, emitter.ir.CreateSExt(args[0], args[1]->getType()));
  return emitter.ir.CreateIntrinsic(intrinsic::x86_avx2_pblendvb, {}, {args[2], args[1], mask});
}

Value converted_by_avx(Emitter& emitter, Value singles, std::optional<double> most) {
  auto& ir = emitter.ir;
  Value unrounded = nullptr;
  const bool rounds = match(singles, m_Intrinsic<intrinsic::roundeven>(m_Value(unrounded)));
  std::vector<Value> parts = registers_of(emitter, rounds ? unrounded : singles);
  for (Value& part : parts) {
    // This gives its second operand if that is NaN.
    if (most)
      part =
          ir.CreateIntrinsic(intrinsic::x86_avx_min_ps_256, {}, {llvm::ConstantFP::get(part->getType(), *most), part});
    part =
        ir.CreateIntrinsic(rounds ? intrinsic::x86_avx_cvt_ps2dq_256 : intrinsic::x86_avx_cvtt_ps2dq_256, {}, {part});
  }
  return joined(emitter, parts);
}

Value emit_packing(Emitter& emitter, const Expr& e, Value wide) {
  const int from = bytes_of(e[0]->type.scalar);
  const int to = bytes_of(e->type.scalar);
  if (!fills_registers(emitter, e->type) || to >= from || from > 4 || ends_idiom(e[0])) return nullptr;
  bool with_sign = is_signed(e->type.scalar);
  Value integers = before_saturation(emitter, e, wide);
  if (!integers) {
    integers = emitter.ir.CreateAnd(wide, number(wide, full_range(integer_type(to, false)).hi));
    with_sign = false;
  }
  std::vector<Value> parts = registers_of(emitter, integers);
  for (int bytes = from; bytes > to; bytes /= 2) {
    const bool keeps_sign = with_sign || bytes > 2 * to;
    const intrinsic::ID id = bytes == 4 ? (keeps_sign ? intrinsic::x86_avx2_packssdw : intrinsic::x86_avx2_packusdw)
                                        : (keeps_sign ? intrinsic::x86_avx2_packsswb : intrinsic::x86_avx2_packuswb);
    for (size_t i = 0; 2 * i < parts.size(); ++i)
      parts[i] = emitter.ir.CreateIntrinsic(id, {}, {parts[2 * i], parts[2 * i + 1]});
    parts.resize(parts.size() / 2);
  }
  // Each block now holds that block of each wide register in turn.
  const int run = register_bytes / from / 2;
  const int block = register_bytes / to / 2;
  std::vector<int> lanes(2 * static_cast<size_t>(block));
  for (int lane = 0; lane < 2 * block; ++lane)
    lanes[lane] = lane / run % 2 * block + lane / (2 * run) * run + lane % run;
  for (Value& part : parts) part = emitter.shuffle(part, nullptr, lanes);
  return joined(emitter, parts);
}

Value emit_byte_products(Emitter& emitter, const Expr& e, Value a, Value b) {
  Value pairs = nullptr;
  llvm::Constant *low = nullptr, *high = nullptr;
  if (e->type.scalar != Scalar::I16 || !fills_registers(emitter, e->type) || e[0]->op != Op::Mul ||
      e[1]->op != Op::Mul || !match(a, m_Mul(m_And(m_Value(pairs), m_SpecificInt(UINT8_MAX)), m_Constant(low))) ||
      !match(b, m_Mul(m_LShr(m_Specific(pairs), m_SpecificInt(8)), m_Constant(high)))) {
    return nullptr;
  }
  const Range first = e[0][1]->range, second = e[1][1]->range;
  const Range sums{(first.lo + second.lo) * UINT8_MAX, (first.hi + second.hi) * UINT8_MAX};
  if (!hull(first, second).within(full_range(Scalar::I8)) || !sums.within(full_range(Scalar::I16))) return nullptr;
  const Value weights = emitter.ir.CreateOr(emitter.ir.CreateAnd(low, UINT8_MAX), emitter.ir.CreateShl(high, 8));
  return on_registers(emitter, intrinsic::x86_avx2_pmadd_ub_sw, pairs, weights);
}

Value emit_scaling(Emitter& emitter, const Expr& e, Value a) {
  auto& ir = emitter.ir;
  const Wide by = as_integer(e[1]).value_or(0);
  const Range range = e[0]->range;
  const int bytes = bytes_of(e->type.scalar);
  if (by < 1 || !fills_registers(emitter, e->type)) return nullptr;
  if (e->op == Op::Shr) {
    Value sum = nullptr;
    const bool rounds = bytes == 2 && by < 16 && range.lo > INT16_MIN + (1 << (by - 1)) && range.hi <= INT16_MAX &&
                        match(a, m_Add(m_Value(sum), m_SpecificInt(uint64_t{1} << (by - 1))));
    return rounds ? on_registers(emitter, intrinsic::x86_avx2_pmul_hr_sw, sum, number(sum, 1 << (15 - by))) : nullptr;
  }
  if (range.lo < 0 || (by & (by - 1)) == 0) return nullptr;
  // The reciprocal is rounded up, and that excess must not carry any numerator over to the next quotient.
  constexpr int half_bits = 16;
  const Wide reciprocal = (1 << half_bits) / by + 1;
  if (bytes == 2 && (reciprocal * by - (1 << half_bits)) * range.hi < (1 << half_bits)) {
    return on_registers(emitter, intrinsic::x86_avx2_pmulhu_w, a, number(a, reciprocal));
  }
  // Half way to the next numerator, three roundings of floats are too small to matter.
  constexpr Wide exact_numerators = 1 << 21;
  if (bytes != 4 || range.hi >= exact_numerators || !emitter.processor.machine.has_fma) return nullptr;
  llvm::Type* singles = emitter.type_of({Scalar::F32, e->type.lanes});
  const double step = 1 / static_cast<double>(by);
  const Value scaled = ir.CreateIntrinsic(
      intrinsic::fma, {singles},
      {ir.CreateSIToFP(a, singles), llvm::ConstantFP::get(singles, step), llvm::ConstantFP::get(singles, step / 2)});
  return converted_by_avx(emitter, scaled);
}

}  // namespace kc::cpu
