#include "passes/vector/lookups.h"

#include <numeric>

#include "ir/bounds.h"
#include "ir/traverse.h"
#include "passes/vector/shuffles.h"

namespace kc::simd {
namespace {

/// The bytes that it finds, as words. Empty for any other expression.
Expr looked_up_in_words(const Expr& lookup, int vector_bytes) {
  constexpr int fields = 4;
  constexpr Wide byte = UINT8_MAX;
  if (lookup->op != Op::Gather || lookup->type != Type(Scalar::U8, vector_bytes)) return {};
  const Expr& offsets = lookup[0];
  const Range range = offsets->range;
  if (bytes_of(offsets->type.scalar) != fields || range.hi - range.lo > byte || has_dynamic_layout(*lookup->tensor)) {
    return {};
  }
  const Type words(Scalar::U32, vector_bytes / fields);
  const Expr from_first = cast(Scalar::U32, offsets - constant(offsets->type, range.lo));
  Expr packed = constant(words, 0);
  for (int field = 0; field < fields; ++field) {
    std::vector<int64_t> lanes(words.lanes);
    std::iota(lanes.begin(), lanes.end(), field * words.lanes);
    const Expr part = shuffle(from_first, from_first, std::move(lanes));
    packed = make(Op::Or, {packed, make(Op::Shl, {part, constant(words, 8 * field)})});
  }
  const Expr places = cast(offsets->type.scalar, bitcast(lookup->type, packed)) + constant(offsets->type, range.lo);
  const Expr kept = places->range.hi > range.hi ? minimum(places, constant(offsets->type, range.hi)) : places;
  const Expr found = bitcast(words, gather(lookup->tensor, kept));
  std::vector<Expr> parts(fields);
  for (int field = 0; field < fields; ++field) {
    parts[field] = make(Op::And, {make(Op::Shr, {found, constant(words, 8 * field)}), constant(words, byte)});
  }
  return joined(parts);
}

/// The same where this widens such a lookup, even after a shift in 16 bits.
Expr as_lookup_in_words(const Expr& widened, int vector_bytes) {
  if (!is_integer(widened->type.scalar) || bytes_of(widened->type.scalar) != 4) return {};
  const Expr& narrow = widened[0];
  const bool shifts = narrow->op == Op::Shl && narrow[0]->op == Op::Cast && as_integer(narrow[1]).value_or(9) <= 8 &&
                      narrow->range.lo >= 0 && bytes_of(narrow->type.scalar) == 2;
  Expr words = looked_up_in_words(shifts ? narrow[0][0] : narrow, vector_bytes);
  if (words && shifts) words = make(Op::Shl, {words, constant(words->type, *as_integer(narrow[1]))});
  return words && words->range.within(widened->range) ? cast(widened->type.scalar, words) : Expr();
}

}  // namespace

std::vector<Expr> with_lookups_in_words(const std::vector<Expr>& roots, const Machine& machine) {
  return rewrite(roots, [&](const Expr& old, const std::vector<Expr>& args) {
    return old->op == Op::Cast ? as_lookup_in_words(with_args(old, args), machine.vector_bytes) : Expr();
  });
}

}  // namespace kc::simd
