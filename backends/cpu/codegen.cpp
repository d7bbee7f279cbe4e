#include "backends/cpu/codegen.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/TypeBasedAliasAnalysis.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "backends/cpu/emitter.h"
#include "backends/cpu/llvm_target.h"

namespace kc::cpu {

struct Module::State {
  llvm::LLVMContext context;
  llvm::Module module{"kc", context};
  std::unique_ptr<llvm::TargetMachine> machine;

  State(const Processor& processor, const std::function<void(Emitter&)>& emit)
      : machine(make_target_machine(processor)) {
    module.setTargetTriple(processor.triple);
    module.setDataLayout(machine->createDataLayout());
    Emitter emitter{module, processor};
    emit(emitter);
    std::string faults;
    llvm::raw_string_ostream stream(faults);
    if (llvm::verifyModule(module, &stream)) throw std::logic_error("LLVM refuses the generated code: " + faults);
    tidy();
  }

  /// kc has vectorised, unrolled and simplified, so all that is left is to make registers and hoist invariants.
  void tidy() {
    llvm::legacy::PassManager passes;
    passes.add(llvm::createTargetTransformInfoWrapperPass(machine->getTargetIRAnalysis()));
    passes.add(llvm::createTypeBasedAAWrapperPass());
    passes.add(llvm::createSROAPass());
    passes.add(llvm::createEarlyCSEPass());
    passes.add(llvm::createCFGSimplificationPass());
    passes.add(llvm::createLICMPass());
    passes.add(llvm::createEarlyCSEPass());
    passes.run(module);
  }

  std::string generate(llvm::Module& code, llvm::CodeGenFileType type) const {
    llvm::SmallString<0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    llvm::legacy::PassManager passes;
    if (machine->addPassesToEmitFile(passes, stream, nullptr, type)) throw std::logic_error("LLVM cannot emit code");
    passes.run(code);
    return std::string(bytes);
  }
};

Module::Module(std::span<const Function> functions, const Processor& processor)
    : state_(std::make_unique<State>(processor, [&](Emitter& emitter) {
        for (const Function& function : functions) emit_native_code(emitter, function);
      })) {}

Module::Module(const Function& kernel, size_t inputs, const Processor& processor)
    : state_(std::make_unique<State>(processor, [&](Emitter& emitter) { emit_c_function(emitter, kernel, inputs); })) {}

Module::Module(Module&&) noexcept = default;
Module& Module::operator=(Module&&) noexcept = default;
Module::~Module() = default;

std::string Module::llvm_text() const {
  std::string text;
  llvm::raw_string_ostream stream(text);
  for (const llvm::Function& function : state_->module) {
    if (!function.isDeclaration()) stream << function << '\n';
  }
  return text;
}

std::string Module::assembly() const {
  // Without the tables' contents, which may be very long.
  llvm::ValueToValueMapTy map;
  const auto is_code = [](const llvm::GlobalValue* global) { return llvm::isa<llvm::Function>(global); };
  return state_->generate(*llvm::CloneModule(state_->module, map, is_code), llvm::CodeGenFileType::AssemblyFile);
}

std::string Module::object() && { return state_->generate(state_->module, llvm::CodeGenFileType::ObjectFile); }

}  // namespace kc::cpu
