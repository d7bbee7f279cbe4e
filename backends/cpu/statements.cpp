#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>

#include <deque>
#include <unordered_set>

#include "backends/cpu/addresses.h"
#include "backends/cpu/emitter.h"
#include "backends/cpu/order.h"
#include "backends/cpu/parts.h"
#include "backends/cpu/quotients.h"
#include "ir/bounds.h"
#include "ir/origins.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "ir/verify/flat.h"
#include "passes/cpu/stream.h"
#include "passes/math/expand_math.h"
#include "passes/vector/runs.h"

namespace kc::cpu {
namespace {

/// The bytes of whole cache lines, and of one more, so that a vector may be read past the end.
Expr padded_size(const Tensor& tensor) {
  return simplify((elements_of(tensor) * bytes_of(tensor.element) + (2 * line_bytes - 1)) / line_bytes * line_bytes);
}

/// Splits an offset into a part that varies, which may be empty, and a number.
std::pair<Expr, int64_t> split_offset(const Expr& offset) {
  if (const auto fixed = as_integer(offset)) return {Expr(), static_cast<int64_t>(*fixed)};
  if (offset->op == Op::Add) {
    if (const auto fixed = as_integer(offset[1])) return {offset[0], static_cast<int64_t>(*fixed)};
  }
  return {offset, 0};
}

/// LLVM moves loads of neighbouring vectors together, unless they are volatile. Where the steps of a register tile are
/// written out, no register is free for a later step's.
void keep_in_place(const Buffer& buffer, Value loaded) {
  auto* load = llvm::dyn_cast<llvm::LoadInst>(loaded);
  if (load == nullptr || buffer.on_stack || !load->getType()->isVectorTy()) return;
  load->setVolatile(true);
  load->setMetadata(llvm::LLVMContext::MD_invariant_load, nullptr);
}

/// Emits one LLVM function: a kc function, a part of one, or the body of a parallel loop.
class Frame {
 public:
  /// A part or a body takes what it uses from `outer` through its closure.
  Frame(Emitter& emitter, const Parts& parts, Frame* outer)
      : emitter_(emitter), ir_(emitter.ir), parts_(parts), outer_(outer) {
    llvm::BasicBlock* start = emitter.new_block("start");
    prologue_ = ir_.CreateBr(start);
    ir_.SetInsertPoint(start);
  }

  void bind(const Function& function, Values buffers, Values indices) {
    std::unordered_set<TensorRef> written;
    for_each_statement(function.body, [&](const Stmt& stmt) {
      if (const auto* assign = std::get_if<Assign>(&stmt)) {
        for (const Store& store : assign->stores) written.insert(store.buffer);
      }
    });
    for (size_t i = 0; i < buffers.size(); ++i) {
      const TensorRef& tensor = function.buffers[i];
      buffers_[tensor] = {tensor, buffers[i], false, llvm::isa<llvm::AllocaInst>(buffers[i]),
                          written.contains(tensor) ? nullptr : prologue_};
    }
    for (size_t i = 0; i < indices.size(); ++i) indices_[function.indices[i]] = indices[i];
  }

  void emit(const Block& block) {
    for (size_t next = 0; next < block.size();) {
      const auto part = parts_.find(&block[next]);
      if (part == parts_.end()) {
        emit_statement(block[next++]);
      } else {
        emit_part(std::span(block).subspan(next, part->second));
        next += part->second;
      }
    }
  }

  /// Returns the status, and settles the scratch memory now that its size is known.
  void finish() {
    leave(0);
    if (failed_) {
      ir_.SetInsertPoint(failed_);
      leave(1);
    }
    if (!scratch_) return;
    ir_.SetInsertPoint(prologue_);
    const Value needed = evaluate(scratch_needed_);
    llvm::BasicBlock* start = prologue_->getSuccessor(0);
    ir_.SetInsertPoint(prologue_->getParent());
    prologue_->eraseFromParent();
    scratch_->replaceAllUsesWith(emitter_.take_scratch(needed));
    scratch_->eraseFromParent();
    ir_.CreateBr(start);
  }

 private:
  void leave(int status) {
    if (streams_ && !emitter_.arm()) ir_.CreateIntrinsic(llvm::Intrinsic::x86_sse_sfence, {}, {});
    if (scratch_) emitter_.release_scratch(scratch_);
    ir_.CreateRet(ir_.getInt32(status));
  }

  void emit_statement(const Stmt& stmt) {
    std::visit([this](const auto& one) { this->emit(one); }, stmt);
  }

  llvm::IRBuilder<> prologue() { return llvm::IRBuilder<>(prologue_); }

  llvm::AllocaInst* stack_slot(llvm::Type* type) {
    llvm::BasicBlock& entry = prologue_->getFunction()->getEntryBlock();
    return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
  }

  /// Loads a value of the outer function, which stores it into the closure once this body is complete.
  Value capture(llvm::Type* type, std::function<Value()> outer_value) {
    const int64_t bytes = round_up(emitter_.module.getDataLayout().getTypeAllocSize(type).getFixedValue(), 8);
    captures_.emplace_back(closure_bytes_, std::move(outer_value));
    const Value closure = prologue_->getFunction()->getArg(0);
    const Value address = prologue().CreatePtrAdd(closure, ir_.getInt64(closure_bytes_));
    closure_bytes_ += bytes;
    return prologue().CreateAlignedLoad(type, address, llvm::Align(8), captures_.size() > most_plain_arguments);
  }

  Value table_address(const TensorRef& tensor) {
    Value& address = emitter_.tables[tensor];
    if (address) return address;
    // As plain bytes, a table costs LLVM no more than a copy.
    std::string bytes(reinterpret_cast<const char*>(tensor->data.data()), tensor->data.size());
    bytes.resize(usual_value(padded_size(*tensor)));
    llvm::Constant* contents = llvm::ConstantDataArray::getString(ir_.getContext(), bytes, false);
    auto* global = llvm::cast<llvm::GlobalVariable>(
        emitter_.module.getOrInsertGlobal("table." + std::to_string(emitter_.tables.size()), contents->getType()));
    global->setInitializer(contents);
    global->setConstant(true);
    global->setLinkage(llvm::GlobalValue::PrivateLinkage);
    global->setAlignment(llvm::Align(line_bytes));
    return address = global;
  }

  Buffer& buffer(const TensorRef& tensor) {
    if (const auto found = buffers_.find(tensor); found != buffers_.end()) return found->second;
    if (outer_) {
      const Buffer& outside = outer_->buffer(tensor);
      const Value address = llvm::isa<llvm::Constant>(outside.address)
                                ? outside.address
                                : capture(ir_.getPtrTy(), [&outside] { return outside.address; });
      return buffers_[tensor] = {tensor, address, outside.padded, false, outside.unchanged_since ? prologue_ : nullptr};
    }
    if (tensor->role != Role::Table) throw std::logic_error("'" + tensor->name + "' is used outside its life");
    return buffers_[tensor] = {tensor, table_address(tensor), true, false, prologue_};
  }

  Value variable(const Expr& e) {
    if (const auto found = indices_.find(e); found != indices_.end()) return found->second;
    llvm::Type* type = emitter_.type_of(e->type);
    if (const auto found = registers_.find(e); found != registers_.end()) return ir_.CreateLoad(type, found->second);
    if (!outer_) throw std::logic_error("'" + e->name + "' is used before it is set");
    return indices_[e] = capture(type, [this, e] { return outer_->variable(e); });
  }

  Offset offset_of(const Expr& offset, const std::unordered_map<Expr, Value>& values) {
    if (const auto found = addresses_.find(offset); found != addresses_.end()) {
      const auto& [row, index, fixed] = found->second;
      return {evaluate(index, values), fixed, offset->range, evaluate(row, values)};
    }
    const auto [varying, fixed] = split_offset(offset);
    return {varying ? values.at(varying) : nullptr, fixed, offset->range};
  }

  Value operation(const Expr& e, Values args) {
    const Value quotient = emit_division_by_size(emitter_, e, args);
    return quotient ? quotient : emit_operation(emitter_, e, args);
  }

  Value span_of(const Tensor& tensor) { return has_dynamic_layout(tensor) ? evaluate(span_from(tensor)) : nullptr; }

  Value emit(const Expr& e, const std::unordered_map<Expr, Value>& values) {
    if (e->op == Op::Var) return variable(e);
    if (e->op == Op::Load && e->args.size() > 1) {
      return emit_guarded_load(emitter_, buffer(e->tensor), e->type, offset_of(e[0], values), values.at(e[1]));
    }
    if (e->op == Op::Load) return emit_load(emitter_, buffer(e->tensor), e->type, offset_of(e[0], values), e->data[0]);
    if (e->op == Op::Gather) {
      return emit_gather(emitter_, buffer(e->tensor), e, values.at(e[0]), span_of(*e->tensor), gathers_are_near_);
    }
    llvm::SmallVector<Value, 3> args;
    for (const Expr& arg : e->args) args.push_back(values.at(arg));
    return operation(e, args);
  }

  std::unordered_map<Expr, Value> evaluate_all(const Expr& root) {
    std::unordered_map<Expr, Value> values;
    for (const Expr& e : postorder({root})) values[e] = emit(e, values);
    return values;
  }

  Value evaluate(const Expr& root) { return evaluate_all(root).at(root); }

  /// Arithmetic on values that are known.
  Value evaluate(const Expr& e, const std::unordered_map<Expr, Value>& known) {
    if (const auto found = known.find(e); found != known.end()) return found->second;
    llvm::SmallVector<Value, 3> args;
    for (const Expr& arg : e->args) args.push_back(evaluate(arg, known));
    return operation(e, args);
  }

  /// Whether the callers' buffers that the block streams to are aligned, as they must be. Null if that is not in doubt.
  Value streams_are_aligned(const Block& block) {
    Value addresses = nullptr;
    for_each_statement(block, [&](const Stmt& stmt) {
      const auto* assign = std::get_if<Assign>(&stmt);
      for (size_t i = 0; assign != nullptr && !aligned_ && i < assign->stores.size(); ++i) {
        const Store& store = assign->stores[i];
        if (!store.streaming || store.buffer->padded) continue;
        const Value address = ir_.CreatePtrToInt(buffer(store.buffer).address, ir_.getInt64Ty());
        addresses = addresses ? ir_.CreateOr(addresses, address) : address;
      }
    });
    return addresses ? ir_.CreateIsNull(ir_.CreateAnd(addresses, line_bytes - 1)) : nullptr;
  }

  void for_both_alignments(Value condition, const std::function<void(bool)>& emit_code) {
    emit_branches(condition, [&](bool aligned) {
      aligned_ = aligned;
      emit_code(aligned);
    });
    aligned_.reset();
  }

  void for_any_alignment(const Block& block, const std::function<void()>& emit_code) {
    const Value aligned = streams_are_aligned(block);
    aligned ? for_both_alignments(aligned, [&](bool) { emit_code(); }) : emit_code();
  }

  /// Null if no gather of the statement has a quicker form for lanes that lie near each other.
  Value all_lanes_are_near(const Assign& assign) {
    Value all = nullptr;
    for (const Expr& e : find_all(expressions(Stmt(assign)), Op::Gather)) {
      const auto offsets = [&] { return evaluate(e[0]); };
      const Value own = lanes_are_near(emitter_, buffer(e->tensor), e, offsets, span_of(*e->tensor));
      if (own) all = all ? ir_.CreateAnd(all, own) : own;
    }
    return all;
  }

  void emit(const Assign& assign) {
    addresses_ = loops_.addresses_in(assign);
    const auto emit_side = [&](bool are_near) {
      gathers_are_near_ = are_near;
      for_any_alignment({assign}, [&] { emit_in_order(assign); });
    };
    // With one branch for all of them, the gathers of each side share their work on the offsets.
    const Value are_near = all_lanes_are_near(assign);
    are_near ? emit_branches(are_near, emit_side) : emit_side(false);
    addresses_.clear();
  }

  /// Each store goes as early as its buffer's loads allow, so that its value holds no register meanwhile.
  void emit_in_order(const Assign& assign) {
    struct Waiting {
      TensorRef buffer;
      std::deque<const Store*> stores;
      int loads = 0;
    };
    std::vector<Waiting> waiting;
    const auto queue_of = [&](const TensorRef& tensor) { return std::ranges::find(waiting, tensor, &Waiting::buffer); };
    std::vector<Expr> roots;
    roots.reserve(assign.sets.size() + 2 * assign.stores.size());
    for (const Set& set : assign.sets) roots.push_back(set.value);
    for (const Store& store : assign.stores) {
      if (queue_of(store.buffer) == waiting.end()) waiting.push_back({store.buffer});
      queue_of(store.buffer)->stores.push_back(&store);
      if (store.guard) roots.push_back(store.guard);
      roots.insert(roots.end(), {store.offset, store.value});
      streams_ |= store.streaming;
    }
    const std::vector<Expr> order = evaluation_order(roots, emitter_.processor.machine);
    const auto count_load = [&](const Expr& e, int change) {
      if (e->tensor && queue_of(e->tensor) != waiting.end()) queue_of(e->tensor)->loads += change;
    };
    for (const Expr& e : order) count_load(e, 1);

    const bool is_tile_step =
        assign.stores.empty() && 2 * std::ssize(assign.sets) > emitter_.processor.machine.vector_registers;
    std::unordered_map<Expr, Value> values(order.size());
    const auto ready = [&](const Store* store) {
      return values.contains(store->value) && values.contains(store->offset) &&
             (!store->guard || values.contains(store->guard));
    };
    for (const Expr& e : order) {
      const Value value = values[e] = emit(e, values);
      if (is_tile_step && e->op == Op::Load && loops_.moves(e)) keep_in_place(buffer(e->tensor), value);
      if (llvm::isa<llvm::Instruction>(value) && e->op != Op::Var) {
        value->setName("line" + llvm::Twine(origin_of(e, assign.location).line) + ".");
      }
      count_load(e, -1);
      for (auto& [tensor, stores, loads] : waiting) {
        for (; loads == 0 && !stores.empty() && ready(stores.front()); stores.pop_front()) {
          Store store = *stores.front();
          store.streaming = store.streaming && aligned_.value_or(true);
          const Offset offset = offset_of(store.offset, values);
          if (store.guard) {
            emit_guarded_store(emitter_, buffer(tensor), offset, store.value->type, values.at(store.value),
                               values.at(store.guard));
          } else {
            emit_store(emitter_, buffer(tensor), store, offset, values.at(store.value));
          }
        }
      }
    }
    for (const Set& set : assign.sets) {
      Value& slot = registers_[set.variable];
      if (!slot) slot = stack_slot(emitter_.type_of(set.variable->type));
      ir_.CreateStore(values.at(set.value), slot);
      loops_.set(set.variable);
    }
  }

  void emit(const Prefetch& prefetch) {
    addresses_ = loops_.addresses_in(prefetch);
    emit_prefetch(emitter_, buffer(prefetch.buffer), offset_of(prefetch.offset, evaluate_all(prefetch.offset)));
    addresses_.clear();
  }

  void emit_branches(Value condition, const std::function<void(bool)>& emit_side, bool is_rare = false) {
    llvm::BasicBlock* then = emitter_.new_block("then");
    llvm::BasicBlock* otherwise = emitter_.new_block("else");
    llvm::BasicBlock* join = emitter_.new_block("join");
    ir_.CreateCondBr(condition, then, otherwise,
                     is_rare ? llvm::MDBuilder(ir_.getContext()).createUnlikelyBranchWeights() : nullptr);
    for (llvm::BasicBlock* start : {then, otherwise}) {
      ir_.SetInsertPoint(start);
      emit_side(start == then);
      ir_.CreateBr(join);
    }
    ir_.SetInsertPoint(join);
  }

  void emit(const If& branch) {
    const Value condition = evaluate(branch.condition);
    const auto emit_side = [&](bool holds) { emit(holds ? branch.then : branch.otherwise); };
    // The loop that does not stream serves buffers that are not aligned too.
    const Value aligned = chooses_whether_to_stream(branch) ? streams_are_aligned(branch.then) : nullptr;
    aligned ? for_both_alignments(ir_.CreateAnd(condition, aligned), emit_side)
            : emit_branches(condition, emit_side, is_slow_path(branch.then) || simd::is_for_long_row(branch));
  }

  void emit(const Allocate& allocate) {
    const TensorRef& tensor = allocate.buffer;
    const Expr size = padded_size(*tensor);
    const int64_t bytes = usual_value(size);
    const bool on_stack = !tensor->extents && stack_used_ + bytes <= stack_limit;
    const std::pair before(stack_used_, scratch_used_);
    const Value address = on_stack ? stack_buffer(bytes) : scratch_buffer(size);
    buffers_[tensor] = {tensor, address, true, on_stack};
    emit(allocate.body);
    std::tie(stack_used_, scratch_used_) = before;
    buffers_.erase(tensor);
    if (on_stack) ir_.CreateLifetimeEnd(address);
  }

  Value stack_buffer(int64_t bytes) {
    llvm::AllocaInst* slot = stack_slot(llvm::ArrayType::get(ir_.getInt8Ty(), bytes));
    slot->setAlignment(llvm::Align(line_bytes));
    ir_.CreateLifetimeStart(slot);
    stack_used_ += bytes;
    return slot;
  }

  Value scratch_buffer(const Expr& bytes) {
    // It stands for the scratch memory until `finish`.
    if (!scratch_) scratch_ = new llvm::FreezeInst(llvm::PoisonValue::get(ir_.getPtrTy()), "", prologue_);
    // LLVM takes distinct tensors never to meet, so no access may cross the point where one takes another's place.
    ir_.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(ir_.getVoidTy(), false), "", "~{memory}", true));
    const Value address = ir_.CreatePtrAdd(scratch_, evaluate(scratch_used_));
    scratch_used_ = simplify(scratch_used_ + bytes);
    scratch_needed_ = simplify(maximum(scratch_needed_, scratch_used_));
    return address;
  }

  void emit(const For& loop) {
    const Value first = evaluate(loop.first);
    const Value end = evaluate(loop.end);
    if (loop.parallel && !loop.condition) {
      emit_parallel(loop, first, end);
    } else {
      const bool innermost = std::ranges::all_of(loop.body, [](const Stmt& stmt) {
        return std::holds_alternative<Assign>(stmt) || std::holds_alternative<Prefetch>(stmt);
      });
      for_any_alignment(innermost ? loop.body : Block(),
                        [&] { emit_serial(loop, first, end, loop.first->range.hi < loop.end->range.lo); });
    }
  }

  void emit_serial(const For& loop, Value first, Value end, bool runs_once) {
    llvm::BasicBlock* before = ir_.GetInsertBlock();
    llvm::BasicBlock* top = emitter_.new_block("loop");
    llvm::BasicBlock* after = emitter_.new_block("after");
    ir_.CreateCondBr(runs_once ? ir_.getTrue() : ir_.CreateICmpSLT(first, end), top, after);
    ir_.SetInsertPoint(top);
    llvm::PHINode* index = ir_.CreatePHI(ir_.getInt64Ty(), 2);
    indices_[loop.index] = index;
    if (loop.condition) {
      llvm::BasicBlock* body = emitter_.new_block("body");
      ir_.CreateCondBr(evaluate(loop.condition), body, after);
      ir_.SetInsertPoint(body);
    }
    loops_.enter(loop);
    emit(loop.body);
    loops_.leave();
    indices_.erase(loop.index);
    index->addIncoming(first, before);
    if (loop.end->range.hi - loop.first->range.lo <= 1) {
      ir_.CreateBr(after);
    } else {
      const Value next = ir_.CreateNSWAdd(index, ir_.getInt64(1));
      index->addIncoming(next, ir_.GetInsertBlock());
      ir_.CreateCondBr(ir_.CreateICmpNE(next, end), top, after);
    }
    ir_.SetInsertPoint(after);
  }

  /// A function whose first parameter is its closure, and that closure, filled.
  std::pair<llvm::Function*, Value> outline(llvm::ArrayRef<llvm::Type*> parameters,
                                            const std::function<void(Frame&, llvm::Function*)>& emit_inside) {
    llvm::BasicBlock* here = ir_.GetInsertBlock();
    llvm::Function* function = emitter_.new_function(here->getParent()->getName().str() + ".part", parameters, false);
    Frame inner(emitter_, parts_, this);
    emit_inside(inner, function);
    inner.finish();

    ir_.SetInsertPoint(here);
    // One closure serves all, since each is done with before the next is filled.
    if (!closure_) closure_ = stack_slot(ir_.getInt64Ty());
    largest_closure_ = std::max(largest_closure_, inner.closure_bytes_);
    closure_->setAllocatedType(llvm::ArrayType::get(ir_.getInt8Ty(), largest_closure_ + 8));
    for (const auto& [offset, value] : inner.captures_) {
      ir_.CreateAlignedStore(value(), ir_.CreatePtrAdd(closure_, ir_.getInt64(offset)), llvm::Align(8));
    }
    return {function, closure_};
  }

  void leave_unless_zero(Value status) {
    if (!failed_) failed_ = emitter_.new_block("failed");
    llvm::BasicBlock* done = emitter_.new_block("done");
    ir_.CreateCondBr(ir_.CreateIsNull(status), done, failed_);
    ir_.SetInsertPoint(done);
  }

  void emit_parallel(const For& loop, Value first, Value end) {
    llvm::Type* pointer = ir_.getPtrTy();
    llvm::Type* index = ir_.getInt64Ty();
    const auto [body, closure] = outline({pointer, index, index}, [&](Frame& inner, llvm::Function* function) {
      inner.emit_serial(loop, function->getArg(1), function->getArg(2), true);
    });
    const auto share =
        emitter_.module.getOrInsertFunction("kc_parallel_for", ir_.getInt32Ty(), pointer, pointer, index, index);
    const auto run = [&, body = body, closure = closure](bool alone) {
      leave_unless_zero(alone ? ir_.CreateCall(body, {closure, first, end})
                              : ir_.CreateCall(share, {body, closure, first, end}));
    };
    // A small call of dynamic code has one task, and may take less time than the runtime would to see that.
    if (as_integer(simplify(loop.end - loop.first))) return run(false);
    emit_branches(ir_.CreateICmpEQ(ir_.CreateSub(end, first), ir_.getInt64(1)), run);
  }

  void emit_part(std::span<const Stmt> statements) {
    const auto [part, closure] = outline({ir_.getPtrTy()}, [&](Frame& inner, llvm::Function*) {
      inner.stack_used_ = stack_used_;
      for (const Stmt& stmt : statements) inner.emit_statement(stmt);
    });
    leave_unless_zero(ir_.CreateCall(part, {closure}));
  }

  template <class Other>
  void emit(const Other&) {
    throw std::logic_error("the cpu code generator met a tile or a transfer");
  }

  Emitter& emitter_;
  llvm::IRBuilder<>& ir_;
  const Parts& parts_;
  Frame* outer_;
  llvm::BranchInst* prologue_ = nullptr;
  std::unordered_map<TensorRef, Buffer> buffers_;
  std::unordered_map<Expr, Value> indices_;
  std::unordered_map<Expr, Value> registers_;
  std::vector<std::pair<int64_t, std::function<Value()>>> captures_;
  int64_t closure_bytes_ = 0;
  llvm::AllocaInst* closure_ = nullptr;  ///< For the functions that this one calls.
  int64_t largest_closure_ = 0;
  int64_t stack_used_ = 0;
  Expr scratch_used_ = integer(0);  ///< In bytes, of the sizes.
  Expr scratch_needed_ = integer(0);
  llvm::Instruction* scratch_ = nullptr;
  llvm::BasicBlock* failed_ = nullptr;  ///< Where it goes when a function that it calls has too little memory.
  LoopStack loops_;
  std::unordered_map<Expr, Address> addresses_;  ///< Of the statement that is being emitted.
  bool streams_ = false;
  bool gathers_are_near_ = false;
  std::optional<bool> aligned_;  ///< Known inside code that is emitted for both cases.
};

}  // namespace

void emit_body(Emitter& emitter, const Function& function, Values buffers, Values indices) {
  const Parts parts = find_parts(function.body);
  Frame frame(emitter, parts, nullptr);
  frame.bind(function, buffers, indices);
  frame.emit(function.body);
  frame.finish();
}

}  // namespace kc::cpu
