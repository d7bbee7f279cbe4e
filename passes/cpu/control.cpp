#include "passes/cpu/control.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "passes/cpu/buffers.h"
#include "passes/rewrite/flat_reads.h"
#include "passes/rewrite/turns.h"
#include "passes/rewrite/unroll.h"

namespace kc::cpu {
namespace {

/// A buffer with room for two versions of the tensor.
TensorRef pair_of(const Tensor& tensor) {
  Tensor both = *temporary_like(tensor);
  std::vector<Expr> extents = extents_of(tensor);
  extents.insert(extents.begin(), integer(2));
  both.shape.insert(both.shape.begin(), 2);
  both.extents = dynamic_extents(std::move(extents));
  return make_tensor(std::move(both));
}

Stmt plain_loop(const Repeat& repeat, Block body, const tile::Storage& storage) {
  const Axis& counter = repeat.counter;
  const Expr first = storage.placed(first_of(counter));
  const Expr end = storage.placed(end_of(counter));
  const Expr condition = repeat.condition ? storage.placed(repeat.condition) : Expr();
  if (!tile::runs_at_most_once(repeat)) return For{counter.index, first, end, std::move(body), false, condition};
  if (condition) body = {If{condition, std::move(body)}};
  const ExprMap only = {{counter.index, integer(static_cast<int64_t>(counter.index->range.lo))}};
  transform_expressions(body, [&](const std::vector<Expr>& roots) { return substitute(roots, only); });
  return If{simplify(less(first, end)), std::move(body)};
}

/// The code, which runs only if the loop has an iteration.
Block if_it_runs(const Repeat& repeat, Block code, const tile::Storage& storage) {
  const Expr first = first_of(repeat.counter);
  if (repeat.condition) {
    const Range values = repeat.counter.index->range;
    const Expr start = clamp(first, static_cast<int64_t>(values.lo), static_cast<int64_t>(values.hi));
    const auto initially = [&](const Expr& old, const std::vector<Expr>& args) {
      const auto carried = std::ranges::find(repeat.carried, old->tensor, &Carried::current);
      return carried == repeat.carried.end() ? Expr() : read(carried->initial, args);
    };
    const Expr condition = simplify(rewrite({repeat.condition}, initially)[0], {{repeat.counter.index, start}});
    code = {If{storage.placed(condition), std::move(code)}};
  }
  return {If{storage.placed(simplify(less(first, end_of(repeat.counter)))), std::move(code)}};
}

/// How many elements of the buffer a loop is sure to write one row below the other.
double writes_down_columns(const Repeat& repeat, const TensorRef& buffer, const tile::Storage& storage) {
  if (repeat.condition || end_of(repeat.counter)->reads_memory || first_of(repeat.counter)->reads_memory) return 0;
  double count = 0;
  for (const Step& step : repeat.body) {
    const Node* node = node_of(step);
    if (node == nullptr) {
      count += writes_down_columns(std::get<Repeat>(step), buffer, storage);
    } else if (!node->axes.empty() && storage.buffer_of(node->writes[0].tensor) == buffer &&
               depends_on(node->writes[0].indices[0], node->axes.back().index)) {
      count += static_cast<double>(node->points());
    }
  }
  return count * static_cast<double>(repeat.counter.extent);
}

/// A caller's array cannot be padded, and with rows of a power of two a whole column lies in one set of the cache.
bool is_better_in_copy(const Repeat& repeat, const TensorRef& buffer, const tile::Storage& storage) {
  constexpr double elements_copied_per_miss = 4;
  return buffer->role == Role::Output && !has_dynamic_layout(*buffer) && buffer->rank() > 1 &&
         buffer->stride(0) * bytes_of(buffer->element) % conflict_bytes == 0 &&
         writes_down_columns(repeat, buffer, storage) * elements_copied_per_miss >=
             static_cast<double>(buffer->elements());
}

bool touches(const Node& tile, const std::vector<TensorRef>& tensors) {
  const auto is_among = [&](const TensorRef& tensor) { return std::ranges::count(tensors, tensor) > 0; };
  return std::ranges::any_of(inputs_of(tile), is_among) || std::ranges::any_of(outputs_of(tile), is_among);
}

/// One version of each tensor that takes turns, and the buffer that can stand in for it in one iteration.
struct StandIns {
  std::vector<TensorRef> versions;
  std::vector<TensorRef> buffers;
  Expr when;
};

/// Whether it pays, and is safe, for the first iteration to read the initial values where they lie and for the last to
/// write the results. Each tile that touches either gets a second form.
bool may_skip_copies(const Repeat& repeat, const Block& body, const StandIns& first, const StandIns& last,
                     const Machine& machine) {
  constexpr int most_second_forms = 4;
  /// With more, the two copies are a small share of the loop.
  constexpr int64_t most_iterations = 32;
  bool is_safe = std::ranges::find_first_of(first.buffers, last.buffers) == first.buffers.end();
  int forms = 0;
  for_each_statement(body, [&](const Stmt& stmt) {
    const auto* tile = std::get_if<Node>(&stmt);
    if (tile == nullptr) {
      is_safe = is_safe && find_all(expressions(stmt), Op::Read).empty();
      return;
    }
    const int own = touches(*tile, first.versions) + touches(*tile, last.versions);
    is_safe = is_safe && own < 2 && !touches(*tile, first.buffers) && !touches(*tile, last.buffers);
    forms += own;
  });
  return is_safe && forms <= most_second_forms && !repeat.condition && repeat.counter.extent <= most_iterations &&
         !first.when->reads_memory && !last.when->reads_memory && !tile::runs_at_most_once(repeat) &&
         first.versions[0]->bytes() > machine.far_bytes;
}

void add_second_forms(Block& block, const StandIns& stand_ins) {
  for (Stmt& stmt : block) {
    for (Block* inner : blocks_of(stmt)) add_second_forms(*inner, stand_ins);
    const auto* tile = std::get_if<Node>(&stmt);
    if (tile == nullptr || !touches(*tile, stand_ins.versions)) continue;
    Node second = *tile;
    for (size_t i = 0; i < stand_ins.versions.size(); ++i) {
      second = redirect(second, stand_ins.versions[i], stand_ins.buffers[i]);
    }
    stmt = If{stand_ins.when, {std::move(second)}, {*tile}};
  }
}

Block taking_turns(const Repeat& repeat, Block body, const tile::Storage& storage, const Machine& machine,
                   const std::function<Block(const Node&)>& emit) {
  std::vector<Carried> turn_takers = repeat.carried;
  std::erase_if(turn_takers, [&](const Carried& carried) { return storage.is_in_place(carried); });
  if (turn_takers.empty()) return {plain_loop(repeat, std::move(body), storage)};

  // Which of its two copies is the current one follows from the counter, unless the loop may start or stop anywhere.
  const Expr turn = is_counted(repeat) ? repeat.counter.index : variable("turn", Scalar::I64, Range{0, 1});
  Block before;
  Block after;
  if (!is_counted(repeat)) {
    before.emplace_back(Assign{{{turn, integer(0)}}});
    body.emplace_back(Assign{{{turn, integer(1) - turn}}});
  }
  const Axis& counter = repeat.counter;
  StandIns first{.when = simplify(equal(counter.index, first_of(counter)))};
  StandIns last{.when = simplify(equal(counter.index, end_of(counter) - 1))};
  for (const Carried& carried : turn_takers) {
    first.versions.push_back(carried.current);
    first.buffers.push_back(storage.buffer_of(carried.initial));
    last.versions.push_back(carried.next);
    last.buffers.push_back(storage.buffer_of(carried.result));
  }
  const bool skips_copies = may_skip_copies(repeat, body, first, last, machine);
  if (skips_copies) {
    add_second_forms(body, first);
    add_second_forms(body, last);
  }
  const Expr read_copy = last_turn_variable();
  body.insert(body.begin(), Assign{{{read_copy, simplify(turn % 2)}}});
  Block loop = {plain_loop(repeat, std::move(body), storage)};
  Phase phase;
  for (const Carried& carried : turn_takers) {
    const TensorRef& buffer = phase.defines.emplace_back(pair_of(*carried.current));
    const auto use_copy = [&](Block& block, const TensorRef& tensor, const Expr& which) {
      redirect(block, tensor, buffer, [&](std::vector<Expr> indices) {
        indices.insert(indices.begin(), simplify(which % 2));
        return indices;
      });
    };
    if (!skips_copies) {
      append(before, emit(storage.placed(copy_node(carried.initial, carried.current))));
      append(after, emit(storage.placed(copy_node(carried.current, carried.result))));
    } else if (tile::may_not_run(repeat)) {
      after.emplace_back(If{simplify(make(Op::Le, {end_of(counter), first_of(counter)})),
                            {storage.placed(copy_node(carried.initial, carried.result))}});
    }
    use_copy(before, carried.current, integer(0));
    for (Block* inner : blocks_of(loop[0])) use_copy(*inner, carried.current, read_copy);
    use_copy(loop, carried.current, turn);
    use_copy(loop, carried.next, turn + 1);
    use_copy(after, carried.current, is_counted(repeat) ? integer(repeat.counter.extent) : turn);
  }
  phase.code = std::move(before);
  append(phase.code, std::move(loop));
  append(phase.code, std::move(after));
  Block code = with_buffers({std::move(phase)}, machine);
  const auto ends_where_it_starts = [&](const Carried& carried) {
    return storage.buffer_of(carried.initial) == storage.buffer_of(carried.result);
  };
  const bool may_be_skipped = tile::may_not_run(repeat) && std::ranges::all_of(turn_takers, ends_where_it_starts);
  return may_be_skipped ? if_it_runs(repeat, std::move(code), storage) : code;
}

}  // namespace

Block emit_loop(const Repeat& repeat, Block body, const tile::Storage& storage, const Machine& machine,
                const std::function<Block(const Node&)>& emit) {
  Block code = taking_turns(repeat, std::move(body), storage, machine, emit);
  for (const Carried& carried : repeat.carried) {
    const TensorRef& buffer = storage.buffer_of(carried.current);
    if (!storage.is_in_place(carried) || !is_better_in_copy(repeat, buffer, storage)) continue;
    const TensorRef copy = temporary_like(*buffer);
    redirect(code, buffer, copy, std::identity());
    Phase phase{.code = emit(copy_node(buffer, copy)), .defines = {copy}};
    append(phase.code, std::move(code));
    append(phase.code, emit(copy_node(copy, buffer)));
    code = with_buffers({std::move(phase)}, machine);
  }
  return code;
}

std::vector<Expr*> control_of(Stmt& stmt) {
  std::vector<Expr*> all;
  if (auto* branch = std::get_if<If>(&stmt)) all = {&branch->condition};
  if (auto* loop = std::get_if<For>(&stmt)) all = {&loop->first, &loop->end, &loop->condition};
  if (auto* assign = std::get_if<Assign>(&stmt)) {
    for (Set& set : assign->sets) all.push_back(&set.value);
  }
  std::erase_if(all, [](const Expr* e) { return !*e; });
  return all;
}

void load_control(Block& block) {
  for (Stmt& stmt : block) {
    for (Expr* e : control_of(stmt)) {
      if ((*e)->reads_memory) *e = simplify(with_flat_reads({*e})[0]);
    }
    for (Block* inner : blocks_of(stmt)) load_control(*inner);
  }
}

}  // namespace kc::cpu
