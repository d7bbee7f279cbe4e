#include "backends/cpu/jit.h"

#include <llvm/ExecutionEngine/Orc/EPCDynamicLibrarySearchGenerator.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>

#include "backends/cpu/expect.h"

namespace kc::cpu {

namespace orc = llvm::orc;

struct LoadedObject::State {
  orc::ExecutionSession session{
      expect(orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))};
  orc::ObjectLinkingLayer linker{session};
  orc::JITDylib& library = session.createBareJITDylib("kernel");

  ~State() { llvm::consumeError(session.endSession()); }
};

LoadedObject::LoadedObject(std::string_view object, std::span<const Symbol> imports)
    : state_(std::make_unique<State>()) {
  orc::SymbolMap symbols;
  for (const Symbol& symbol : imports) {
    symbols[state_->session.intern(symbol.name)] = {orc::ExecutorAddr::fromPtr(symbol.address),
                                                    llvm::JITSymbolFlags::Exported};
  }
  expect(state_->library.define(orc::absoluteSymbols(std::move(symbols))));
  state_->library.addGenerator(expect(orc::EPCDynamicLibrarySearchGenerator::GetForTargetProcess(state_->session)));
  expect(state_->linker.add(state_->library, llvm::MemoryBuffer::getMemBufferCopy(object)));
}

LoadedObject::LoadedObject(LoadedObject&&) noexcept = default;
LoadedObject& LoadedObject::operator=(LoadedObject&&) noexcept = default;
LoadedObject::~LoadedObject() = default;

NativeCode LoadedObject::find(const std::string& name) const {
  return expect(state_->session.lookup({&state_->library}, name)).getAddress().toPtr<NativeCode>();
}

}  // namespace kc::cpu
