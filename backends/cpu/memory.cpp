#include <llvm/IR/MDBuilder.h>

#include <llvm/Analysis/VectorUtils.h>
#include <bit>

#include "backends/cpu/emitter.h"

namespace kc::cpu {
namespace {

/// A power of two of consecutive lanes.
struct Piece {
  int first;
  int count;
};

std::vector<Piece> pieces_of(uint64_t mask) {
  std::vector<Piece> pieces;
  while (mask != 0) {
    const int first = std::countr_zero(mask);
    const int count = static_cast<int>(std::bit_floor<unsigned>(std::countr_one(mask >> first)));
    pieces.push_back({first, count});
    mask &= ~(all_lanes(count) << first);
  }
  return pieces;
}

/// The fixed part is added last, so that neighbouring accesses share a register.
Value address_of(Emitter& emitter, const Buffer& buffer, const Offset& offset, int64_t more_bytes = 0) {
  auto& ir = emitter.ir;
  const Scalar element = buffer.tensor->element;
  Value address = buffer.address;
  for (const Value part : {offset.row, offset.variable}) {
    if (part) address = ir.CreateGEP(emitter.stored_type_of(element), address, part);
  }
  const uint64_t bytes = static_cast<uint64_t>(offset.fixed) * bytes_of(element) + more_bytes;
  return bytes == 0 ? address : ir.CreatePtrAdd(address, ir.getInt64(bytes));
}

llvm::Align element_alignment(const Buffer& buffer) { return llvm::Align(bytes_of(buffer.tensor->element)); }

Value mask_vector(Emitter& emitter, uint64_t mask, int lanes) {
  llvm::SmallVector<llvm::Constant*, 64> bits;
  for (int lane = 0; lane < lanes; ++lane) bits.push_back(emitter.ir.getInt1((mask >> lane & 1) != 0));
  return llvm::ConstantVector::get(bits);
}

/// LLVM masks no scalar, but it does a vector of one lane.
Value as_vector(Emitter& emitter, Value value) {
  return value->getType()->isVectorTy() ? value : emitter.ir.CreateVectorSplat(1, value);
}

/// A masked instruction pays where it exists, unless one plain access does as well, or it would keep a buffer out of
/// registers.
bool uses_mask(const Emitter& emitter, const Buffer& buffer, const Offset& offset, const std::vector<Piece>& pieces) {
  constexpr int64_t register_file_bytes = 2048;
  const bool one_piece = pieces.size() == 1 && pieces[0].first == 0;
  return emitter.processor.machine.has_masked_access && !one_piece && !pieces.empty() &&
         (!buffer.on_stack || offset.variable || buffer.tensor->bytes() > register_file_bytes);
}

Value load_stored(Emitter& emitter, const Buffer& buffer, Type type, const Offset& offset, uint64_t mask) {
  auto& ir = emitter.ir;
  const int size = bytes_of(type.scalar);
  const auto load = [&](Piece piece) -> Value {
    llvm::LoadInst* access =
        ir.CreateAlignedLoad(emitter.stored_type_of({type.scalar, piece.count}),
                             address_of(emitter, buffer, offset, piece.first * size), llvm::Align(1));
    return tag_access(emitter, buffer, access);
  };
  if (mask == all_lanes(type.lanes)) return load({0, type.lanes});

  const Value zeros = llvm::Constant::getNullValue(emitter.stored_type_of(type));
  const std::vector<Piece> pieces = pieces_of(mask);
  // AVX2 masks loads of words cheaply, though not stores, nor loads that must wait for one.
  const std::optional<int> least_masked = emitter.processor.machine.least_masked_bytes;
  const bool masks_input =
      pieces.size() > 1 && least_masked && size >= *least_masked && buffer.unchanged_since && !buffer.on_stack;
  if (masks_input || uses_mask(emitter, buffer, offset, pieces)) {
    return tag_access(emitter, buffer,
                      ir.CreateMaskedLoad(zeros->getType(), address_of(emitter, buffer, offset),
                                          element_alignment(buffer), mask_vector(emitter, mask, type.lanes), zeros));
  }
  const Wide end = offset.range.hi * bytes_of(buffer.tensor->element) + type.lanes * size;
  if (pieces.size() > 1 && offset.range.lo >= 0 && end <= buffer.readable_bytes()) {
    return ir.CreateSelect(mask_vector(emitter, mask, type.lanes), load({0, type.lanes}), zeros);
  }
  Value result = zeros;
  for (const Piece piece : pieces) {
    std::vector<int> lanes(type.lanes);
    for (int lane = 0; lane < type.lanes; ++lane) {
      lanes[lane] = lane >= piece.first && lane < piece.first + piece.count ? type.lanes + lane - piece.first : lane;
    }
    result = emitter.shuffle(result, emitter.slice(load(piece), 0, type.lanes), lanes);
  }
  return result;
}

}  // namespace

llvm::Instruction* tag_access(Emitter& emitter, const Buffer& buffer, llvm::Instruction* access) {
  llvm::LLVMContext& context = emitter.module.getContext();
  llvm::MDNode*& tag = emitter.alias_tags[buffer.tensor];
  if (!tag) {
    llvm::MDBuilder builder(context);
    llvm::MDNode* type =
        builder.createTBAAScalarTypeNode(std::to_string(emitter.alias_tags.size()), builder.createTBAARoot("tensors"));
    tag = builder.createTBAAStructTagNode(type, type, 0);
  }
  access->setMetadata(llvm::LLVMContext::MD_tbaa, tag);
  if (buffer.unchanged_since && !buffer.on_stack && llvm::isa<llvm::LoadInst>(access)) {
    access->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(context, {}));
  }
  return access;
}

Value emit_load(Emitter& emitter, const Buffer& buffer, Type type, const Offset& offset, uint64_t mask) {
  const Value stored = load_stored(emitter, buffer, type, offset, mask & all_lanes(type.lanes));
  return type.scalar == Scalar::Bool ? emitter.ir.CreateIsNotNull(stored) : stored;
}

Value emit_guarded_load(Emitter& emitter, const Buffer& buffer, Type type, const Offset& offset, Value guard) {
  auto& ir = emitter.ir;
  const Value zeros = as_vector(emitter, llvm::Constant::getNullValue(emitter.stored_type_of(type)));
  Value stored = tag_access(emitter, buffer,
                            ir.CreateMaskedLoad(zeros->getType(), address_of(emitter, buffer, offset),
                                                element_alignment(buffer), as_vector(emitter, guard), zeros));
  if (type.lanes == 1) stored = ir.CreateExtractElement(stored, uint64_t{0});
  return type.scalar == Scalar::Bool ? ir.CreateIsNotNull(stored) : stored;
}

void emit_guarded_store(Emitter& emitter, const Buffer& buffer, const Offset& offset, Type type, Value value,
                        Value guard) {
  auto& ir = emitter.ir;
  if (type.scalar == Scalar::Bool) value = ir.CreateZExt(value, emitter.stored_type_of(type));
  const Value address = address_of(emitter, buffer, offset);
  if (emitter.processor.machine.has_masked_access || type.lanes == 1 || !llvm::isSplatValue(guard)) {
    tag_access(
        emitter, buffer,
        ir.CreateMaskedStore(as_vector(emitter, value), address, element_alignment(buffer), as_vector(emitter, guard)));
    return;
  }
  // A row of a transpose is on or off as a whole, and a branch costs far less than a dear mask.
  llvm::BasicBlock* store = emitter.new_block("store");
  llvm::BasicBlock* after = emitter.new_block("stored");
  ir.CreateCondBr(ir.CreateExtractElement(guard, uint64_t{0}), store, after);
  ir.SetInsertPoint(store);
  tag_access(emitter, buffer, ir.CreateAlignedStore(value, address, llvm::Align(1)));
  ir.CreateBr(after);
  ir.SetInsertPoint(after);
}

void emit_store(Emitter& emitter, const Buffer& buffer, const Store& store, const Offset& offset, Value value) {
  auto& ir = emitter.ir;
  const Type type = store.value->type;
  const int size = bytes_of(type.scalar);
  const uint64_t mask = store.mask & all_lanes(type.lanes);
  if (type.scalar == Scalar::Bool) value = ir.CreateZExt(value, emitter.stored_type_of(type));
  const std::vector<Piece> pieces = pieces_of(mask);
  if (uses_mask(emitter, buffer, offset, pieces)) {
    tag_access(emitter, buffer,
               ir.CreateMaskedStore(value, address_of(emitter, buffer, offset), element_alignment(buffer),
                                    mask_vector(emitter, mask, type.lanes)));
    return;
  }
  for (const Piece piece : pieces) {
    llvm::StoreInst* access =
        ir.CreateAlignedStore(emitter.slice(value, piece.first, piece.count),
                              address_of(emitter, buffer, offset, piece.first * size), llvm::Align(1));
    tag_access(emitter, buffer, access);
    if (store.streaming && piece.count == type.lanes) {
      access->setAlignment(llvm::Align(std::min(type.lanes * size, emitter.processor.machine.vector_bytes)));
      access->setMetadata(llvm::LLVMContext::MD_nontemporal,
                          llvm::MDNode::get(ir.getContext(), llvm::ConstantAsMetadata::get(ir.getInt32(1))));
    }
  }
}

void emit_prefetch(Emitter& emitter, const Buffer& buffer, const Offset& offset) {
  auto& ir = emitter.ir;
  constexpr int for_reading = 0, into_every_cache = 3, of_data = 1;
  ir.CreateIntrinsic(llvm::Intrinsic::prefetch, {ir.getPtrTy()},
                     {address_of(emitter, buffer, offset), ir.getInt32(for_reading), ir.getInt32(into_every_cache),
                      ir.getInt32(of_data)});
}

}  // namespace kc::cpu
