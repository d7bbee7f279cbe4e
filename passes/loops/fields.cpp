#include "passes/loops/fields.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/dataflow.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/merge.h"
#include "passes/rewrite/unroll.h"
#include "passes/tile/dependence.h"
#include "passes/tile/in_place.h"
#include "passes/tile/snapshots.h"

namespace kc::loops {
namespace {

/// Of its field, which an update must cover for a whole node to waste little.
constexpr double least_share = 0.75;
/// Whole fields are copied before the loop and after it.
constexpr int64_t least_iterations = 8;
/// Of a joined node: more would be more streams than the caches follow.
constexpr size_t most_writes = 8;

bool is_large(const Tensor& tensor, const Machine& machine) { return tensor.bytes() > machine.near_bytes / 2; }

/// Whether several steps' rows of the field fit the cache, and few of its rows are computed twice for their halos.
bool suits_line_buffers(const Tensor& field, const Machine& machine) {
  constexpr int64_t least_rows = 128;
  constexpr int64_t buffered_rows = 12;
  return field.rank() > 1 && is_large(field, machine) && field.shape[0] >= least_rows &&
         field.bytes() / field.shape[0] * buffered_rows <= machine.far_bytes / 2;
}

Expr in_range(const Expr& old, const std::vector<Expr>& args) {
  if (old->op != Op::Read) return {};
  std::vector<Expr> indices = args;
  for (int d = 0; d < std::ssize(indices); ++d) {
    indices[d] = minimum(maximum(indices[d], integer(0)), extent_of(*old->tensor, d) - 1);
  }
  return read(old->tensor, std::move(indices));
}

/// Nothing unless the update writes a box whose bounds follow from the sizes.
std::optional<Node> as_whole_node(const Update& update) {
  const Node& part = update.node;
  if (part.writes.size() != 1 || !part.carries.empty() || has_reduction(part)) return std::nullopt;
  Node whole = copy_node(update.old, update.result());
  whole.origins = part.origins;
  Write& write = whole.writes[0];
  Expr inside = constant(Scalar::Bool, 1);
  ExprMap point;
  for (size_t d = 0; d < write.indices.size(); ++d) {
    const Expr& index = part.writes[0].indices[d];
    const auto axis = std::ranges::find_if(part.axes, [&](const Axis& one) { return depends_on(index, one.index); });
    const bool moves = axis != part.axes.end();
    const Expr offset = moves ? simplify(index - axis->index) : index;
    const Expr first = moves ? first_of(*axis) + offset : offset;
    const Expr end = moves ? end_of(*axis) + offset : offset + 1;
    if (!is_of_sizes(first) || !is_of_sizes(end)) return std::nullopt;
    if (moves && !point.emplace(axis->index, write.indices[d] - offset).second) return std::nullopt;
    inside =
        make(Op::And, {inside, make(Op::And, {make(Op::Le, {first, write.indices[d]}), less(write.indices[d], end)})});
  }
  if (point.size() != part.axes.size()) return std::nullopt;
  write.value = select(inside, rewrite({simplify(part.writes[0].value, point)}, in_range)[0], write.value);
  return simplify(whole);
}

/// An index without the clamps at its borders, which are those that leave `moving` aside.
Expr unclamped(const Expr& index, const Expr& moving) {
  if ((index->op != Op::Min && index->op != Op::Max) || moving->op != Op::Var) return index;
  return unclamped(index[depends_on(index[0], moving) ? 0 : 1], moving);
}

/// Whether a point reads the tensor a few elements from where it writes.
bool reads_neighbours(const Node& node, const TensorRef& tensor) {
  return std::ranges::any_of(find_all(expressions(node), Op::Read), [&](const Expr& e) {
    const std::vector<Expr>& own = node.writes[0].indices;
    const auto is_near = [](const Expr& a, const Expr& b) { return simplify(unclamped(a, b) - b)->op == Op::Const; };
    return e->tensor == tensor && e->args != own && std::ranges::equal(e->args, own, is_near);
  });
}

}  // namespace

Repeat with_whole_fields(Repeat loop, const Machine& machine) {
  if (loop.counter.extent < least_iterations) return loop;
  const auto is_field = [&](const Carried& c) { return tile::is_updated(c.current, loop.body); };
  const auto field = std::ranges::find_if(loop.carried, is_field);
  if (field == loop.carried.end()) return loop;
  const Tensor& model = *field->current;
  std::vector<Step> body;
  std::unordered_map<TensorRef, TensorRef> fields;  // For each version, the first.
  std::unordered_map<TensorRef, int64_t> most_points;
  bool is_stencil = false;
  bool needs_copy = false;
  for (const Step& step : loop.body) {
    const auto* update = std::get_if<Update>(&step);
    if (node_of(step) == nullptr || (update != nullptr && !same_shape(*update->old, model))) return loop;
    body.push_back(step);
    if (update == nullptr) continue;
    const std::optional<Node> whole = as_whole_node(*update);
    if (!whole) return loop;
    body.back() = *whole;
    const TensorRef first = fields[update->result()] =
        fields.contains(update->old) ? fields.at(update->old) : update->old;
    most_points[first] = std::max(most_points[first], update->node.points());
    for (const TensorRef& input : inputs_of(update->node))
      is_stencil = is_stencil || reads_neighbours(update->node, input);
    needs_copy = needs_copy || reads_neighbours(update->node, update->old);
  }
  const auto is_covered = [&](const auto& entry) {
    return static_cast<double>(entry.second) >= least_share * static_cast<double>(model.elements());
  };
  const bool forms_pipeline = is_stencil && !loop.condition && suits_line_buffers(model, machine);
  if (std::ranges::all_of(most_points, is_covered) && (forms_pipeline || needs_copy)) loop.body = std::move(body);
  return loop;
}

bool sweeps_large_fields(const Repeat& loop, const Machine& machine) {
  bool is_stencil = false;
  for (const Step& step : loop.body) {
    const auto* node = std::get_if<Node>(&step);
    if (node == nullptr || !is_pointwise(*node) || has_reduction(*node)) return false;
    for (const TensorRef& input : inputs_of(*node)) is_stencil = is_stencil || reads_neighbours(*node, input);
  }
  const auto is_field = [&](const Carried& carried) { return suits_line_buffers(*carried.current, machine); };
  return is_stencil && std::ranges::all_of(loop.carried, is_field);
}

void copy_shared_lines(Repeat& loop) {
  const auto* last = loop.body.empty() ? nullptr : std::get_if<Node>(&loop.body.back());
  if (last == nullptr || !is_pointwise(*last) || has_reduction(*last)) return;
  const auto carried = std::ranges::find(loop.carried, last->writes[0].tensor, &Carried::next);
  if (carried == loop.carried.end()) return;
  Prover facts;
  const std::vector<Expr> conflicts = tile::conflicting_reads(facts, *last, carried->current, carried->next);
  const std::optional<std::vector<Node>> nodes = tile::with_thin_snapshots(*last, conflicts);
  if (!nodes) return;
  loop.body.pop_back();
  loop.body.insert(loop.body.end(), nodes->begin(), nodes->end());
}

void join_siblings(std::vector<Step>& steps, const Machine& machine, Siblings which) {
  const auto is_wanted = [&](const Node* node) {
    const auto is_output = [](const Write& write) {
      return write.tensor->role == Role::Output && !write.tensor->replaces;
    };
    // A copy costs nothing once the loop is unrolled, unless it is joined.
    return node != nullptr && !copied_tensor(*node) &&
           (which == Siblings::Any || std::ranges::all_of(node->writes, is_output));
  };
  for (size_t s = 0; s + 1 < steps.size();) {
    const auto* first = std::get_if<Node>(&steps[s]);
    const auto* second = std::get_if<Node>(&steps[s + 1]);
    const auto is_shared = [&](const TensorRef& input) {
      return is_large(*input, machine) && std::ranges::count(inputs_of(*second), input) > 0;
    };
    const bool may_join = is_wanted(first) && is_wanted(second) &&
                          first->writes.size() + second->writes.size() <= most_writes &&
                          std::ranges::any_of(inputs_of(*first), is_shared);
    if (std::optional<Node> both = may_join ? side_by_side(*first, *second) : std::nullopt) {
      steps[s + 1] = std::move(*both);
      steps.erase(steps.begin() + static_cast<ptrdiff_t>(s));
    } else {
      ++s;
    }
  }
}

void write_results_last(std::vector<Step>& steps, const std::vector<TensorRef>& results, const Machine& machine) {
  const auto is_plain = [](const Step& step) {
    const auto* node = std::get_if<Node>(&step);
    return node != nullptr && is_pointwise(*node) && !has_reduction(*node);
  };
  if (steps.empty() || !std::ranges::all_of(steps, is_plain)) return;
  const Dataflow flow(steps);
  const auto last = [&]() -> Node& { return std::get<Node>(steps.back()); };
  for (const TensorRef& result : results) {
    const std::optional<int> producer = flow.producer(result);
    const Write model = last().writes[0];
    if (!producer || *producer + 1 == std::ssize(steps) || flow.consumers(result).empty() || result->rank() < 2 ||
        !is_large(*result, machine) || !same_shape(*result, *model.tensor) || model.tensor->complex ||
        std::ranges::any_of(model.indices, [](const Expr& index) { return index->op != Op::Var; }) ||
        std::ranges::count(outputs_of(last()), result) > 0) {
      continue;
    }
    const TensorRef rows = temporary_like(*result);
    for (Step& step : steps) step = rename(step, {{result, rows}});
    last().writes.push_back({result, model.indices, read(rows, model.indices)});
  }
}

}  // namespace kc::loops
