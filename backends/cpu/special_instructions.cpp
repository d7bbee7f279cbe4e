#include "backends/cpu/special_instructions.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <algorithm>
#include <array>
#include <bit>

namespace kc::cpu {
namespace {

using namespace llvm::Intrinsic;

constexpr int least_register_bytes = 16;

/// An instruction's forms for registers of 16, 32 and 64 bytes.
using Forms = std::array<ID, 3>;
constexpr Forms mixed_dots{x86_avx512_vpdpbusd_128, x86_avx512_vpdpbusd_256, x86_avx512_vpdpbusd_512};
constexpr Forms pair_dots{x86_sse2_pmadd_wd, x86_avx2_pmadd_wd, x86_avx512_pmaddw_d_512};
constexpr Forms distances{x86_sse2_psad_bw, x86_avx2_psad_bw, x86_avx512_psad_bw_512};
constexpr Forms single_scales{x86_avx512_mask_scalef_ps_128, x86_avx512_mask_scalef_ps_256,
                              x86_avx512_mask_scalef_ps_512};
constexpr Forms double_scales{x86_avx512_mask_scalef_pd_128, x86_avx512_mask_scalef_pd_256,
                              x86_avx512_mask_scalef_pd_512};

/// The operands fill one register each.
Value on_registers(Emitter& emitter, Op op, Type type, Value a, Value b) {
  auto& ir = emitter.ir;
  const int bytes = bytes_of(type.scalar) * type.lanes;
  const int form = std::countr_zero(static_cast<unsigned>(bytes / least_register_bytes));
  const auto parts = [&](Value word, Scalar part) {
    return ir.CreateBitCast(word, emitter.type_of({part, bytes / bytes_of(part)}));
  };
  const Value zero = llvm::Constant::getNullValue(a->getType());
  switch (op) {
    case Op::DotPairs: return ir.CreateIntrinsic(pair_dots[form], {}, {parts(a, Scalar::I16), parts(b, Scalar::I16)});
    case Op::DotMixedBytes: {
      if (emitter.processor.machine.special.dot_mixed_bytes)
        return ir.CreateIntrinsic(mixed_dots[form], {}, {zero, a, b});
      const Value plain = parts(a, Scalar::U16), with_sign = parts(b, Scalar::I16);
      const Value even = ir.CreateIntrinsic(
          pair_dots[form], {}, {ir.CreateAnd(plain, UINT8_MAX), ir.CreateAShr(ir.CreateShl(with_sign, 8), 8)});
      return ir.CreateAdd(
          even, ir.CreateIntrinsic(pair_dots[form], {}, {ir.CreateLShr(plain, 8), ir.CreateAShr(with_sign, 8)}));
    }
    case Op::DotSignedBytes:
      return ir.CreateIntrinsic(a->getType(), aarch64_neon_sdot, {zero, parts(a, Scalar::I8), parts(b, Scalar::I8)});
    case Op::ByteDistance: return ir.CreateIntrinsic(distances[form], {}, {parts(a, Scalar::U8), parts(b, Scalar::U8)});
    default: break;
  }
  constexpr int current_rounding = 4;
  llvm::SmallVector<Value, 5> args{a, b, zero, llvm::Constant::getAllOnesValue(ir.getIntNTy(std::max(type.lanes, 8)))};
  if (form + 1 == single_scales.size()) args.push_back(ir.getInt32(current_rounding));
  return ir.CreateIntrinsic((type.scalar == Scalar::F32 ? single_scales : double_scales)[form], {}, args);
}

}  // namespace

Value emit_special(Emitter& emitter, const Expr& e, Values args) {
  const int bytes = bytes_of(e->type.scalar);
  const int lanes =
      std::clamp(e->type.lanes * bytes, least_register_bytes, emitter.processor.machine.vector_bytes) / bytes;
  llvm::SmallVector<Value, 4> pieces;
  for (int first = 0; first < e->type.lanes; first += lanes) {
    const Value a = emitter.slice(args[0], first, lanes);
    const Value b = emitter.slice(args[1], first, lanes);
    pieces.push_back(on_registers(emitter, e->op, {e->type.scalar, lanes}, a, b));
  }
  return emitter.slice(pieces.size() == 1 ? pieces[0] : llvm::concatenateVectors(emitter.ir, pieces), 0, e->type.lanes);
}

Value accumulated_dot(Emitter& emitter, Value a, Value b) {
  for (const auto& [addend, other] : {std::pair(a, b), std::pair(b, a)}) {
    auto* dot = llvm::dyn_cast<llvm::IntrinsicInst>(other);
    if (dot == nullptr || std::ranges::count(mixed_dots, dot->getIntrinsicID()) == 0) continue;
    const auto* start = llvm::dyn_cast<llvm::Constant>(dot->getArgOperand(0));
    if (start == nullptr || !start->isNullValue()) continue;
    return emitter.ir.CreateCall(dot->getCalledFunction(), {addend, dot->getArgOperand(1), dot->getArgOperand(2)});
  }
  return nullptr;
}

}  // namespace kc::cpu
