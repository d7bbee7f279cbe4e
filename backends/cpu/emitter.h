#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <map>
#include <unordered_map>

#include "backends/cpu/processor.h"
#include "ir/loops.h"

// What the parts of the code generator share. Nothing outside this folder includes it.
namespace kc::cpu {

using Value = llvm::Value*;
using Values = llvm::ArrayRef<Value>;

/// What kc's own buffers are aligned to, and padded with.
constexpr int64_t line_bytes = 64;

/// LLVM sorts the loads from one base against each other, in quadratic time, but for volatile ones. So arguments after
/// this many are loaded as volatile.
constexpr size_t most_plain_arguments = 256;

/// A module being built, and the place in it where instructions go.
struct Emitter {
  llvm::Module& module;
  const Processor& processor;
  llvm::IRBuilder<> ir{module.getContext()};
  std::unordered_map<TensorRef, Value> tables;
  std::unordered_map<TensorRef, llvm::MDNode*> alias_tags;

  [[nodiscard]] bool arm() const { return processor.has("neon"); }
  [[nodiscard]] llvm::Type* type_of(Type type);
  /// The same, but that a bool is a byte.
  [[nodiscard]] llvm::Type* stored_type_of(Type type);
  /// Either operand and the result may be a scalar. With no second operand, its lanes hold any value.
  [[nodiscard]] Value shuffle(Value a, Value b, llvm::ArrayRef<int> lanes);
  /// Lanes from `first` on; those past the end hold any value.
  [[nodiscard]] Value slice(Value vector, int first, int count);
  [[nodiscard]] llvm::Function* new_function(const std::string& name, llvm::ArrayRef<llvm::Type*> parameters,
                                             bool exported);
  [[nodiscard]] llvm::BasicBlock* new_block(const char* name);
  /// Returns 1 from the current function if there is too little memory.
  [[nodiscard]] Value take_scratch(Value bytes);
  void release_scratch(Value memory);
};

[[nodiscard]] inline int lanes_of(Value value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector ? static_cast<int>(vector->getNumElements()) : 1;
}

/// A tensor's memory, as one function sees it.
struct Buffer {
  TensorRef tensor;
  Value address = nullptr;
  bool padded = false;    ///< A line past its end may be read.
  bool on_stack = false;  ///< So it may turn into registers.
  /// If nothing writes it, the point of the function's entry where loads from it may go.
  llvm::Instruction* unchanged_since = nullptr;
  /// Whole vectors of it that are loaded there, by first element and count.
  std::map<std::pair<int64_t, int>, Value> preloaded;

  /// Those that are sure to be there, whatever the sizes.
  [[nodiscard]] int64_t readable_bytes() const {
    return (tensor->extents ? bytes_of(tensor->element) : tensor->bytes()) + (padded ? line_bytes : 0);
  }
};

/// Any operation that does not touch memory or name a Var.
[[nodiscard]] Value emit_operation(Emitter& emitter, const Expr& e, Values args);

/// A flat offset in elements: `variable`, which may be null, plus `fixed`.
struct Offset {
  Value variable = nullptr;
  int64_t fixed = 0;
  Range range;
  Value row = nullptr;  ///< If set, a further part, which the innermost loop does not change.
};

[[nodiscard]] Value emit_load(Emitter& emitter, const Buffer& buffer, Type type, const Offset& offset, uint64_t mask);
/// Only the lanes where `guard` holds.
[[nodiscard]] Value emit_guarded_load(Emitter& emitter, const Buffer& buffer, Type type, const Offset& offset,
                                      Value guard);
void emit_guarded_store(Emitter& emitter, const Buffer& buffer, const Offset& offset, Type type, Value value,
                        Value guard);
void emit_store(Emitter& emitter, const Buffer& buffer, const Store& store, const Offset& offset, Value value);
void emit_prefetch(Emitter& emitter, const Buffer& buffer, const Offset& offset);
/// `span` is the elements from the first to the last, if the tensor's layout is not fixed.
/// `is_near` says that what `lanes_are_near` gave holds.
[[nodiscard]] Value emit_gather(Emitter& emitter, Buffer& buffer, const Expr& gather, Value offsets, Value span,
                                bool is_near);
/// Whether the lanes of this run lie so near each other that a few permutes do. Null if that is not worth a test.
[[nodiscard]] Value lanes_are_near(Emitter& emitter, Buffer& buffer, const Expr& gather,
                                   llvm::function_ref<Value()> offsets, Value span);
/// Tells LLVM which tensor an access touches, and so that it meets no access to another.
llvm::Instruction* tag_access(Emitter& emitter, const Buffer& buffer, llvm::Instruction* access);

/// Emits a function's statements and its return at the emitter's position, given its buffers and indices.
void emit_body(Emitter& emitter, const Function& function, Values buffers, Values indices);

}  // namespace kc::cpu
