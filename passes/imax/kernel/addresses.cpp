// The selector's linear forms and accesses.
#include <algorithm>
#include <bit>

#include "passes/imax/kernel/synthesize.h"
#include "passes/imax/kernel/words.h"

namespace kc::imax::kernel {
namespace {

using Cause = Unmappable::Cause;

/// Sums and differences of two such numbers do not wrap in 32 bits.
constexpr Range small_range{-(1 << 30), 1 << 30};

Linear scaled(const Linear& form, int64_t factor) { return add({}, form, factor); }
Linear atom(const Expr& e) { return {{{e, 1}}}; }

bool is_multiple(const Linear& form, int64_t unit) {
  return form.offset % unit == 0 &&
         std::ranges::all_of(form.terms, [&](const auto& term) { return term.second % unit == 0; });
}

/// A byte or halfword of a word, which an access takes as its offset with no ALU.
struct Field {
  Expr word;
  int first_byte = 0;
  int bytes = 4;
};

Field field_of(const Expr& index) {
  Expr e = without_casts(index);
  Wide kept = e->range.lo < 0 ? -1 : UINT32_MAX;
  if (e->op == Op::Cast && is_unsigned(e->type.scalar) && is_integer(e[0]->type.scalar)) {
    kept = full_range(e->type.scalar).hi;
    e = e[0];
  } else if (e->op == Op::And && as_integer(e[1])) {
    kept = *as_integer(e[1]);
    e = e[0];
  }
  const Wide shift = e->op == Op::Shr && e[0]->type == Scalar::U32 ? as_integer(e[1]).value_or(0) : 0;
  if (shift < 0 || shift >= 32) return {index};
  if (shift > 0) e = e[0];
  kept &= UINT32_MAX >> shift;
  const int bytes = kept == 0xff ? 1 : kept == 0xffff ? 2 : 0;
  return bytes == 0 || shift % (8 * bytes) != 0 ? Field{index} : Field{e, static_cast<int>(shift / 8), bytes};
}

Mask mask_of(const Field& field, int half) {
  const Mask first = field.bytes == 1 ? Mask::B0 : field.bytes == 2 ? Mask::H0 : Mask::W0;
  return static_cast<Mask>(static_cast<int>(first) + (4 * half + field.first_byte) / field.bytes);
}

}  // namespace

WordSelector::WordSelector(const Nest& nest, const Regions& regions, Block& block, const Options& options)
    : nest_(nest),
      regions_(regions),
      block_(block),
      lanes_(static_cast<int>(nest.lane.extent)),
      has_operations_of_2025_(options.has_operations_of_2025()),
      assembler_(block, lanes_ > 1),
      invariants_(nest) {
  const std::vector<Axis>& digits = nest.digits;
  inner_ = digits.empty() ? Expr() : digits.back().index;
  outer_ = digits.size() == 2 ? digits[0].index : index_variable("outer", block.outer_count);
  invariants_.exclude(outer_);
  // A digit is the difference of two quotients, which cancels between digits that are contiguous in memory.
  int64_t weight = 1;
  const auto quotient = [&] {
    return weight == block.outer_count ? Linear{} : atom(weight == 1 ? outer_ : outer_ / weight);
  };
  for (int i = std::ssize(digits) - 2; i >= 0; --i) {
    const Linear own = quotient();
    weight *= digits[i].extent;
    digits_[digits[i].index] = add(own, quotient(), -digits[i].extent);
  }
}

/// `k * max(x + h, c)` is `k * h + max(k * x, k * (c - h))`, in which copies and launches share `k * x`.
Linear WordSelector::move_bound_to_host(const Expr& term, int64_t factor) {
  const bool is_bound = (term->op == Op::Min || term->op == Op::Max) && is_invariant(term[1]) && !is_invariant(term);
  if (!is_bound || term->reads_memory || !term[0]->range.within(small_range) || std::abs(factor) > small_range.hi) {
    return {{{term, factor}}};
  }
  const Parts parts = split(linear_form(term[0]));
  const int64_t size = std::abs(factor);
  const Expr flowing = to_expr(scaled(parts.flowing, size));
  if (!flowing->range.within({0, INT32_MAX})) return {{{term, factor}}};
  const Expr bound = simplify((term[1] - to_expr(parts.fixed)) * size);
  const Expr reachable = simplify(clamp(bound, 0, static_cast<int64_t>(flowing->range.hi)));
  const Expr excess = simplify(make(term->op, {bound - reachable, integer(0)}));
  // As a u32 it is an atom that is not taken apart again.
  const Expr kept =
      cast(Scalar::I64, make(term->op, {cast(Scalar::U32, flowing), simplify(cast(Scalar::U32, reachable))}));
  return add(scaled(parts.fixed, factor), add(atom(kept), linear_form(excess)), factor / size);
}

WordSelector::Parts WordSelector::split(const Linear& form) {
  Linear whole{.offset = form.offset};
  for (const auto& term : form.terms) {
    if (!moved_bounds_.contains(term)) moved_bounds_.emplace(term, move_bound_to_host(term.first, term.second));
    whole = add(std::move(whole), moved_bounds_.at(term));
  }
  Parts parts{.fixed = {.offset = whole.offset}};
  for (const auto& term : whole.terms) (is_invariant(term.first) ? parts.fixed : parts.flowing).terms.push_back(term);
  const auto lowest = static_cast<int64_t>(std::min<Wide>(exact_range(parts.flowing).value_or(Range{}).lo, 0));
  parts.flowing.offset = -lowest;
  parts.fixed.offset += lowest;
  return parts;
}

Linear WordSelector::in_lane(const Linear& form, int lane) {
  Linear result{.offset = form.offset};
  for (const auto& [term, factor] : form.terms) {
    const auto [entry, added] = lane_terms_.try_emplace({term, lane}, atom(term));
    if (added && differs_by_lane(term)) {
      entry->second = linear_form(simplify(term, {{nest_.lane.index, integer(lane)}}));
    }
    result = add(std::move(result), entry->second, factor);
  }
  return result;
}

Linear WordSelector::in_counters(const Linear& form) const {
  Linear result{.offset = form.offset};
  for (const auto& [term, factor] : form.terms) {
    const Wide divisor = term->op == Op::Mod ? as_integer(term[1]).value_or(0) : 0;
    if (const auto digit = digits_.find(term); digit != digits_.end()) {
      result = add(result, digit->second, factor);
    } else if (divisor > 0 && !std::has_single_bit(static_cast<uint64_t>(divisor))) {
      result = add(add(result, in_counters(linear_form(term[0])), factor), atom(term[0] / term[1]), -factor * divisor);
    } else {
      result = add(result, atom(term), factor);
    }
  }
  return result;
}

/// One ALU follows both loops: its gated input makes up for the inner loop's steps at the start of the next. Needs: the
/// start is a number if the lanes differ.
Value WordSelector::induction(const Linear& start, int64_t inner, int64_t outer, int64_t lane) {
  const auto halves = [&](int64_t low, int64_t high) {
    return assembler_.word(static_cast<uint32_t>(low) | (lanes_ > 1 ? static_cast<uint64_t>(high) << 32 : 0));
  };
  const int64_t jump = block_.loops() == 2 ? outer - inner * block_.inner_count : 0;
  const Linear before{start.terms, start.offset - inner - jump};
  const Value seed =
      before.terms.empty() ? halves(before.offset, before.offset + lane) : assembler_.host(to_expr(before));
  const Value step = assembler_.number(inner), gate = assembler_.number(jump);
  if (inner == 0 && jump == 0) return seed;
  Instruction counter{
      .operands = {seed, jump == 0 ? step : gate}, .ops = {Op1::Add}, .self_loop = true, .gated = jump != 0};
  if (jump != 0 && inner != 0) std::tie(counter.ops.first, counter.operands[2]) = std::pair(Op1::Add3, step);
  return assembler_.add(counter);
}

/// A shift follows a sum in the same ALU. So `k * data + counter` is one ALU as `(data + counter / k) << log k`, and so
/// is twice that much data. Nothing for any other form.
Value WordSelector::shifted_sum(const Linear& counted) {
  const auto is_data = [](const auto& term) { return term.first->reads_memory; };
  const auto data = std::ranges::find_if(counted.terms, is_data);
  int64_t bits = counted.offset;
  for (const auto& term : counted.terms) {
    if (&term != std::to_address(data) && term.first != inner_ && term.first != outer_) return {};
    bits |= term.second;
  }
  const int64_t unit = bits & -bits;
  if (data == counted.terms.end() || counted.terms.size() == 1 || unit == 1 ||
      (data->second != unit && data->second != 2 * unit)) {
    return {};
  }
  const Value counter = induction({.offset = counted.offset / unit}, counted.coefficient(inner_) / unit,
                                  counted.coefficient(outer_) / unit, 0);
  const Value given = value(data->first);
  const Value total = data->second == unit ? assembler_.alu(Op1::Add, given, counter)
                                           : assembler_.alu(Op1::Add3, given, given, counter);
  return assembler_.shift(Op3::Sll, total, std::countr_zero(static_cast<uint64_t>(unit)));
}

Value WordSelector::flowing_value(const Linear& form) {
  const Linear counted = in_counters(form);
  if (const Value shifted = shifted_sum(counted)) return shifted;
  std::vector<Term> terms, from_data;
  Linear start{.offset = counted.offset};
  for (const auto& [term, factor] : counted.terms) {
    if (term == inner_ || term == outer_ || term == nest_.lane.index) continue;
    if (term->op == Op::Var && is_invariant(term) && counted.coefficient(nest_.lane.index) == 0) {
      start.terms.emplace_back(term, factor);
    } else {
      (term->reads_memory ? from_data : terms).push_back({value(term), factor});
    }
  }
  const int64_t lane = counted.coefficient(nest_.lane.index);
  if (lane != 0 && lanes_ > 2) throw Unmappable{Cause::Lanes};
  terms.push_back({induction(start, counted.coefficient(inner_), counted.coefficient(outer_), lane), 1});
  // Gathers differ in their data, and share the sum of the rest. It is ready first.
  from_data.insert(from_data.begin(), {sum(terms), 1});
  return sum(from_data);
}

Value WordSelector::linear_value(const Linear& form) {
  Parts parts = split(form);
  if (parts.fixed.terms.empty()) parts.flowing.offset += std::exchange(parts.fixed.offset, 0);
  return sum({{flowing_value(parts.flowing), 1}, {assembler_.host(to_expr(parts.fixed)), 1}});
}

/// Against a bound that the host works out, so that copies share the other side. Nothing if that does not fit.
Value WordSelector::compare_indices(const Expr& e) {
  if (e[0]->type != Scalar::I64 || !e[0]->range.within(small_range) || !e[1]->range.within(small_range)) return {};
  const bool reversed = is_invariant(e[0]);
  const Parts parts = split(reversed ? linear_form(e[1] - e[0]) : linear_form(e[0] - e[1]));
  if (!to_expr(parts.flowing)->range.within({0, INT32_MAX})) return {};
  const Expr bound = -to_expr(parts.fixed);
  const Value flowing = flowing_value(parts.flowing);
  if (e->op == Op::Eq || e->op == Op::Ne) {
    return assembler_.alu(e->op == Op::Eq ? Op1::CmpEq : Op1::CmpNe, flowing, assembler_.host(simplify(bound)));
  }
  const Expr first_above = simplify(maximum(bound + ((e->op == Op::Le) != reversed ? 1 : 0), integer(0)));
  return assembler_.alu(reversed ? Op1::CmpGe : Op1::CmpLt, flowing, assembler_.host(first_above));
}

/// The host writes a base that differs between chips once for each. Many accesses share a counter, so it is cheaper to
/// start that in the chip's own place.
void WordSelector::move_chip_to_counter(Parts& parts) const {
  const Launches& launches = nest_.launches;
  const Linear counted = in_counters(parts.flowing);
  const bool counts = counted.coefficient(inner_) != 0 || counted.coefficient(outer_) != 0;
  if (launches.chip.extent == 1 || !counts || counted.coefficient(nest_.lane.index) != 0) return;
  Linear of_chip;
  for (const auto& [term, factor] : parts.fixed.terms) {
    if (term->op == Op::Var && launches.varies(term, launches.chip)) of_chip.terms.emplace_back(term, factor);
  }
  const Linear both = add(parts.flowing, of_chip);
  if (!to_expr(both)->range.within({0, INT32_MAX})) return;
  parts = {both, add(parts.fixed, of_chip, -1)};
}

/// For the low lane; one mask further on is for the high lane.
Instruction WordSelector::access(Access kind, int region, const Linear& bytes) {
  Parts parts = split(bytes);
  move_chip_to_counter(parts);
  Instruction result{
      .kind = is_load(kind) ? Kind::Load : Kind::Store, .access = kind, .region = region, .base = to_expr(parts.fixed)};
  if (parts.flowing.terms.empty()) return result;
  const bool is_lone =
      parts.flowing.terms.size() == 1 && parts.flowing.terms[0].second == 1 && parts.flowing.offset == 0;
  const Field field = is_lone ? field_of(parts.flowing.terms[0].first) : Field{};
  const Value offset = field.bytes < 4 ? value(field.word) : flowing_value(parts.flowing);
  result.operands[offset_operand] = assembler_.plain(offset);
  result.mask = mask_of(field, 0);
  return result;
}

/// The address of the first lane, if the lanes are consecutive.
std::optional<Linear> WordSelector::first_lane_bytes(const Expr& offset, int element) const {
  const Linear form = add(linear_form(offset), atom(nest_.lane.index), -1);
  const auto differs = [&](const auto& term) { return differs_by_lane(term.first); };
  if (std::ranges::any_of(form.terms, differs)) return std::nullopt;
  return scaled(form, element);
}

Value WordSelector::load_word(const Expr& e, const Linear& bytes) {
  Instruction load = access(Access::Ldr, regions_.of_load.at(e), bytes);
  load.unaligned = !is_multiple(bytes, 8);
  // A prefetch into the same partition takes the second port.
  if (load.unaligned && block_.mapdist == 0 && block_.regions[load.region].is_prefetched()) return {};
  return assembler_.add(load);
}

Value WordSelector::load_lanes(const Expr& e) {
  const std::optional<Linear> bytes = first_lane_bytes(e[0], bytes_of(e->type.scalar));
  return bytes && bytes_of(e->type.scalar) * lanes_ == 8 ? load_word(e, *bytes) : Value{};
}

/// Nothing unless the two lanes are the unsigned halves of one aligned 32-bit word.
Value WordSelector::load_halfword_lanes(const Expr& e) {
  const std::optional<Linear> bytes = e->type == Scalar::U16 ? first_lane_bytes(e[0], 2) : std::nullopt;
  if (!bytes || !is_multiple(*bytes, 4)) return {};
  const Value both = assembler_.add(access(Access::Ldwr, regions_.of_load.at(e), *bytes));
  return assembler_.logic(Op2::And, assembler_.join(both, assembler_.shift(Op3::Srl, both, 16)),
                          assembler_.number(0xffff));
}

Value WordSelector::load_bytes(const Expr& e, const Expr& byte) {
  const Linear first = add(linear_form(e[0]), atom(byte), -1);
  const Value word = depends_on(to_expr(first), byte) ? Value{} : load_word(e, first);
  if (!word) throw Unmappable{Cause::Form};
  return word;
}

Value WordSelector::load_for_lane(Access kind, const Expr& e, const Linear& bytes, int lane) {
  Instruction load = access(kind, regions_.of_load.at(e), bytes);
  const int step = load.mask <= Mask::B7 ? 4 : load.mask <= Mask::H3 ? 2 : 1;
  load.mask = static_cast<Mask>(static_cast<int>(load.mask) + lane * step);
  return assembler_.add(load);
}

Value WordSelector::load_element(const Expr& e, const Linear& offset, int half) {
  const Scalar type = e->type.scalar;
  const int size = bytes_of(type);
  const Linear bytes = scaled(offset, size);
  const Value first = load_for_lane(size < 4 ? Access::Ldbr : Access::Ldwr, e, bytes, half);
  if (size != 2) return first;
  const Value second = load_for_lane(Access::Ldbr, e, {bytes.terms, bytes.offset + 1}, half);
  return assembler_.shift(is_signed(type) ? Op3::Sraa : Op3::Srl, assembler_.alu(Op1::Mmrg, second, first, first), 16);
}

Value WordSelector::in_both_lanes(const Expr& e, const std::function<Value(int)>& load_lane) {
  const Value first = load_lane(0);
  if (differs_by_lane(e)) return assembler_.join(first, load_lane(1));
  return lanes_ > 1 ? Assembler::expanded(first, Expand::H1010) : first;
}

/// A halfword that is always the same half of a 32-bit word, which its neighbour shares. Nothing for any other.
Value WordSelector::load_from_word(const Expr& e) {
  Linear even = linear_form(e[0]);
  const bool is_upper = (even.offset & 1) != 0;
  even.offset -= is_upper ? 1 : 0;
  if (bytes_of(e->type.scalar) != 2 || !is_multiple(even, 2)) return {};
  const Value word = in_both_lanes(e, [&](int lane) { return load_for_lane(Access::Ldwr, e, scaled(even, 2), lane); });
  if (is_signed(e->type.scalar))
    return assembler_.shift(Op3::Sraa, assembler_.shift(Op3::Sll, word, is_upper ? 0 : 16), 16);
  return is_upper ? assembler_.shift(Op3::Srl, word, 16) : assembler_.logic(Op2::And, word, assembler_.number(0xffff));
}

/// The elements that one aligned word has for the fields, moved into place within its halves, and by how many fields
/// they moved down. The other fields are 0. Nothing unless every field that is left has its own element.
std::pair<Value, int> WordSelector::shifted_word(const Expr& e, const std::vector<Linear>& offsets) {
  const int count = static_cast<int>(offsets.size()), per_half = count / 2, size = bytes_of(e->type.scalar);
  // A border clamps the outer lanes, so one in the middle tells where the word is.
  Linear word = offsets[per_half];
  const int moved = static_cast<int>(floor_mod(word.offset, count)) - per_half;
  word.offset -= per_half + moved;
  if (size * count != 8 || moved == -per_half || !is_multiple(word, count)) return {};
  for (int field = 0; field < count; ++field) {
    const int source = field % per_half + moved;
    if (source >= 0 && source < per_half && offsets[field] != Linear{word.terms, word.offset + field + moved}) {
      return {};
    }
  }
  const Value loaded = assembler_.add(access(Access::Ldr, regions_.of_load.at(e), scaled(word, size)));
  return {assembler_.shift(moved < 0 ? Op3::Sll : Op3::Srl, loaded, 8 * size * std::abs(moved)), moved};
}

Value WordSelector::gather_lanes(const Expr& e, const std::vector<int>& lanes) {
  const int per_half = static_cast<int>(lanes.size()) / 2, field_bits = 32 / per_half;
  if (e[0]->reads_memory || bits_of(e->type.scalar) > field_bits) return {};
  const Linear form = linear_form(e[0]);
  std::vector<Linear> offsets;
  offsets.reserve(lanes.size());
  for (const int lane : lanes) offsets.push_back(in_lane(form, lane));
  const auto [word, moved] = shifted_word(e, offsets);
  std::vector<Term> terms;
  if (word) terms.push_back({word, 1});
  for (int field = 0; field < per_half; ++field) {
    if (word && field + moved >= 0 && field + moved < per_half) continue;
    const Value both =
        assembler_.join(load_element(e, offsets[field], 0), load_element(e, offsets[field + per_half], 0));
    terms.push_back({both, int64_t{1} << field * field_bits});
  }
  return sum(terms);
}

/// Neighbours that are both needed, as the parts of a complex number are, come as one word. Nothing for any other.
Value WordSelector::load_neighbours(const Expr& e) {
  Linear even = linear_form(e[0]);
  const int64_t half = even.offset & 1;
  even.offset -= half;
  if (bytes_of(e->type.scalar) != 4 || !is_multiple(even, 2)) return {};
  const auto partner = regions_.of_load.find(kc::load(e->tensor, e->type, simplify(e[0] + (1 - 2 * half))));
  if (partner == regions_.of_load.end() || partner->second != regions_.of_load.at(e)) return {};
  const Value both = assembler_.add(access(Access::Ldr, partner->second, scaled(even, 4)));
  return {both.instruction, -1, half == 1 ? Expand::H3232 : lanes_ > 1 ? Expand::H1010 : Expand::H3210};
}

Value WordSelector::load(const Expr& e) {
  const Scalar type = e->type.scalar;
  Value result = differs_by_lane(e) ? Value{} : load_neighbours(e);
  if (!result && lanes_ == 2) result = bytes_of(type) == 2 ? load_halfword_lanes(e) : load_lanes(e);
  if (!result) result = load_from_word(e);
  if (!result) result = in_both_lanes(e, [&](int lane) { return load_element(e, linear_form(e[0]), lane); });
  if (type == Scalar::Bool) return assembler_.alu(Op1::CmpNe, result, assembler_.number(0));
  return type == Scalar::I8 ? assembler_.shift(Op3::Sraa, assembler_.shift(Op3::Sll, result, 24), 24) : result;
}

/// `expand` brings what belongs to the access into the low half, or into both.
void WordSelector::add_store(Instruction write, int index, Value data, Expand expand) {
  write.operands[data_operand] = data;
  write.copy = nest_.copy_of(index);
  if (block_.regions[write.region].is_scratch) {
    write.by_base = true;
    // In one lane, the upper half of a counter is 0.
    const Value offset = write.operands[offset_operand];
    if (!offset.flows() || !block_.instructions[offset.instruction].self_loop || write.mask != Mask::W0 || lanes_ > 1) {
      throw Unmappable{Cause::Form};
    }
  }
  int operand = condition_operands;
  for (const Expr& condition : nest_.body.stores[index].conditions) {
    if (lanes_ > 2) throw Unmappable{Cause::Lanes};
    write.operands[operand++] = assembler_.plain(Assembler::expanded(value(condition), expand));
  }
  std::ignore = assembler_.add(write);
}

void WordSelector::store_lanes(int index, Value data) {
  const Store& store = nest_.body.stores[index];
  const std::optional<Linear> bytes = first_lane_bytes(store.offset, store.bytes());
  if (!bytes || (lanes_ > 2 && !is_multiple(*bytes, 8))) throw Unmappable{Cause::Lanes};
  if (nest_.parts_of(store) == 1) return add_store(access(Access::Str, regions_.of_store[index], *bytes), index, data);
  Instruction write = access(Access::Stwr, regions_.of_store[index], *bytes);
  add_store(write, index, data);
  write.base = simplify(write.base + 4);
  add_store(write, index, Assembler::expanded(data, Expand::H3232), Expand::H3232);
}

/// Two halfwords go as one aligned 32-bit word, and two bytes singly.
void WordSelector::store_narrow_lanes(int index, Value data) {
  const Store& store = nest_.body.stores[index];
  const std::optional<Linear> bytes = first_lane_bytes(store.offset, store.bytes());
  const bool is_word = store.bytes() == 2;
  if (!bytes || (is_word && (!is_multiple(*bytes, 4) || !store.conditions.empty()))) throw Unmappable{Cause::Lanes};
  Instruction write = access(is_word ? Access::Stwr : Access::Stbr, regions_.of_store[index], *bytes);
  const Value second = Assembler::expanded(data, Expand::H3232);
  if (is_word) {
    const Value first = assembler_.logic(Op2::And, data, assembler_.word(0xffff));
    return add_store(write, index, assembler_.logic(Op2::Or, first, assembler_.shift(Op3::Sll, second, 16)));
  }
  add_store(write, index, data);
  write.base = simplify(write.base + 1);
  add_store(write, index, second, Expand::H3232);
}

void WordSelector::store_pair(int index, Value data) {
  const Store& store = nest_.body.stores[index];
  const Linear bytes = scaled(linear_form(store.offset), bytes_of(store.tensor->element));
  add_store(access(Access::Str, regions_.of_store[index], bytes), index, data, Expand::H1010);
}

void WordSelector::store(int index) {
  const Store& store = nest_.body.stores[index];
  Value data = value(store.value);
  if (lanes_ > 1) return store.bytes() < 4 ? store_narrow_lanes(index, data) : store_lanes(index, data);
  if (store.next) return store_pair(index, assembler_.join(data, value(store.next)));
  if (store.bytes() == 8) {
    data =
        assembler_.join(data, store.value->range.lo < 0 ? assembler_.shift(Op3::Sraa, data, 31) : assembler_.number(0));
  }
  const Access kind = store.bytes() == 8 ? Access::Str : store.bytes() == 4 ? Access::Stwr : Access::Stbr;
  Instruction write =
      access(kind, regions_.of_store[index], scaled(linear_form(store.offset), bytes_of(store.tensor->element)));
  if (store.accumulates) {
    const Op1 sum = is_float(store.tensor->element) ? Op1::Fad : Op1::Add;
    data = assembler_.add({.operands = {Value{}, data}, .folded = true, .ops = {sum}, .region = write.region});
    // The store takes the offset as its base, and so whole.
    write.operands[offset_operand] =
        assembler_.logic(Op2::And, write.operands[offset_operand], assembler_.word(UINT32_MAX));
    write.folded = write.by_base = true;
  }
  // Each half of a word has a condition of its own.
  add_store(write, index, data, kind == Access::Str ? Expand::H1010 : Expand::H3210);
  if (store.bytes() != 2) return;
  write.base = simplify(write.base + 1);
  add_store(write, index, assembler_.shift(Op3::Srl, data, 8));
}

}  // namespace kc::imax::kernel
