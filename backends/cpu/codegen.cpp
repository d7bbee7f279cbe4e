#include "backends/cpu/codegen.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/TypeBasedAliasAnalysis.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/PassInfo.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "backends/cpu/entry.h"
#include "backends/cpu/llvm_target.h"
#include "backends/cpu/quotients.h"
#include "ir/bounds.h"

namespace kc::cpu {
namespace {

/// LLVM's code generator, without two passes that undo kc's work. Strength reduction gives each access of a nest its
/// own induction variables, far more than there are registers; the scheduler reorders butterflies until they spill.
struct CodePasses : llvm::legacy::PassManager {
  std::vector<llvm::StringRef> dropped = {"loop-reduce", "machine-scheduler"};

  void add(llvm::Pass* pass) override {
    const llvm::PassInfo* info = llvm::Pass::lookupPassInfo(pass->getPassID());
    if (info && llvm::is_contained(dropped, info->getPassArgument())) {
      delete pass;
    } else {
      PassManager::add(pass);
    }
  }
};

/// The late scheduler and the move of integers into mask registers gain a few percent at most, and take time with the
/// square of a block's length.
bool has_long_block(const llvm::Module& module) {
  constexpr int most_accesses = 512;
  const auto is_long = [](const llvm::BasicBlock& block) {
    return llvm::count_if(block, std::mem_fn(&llvm::Instruction::mayReadOrWriteMemory)) > most_accesses;
  };
  return llvm::any_of(module, [&](const llvm::Function& function) { return llvm::any_of(function, is_long); });
}

/// Values are named after their source lines, as `line7.`. LLVM carries a line into assembly only as debug information.
void add_line_table(llvm::Module& module) {
  llvm::DIBuilder builder(module);
  llvm::DIFile* file = builder.createFile("kernel", "");
  builder.createCompileUnit(llvm::dwarf::DW_LANG_C, file, "kc", true, "", 0, "", llvm::DICompileUnit::LineTablesOnly);
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.setSubprogram(builder.createFunction(file, function.getName(), "", file, 0,
                                                  builder.createSubroutineType({}), 0, {},
                                                  llvm::DISubprogram::SPFlagDefinition));
    for (llvm::BasicBlock& block : function) {
      unsigned line = 0;
      for (llvm::Instruction& instruction : block) {
        if (llvm::StringRef name = instruction.getName(); name.consume_front("line")) name.consumeInteger(10, line);
        instruction.setDebugLoc(llvm::DILocation::get(module.getContext(), line, 0, function.getSubprogram()));
      }
    }
  }
  builder.finalize();
}

/// The instructions and the labels of blocks and functions, with a comment where the source line changes.
std::string readable(llvm::StringRef assembly) {
  std::string text;
  unsigned line = 0;
  unsigned said = 0;
  for (llvm::StringRef row : llvm::split(assembly, '\n')) {
    if (row.consume_front("\t.loc\t")) row.split(' ').second.consumeInteger(10, line);
    const bool instruction = row.size() > 1 && row[0] == '\t' && row[1] != '.';
    if (!instruction && !(row.ends_with(":") && (row.starts_with(".LBB") || !row.starts_with(".")))) continue;
    text += row;
    if (instruction && line != 0 && std::exchange(said, line) != line) text += "\t// line " + std::to_string(line);
    if (!instruction) said = 0;
    text += '\n';
  }
  return text;
}

}  // namespace

struct Module::State {
  llvm::LLVMContext context;
  llvm::Module module{"kc", context};
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unordered_map<TensorRef, Value> tables;  ///< The code for several processors shares them.

  explicit State(const std::string& triple) : machine(make_target_machine(triple)) {
    module.setTargetTriple(triple);
    module.setDataLayout(machine->createDataLayout());
  }

  void add(const Processor& processor, const std::function<void(Emitter&)>& emit) {
    Emitter emitter{module, processor};
    emitter.tables.swap(tables);
    emit(emitter);
    emitter.tables.swap(tables);
    for (llvm::Function& function : module) {
      if (!function.isDeclaration() && !function.hasFnAttribute("target-features")) compile_for(processor, function);
    }
  }

  void finish() {
    std::string faults;
    llvm::raw_string_ostream stream(faults);
    if (llvm::verifyModule(module, &stream)) throw std::logic_error("LLVM refuses the generated code: " + faults);
    tidy();
    expand_divisions(module);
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
    CodePasses passes;
    if (has_long_block(code)) passes.dropped.insert(passes.dropped.end(), {"post-RA-sched", "x86-domain-reassignment"});
    if (machine->addPassesToEmitFile(passes, stream, nullptr, type)) throw std::logic_error("LLVM cannot emit code");
    passes.run(code);
    return std::string(bytes);
  }
};

Module::Module(std::span<const Function> functions, const Processor& processor)
    : state_(std::make_unique<State>(processor.triple)) {
  state_->add(processor, [&](Emitter& emitter) {
    for (const Function& function : functions) {
      const auto convention = array_convention(function.buffers.size(), function.indices.size());
      emit_unchecked(emitter, *convention, function, function.name)->setLinkage(llvm::Function::ExternalLinkage);
    }
  });
  state_->finish();
}

Module::Module(const Graph& kernel, const Function& function, const Processor& processor)
    : state_(std::make_unique<State>(processor.triple)) {
  state_->add(processor, [&](Emitter& emitter) {
    const auto convention = array_convention(function.buffers.size(), size_arguments(kernel).size());
    llvm::Function* unchecked = emit_unchecked(emitter, *convention, function, function.name);
    llvm::Function* checked = emit_checks(emitter, *convention, kernel, function.name, [&] { return unchecked; });
    for (llvm::Function* code : {unchecked, checked}) code->setLinkage(llvm::Function::ExternalLinkage);
  });
  state_->finish();
}

Module::Module(const Graph& kernel, std::span<const Version> versions, const std::string& symbol)
    : state_(std::make_unique<State>(versions[0].processor.triple)) {
  std::vector<Choice> choices;
  for (const Version& version : versions) {
    state_->add(version.processor, [&](Emitter& emitter) {
      const std::string name = kernel.name + "." + version.processor.machine.name;
      choices.push_back(
          {&version.processor, emit_unchecked(emitter, *c_convention(emitter, kernel), version.function, name)});
    });
  }
  state_->add(baseline_of(versions[0].processor), [&](Emitter& emitter) {
    const auto convention = c_convention(emitter, kernel);
    const Callee chosen = emit_dispatch(emitter, *convention, choices, kernel.name);
    llvm::Function* entry = emit_checks(emitter, *convention, kernel, kernel.name, chosen);
    // Only aliases are exported. A call of an exported name could reach any library's function of that name.
    llvm::GlobalAlias::create(llvm::GlobalValue::ExternalLinkage, symbol, entry);
    llvm::GlobalAlias::create(llvm::GlobalValue::WeakAnyLinkage, kernel.name, entry);
  });
  state_->finish();
}

Module::Module(Module&&) noexcept = default;
Module& Module::operator=(Module&&) noexcept = default;
Module::~Module() = default;

std::string Module::fingerprint() const {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  llvm::WriteBitcodeToFile(state_->module, stream);
  return llvm::toHex(llvm::BLAKE3::hash(llvm::arrayRefFromStringRef(bytes)));
}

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
  const auto copy = llvm::CloneModule(
      state_->module, map, [](const llvm::GlobalValue* global) { return llvm::isa<llvm::Function>(global); });
  add_line_table(*copy);
  return readable(state_->generate(*copy, llvm::CodeGenFileType::AssemblyFile));
}

std::string Module::object() && { return state_->generate(state_->module, llvm::CodeGenFileType::ObjectFile); }

}  // namespace kc::cpu
