#include "backends/cpu/quotients.h"

#include "ir/usual.h"

namespace kc::cpu {
namespace {

constexpr const char* quotient_name = "kc.quotient";

}  // namespace

Value emit_division_by_size(Emitter& emitter, const Expr& e, Values args) {
  if ((e->op != Op::Div && e->op != Op::Mod) || e->type != Scalar::I64 || e[0]->range.lo < 0 || e[1]->op == Op::Const ||
      e[1]->range.lo < 1 || !is_of_sizes(e[1])) {
    return nullptr;
  }
  auto& ir = emitter.ir;
  llvm::Type* type = ir.getInt64Ty();
  auto* function =
      llvm::cast<llvm::Function>(emitter.module.getOrInsertFunction(quotient_name, type, type, type).getCallee());
  function->setDoesNotAccessMemory();
  function->setDoesNotThrow();
  function->setWillReturn();
  function->setSpeculatable();
  const Value quotient = ir.CreateCall(function, {args[0], args[1]});
  return e->op == Op::Div ? quotient : ir.CreateSub(args[0], ir.CreateMul(quotient, args[1]));
}

void expand_divisions(llvm::Module& module) {
  llvm::Function* function = module.getFunction(quotient_name);
  if (function == nullptr) return;
  for (llvm::User* user : llvm::make_early_inc_range(function->users())) {
    auto* call = llvm::cast<llvm::CallInst>(user);
    call->replaceAllUsesWith(llvm::IRBuilder<>(call).CreateUDiv(call->getArgOperand(0), call->getArgOperand(1)));
    call->eraseFromParent();
  }
  function->eraseFromParent();
}

}  // namespace kc::cpu
