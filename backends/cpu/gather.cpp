#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/PatternMatch.h>

#include <algorithm>
#include <bit>

#include "backends/cpu/emitter.h"
#include "backends/cpu/narrow_integers.h"
#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/vector/column_tables.h"
#include "passes/vector/resampling.h"

namespace kc::cpu {
namespace {

namespace intrinsic = llvm::Intrinsic;

/// An instruction that looks up each lane of a vector in a table held in registers.
struct Permute {
  std::string_view feature;
  int element_bytes;
  int lanes;
  int registers;
  int entries_per_register;  ///< Fewer than the lanes where each 16 bytes look only at themselves.
  int most_steps;            ///< How many of them are still quicker than loading lane by lane.
  bool wraps;                ///< It ignores the index's higher bits.
  intrinsic::ID instruction;

  [[nodiscard]] int entries() const { return registers * entries_per_register; }
  /// Whether it is x86's shuffle of bytes, which gives 0 for a negative index.
  [[nodiscard]] bool zeroes() const { return !wraps && registers == 1; }
};

constexpr Permute permutes[] = {
    {"avx512vbmi", 1, 64, 2, 64, 8, true, intrinsic::x86_avx512_vpermi2var_qi_512},
    {"avx512bw", 1, 64, 1, 16, 32, false, intrinsic::x86_avx512_pshuf_b_512},
    {"avx512bw", 2, 32, 2, 32, 8, true, intrinsic::x86_avx512_vpermi2var_hi_512},
    {"avx512bw", 4, 16, 2, 16, 8, true, intrinsic::x86_avx512_vpermi2var_d_512},
    {"avx512bw", 8, 8, 2, 8, 4, true, intrinsic::x86_avx512_vpermi2var_q_512},
    {"avx2", 1, 32, 1, 16, 16, false, intrinsic::x86_avx2_pshuf_b},
    {"avx", 4, 8, 1, 4, 1, true, intrinsic::x86_avx_vpermilvar_ps_256},
    {"avx2", 4, 8, 1, 8, 4, true, intrinsic::x86_avx2_permd},
    {"ssse3", 1, 16, 1, 16, 8, false, intrinsic::x86_ssse3_pshuf_b_128},
    {"neon", 1, 16, 4, 16, 4, false, intrinsic::aarch64_neon_tbl4},
};

/// So many permutes that zero are chained. Each takes a constant and a difference, and each further chain a blend.
constexpr int zeroing_steps = 4;

Value number(Value like, int64_t value) { return llvm::ConstantInt::get(like->getType(), value); }

/// The offsets in the middle of their loops, if no data but tables decides them. Otherwise none.
std::vector<int64_t> usual_offsets(const Expr& gather) {
  const Expr offsets = rewrite({gather[0]}, [](const Expr& old, const std::vector<Expr>& args) -> Expr {
    if (old->op == Op::Var) return old->type == Scalar::I64 ? integer(usual_value(old)) : Expr();
    if (old->op != Op::Load || old->tensor->role != Role::Table || old->type.scalar != old->tensor->element) return {};
    const Wide first = as_integer(simplify(args[0])).value_or(-1);
    if (first < 0 || first + old->type.lanes > old->tensor->elements()) return {};
    std::vector<Bits> lanes(old->type.lanes);
    for (int lane = 0; lane < old->type.lanes; ++lane) {
      lanes[lane] = load_bits(old->type.scalar, old->tensor->data.data(), static_cast<int64_t>(first) + lane);
    }
    return constant_lanes(old->type.scalar, lanes);
  })[0];
  const Expr folded = simplify(offsets);
  return folded->op == Op::Const ? folded->data : std::vector<int64_t>();
}

/// Offsets as a part that differs between the lanes and an i64 that does not. Neighbouring gathers, like the corners of
/// an interpolation, then share the work on the first.
struct SplitOffsets {
  Value varying;
  Value common;
};

SplitOffsets split(llvm::IRBuilder<>& ir, Value offsets) {
  SplitOffsets parts{offsets, ir.getInt64(0)};
  for (Value sides[2]; match(parts.varying, llvm::PatternMatch::m_NSWAdd(llvm::PatternMatch::m_Value(sides[0]),
                                                                         llvm::PatternMatch::m_Value(sides[1])));) {
    if (llvm::getSplatValue(sides[0])) std::swap(sides[0], sides[1]);
    const Value scalar = llvm::getSplatValue(sides[1]);
    if (!scalar) break;
    parts = {sides[0], ir.CreateAdd(parts.common, ir.CreateSExt(scalar, ir.getInt64Ty()))};
  }
  return parts;
}

class Gatherer {
 public:
  Gatherer(Emitter& emitter, Buffer& buffer, const Expr& gather, Value span)
      : emitter_(emitter),
        ir_(emitter.ir),
        buffer_(buffer),
        size_(bytes_of(buffer.tensor->element)),
        lanes_(gather->type.lanes),
        resamples_(simd::is_resampling(gather, emitter.processor.machine)),
        has_stored_positions_(simd::has_stored_positions(gather)),
        usual_(resamples_ ? usual_offsets(gather) : std::vector<int64_t>()),
        window_(simd::window_length(gather)),
        last_start_(window_ > 0 ? gather[0][0]->range.hi : 0),
        span_(span),
        first_(static_cast<int64_t>(std::clamp<Wide>(gather[0]->range.lo, 0, most_elements() - 1))),
        last_(static_cast<int64_t>(std::clamp<Wide>(gather[0]->range.hi, first_, most_elements() - 1))) {}

  /// The elements, as unsigned integers.
  Value run(Value offsets, bool is_near) {
    if (lanes_ == 1) return load(1, {resized(offsets, 8)});
    if (const Value picked = window_ > 0 ? picked_by_table(offsets) : nullptr) return picked;
    if (const Permute* permute = best_permute()) return look_up(*permute, offsets);
    if (const Permute* permute = is_near ? window_permute() : nullptr) return from_windows(*permute, offsets);
    if (const Value channel = channel_of_word(offsets)) return channel;
    // Only a gather of whole words counts in bytes.
    const bool has_gathers = emitter_.processor.machine.has_masked_access;
    if (last_ * (has_gathers && size_ < 4 ? size_ : 1) <= INT32_MAX) return anywhere(resized(offsets, 4));
    if (!span_ || !has_gathers) return anywhere(resized(offsets, 8));
    return either(
        is_small(), [&] { return anywhere(resized(offsets, 4)); }, [&] { return anywhere(resized(offsets, 8)); });
  }

  /// The offsets of a resampling often lie just after the first lane's, and then a few loads and permutes do.
  Value are_near(llvm::function_ref<Value()> offsets) {
    const Permute* permute = window_permute();
    if (permute == nullptr || best_permute() != nullptr || window_ > 0) return nullptr;
    const int64_t span = window_steps(*permute) * permute->entries();
    const Value last_start = ir_.CreateSub(span_ ? span_ : ir_.getInt64(most_elements()), ir_.getInt64(span));
    Value all_near = last_ <= INT32_MAX ? ir_.getTrue() : is_small();
    Value farthest = nullptr;
    for (const auto& [start, indices] : windows_of(*permute, offsets())) {
      farthest = farthest ? ir_.CreateBinaryIntrinsic(intrinsic::umax, farthest, indices) : indices;
      all_near = ir_.CreateAnd(all_near, ir_.CreateICmpSLE(start, last_start));
    }
    return ir_.CreateAnd(all_near, ir_.CreateAndReduce(ir_.CreateICmpULT(farthest, number(farthest, span))));
  }

 private:
  /// Nearly every array is small enough for offsets of 32 bits, which halve the work.
  Value is_small() {
    return ir_.CreateICmpULE(span_ ? span_ : ir_.getInt64(most_elements()), ir_.getInt64(INT32_MAX / size_));
  }

  Value either(Value condition, llvm::function_ref<Value()> then, llvm::function_ref<Value()> otherwise) {
    llvm::BasicBlock* sides[] = {emitter_.new_block("then"), emitter_.new_block("else")};
    llvm::BasicBlock* done = emitter_.new_block("gathered");
    ir_.CreateCondBr(condition, sides[0], sides[1]);
    Value values[2];
    for (const int side : {0, 1}) {
      ir_.SetInsertPoint(sides[side]);
      values[side] = side == 0 ? then() : otherwise();
      sides[side] = ir_.GetInsertBlock();
      ir_.CreateBr(done);
    }
    ir_.SetInsertPoint(done);
    llvm::PHINode* result = ir_.CreatePHI(values[0]->getType(), 2);
    for (const int side : {0, 1}) result->addIncoming(values[side], sides[side]);
    return result;
  }

  [[nodiscard]] int64_t most_elements() const { return span_ ? INT64_MAX / 16 : buffer_.tensor->elements(); }

  [[nodiscard]] bool has_words() const {
    return size_ < 4 && lanes_ >= 8 && (span_ || (buffer_.readable_bytes() >= 4 && last_ * size_ <= INT32_MAX));
  }

  Value anywhere(Value offsets) {
    const bool by_words = emitter_.processor.machine.has_masked_access && has_words();
    return by_words ? resized(gather_words(offsets), size_) : gather(size_, size_, offsets, buffer_.address);
  }

  /// Each channel of a small pixel fetches the word at that pixel, and LLVM then does so only once. Null for others.
  Value channel_of_word(Value offsets) {
    using namespace llvm::PatternMatch;
    const Tensor& tensor = *buffer_.tensor;
    const Wide channels = tensor.rank() > 1 ? as_integer(extent_of(tensor, tensor.rank() - 1)).value_or(1) : 1;
    if (channels < 2 || channels * size_ > 4 || !has_words() || last_ * size_ > INT32_MAX) return nullptr;
    while (llvm::isa<llvm::ZExtInst, llvm::SExtInst>(offsets))
      offsets = llvm::cast<llvm::CastInst>(offsets)->getOperand(0);
    Value pixel = nullptr;
    const llvm::APInt* added = nullptr;
    int64_t channel = 0;
    if (match(offsets, m_Add(m_Value(pixel), m_APInt(added)))) {
      channel = static_cast<int64_t>(floor_mod(added->getSExtValue(), channels));
      if (channel > first_) return nullptr;
      offsets = *added == channel ? pixel : ir_.CreateAdd(pixel, number(pixel, added->getSExtValue() - channel));
    }
    return resized(ir_.CreateLShr(gather_words(resized(offsets, 4), channel), 8 * channel * size_), size_);
  }

  /// Where the hardware has no quick gather, LLVM would compute whole addresses in vectors, and then take those apart.
  Value lane_by_lane(int bytes, int stride, Value offsets, Value base) {
    constexpr int block_bytes = 16;
    const int block_lanes = std::min(lanes_, block_bytes / bytes);
    const Scalar type = integer_type(bytes, false);
    auto [varying, common] = split(ir_, offsets);
    base = ir_.CreateGEP(ir_.getIntNTy(8 * stride), base, common);
    const bool has_sign = varying != offsets && !llvm::isa<llvm::ZExtInst>(varying);
    if (const auto* widened = llvm::dyn_cast<llvm::ZExtInst>(varying)) varying = widened->getOperand(0);
    // A move out of a vector costs the same for 64 bits of offsets as for one.
    llvm::Type* offset_type = varying->getType()->getScalarType();
    const int bits = static_cast<int>(offset_type->getIntegerBitWidth());
    const int together = bits >= 8 && lanes_ * bits >= 128 ? 64 / bits : 1;
    if (together > 1) varying = ir_.CreateBitCast(varying, emitter_.type_of({Scalar::U64, lanes_ / together}));
    std::vector<Value> blocks(lanes_ / block_lanes, llvm::PoisonValue::get(emitter_.type_of({type, block_lanes})));
    for (int lane = 0; lane < lanes_; ++lane) {
      Value offset = ir_.CreateExtractElement(varying, lane / together);
      // Where it knows a pair's low half to be positive, LLVM 19 may take the whole pair for that half.
      if (together > 1)
        offset = ir_.CreateTrunc(ir_.CreateLShr(opaque(ir_, offset), lane % together * bits), offset_type);
      const Value address =
          ir_.CreateGEP(ir_.getIntNTy(8 * stride), base, ir_.CreateIntCast(offset, ir_.getInt64Ty(), has_sign));
      const Value element =
          tag_access(emitter_, buffer_, ir_.CreateAlignedLoad(emitter_.type_of(type), address, llvm::Align(1)));
      Value& block = blocks[lane / block_lanes];
      block = ir_.CreateInsertElement(block, element, lane % block_lanes);
      // LLVM would take out all the offsets of a block before it loads by any, and spill them.
      const bool pauses = block_lanes > 4 ? lane % 2 == 1 : (lane + 1) % block_lanes == 0 && lanes_ > 8;
      if (block_lanes * bytes == block_bytes && pauses && !emitter_.arm()) block = opaque(ir_, block);
    }
    return joined(blocks);
  }

  /// A scalar that is not negative, as an integer of this vector's type or, if it is too large, the greatest.
  Value like(Value integers, Value scalar) {
    llvm::Type* type = integers->getType()->getScalarType();
    const Value most = ir_.getInt64(llvm::maxIntN(type->getIntegerBitWidth()));
    return ir_.CreateTrunc(ir_.CreateBinaryIntrinsic(intrinsic::umin, scalar, most), type);
  }

  /// All of a tensor that has fewer bytes than a word, if it has.
  Value tiny_contents(Value bytes) {
    Value word = ir_.getInt32(0);
    for (int byte = 0; byte < 3; ++byte) {
      const Value place =
          ir_.CreateBinaryIntrinsic(intrinsic::umin, ir_.getInt64(byte), ir_.CreateSub(bytes, ir_.getInt64(1)));
      const Value own =
          tag_access(emitter_, buffer_, ir_.CreateLoad(ir_.getInt8Ty(), ir_.CreatePtrAdd(buffer_.address, place)));
      word = ir_.CreateOr(word, ir_.CreateShl(ir_.CreateZExt(own, ir_.getInt32Ty()), 8 * byte));
    }
    return ir_.CreateVectorSplat(lanes_, word);
  }

  /// Somewhere that a word can be read.
  Value spare_word() {
    return emitter_.module.getOrInsertGlobal("spare.word", ir_.getInt32Ty(), [&] {
      return new llvm::GlobalVariable(emitter_.module, ir_.getInt32Ty(), true, llvm::GlobalValue::PrivateLinkage,
                                      ir_.getInt32(0), "spare.word");
    });
  }

  Value resized(Value integers, int bytes) {
    return ir_.CreateZExtOrTrunc(integers, integers->getType()->getWithNewBitWidth(8 * bytes));
  }

  Value load(int lanes, const Offset& offset, uint64_t mask = ~uint64_t{0}) {
    return emit_load(emitter_, buffer_, {integer_type(size_, false), lanes}, offset, mask);
  }

  /// Loads `bytes` for each lane, from its offset times `stride`.
  Value gather(int bytes, int stride, Value offsets, Value base) {
    if (!emitter_.processor.machine.has_masked_access) return lane_by_lane(bytes, stride, offsets, base);
    const Value addresses = ir_.CreateGEP(ir_.getIntNTy(8 * stride), base, offsets);
    llvm::Type* type = emitter_.type_of({integer_type(bytes, false), lanes_});
    return tag_access(emitter_, buffer_, ir_.CreateMaskedGather(type, addresses, llvm::Align(size_)));
  }

  /// The word at each offset, for the hardware gathers nothing narrower. Near the tensor's end it is loaded from
  /// earlier.
  Value gather_words(Value offsets, int64_t channel = 0) {
    const int64_t last_sure_word = buffer_.readable_bytes() - 4;
    if (span_ ? buffer_.padded : (last_ - channel) * size_ <= last_sure_word)
      return gather(4, size_, offsets, buffer_.address);
    const Value bytes = span_ ? ir_.CreateMul(span_, ir_.getInt64(size_)) : ir_.getInt64(buffer_.readable_bytes());
    const Value is_tiny = ir_.CreateICmpULT(bytes, ir_.getInt64(4));
    const Value last_word = ir_.CreateSelect(is_tiny, ir_.getInt64(0), ir_.CreateSub(bytes, ir_.getInt64(4)));
    const Value wanted = ir_.CreateMul(offsets, number(offsets, size_));
    const Value start =
        ir_.CreateBinaryIntrinsic(intrinsic::umin, wanted, ir_.CreateVectorSplat(lanes_, like(wanted, last_word)));
    Value words =
        gather(4, 1, start, span_ ? ir_.CreateSelect(is_tiny, spare_word(), buffer_.address) : buffer_.address);
    if (span_) words = ir_.CreateSelect(is_tiny, tiny_contents(bytes), words);
    return ir_.CreateLShr(words, ir_.CreateShl(resized(ir_.CreateSub(wanted, start), 4), 3));
  }

  [[nodiscard]] int64_t steps(const Permute& permute) const { return ceil_div(last_ - first_ + 1, permute.entries()); }

  [[nodiscard]] const Permute* best_permute() const {
    for (const Permute& permute : permutes) {
      if (span_ || permute.element_bytes != size_ || !emitter_.processor.has(permute.feature)) continue;
      // A short vector costs as much to permute as a whole one, but less to load.
      const int64_t budget = std::min(permute.most_steps, std::max(lanes_ / 2, 1));
      if (steps(permute) <= budget) return &permute;
    }
    return nullptr;
  }

  Value repeated(const Permute& permute, Value entries) {
    std::vector<int> lanes(permute.lanes);
    for (int lane = 0; lane < permute.lanes; ++lane) lanes[lane] = lane % permute.entries_per_register;
    return emitter_.shuffle(entries, nullptr, lanes);
  }

  Value table_register(const Permute& permute, int64_t first) {
    const int count = permute.entries_per_register;
    const auto fetch = [&] {
      const int64_t readable = std::clamp<int64_t>(buffer_.readable_bytes() / size_ - first, 0, count);
      return repeated(permute, load(count, {nullptr, first, {first, first}}, all_lanes(static_cast<int>(readable))));
    };
    if (!buffer_.unchanged_since) return fetch();
    Value& preloaded = buffer_.preloaded[{first, count}];
    if (!preloaded) {
      const llvm::IRBuilderBase::InsertPointGuard guard(ir_);
      ir_.SetInsertPoint(buffer_.unchanged_since);
      preloaded = fetch();
    }
    return preloaded;
  }

  /// Gives a register of a table, from the entry at which it starts.
  using Table = llvm::function_ref<Value(int64_t)>;

  Value permute_once(const Permute& permute, Table table, int64_t first, Value indices) {
    llvm::SmallVector<Value, 5> operands;
    for (int r = 0; r < permute.registers; ++r) {
      operands.push_back(table(first + r * permute.entries_per_register));
    }
    // The two-register permutes take their indices between the tables.
    operands.insert(permute.registers == 2 ? operands.begin() + 1 : operands.end(), indices);
    if (permute.instruction != intrinsic::x86_avx_vpermilvar_ps_256) {
      return ir_.CreateIntrinsic(indices->getType(), permute.instruction, operands);
    }
    operands[0] = ir_.CreateBitCast(operands[0], emitter_.type_of({Scalar::F32, permute.lanes}));
    return ir_.CreateBitCast(ir_.CreateIntrinsic(permute.instruction, {}, operands), indices->getType());
  }

  /// Each step holds its entries' differences from those of the step before, and gives 0 for the lanes that lie before
  /// it. So their exclusive or is the entry, and nothing has to be picked.
  Value chained(const Permute& permute, Table table, int64_t first, int64_t count, Value indices) {
    Value entry = permute_once(permute, table, first, indices);
    for (int64_t skipped = permute.entries(); skipped < count * permute.entries(); skipped += permute.entries()) {
      const auto changes = [&](int64_t at) { return ir_.CreateXor(table(at), table(at - permute.entries())); };
      const Value own = ir_.CreateSub(indices, number(indices, skipped));
      entry = ir_.CreateXor(entry, permute_once(permute, changes, first + skipped, own));
    }
    return entry;
  }

  /// One register of lanes: every part of the table is tried, and each higher bit of the index picks between two.
  Value look_up_register(const Permute& permute, Table table, int64_t step_count, Value indices,
                         int64_t longest_chain = zeroing_steps) {
    Value low = resized(indices, size_);
    const int64_t chain = permute.zeroes() ? longest_chain : 1;
    if (!permute.wraps) low = ir_.CreateAnd(low, chain * permute.entries() - 1);
    std::vector<Value> candidates;
    for (int64_t step = 0; step < step_count; step += chain) {
      candidates.push_back(chained(permute, table, step * permute.entries(), std::min(chain, step_count - step), low));
    }
    for (size_t apart = 1; apart < candidates.size(); apart *= 2) {
      const uint64_t bit = apart * chain * permute.entries();
      // A blend looks at the sign.
      const int below_sign = static_cast<int>(indices->getType()->getScalarSizeInBits()) - std::bit_width(bit);
      const Value upper = permute.zeroes() && permute.lanes < 64 ? ir_.CreateIsNeg(ir_.CreateShl(indices, below_sign))
                                                                 : ir_.CreateIsNotNull(ir_.CreateAnd(indices, bit));
      for (size_t at = 0; at + apart < candidates.size(); at += 2 * apart) {
        candidates[at] = ir_.CreateSelect(upper, candidates[at + apart], candidates[at]);
      }
    }
    return candidates[0];
  }

  Value look_up(const Permute& permute, Value offsets) {
    Value indices = resized(offsets, std::max(size_, last_ - first_ > 255 ? 2 : 1));
    indices = ir_.CreateSub(indices, number(indices, first_));
    const auto table = [&](int64_t entry) { return table_register(permute, first_ + entry); };
    std::vector<Value> parts;
    for (int lane = 0; lane < lanes_; lane += permute.lanes) {
      parts.push_back(look_up_register(permute, table, steps(permute), emitter_.slice(indices, lane, permute.lanes)));
    }
    return joined(parts);
  }

  Value joined(Values parts) {
    return emitter_.slice(parts.size() == 1 ? parts[0] : llvm::concatenateVectors(ir_, parts), 0, lanes_);
  }

  /// How many permutes cover what one register's lanes usually span, or else three times as many elements as they are.
  [[nodiscard]] int64_t window_steps(const Permute& permute) const {
    // One permute serves any enlargement, and several gain little over loading lane by lane.
    if (has_stored_positions_) return 1;
    const int lanes = std::min(lanes_, permute.lanes);
    const int64_t most = 3 * int64_t{lanes};
    // Elsewhere the roundings of the first lane and of the last may add one.
    const bool rises = std::ssize(usual_) == lanes_ && usual_[0] < usual_[lanes - 1];
    return ceil_div(rises ? std::min(usual_[lanes - 1] - usual_[0] + 2, most) : most, permute.entries());
  }

  [[nodiscard]] const Permute* window_permute() const {
    for (const Permute& permute : permutes) {
      if (permute.element_bytes != size_ || !emitter_.processor.has(permute.feature) || permute.most_steps == 1)
        continue;
      const bool fits = window_steps(permute) * permute.entries() <= most_elements();
      return fits && lanes_ >= 8 && resamples_ ? &permute : nullptr;
    }
    return nullptr;
  }

  /// Null unless the window is known to lie in the tensor.
  Value picked_by_table(Value offsets) {
    const auto suits = [&](const Permute& permute) {
      return permute.zeroes() && permute.lanes == lanes_ && emitter_.processor.has(permute.feature);
    };
    const Permute* permute = std::ranges::find_if(permutes, suits);
    const auto [picks, start] = split(ir_, offsets);
    if (permute == std::end(permutes) || picks == offsets || last_start_ + window_ > most_elements()) return nullptr;
    const auto table = [&, start = start](int64_t entry) {
      return repeated(*permute, load(permute->entries(), {start, entry, {entry, last_start_ + entry}}));
    };
    return look_up_register(*permute, table, window_ / permute->entries(),
                            llvm::cast<llvm::CastInst>(picks)->getOperand(0), 1);
  }

  /// For each register of lanes: the first one's offset, and how far after that each lies.
  std::vector<std::pair<Value, Value>> windows_of(const Permute& permute, Value offsets) {
    const int part_lanes = std::min(lanes_, permute.lanes);
    offsets = resized(offsets, 4);
    const auto [varying, common] = split(ir_, offsets);
    std::vector<std::pair<Value, Value>> windows;
    for (int lane = 0; lane < lanes_; lane += part_lanes) {
      const Value first = ir_.CreateExtractElement(varying, lane);
      const Value start = ir_.CreateAdd(ir_.CreateIntCast(first, ir_.getInt64Ty(), varying != offsets), common);
      const Value own = emitter_.slice(varying, lane, part_lanes);
      windows.emplace_back(start, ir_.CreateSub(own, ir_.CreateVectorSplat(part_lanes, first)));
    }
    return windows;
  }

  Value from_windows(const Permute& permute, Value offsets) {
    const int64_t span = window_steps(permute) * permute.entries();
    std::vector<Value> parts;
    for (const auto& [start, indices] : windows_of(permute, offsets)) {
      const auto table = [&, start = start](int64_t entry) {
        const Range range{entry, most_elements() - span + entry};
        return repeated(permute, load(permute.entries_per_register, {start, entry, range}));
      };
      parts.push_back(
          look_up_register(permute, table, window_steps(permute), emitter_.slice(indices, 0, permute.lanes)));
    }
    return joined(parts);
  }

  Emitter& emitter_;
  llvm::IRBuilder<>& ir_;
  Buffer& buffer_;
  int size_;
  int lanes_;
  bool resamples_;
  bool has_stored_positions_;
  std::vector<int64_t> usual_;
  int64_t window_;   ///< The elements that a table picks from, if one does.
  Wide last_start_;  ///< Of those.
  Value span_;
  int64_t first_;  ///< The elements that the offsets can name.
  int64_t last_;
};

}  // namespace

Value lanes_are_near(Emitter& emitter, Buffer& buffer, const Expr& gather, llvm::function_ref<Value()> offsets,
                     Value span) {
  return Gatherer(emitter, buffer, gather, span).are_near(offsets);
}

Value emit_gather(Emitter& emitter, Buffer& buffer, const Expr& gather, Value offsets, Value span, bool is_near) {
  const Value bits = Gatherer(emitter, buffer, gather, span).run(offsets, is_near);
  if (gather->type.scalar == Scalar::Bool) return emitter.ir.CreateIsNotNull(bits);
  return emitter.ir.CreateBitCast(bits, emitter.type_of(gather->type));
}

}  // namespace kc::cpu
