#include "passes/vector/products_in_pairs.h"

#include <algorithm>

#include "ir/simplify.h"
#include "passes/vector/blocks.h"
#include "passes/vector/places.h"

namespace kc::simd {
namespace {

constexpr size_t most_terms = 64;

bool is_uniform(const Expr& e) { return e->op == Op::Broadcast || as_integer(e); }

class Terms {
 public:
  Terms(const Expr& sum, const Uses& uses) : uses_(uses), type_(integer_type(bytes_of(sum->type.scalar), true)) {}

  /// Each opened operation has an operand that adds a term, or is one of a few in a row, so this does not go deep.
  void add(const Expr& e, const Expr& weight, size_t depth) {
    const bool opens = depth == 0 || (uses_.at(e) == 1 && depth < most_terms && terms_.size() < most_terms);
    if (opens && (e->op == Op::Add || e->op == Op::Sub)) {
      add(e[0], weight, depth + 1);
      add(e[1], e->op == Op::Add ? weight : simplify(-weight), depth + 1);
    } else if (!opens || !add_product(e, weight, depth)) {
      terms_.push_back({e, weight, is_narrow(e, weight)});
    }
  }

  std::vector<WeightedTerm> take() { return std::move(terms_); }

 private:
  [[nodiscard]] bool is_narrow(const Expr& value, const Expr& weight) const {
    if (!widens_integers(value)) return false;
    if (type_ == Scalar::I32) {
      const Range halves = full_range(Scalar::I16);
      return value[0]->range.within(halves) && value[0]->type.scalar != Scalar::I8 && weight->range.within(halves);
    }
    return value[0]->range.lo >= 0 && as_integer(weight) && weight->range.within(full_range(Scalar::I8));
  }

  /// A factor goes inside only if that leaves every term narrow.
  bool add_product(const Expr& e, const Expr& weight, size_t depth) {
    const bool shifts = e->op == Op::Shl && as_integer(e[1]) && e[1]->range.within({0, bits_of(type_) - 2});
    if (!shifts && (e->op != Op::Mul || std::ranges::none_of(e->args, is_uniform))) return false;
    const size_t side = is_uniform(e[1]) ? 1 : 0;
    const Expr factor = shifts                         ? constant(type_, Wide{1} << e[1]->range.lo)
                        : e[side]->op == Op::Broadcast ? cast(type_, e[side][0])
                                                       : constant(type_, e[side]->range.lo);
    const size_t before = terms_.size();
    add(e[1 - side], simplify(factor * weight), depth + 1);
    if (std::all_of(terms_.begin() + static_cast<ptrdiff_t>(before), terms_.end(),
                    std::mem_fn(&WeightedTerm::is_narrow)))
      return true;
    terms_.resize(before);
    return false;
  }

  const Uses& uses_;
  Scalar type_;
  std::vector<WeightedTerm> terms_;
};

/// The even bytes of a register times `low`, plus the odd ones times `high`. The code generator knows this form.
Expr byte_products(const Expr& bytes, const Expr& low, const Expr& high) {
  const Expr pairs = bitcast({Scalar::U16, low->type.lanes}, bytes);
  const Expr even = cast(Scalar::I16, make(Op::And, {pairs, constant(pairs->type, UINT8_MAX)})) * low;
  return even + cast(Scalar::I16, make(Op::Shr, {pairs, constant(pairs->type, 8)})) * high;
}

}  // namespace

bool widens_integers(const Expr& e) {
  return e->op == Op::Cast && is_integer(e->type.scalar) && is_integer(e[0]->type.scalar) &&
         bytes_of(e[0]->type.scalar) < bytes_of(e->type.scalar);
}

bool is_wide_sum(const Expr& e) {
  const int bytes = bytes_of(e->type.scalar);
  return (e->op == Op::Add || e->op == Op::Sub) && is_integer(e->type.scalar) && (bytes == 2 || bytes == 4);
}

std::vector<WeightedTerm> terms_of(const Expr& sum, const Uses& uses) {
  Terms terms(sum, uses);
  terms.add(sum, constant(integer_type(bytes_of(sum->type.scalar), true), 1), 0);
  return terms.take();
}

bool can_pair(const WeightedTerm& low, const WeightedTerm& high) {
  if (!low.is_narrow || !high.is_narrow) return false;
  if (low.weight->type == Scalar::I32) return true;
  const Wide a = low.weight->range.lo * UINT8_MAX, b = high.weight->range.lo * UINT8_MAX;
  return Range{a + b, a + b}.within(full_range(Scalar::I16));
}

Expr pair_product(const Expr& fields, const WeightedTerm& low, const WeightedTerm& high) {
  const Type type(low.weight->type.scalar,
                  fields->type.lanes * bytes_of(fields->type.scalar) / bytes_of(low.weight->type.scalar));
  if (type.scalar == Scalar::I32) {
    const Expr weights = simplify(make(Op::Or, {make(Op::And, {low.weight, constant(type.scalar, UINT16_MAX)}),
                                                make(Op::Shl, {high.weight, constant(type.scalar, 16)})}));
    return make(Op::DotPairs, {bitcast(type, fields), broadcast(weights, type.lanes)});
  }
  return byte_products(fields, broadcast(low.weight, type.lanes), broadcast(high.weight, type.lanes));
}

std::vector<Expr> prefix_sums_of_bytes(const Expr& terms, const Machine& machine) {
  constexpr int word_bytes = 4;
  const int lanes = machine.vector_bytes / word_bytes;
  const std::optional<Places> places = widens_integers(terms) ? places_of(terms[0]) : std::nullopt;
  if (!shuffles_within_blocks(machine) || !machine.special.dot_pairs || !places || !places->is_contiguous() ||
      terms[0]->type.scalar != Scalar::U8 || terms->type.lanes % lanes != 0) {
    return {};
  }
  const Type words(Scalar::I32, lanes);
  const auto triangle = [&](int first) {
    std::vector<Bits> weights(2 * static_cast<size_t>(lanes));
    for (int half = 0; half < 2 * lanes; ++half) weights[half] = first + half % 2 * 2 <= half / 2 ? 1 : 0;
    return constant_lanes(Scalar::I16, weights);
  };
  std::vector<Expr> parts;
  for (int first = 0; first < terms->type.lanes; first += lanes) {
    Expr halves;
    for (int byte = 0; byte < lanes; byte += word_bytes) {
      const Expr offset = simplify(places->origin[0] + places->of_lanes[first + byte]);
      const Expr word = broadcast(load(places->origin->tensor, Scalar::U32, offset), lanes);
      const Expr own = byte_products(word, triangle(byte), triangle(byte + 1));
      halves = halves ? halves + own : own;
    }
    parts.push_back(make(Op::DotPairs, {bitcast(words, halves), constant(words, (1 << 16) + 1)}));
  }
  return parts;
}

}  // namespace kc::simd
