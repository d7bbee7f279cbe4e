#include "passes/vector/registers.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "ir/origins.h"
#include "ir/traverse.h"
#include "passes/vector/lane_order.h"
#include "passes/vector/places.h"
#include "passes/vector/products_in_pairs.h"
#include "passes/vector/shuffles.h"

namespace kc::simd {
namespace {

using Parts = std::vector<Expr>;

constexpr int widest_bytes = 4;

bool is_condition(const Expr& e) { return e->type.scalar == Scalar::Bool; }
bool is_flexible(const Expr& e) { return e->op == Op::Const || e->op == Op::Broadcast; }

bool resizes(const Expr& e) {
  return e->op == Op::Cast && !is_condition(e) && !is_condition(e[0]) &&
         bytes_of(e->type.scalar) != bytes_of(e[0]->type.scalar);
}

/// For a value that is known to lie in the range, though its own may not say so.
Expr limited_to(Range range, Expr value) {
  if (!is_integer(value->type.scalar)) return value;
  if (value->range.lo < range.lo) value = maximum(value, constant(value->type, range.lo));
  return value->range.hi > range.hi ? minimum(value, constant(value->type, range.hi)) : value;
}

/// The operands of a rounded mean, or of the high half of a product, each of which is one instruction on narrow lanes.
std::vector<Expr> operands_of_idiom(const Expr& e) {
  if (!resizes(e) || !is_integer(e[0]->type.scalar) || bytes_of(e->type.scalar) > 2) return {};
  const Expr& shifted = e[0];
  const Wide by = shifted->op == Op::Shr || shifted->op == Op::Div ? as_integer(shifted[1]).value_or(0) : 0;
  if (by == 0) return {};
  const Expr& inner = shifted[0];
  const bool halves = by == (shifted->op == Op::Shr ? 1 : 2) && inner->op == Op::Add && as_integer(inner[1]) == 1 &&
                      inner[0]->op == Op::Add;
  if (!halves && (shifted->op != Op::Shr || by != 16 || inner->op != Op::Mul)) return {};
  std::vector<Expr> operands;
  for (const Expr& arg : (halves ? inner[0] : inner)->args) {
    if (widens_integers(arg) && bytes_of(arg[0]->type.scalar) == bytes_of(e->type.scalar)) {
      operands.push_back(arg[0]);
    } else if (!is_flexible(arg)) {
      return {};
    }
  }
  return operands;
}

/// Each vector of a statement is either cut into parts, or stays whole. A condition's parts are masks of integers.
class Cutter {
 public:
  Cutter(const Stmt& stmt, int lanes, const Machine& machine)
      : machine_(machine),
        body_(postorder(expressions(stmt))),
        reloader_(body_),
        layout_{LaneOrder::Plain, lanes, machine.vector_bytes} {
    const auto& assign = std::get<Assign>(stmt);
    std::vector<Expr> offsets_and_guards;
    for (const Store& store : assign.stores) {
      if (store.guard) offsets_and_guards.push_back(store.guard);
    }
    for (const Expr& e : body_) {
      for (const Expr& arg : e->args) ++uses_[arg];
      if (e->op == Op::Gather || (e->op == Op::Load && e->args.size() > 1))
        offsets_and_guards.push_back(e->args.back());
    }
    for (const Expr& root : expressions(stmt)) ++uses_[root];
    const auto stays = [&](const Expr& e) {
      return is_condition(e) || (layout_.registers(bytes_of(e->type.scalar)) > 1 && !widens_integers(e));
    };
    for (const Expr& e : postorder(offsets_and_guards, stays)) {
      if (stays(e)) addressing_.insert(e);
    }
    for (const Expr& e : body_) {
      if (const int bytes = bytes_when_cut(e); bytes > 0) cut_bytes_[e] = bytes;
      if (!widens_integers(e) || !cut_bytes_.contains(e)) continue;
      if (std::optional<Places> places = places_of(e[0])) places_.emplace(e[0], std::move(*places));
    }
    layout_.order = best_order(expressions(stmt));
  }

  void run(Assign& assign) {
    std::unordered_set<Expr> inner_sums;
    for (const Expr& e : body_) {
      for (const Expr& arg : e->args) {
        if (is_wide_sum(e) && uses_.at(arg) == 1) inner_sums.insert(arg);
      }
    }
    for (const Expr& e : body_) {
      if (!cut_bytes_.contains(e)) {
        pass_on_origin(e, wholes_[e] = kept(e));
        continue;
      }
      Parts parts = is_wide_sum(e) && !inner_sums.contains(e) ? sum_in_pairs(e) : Parts();
      for (const Expr& part : parts_[e] = parts.empty() ? cut(e) : std::move(parts)) pass_on_origin(e, part);
    }
    for (Set& set : assign.sets) {
      const bool is_bounded = set.variable->range != full_range(set.variable->type.scalar);
      set.value = is_bounded ? within_range(set.value) : whole(set.value);
    }
    for (Store& store : assign.stores) {
      store.offset = whole(store.offset);
      store.value = whole(store.value);
      if (store.guard) store.guard = whole(store.guard);
    }
  }

 private:
  [[nodiscard]] int bytes_in(const Expr& e) const {
    const auto found = cut_bytes_.find(e);
    if (found != cut_bytes_.end()) return found->second;
    if (!is_condition(e)) return bytes_of(e->type.scalar);
    return std::max(layout_.register_bytes / layout_.lanes, 1);
  }

  /// The size of the elements of its parts, or 0 if it stays whole.
  [[nodiscard]] int bytes_when_cut(const Expr& e) const {
    const auto suits = [&](const Expr& one) {
      return one->type.lanes == layout_.lanes && bytes_of(one->type.scalar) <= widest_bytes;
    };
    if (!is_lanewise(e->op) || !suits(e) || !std::ranges::all_of(e->args, suits) || addressing_.contains(e) ||
        (e->op == Op::Cast && is_condition(e)) || !operands_of_idiom(e).empty()) {
      return 0;
    }
    int bytes = bytes_of(e->type.scalar);
    if (is_condition(e)) {
      const bool is_logic = e->op >= Op::And && e->op <= Op::Not;
      if (!is_logic && (!is_comparison(e->op) || is_condition(e[0]))) return 0;
      bytes = std::min(bytes_in(e[0]), bytes_in(e->args.back()));
    }
    const bool converts = resizes(e) || ((e->op == Op::Cast || e->op == Op::Select) && cut_bytes_.contains(e[0]));
    return layout_.registers(bytes) > (converts || is_condition(e) ? 0 : 1) ? bytes : 0;
  }

  /// Weighs the shuffles that an order saves at conversions against those that it adds at wide loads and stores.
  [[nodiscard]] LaneOrder best_order(const std::vector<Expr>& roots) const {
    std::unordered_set<Expr> edges;
    for (const Expr& root : roots) {
      if (cut_bytes_.contains(root)) edges.insert(root);
    }
    int saved = 0;
    int taps = 0;
    bool may_stripe = true;
    for (const Expr& e : body_) {
      const bool is_cut = cut_bytes_.contains(e);
      for (const Expr& arg : e->args) {
        if (is_cut ? !cut_bytes_.contains(arg) && !is_flexible(arg) : cut_bytes_.contains(arg)) edges.insert(arg);
        if (is_cut && !is_flexible(arg) && !is_condition(arg) && layout_.registers(bytes_in(arg)) == 0)
          return LaneOrder::Plain;
      }
      if (!is_cut) continue;
      const int registers = layout_.registers(bytes_in(e));
      const auto places = widens_integers(e) ? places_.find(e[0]) : places_.end();
      if (places != places_.end()) {
        may_stripe = may_stripe && places->second.is_contiguous() && layout_.registers(bytes_in(e[0])) == 1;
        taps += has_next_tap(places->second) ? registers : 0;
      } else if (!is_flexible(e[0]) && bytes_in(e[0]) != bytes_in(e) && !is_comparison(e->op)) {
        saved += std::max(registers, layout_.registers(bytes_in(e[0]))) / 2;
      }
      if (e->op == Op::Mul && std::ranges::any_of(e->args, widens_integers)) saved += registers / 2;
    }
    int added = 0;
    for (const Expr& e : edges) {
      const int registers = layout_.registers(bytes_in(e));
      added += registers > 1 ? registers : 0;
    }
    constexpr int shuffles_to_stripe = 3;
    if (may_stripe && taps > shuffles_to_stripe * added) return LaneOrder::Striped;
    return saved > added ? LaneOrder::ByBlocks : LaneOrder::Plain;
  }

  [[nodiscard]] bool has_next_tap(const Places& tap) const {
    return std::ranges::any_of(places_, [&](const auto& other) {
      const int64_t distance = other.second.of_lanes[0] - tap.of_lanes[0];
      return other.second.origin == tap.origin && (distance == 1 || distance == 2);
    });
  }

  [[nodiscard]] Expr whole(const Expr& e) const {
    const auto found = parts_.find(e);
    if (found == parts_.end()) return wholes_.at(e);
    const Expr all = joined(found->second);
    const Expr in_order = shuffled(all, all, layout_.positions(bytes_in(e)));
    return is_condition(e) ? less(in_order, constant(in_order->type, 0)) : in_order;
  }

  /// For an operation that has more to do for a wider range.
  [[nodiscard]] Expr within_range(const Expr& e) const { return limited_to(e->range, whole(e)); }

  [[nodiscard]] Expr kept(const Expr& e) const {
    if (const std::vector<Expr> operands = operands_of_idiom(e); !operands.empty()) {
      const auto is_inside = [&](const Expr& part) {
        return !is_flexible(part) && std::ranges::count(operands, part) == 0;
      };
      ExprMap rebuilt;
      for (const Expr& part : postorder({e}, is_inside)) {
        std::vector<Expr> args;
        for (size_t i = 0; is_inside(part) && i < part->args.size(); ++i) args.push_back(rebuilt.at(part[i]));
        rebuilt[part] = is_inside(part) ? with_args(part, std::move(args)) : whole(part);
      }
      return rebuilt.at(e);
    }
    std::vector<Expr> args;
    args.reserve(e->args.size());
    for (const Expr& arg : e->args) args.push_back(e->tensor && arg->type.lanes > 1 ? within_range(arg) : whole(arg));
    return with_args(e, std::move(args));
  }

  static Expr mask_of(const Expr& condition, int bytes) {
    const Type type(integer_type(bytes, true), condition->type.lanes);
    return select(condition, constant(type, -1), constant(type, 0));
  }

  static Expr condition_of(const Expr& mask) {
    const bool is_plain = mask->op == Op::Select && as_integer(mask[1]) == -1 && as_integer(mask[2]) == 0;
    return is_plain ? mask[0] : less(mask, constant(mask->type, 0));
  }

  [[nodiscard]] Expr part(const Expr& e, int number) const {
    if (const auto found = parts_.find(e); found != parts_.end()) return found->second[number];
    const Expr all = is_condition(e) ? mask_of(wholes_.at(e), bytes_in(e)) : wholes_.at(e);
    return picked(all, layout_.lanes_in(bytes_in(e), number));
  }

  /// The one part of `e` that has all these lanes of a wider part, and where they lie in it.
  [[nodiscard]] std::pair<Expr, std::vector<int64_t>> source_of(const Expr& e, std::vector<int64_t> lanes) const {
    const std::vector<int64_t> positions = layout_.positions(bytes_in(e));
    const int count = layout_.register_bytes / bytes_in(e);
    const Expr source = part(e, static_cast<int>(positions[lanes[0]] / count));
    for (int64_t& lane : lanes) lane = positions[lane] % count;
    return {source, lanes};
  }

  /// These lanes of a narrow integer, as a register of a wider type.
  [[nodiscard]] Expr widened(const Expr& e, const std::vector<int64_t>& lanes, Scalar to) const {
    const int bytes = bytes_in(e);
    const int field = bytes_of(to) / bytes;
    const bool has_sign = e->range.lo < 0;
    const auto places = places_.find(e);
    const bool is_dealt =
        places != places_.end() && (!places->second.is_contiguous() || layout_.order == LaneOrder::Striped);
    Expr fields = is_dealt && !has_sign ? reloader_.fields(places->second, nullptr, lanes, bytes_of(to)) : Expr();
    if (!fields && layout_.order == LaneOrder::Plain) return cast(to, picked(whole(e), lanes));
    if (!fields) {
      const auto [source, positions] = source_of(e, lanes);
      std::vector<int64_t> picks(source->type.lanes, has_sign ? -1 : source->type.lanes);
      for (size_t i = 0; i < lanes.size(); ++i) picks[i * field + (has_sign ? field - 1 : 0)] = positions[i];
      fields = shuffle(source, constant(source->type, 0), std::move(picks));
    }
    const Expr words = bitcast({integer_type(bytes_of(to), has_sign), static_cast<int>(lanes.size())}, fields);
    // The And changes nothing, but tells the range.
    const Wide most = full_range(integer_type(bytes, false)).hi;
    return cast(to, make(has_sign ? Op::Shr : Op::And,
                         {words, constant(words->type, has_sign ? 8 * bytes * (field - 1) : most)}));
  }

  /// One part of a narrower type, from those parts of `e` that have its lanes. `convert` gets them end to end.
  template <class Convert>
  [[nodiscard]] Expr narrowed(const Expr& e, int bytes, int number, Convert convert) const {
    const std::vector<int64_t> positions = layout_.positions(bytes_in(e));
    const int count = layout_.register_bytes / bytes_in(e);
    std::vector<int64_t> picks = layout_.lanes_in(bytes, number);
    std::vector<int> numbers;
    Parts sources;
    for (int64_t& pick : picks) {
      const auto own = static_cast<int>(positions[pick] / count);
      if (std::ranges::count(numbers, own) == 0) {
        numbers.push_back(own);
        sources.push_back(part(e, own));
      }
      pick = (std::ranges::find(numbers, own) - numbers.begin()) * count + positions[pick] % count;
    }
    const Expr narrow = convert(joined(sources));
    return shuffled(narrow, narrow, std::move(picks));
  }

  static Expr saturated(const Expr& wide, Scalar to) {
    const Range limits = full_range(to);
    const Expr with_sign = cast(integer_type(bytes_of(wide->type.scalar), true), wide);
    return cast(to, clamp(with_sign, static_cast<int64_t>(limits.lo), static_cast<int64_t>(limits.hi)));
  }

  [[nodiscard]] Expr mask(const Expr& condition, int bytes, int number) const {
    const int own = bytes_in(condition);
    if (own == bytes) return part(condition, number);
    const Scalar type = integer_type(bytes, true);
    if (own > bytes) return narrowed(condition, bytes, number, [&](const Expr& all) { return saturated(all, type); });
    const auto [source, positions] = source_of(condition, layout_.lanes_in(bytes, number));
    if (layout_.order == LaneOrder::Plain) return cast(type, shuffled(source, source, positions));
    std::vector<int64_t> picks;
    for (const int64_t position : positions) picks.insert(picks.end(), bytes / own, position);
    return bitcast({type, static_cast<int>(positions.size())}, shuffle(source, source, std::move(picks)));
  }

  /// The code generator does a rounding or a clamp in the same instructions, if it stands outside the parts.
  [[nodiscard]] Expr narrowed_part(const Expr& e, int number) const {
    const Scalar to = e->type.scalar;
    const Range limits = full_range(to);
    Expr source = e[0];
    const bool rounds = source->op == Op::Round;
    if (rounds) source = source[0];
    const bool fits = is_integer(source->type.scalar) && source->range.within(limits);
    while (fits && is_signed(source->type.scalar) && (source->op == Op::Min || source->op == Op::Max) &&
           as_integer(source[1]) == (source->op == Op::Min ? limits.hi : limits.lo)) {
      source = Expr(source[0]);
    }
    return narrowed(source, bytes_of(to), number, [&](const Expr& all) {
      return fits ? saturated(all, to) : cast(to, rounds ? make(Op::Round, {all}) : all);
    });
  }

  [[nodiscard]] Expr cut_part(const Expr& e, int number) const {
    const int bytes = bytes_in(e);
    const Scalar type = e->type.scalar;
    if (e->op == Op::Cast && is_condition(e[0])) {
      const Expr ones = mask(e[0], bytes, number);
      return cast(type, make(Op::And, {ones, constant(ones->type, 1)}));
    }
    if (resizes(e) && bytes < bytes_in(e[0])) return narrowed_part(e, number);
    if (resizes(e))
      return cast(type, widened(e[0], layout_.lanes_in(bytes, number), is_float(type) ? Scalar::I32 : type));
    const bool needs_range =
        e->op == Op::Div || e->op == Op::Mod || (e->op == Op::Cast && is_float(type) && is_unsigned(e[0]->type.scalar));
    std::vector<Expr> args;
    args.reserve(e->args.size());
    for (const Expr& arg : e->args) {
      const Expr own = is_condition(arg) ? mask(arg, bytes, number) : part(arg, number);
      args.push_back(needs_range ? limited_to(arg->range, own) : own);
    }
    if (e->op == Op::Select) args[0] = condition_of(args[0]);
    if (e->op == Op::Cast) return cast(type, args[0]);
    if (e->op == Op::Bitcast) return bitcast({type, args[0]->type.lanes}, args[0]);
    const Expr result = make(e->op, std::move(args));
    return is_comparison(e->op) ? mask_of(result, bytes) : result;
  }

  [[nodiscard]] Parts cut(const Expr& e) const {
    Parts parts(layout_.registers(bytes_in(e)));
    for (int number = 0; number < std::ssize(parts); ++number) parts[number] = cut_part(e, number);
    return parts;
  }

  [[nodiscard]] const Places* places_in(const WeightedTerm& term) const {
    const auto found = term.is_narrow ? places_.find(term.value[0]) : places_.end();
    return found == places_.end() ? nullptr : &found->second;
  }

  /// A register with two terms in the halves of its fields. Empty if they are better left apart.
  [[nodiscard]] Expr side_by_side(const WeightedTerm& low, const WeightedTerm& high, int bytes, int number) const {
    if (!can_pair(low, high)) return {};
    const std::vector<int64_t> lanes = layout_.lanes_in(bytes, number);
    const Places* places = places_in(low);
    if (places != nullptr && places_in(high) != nullptr && low.value[0]->type == high.value[0]->type &&
        (!places->is_contiguous() || layout_.order == LaneOrder::Striped)) {
      if (Expr fields = reloader_.fields(*places, places_in(high), lanes, bytes)) return fields;
    }
    // A shuffle and a product then take the place of a sum, and of these.
    int saved = 0;
    for (const WeightedTerm* term : {&low, &high}) {
      saved += (term->weight->range.within({-1, 1}) ? 0 : 1) + (uses_.at(term->value) == 1 ? 1 : 0);
    }
    if (saved < 2 || layout_.order == LaneOrder::Plain || (layout_.order == LaneOrder::Striped && bytes == 2))
      return {};
    // Bytes are widened first, which serves two parts.
    const int half = bytes / 2;
    const std::vector<int64_t> positions = layout_.positions(half);
    const int count = layout_.register_bytes / half;
    const auto source = static_cast<int>(positions[lanes[0]] / count);
    const auto halves = [&](const Expr& e) {
      const Scalar type = integer_type(half, true);
      return bytes_in(e) == half ? cast(type, part(e, source)) : widened(e, layout_.lanes_in(half, source), type);
    };
    if (layout_.registers(half) == 0) return {};
    std::vector<int64_t> picks;
    for (const int64_t lane : lanes)
      picks.insert(picks.end(), {positions[lane] % count, count + positions[lane] % count});
    const Expr first = halves(low.value[0]);
    return shuffle(first, halves(high.value[0]), std::move(picks));
  }

  /// Empty if no terms make a pair.
  [[nodiscard]] Parts sum_in_pairs(const Expr& sum) const {
    if (!machine_.special.dot_pairs) return {};
    std::vector<WeightedTerm> terms = terms_of(sum, uses_);
    std::ranges::sort(terms, {}, [&](const WeightedTerm& term) {
      const Places* places = places_in(term);
      return std::tuple(!term.is_narrow, places == nullptr, places != nullptr ? places->origin : sum,
                        places != nullptr ? places->of_lanes[0] : 0, term.value);
    });
    const int bytes = bytes_in(sum);
    const Scalar type = sum->type.scalar;
    Parts totals(layout_.registers(bytes));
    bool has_pairs = false;
    for (int number = 0; number < std::ssize(totals); ++number) {
      Parts added;
      Parts taken;
      for (size_t t = 0; t < terms.size(); ++t) {
        const Expr fields = t + 1 < terms.size() ? side_by_side(terms[t], terms[t + 1], bytes, number) : Expr();
        if (fields) {
          added.push_back(cast(type, pair_product(fields, terms[t], terms[t + 1])));
          has_pairs = true;
          ++t;
          continue;
        }
        const Expr value = part(terms[t].value, number);
        const Wide weight = as_integer(terms[t].weight).value_or(0);
        const Expr factor = weight != 0 ? constant(value->type, weight < 0 ? -weight : weight)
                                        : broadcast(cast(type, terms[t].weight), value->type.lanes);
        (weight < 0 ? taken : added).push_back(weight == 1 || weight == -1 ? value : value * factor);
      }
      if (added.empty()) return {};
      totals[number] = std::accumulate(added.begin() + 1, added.end(), added[0]);
      for (const Expr& term : taken) totals[number] = totals[number] - term;
    }
    return has_pairs ? totals : Parts();
  }

  const Machine& machine_;
  std::vector<Expr> body_;
  Reloader reloader_;
  Layout layout_;
  Uses uses_;
  std::unordered_set<Expr> addressing_;  ///< The wide offsets of gathers, and guards, which stay whole.
  std::unordered_map<Expr, int> cut_bytes_;
  std::unordered_map<Expr, Places> places_;  ///< Of what is widened.
  std::unordered_map<Expr, Parts> parts_;
  ExprMap wholes_;
};

/// Those of the vectors that change their size, or 0 if none of them is narrower than a word.
int lanes_to_cut(const Stmt& stmt, const Machine& machine) {
  int lanes = 0;
  for (const Expr& e : postorder(expressions(stmt))) {
    const bool chooses = e->op == Op::Select || (e->op == Op::Cast && is_condition(e[0]));
    if (!resizes(e) && !(chooses && e->type.lanes * widest_bytes > machine.vector_bytes)) continue;
    if (std::min(bytes_of(e->type.scalar), bytes_of(e[0]->type.scalar)) < widest_bytes)
      lanes = std::max(lanes, e->type.lanes);
  }
  return lanes * widest_bytes >= machine.vector_bytes && lanes <= machine.vector_bytes ? lanes : 0;
}

}  // namespace

void cut_into_registers(Block& block, const Machine& machine) {
  for (Stmt& stmt : block) {
    for (Block* inner : blocks_of(stmt)) cut_into_registers(*inner, machine);
    const int lanes = std::holds_alternative<Assign>(stmt) ? lanes_to_cut(stmt, machine) : 0;
    if (lanes > 0) Cutter(stmt, lanes, machine).run(std::get<Assign>(stmt));
  }
}

}  // namespace kc::simd
