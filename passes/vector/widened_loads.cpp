#include "passes/vector/widened_loads.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <span>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/traverse.h"
#include "passes/terms/scope.h"
#include "passes/vector/shuffles.h"

namespace kc::simd {
namespace {

/// Where the lanes of a shuffle of loads come from, in elements after the start of one of those.
struct Places {
  Expr load;
  std::vector<int64_t> of_lanes;
  int64_t first = INT64_MAX;  ///< The loads lie between these.
  int64_t end = INT64_MIN;
};

std::optional<Places> places_of(const Expr& shuffled) {
  Places places;
  std::unordered_map<Expr, int64_t> starts;
  for (const Expr& e : postorder({shuffled}, [](const Expr& part) { return part->op == Op::Shuffle; })) {
    if (e->op == Op::Shuffle) continue;
    if (e->op != Op::Load || e->args.size() > 1 || e->type.scalar != e->tensor->element || e->tensor->values) {
      return std::nullopt;
    }
    const auto mask = static_cast<uint64_t>(e->data[0]);
    const int count = std::countr_one(mask);
    if (mask != all_lanes(count)) return std::nullopt;
    if (!places.load) places.load = e;
    const std::optional<Wide> start = as_integer(simplify(e[0] - places.load[0]));
    if (!start || e->tensor != places.load->tensor) return std::nullopt;
    starts[e] = static_cast<int64_t>(*start);
    places.first = std::min(places.first, starts[e]);
    places.end = std::max(places.end, starts[e] + count);
  }
  for (int64_t wanted = 0; wanted < shuffled->type.lanes; ++wanted) {
    Expr from = shuffled;
    int64_t lane = wanted;
    while (from->op == Op::Shuffle) {
      const int64_t source = from->data[lane];
      if (source < 0) return std::nullopt;
      lane = source % from[0]->type.lanes;
      from = Expr(from[source / from[0]->type.lanes]);
    }
    if ((static_cast<uint64_t>(from->data[0]) >> lane & 1) == 0) return std::nullopt;
    places.of_lanes.push_back(starts.at(from) + lane);
  }
  return places;
}

/// The vectors end to end. Needs: a power of two of them.
Expr joined(std::span<const Expr> parts) {
  if (parts.size() == 1) return parts[0];
  const Expr low = joined(parts.first(parts.size() / 2));
  std::vector<int64_t> lanes(2 * static_cast<size_t>(low->type.lanes));
  std::iota(lanes.begin(), lanes.end(), 0);
  return shuffle(low, joined(parts.last(parts.size() / 2)), std::move(lanes));
}

Expr as_widened_loads(const Expr& widened, int vector_bytes) {
  const Scalar narrow = widened[0]->type.scalar;
  const Scalar wide = widened->type.scalar;
  const int register_lanes = vector_bytes / bytes_of(wide);
  if (!is_unsigned(narrow) || !is_integer(wide) || bytes_of(wide) <= bytes_of(narrow) ||
      widened->type.lanes % register_lanes != 0) {
    return {};
  }
  const std::optional<Places> places = places_of(widened[0]);
  if (!places) return {};
  const int block_lanes = block_bytes / bytes_of(wide);
  const int window = block_bytes / bytes_of(narrow);
  const int64_t lowest = places->first;
  const int64_t last_start = places->end - window;
  const int64_t pitch = std::abs(places->of_lanes[block_lanes] - places->of_lanes[0]);
  if (pitch <= block_lanes || last_start < lowest) return {};

  std::vector<Expr> registers;
  std::vector<Expr> blocks;
  std::vector<int64_t> picks;
  for (int first = 0; first < widened->type.lanes; first += block_lanes) {
    const auto own = std::span(places->of_lanes).subspan(first, block_lanes);
    const auto [least, most] = std::ranges::minmax(own);
    // All the channels of these pixels find the same start, and so share the load.
    const int64_t start = std::min(least - (least - lowest) % pitch, last_start);
    if (most >= start + window) return {};
    for (const int64_t place : own) {
      picks.insert(picks.end(), window / block_lanes, std::ssize(blocks) * window + place - start);
    }
    blocks.push_back(load(places->load->tensor, Type(narrow, window), simplify(places->load[0] + start)));
    if (std::ssize(blocks) * block_bytes < vector_bytes) continue;
    const Expr packed = joined(std::exchange(blocks, {}));
    const Expr words = bitcast(Type(wide, register_lanes), shuffle(packed, packed, std::exchange(picks, {})));
    registers.push_back(make(Op::And, {words, constant(words->type, full_range(narrow).hi)}));
  }
  const Expr result = joined(registers);
  return result->range.within(widened->range) ? result : Expr();
}

/// A lookup of bytes from words and into words. Its lanes may be in any order meanwhile, so four vectors of words take
/// a byte each of one vector, and nothing has to cross a block.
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

/// Two such channels times constants, as one product of pairs. The shuffle that deals them then pairs them too.
Expr as_pair_of_channels(const Expr& sum) {
  const auto is_weighted = [](const Expr& e) {
    return e->op == Op::Mul && e[0]->op == Op::Shuffle && e[0]->range.within({0, UINT8_MAX}) && as_integer(e[1]) &&
           e[1]->range.within(full_range(Scalar::I16));
  };
  if (!is_integer(sum->type.scalar) || bytes_of(sum->type.scalar) != 4 || !std::ranges::all_of(sum->args, is_weighted))
    return {};
  constexpr int half = 16;
  const Expr channels = make(Op::Or, {sum[0][0], make(Op::Shl, {sum[1][0], constant(sum->type, half)})});
  const Wide weights = (*as_integer(sum[0][1]) & UINT16_MAX) + *as_integer(sum[1][1]) * (1 << half);
  const Expr dot = make(Op::DotPairs, {cast(Scalar::I32, channels), constant({Scalar::I32, sum->type.lanes}, weights)});
  return terms::in_place_of(sum, cast(sum->type.scalar, dot));
}

}  // namespace

std::vector<Expr> with_widened_loads(const std::vector<Expr>& roots, const Machine& machine) {
  return rewrite(roots, [&](const Expr& old, const std::vector<Expr>& args) {
    if (old->op == Op::Add && machine.special.dot_pairs) return as_pair_of_channels(with_args(old, args));
    if (old->op != Op::Cast) return Expr();
    return (args[0]->op == Op::Shuffle ? as_widened_loads : as_lookup_in_words)(with_args(old, args),
                                                                                machine.vector_bytes);
  });
}

}  // namespace kc::simd
