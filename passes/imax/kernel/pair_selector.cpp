#include "passes/imax/kernel/pair_selector.h"

#include "passes/legalize/build.h"

namespace kc::imax::kernel {
namespace {

/// What two results count for that are computed apart. Their operands are then likely to be computed twice.
constexpr double alus_apart = 100;

uint64_t halves(uint32_t low, uint32_t high) { return low | uint64_t{high} << 32; }

struct Addend {
  Expr value;
  bool is_subtracted = false;
};

/// The orders in which a sum or a difference can be written, with an operand first that is added.
std::vector<std::pair<Expr, Addend>> orders_of_sum(const Expr& e) {
  if (e->op == Op::Sub) return {{e[0], {e[1], true}}};
  if (e->op == Op::Add) return {{e[0], {e[1]}}, {e[1], {e[0]}}};
  return {};
}

bool is_given(const Expr& e) { return e->op == Op::Const || e->op == Op::Load; }

}  // namespace

std::vector<PairSelector::Way> PairSelector::sums(const Expr& low, const Expr& high) {
  std::vector<Way> ways;
  for (const auto& [a, b] : orders_of_sum(low)) {
    for (const auto& [c, d] : orders_of_sum(high)) {
      Way& way = ways.emplace_back(Way{Op1::Fad, {{a, c}, {b.value, d.value}}});
      if (b.is_subtracted || d.is_subtracted) {
        // With the low factor always 1, a sum and its difference share their constant.
        way.op = b.is_subtracted ? Op1::Fms : Op1::Fma;
        way.constant =
            halves(float_one, b.is_subtracted == d.is_subtracted ? float_one : float_one | legalize::sign_bit);
      }
    }
  }
  return ways;
}

std::vector<PairSelector::Way> PairSelector::products(const Expr& low, const Expr& high) {
  std::vector<Way> ways;
  if (low->op != high->op || (low->op != Op::Mul && low->op != Op::Fma)) return ways;
  for (const int side : {0, 1}) {
    const Pair first{low[0], high[side]}, second{low[1], high[1 - side]};
    ways.push_back(low->op == Op::Mul ? Way{Op1::Fml, {first, second}}
                                      : Way{Op1::Fma, {{low[2], high[2]}, first, second}});
  }
  return ways;
}

/// Nothing unless one load has the two in its halves.
Value PairSelector::loaded_together(const Pair& both) {
  if (both.first->op != Op::Load || both.second->op != Op::Load) return {};
  const Value low = words_.value(both.first), high = words_.value(both.second);
  const bool are_halves =
      low.flows() && low.expand == Expand::H3210 && high == Value{low.instruction, -1, Expand::H3232};
  return are_halves ? low : Value{};
}

const PairSelector::Way& PairSelector::best_way(const Pair& both) {
  if (const auto found = ways_.find(both); found != ways_.end()) return found->second;
  const auto& [low, high] = both;
  const bool are_constants = low->op == Op::Const && high->op == Op::Const;
  if (low == high || are_constants || loaded_together(both)) return ways_[both];
  Way best{.alus = is_given(low) && is_given(high) ? 1 : alus_apart};
  std::vector<Way> ways = sums(low, high);
  std::ranges::move(products(low, high), std::back_inserter(ways));
  if (low->op == Op::Neg || high->op == Op::Neg) {
    const auto positive = [](const Expr& e) { return e->op == Op::Neg ? e[0] : e; };
    const auto factor = [](const Expr& e) { return e->op == Op::Neg ? legalize::sign_bit : 0; };
    ways.push_back({Op1::Nop, {{positive(low), positive(high)}}, halves(factor(low), factor(high))});
  }
  for (Way& way : ways) {
    way.alus = 1;
    for (const Pair& operand : way.operands) way.alus += alus_either_way_round(operand);
    if (way.alus < best.alus) best = std::move(way);
  }
  return ways_[both] = std::move(best);
}

double PairSelector::alus_either_way_round(const Pair& both) {
  return std::min(best_way(both).alus, best_way({both.second, both.first}).alus + 1);
}

Value PairSelector::follow(const Way& way, const Pair& both) {
  const auto& [low, high] = both;
  if (way.operands.empty()) {
    if (low->op == Op::Const && high->op == Op::Const) return assembler_.word(halves(low->data[0], high->data[0]));
    if (low == high) return Assembler::expanded(words_.value(low), Expand::H1010);
    const Value word = loaded_together(both);
    return word ? word : assembler_.join(words_.value(low), words_.value(high));
  }
  std::array<Value, 3> operands;
  size_t count = 0;
  for (const auto& [first, second] : way.operands) operands[count++] = pair(first, second);
  if (way.constant) operands[count] = assembler_.word(*way.constant);
  if (way.op == Op1::Nop) return assembler_.logic(Op2::Xor, operands[0], operands[1]);
  return assembler_.alu(way.op, operands[0], operands[1], operands[2]);
}

Value PairSelector::pair(const Expr& low, const Expr& high) {
  const Pair both{low, high}, reversed{high, low};
  if (const auto found = values_.find(both); found != values_.end()) return found->second;
  const Assembler::Citation cited(assembler_, low);
  const Way& way = best_way(both);
  if (way.alus > best_way(reversed).alus + 1 || (way.alus > 0 && values_.contains(reversed))) {
    const Value other = pair(high, low);
    return values_[both] = assembler_.join(Assembler::expanded(other, Expand::H3232), other);
  }
  const Value result = follow(way, both);
  return values_[both] = result;
}

}  // namespace kc::imax::kernel
