#include "backends/cpu/archive.h"

#include <llvm/Object/ArchiveWriter.h>

#include "backends/cpu/expect.h"

namespace kc::cpu {

std::string make_archive(const std::string& object_name, std::string_view object, std::string_view base) {
  using llvm::object::Archive;
  std::vector<llvm::NewArchiveMember> members;
  members.emplace_back(llvm::MemoryBufferRef(object, object_name));
  std::unique_ptr<Archive> old;
  if (!base.empty()) {
    old = expect(Archive::create({base, "base"}));
    llvm::Error error = llvm::Error::success();
    for (const Archive::Child& child : old->children(error)) {
      members.push_back(expect(llvm::NewArchiveMember::getOldMember(child, true)));
    }
    expect(std::move(error));
  }
  return expect(llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab, Archive::K_GNU, true, false))
      ->getBuffer()
      .str();
}

}  // namespace kc::cpu
