#include "passes/vector/runs.h"

#include <map>

#include "ir/simplify.h"
#include "ir/usual.h"

namespace kc::simd {
namespace {

constexpr int64_t levels = 2;
/// The runs on the first level, before that is added to the second. Both together serve any sum that fits a memory.
constexpr int64_t level_runs = tolerated_terms;
constexpr Range counts{0, Wide{1} << 60};

}  // namespace

bool is_for_long_row(const If& branch) {
  const Allocate* first = branch.then.empty() ? nullptr : std::get_if<Allocate>(&branch.then.front());
  return first != nullptr && first->buffer->name == runs_buffer_name && branch.condition->reads_memory;
}

Runs::Runs(std::vector<std::vector<Expr>> sums, Location location)
    : location_(location), terms_(variable_around("terms", counts, 0)), runs_(variable_around("runs", counts, 0)) {
  std::map<Scalar, int64_t> elements;
  for (std::vector<Expr>& registers : sums) {
    const Type type = registers[0]->type;
    sums_.push_back({std::move(registers), {}, elements[type.scalar]});
    elements[type.scalar] += levels * type.lanes;
  }
  for (const auto& [type, count] : elements) {
    buffers_.push_back(make_tensor({.name = std::string(runs_buffer_name), .element = type, .shape = {count}}));
    for (Sum& sum : sums_) {
      if (sum.registers[0]->type.scalar == type) sum.buffer = buffers_.back();
    }
  }
}

/// Adds the levels that hold something to the registers.
Stmt Runs::take_back(const Expr& includes_second_level) const {
  const Expr first = select(equal(runs_ % level_runs, integer(0)), integer(1), integer(0));
  const Expr has_second = make(Op::And, {includes_second_level, less(integer(level_runs - 1), runs_)});
  const Expr level = index_variable("level", levels);
  Assign add{.location = location_};
  for (const Sum& sum : sums_) {
    const Expr& total = sum.registers[0];
    add.sets.push_back({total, total + load(sum.buffer, total->type, simplify(sum.offset(level)))});
  }
  return For{level, simplify(first), simplify(select(has_second, integer(levels), integer(1))), {std::move(add)}};
}

Block Runs::empty() const {
  const Expr fills_level = equal(runs_ % level_runs, integer(level_runs - 1));
  const Expr level = select(fills_level, integer(1), integer(0));
  Assign move{{{terms_, integer(0)}, {runs_, runs_ + 1}}, {}, location_};
  for (const Sum& sum : sums_) {
    Expr total;
    for (const Expr& way : sum.registers) {
      total = total ? total + way : way;
      move.sets.push_back({way, constant(way->type, 0)});
    }
    move.stores.push_back({sum.buffer, simplify(sum.offset(level)), total});
  }
  return {take_back(fills_level), std::move(move)};
}

Block Runs::make_room(const Expr& terms) const {
  return {If{less(integer(run_terms - 1), terms_), empty()},
          Assign{{{terms_, simplify(terms_ + terms)}}, {}, location_}};
}

Block Runs::around(Block nest) const {
  nest.insert(nest.begin(), Assign{{{terms_, integer(0)}, {runs_, integer(0)}}, {}, location_});
  nest.emplace_back(If{less(integer(0), runs_), {take_back(constant(Scalar::Bool, 1))}});
  for (const TensorRef& buffer : buffers_) nest = {Allocate{buffer, std::move(nest)}};
  return nest;
}

}  // namespace kc::simd
