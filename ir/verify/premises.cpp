#include "ir/verify/premises.h"

#include <fmt/core.h>

#include <algorithm>

#include <ranges>
#include "ir/print.h"
#include "ir/simplify.h"
#include "ir/solver/by_values.h"
#include "ir/usual.h"
#include "ir/verify/sample.h"

namespace kc {
namespace {

constexpr int failures_in_compile = 2;
/// As many as are reported.
constexpr int failures_if_thorough = 20;
/// The prover's time grows steeply with the facts. Only the inner loops of run-time extents have more.
constexpr size_t facts_in_compile = 12;
constexpr size_t facts_if_thorough = 16;
/// Each halving asks the prover. These are enough for a few indices and an i64 of data.
constexpr int most_halvings = 128;

/// Adds a sum that is at least 0 for each comparison of indices that the condition joins with `&`.
void add_relations(const Expr& condition, std::vector<Sum>& relations) {
  for (const Expr& part : postorder({condition}, [](const Expr& e) { return e->op == Op::And; })) {
    if (!is_comparison(part->op) || part->op == Op::Ne || part[0]->type != Scalar::I64) continue;
    const std::optional<Sum> sides[] = {exact_sum(part[0]), exact_sum(part[1])};
    for (int lesser = 0; sides[0] && sides[1] && lesser <= (part->op == Op::Eq ? 1 : 0); ++lesser) {
      std::optional<Sum> gap = add_scaled(*sides[1 - lesser], *sides[lesser], -1);
      if (gap) relations.push_back({std::move(gap->terms), gap->offset - (part->op == Op::Lt ? 1 : 0)});
    }
  }
}

bool is_never_inside(const Expr& e, Range allowed) { return e->range.hi < allowed.lo || e->range.lo > allowed.hi; }

}  // namespace

Premises::Premises(Patience patience)
    : failures_left_(patience == Patience::Compile ? failures_in_compile : failures_if_thorough),
      most_facts_(patience == Patience::Compile ? facts_in_compile : facts_if_thorough) {}

Premises::Scope::~Scope() {
  premises_.facts_.resize(fact_count_);
  premises_.free_.resize(free_);
  premises_.is_whole_ = is_whole_;
}

void Premises::add_index(const Expr& index, const Expr& first, const Expr& end) {
  add_variable(index);
  if (first->range.hi > index->range.lo) assume(less(index, first), false);
  if (end->range.lo <= index->range.hi) assume(less(index, end));
}

void Premises::assume(const Expr& condition, bool holds) {
  facts_.push_back({condition, holds});
  prover_.assume(condition, holds);
}

Judgement Premises::bound(const Expr& e, Range allowed) {
  return proves(e, allowed) ? Judgement() : refute(e, allowed);
}

bool Premises::proves(const Expr& e, Range allowed) {
  if (e->type == Scalar::I64 && (tight_range(e).within(allowed) || follows_directly(e, allowed))) return true;
  if (is_within_for_each_value(e, allowed)) return true;
  return (!has_given_up() || is_never_inside(e, allowed)) && prover_.proves(e, allowed);
}

Judgement Premises::refute(const Expr& e, Range allowed) {
  if (has_given_up() && !is_never_inside(e, allowed)) return {Judgement::Kind::Unproved};
  Judgement judgement = find_breach(e, allowed, false);
  if (judgement.kind != Judgement::Kind::Broken && std::ranges::any_of(free_, is_size)) {
    judgement = find_breach(e, allowed, true);
  }
  if (judgement.kind == Judgement::Kind::Broken) return judgement;
  // Code for some sizes is dead at others, and may be at all.
  if (is_never_inside(e, allowed) && std::ranges::none_of(free_, is_size)) {
    return {Judgement::Kind::Broken, "it never is"};
  }
  failures_left_ = std::max(failures_left_ - 1, 0);
  return judgement;
}

/// From the innermost fact alone, which is how most indices are guarded. The prover would study all the facts first.
bool Premises::follows_directly(const Expr& e, Range allowed) const {
  const std::optional<Sum> sum = exact_sum(e);
  if (!sum || facts_.empty() || !facts_.back().holds) return false;
  std::vector<Sum> relations;
  add_relations(facts_.back().condition, relations);
  return bounds_under(*sum, relations).value_or(allowed).within(allowed);
}

/// The variables and integer inputs that `e` and the facts hang on, or nothing if some are not free to choose.
std::optional<std::vector<Expr>> Premises::unknowns_of(const Expr& e) const {
  std::vector<Expr> roots = {e};
  for (const Prover::Fact& fact : facts_) roots.push_back(fact.condition);
  std::vector<Expr> unknowns;
  for (const Expr& part : postorder(roots)) {
    const bool is_data = part->tensor && part->tensor->role != Role::Table;
    if (!is_data && part->op != Op::Var) continue;
    if (is_data ? part->tensor->role != Role::Input : std::ranges::count(free_, part) == 0) return std::nullopt;
    if (is_integer(part->type.scalar) && part->type.lanes == 1) unknowns.push_back(part);
  }
  return unknowns;
}

/// Halves the range of one unknown after another, keeping a half in which the proof fails. The point that this leads
/// to is then evaluated, so that a mere weakness of the prover is not taken for a fault. The sizes are not sought:
/// they are their usual or their least, which makes products with them linear.
Judgement Premises::find_breach(const Expr& e, Range allowed, bool at_least_sizes) {
  const std::optional<std::vector<Expr>> unknowns = is_whole_ ? unknowns_of(e) : std::nullopt;
  if (!unknowns) return {Judgement::Kind::Unproved};
  ExprMap sizes;
  for (const Expr& size : *unknowns | std::views::filter(is_size)) {
    sizes[size] = constant(size->type, at_least_sizes ? size->range.lo : usual_value(size));
  }
  const auto at_sizes = [&](const Expr& any) { return sizes.empty() ? any : simplify(any, sizes); };
  Prover prover;
  for (const Prover::Fact& fact : facts_) prover.assume(at_sizes(fact.condition), fact.holds);
  const Expr claim = at_sizes(e);
  if (!sizes.empty() && prover.proves(claim, allowed)) return {Judgement::Kind::Unproved};
  Sample sample;
  std::string where;
  int halvings = 0;
  for (const Expr& unknown : *unknowns) {
    const Expr own = at_sizes(unknown);
    Range left = has_usual_value(own) ? prover.bounds(own).value_or(own->range) : own->range;
    while (left.lo < left.hi) {
      if (++halvings > most_halvings) return {Judgement::Kind::Unproved};
      const Wide middle = floor_div(left.lo + left.hi, 2);
      const Prover::Scope trial(prover);
      prover.assume(make(Op::Le, {own, constant(own->type, middle)}));
      left = prover.proves(claim, allowed) ? Range{middle + 1, left.hi} : Range{left.lo, middle};
    }
    prover.assume(equal(own, constant(own->type, left.lo)));
    sample.set(unknown, left.lo);
    where += fmt::format("{} {} = {}", where.empty() ? " where" : ",", to_string(unknown), left.lo);
  }
  const auto holds = [&](const Prover::Fact& fact) { return sample.value(fact.condition) == Bits{fact.holds}; };
  const std::optional<Wide> value = sample.integer_value(e);
  if (!value || Range{*value, *value}.within(allowed) || !std::ranges::all_of(facts_, holds)) {
    return {Judgement::Kind::Unproved};
  }
  return {Judgement::Kind::Broken, fmt::format("it is {}{}", *value, where)};
}

}  // namespace kc
