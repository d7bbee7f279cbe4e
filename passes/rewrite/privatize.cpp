#include "passes/rewrite/privatize.h"

#include <algorithm>

#include "ir/bounds.h"
#include "passes/rewrite/split_axis.h"
#include "passes/rewrite/temporary.h"

namespace kc {

bool is_scatter(const Node& node) {
  return node.carries.empty() && std::ranges::all_of(node.writes, &Write::accumulate) && outputs_of(node).size() == 1;
}

int64_t batches_of(const Node& scatter) {
  int64_t batches = 1;
  for (const Axis& axis : scatter.axes) batches *= axis.kind == AxisKind::Parallel ? axis.extent : 1;
  return batches;
}

std::vector<Node> privatize(const Node& scatter, const Privatization& how) {
  const TensorRef& bins = scatter.writes[0].tensor;
  std::vector<Node> nodes = how.runs > 0 ? std::vector{split_axis_into(scatter, how.axis, how.runs)}
                            : how.peels  ? split_axis_and_peel(scatter, how.axis, how.run)
                                         : std::vector{split_axis(scatter, how.axis, how.run)};
  const auto numbering = nodes[0].axes.begin() + static_cast<ptrdiff_t>(how.axis + (how.interleaved ? 1 : 0));
  const Axis copy{numbering->index, numbering->extent, AxisKind::Parallel, numbering->first, numbering->end};
  *numbering = copy;
  if (!how.interleaved) std::rotate(nodes[0].axes.begin(), numbering, numbering + 1);

  std::vector<Expr> shape = extents_of(*bins);
  shape.insert(shape.begin(), end_of(copy));
  const TensorRef copies = temporary_for(scatter, how.interleaved ? ".copies" : ".part", bins->element, shape);
  const auto in_copy = [&](std::vector<Expr> indices) {
    indices.insert(indices.begin(), copy.index);
    return indices;
  };
  nodes[0] = redirect(nodes[0], bins, copies, in_copy);
  nodes[0].name = copies->name;

  Node adding = copy_node(bins, bins, scatter.location());
  Write& total = adding.writes[0];
  total.value = reduce(Reduction::Sum, copy.index, integer(0), end_of(copy), {read(copies, in_copy(total.indices))});
  if (nodes.size() > 1) {
    const TensorRef rest = temporary_for(scatter, ".rest", bins->element, extents_of(*bins));
    nodes[1] = redirect(nodes[1], bins, rest);
    nodes[1].name = rest->name;
    total.value = total.value + read(rest, total.indices);
  }
  nodes.push_back(std::move(adding));
  return nodes;
}

}  // namespace kc
