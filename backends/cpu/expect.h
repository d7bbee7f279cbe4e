#pragma once

#include <llvm/Support/Error.h>

#include <stdexcept>

// LLVM's errors as exceptions.
namespace kc::cpu {

inline void expect(llvm::Error error) {
  if (error) throw std::runtime_error("LLVM: " + llvm::toString(std::move(error)));
}

template <class T>
T expect(llvm::Expected<T> value) {
  expect(value.takeError());
  return std::move(*value);
}

}  // namespace kc::cpu
