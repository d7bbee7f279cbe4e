#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "ir/loops.h"

namespace kc::cpu {

struct Symbol {
  const char* name;
  void* address;
};

/// An object file, linked into this process. Its code lives as long as this does.
class LoadedObject {
 public:
  /// Undefined names are looked up in `imports`, and then in the process.
  LoadedObject(std::string_view object, std::span<const Symbol> imports);
  LoadedObject(LoadedObject&&) noexcept;
  LoadedObject& operator=(LoadedObject&&) noexcept;
  ~LoadedObject();

  [[nodiscard]] NativeCode find(const std::string& name) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kc::cpu
