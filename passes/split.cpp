#include "passes/split.h"

#include <algorithm>

#include "ir/dataflow.h"
#include "ir/simplify.h"
#include "passes/unroll.h"

namespace kc {

std::pair<Node, Node> scatter_in_parts(const Node& scatter, size_t axis, int64_t size) {
  const Axis& whole = scatter.axes[axis];
  const TensorRef& sums = scatter.writes[0].tensor;
  const Axis part = make_axis("part", ceil_div(whole.extent, size));
  const Axis within = make_axis(whole.index->name, size, AxisKind::Reduction);
  const Expr place = part.index * size + within.index;
  Tensor like{
      .name = scatter.name + ".part", .element = sums->element, .shape = sums->shape, .location = sums->location};
  like.shape.insert(like.shape.begin(), part.extent);
  const TensorRef copies = make_tensor(std::move(like));

  Node first = simplify(scatter, {{whole.index, minimum(place, integer(whole.extent - 1))}});
  first.name = copies->name;
  first.axes[axis] = within;
  first.axes.insert(first.axes.begin(), part);
  for (Write& write : first.writes) {
    write.tensor = copies;
    write.indices.insert(write.indices.begin(), part.index);
    write.value = simplify(select(less(place, integer(whole.extent)), write.value, constant(sums->element, 0)));
  }

  Node second = copy_node(sums, sums, scatter.location());
  std::vector<Expr> at = second.writes[0].indices;
  at.insert(at.begin(), index_variable("part", part.extent));
  second.writes[0].value = reduce(Reduction::Sum, at[0], integer(0), integer(part.extent), {read(copies, at)});
  return {first, second};
}

void append_unrolled(const Repeat& repeat, int64_t factor, std::vector<Step>& steps) {
  const int64_t odd = repeat.counter.extent % factor;
  std::vector<TensorRef> state = initials_of(repeat);
  for (int64_t i = 0; i < odd; ++i) append_iteration(repeat, integer(i), state, steps);

  Repeat loop{
      make_axis(repeat.counter.index->name, repeat.counter.extent / factor), repeat.carried, {}, repeat.location};
  for (size_t v = 0; v < state.size(); ++v) loop.carried[v].initial = std::exchange(state[v], loop.carried[v].current);
  for (int64_t i = 0; i < factor; ++i) {
    append_iteration(repeat, loop.counter.index * factor + (odd + i), state, loop.body);
  }

  const Dataflow flow(loop.body);
  for (auto value = state.begin(); value != state.end(); ++value) {
    TensorRef& next = loop.carried[value - state.begin()].next;
    const bool is_own = flow.producer(*value) && std::find(state.begin(), value, *value) == value;
    next = is_own ? *value : temporary_like(**value);
    if (!is_own) loop.body.emplace_back(copy_node(*value, next, repeat.location));
  }
  steps.emplace_back(std::move(loop));
}

}  // namespace kc
