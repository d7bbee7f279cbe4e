// A launch sees one window of each array. A read that no tile can confine to one is made once for each piece of the
// array, and all but the piece that has the element give zero bits:
//
//   t[n]     becomes     sum[p](n / L == p ? t[L * p + clamp(n - L * p, 0, L - 1)] : 0)
//
// That multiplies the work by the pieces. If whole rows are gathered, the array is rather cut the other way:
//
//   h[n, f]     becomes     slices[f / W, n, f % W]
#include <algorithm>
#include <bit>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "machines/imax/options.h"
#include "passes/cost.h"
#include "passes/imax/kernel/block.h"
#include "passes/imax/kernel/divide.h"
#include "passes/rewrite/split_axis.h"

namespace kc::imax::kernel {
namespace {

/// Past this many pieces, the host gathers sooner.
constexpr int64_t most_pieces = 8;
/// A copy in slices pays if each element is read so often, where the rival is a gather from pieces, which reads once in
/// each. The host gathers an element in the time in which about four are copied.
constexpr double least_reuse = 2, least_reuse_against_host = 0.25;

/// How far the terms of an index reach that no tile can confine: those from data, or with reversed bits.
Wide jump_of(const Expr& index) {
  Wide reach = 0;
  for (const auto& [term, factor] : linear_form(index).terms) {
    if (term->reads_memory || !find_all({term}, Op::Bitrev).empty()) {
      reach += std::abs(factor) * std::min<Wide>(term->range.hi - term->range.lo, INT32_MAX);
    }
  }
  return reach;
}

/// The read as a sum over pieces of `length` along one dimension.
Expr from_pieces(const Expr& access, int dimension, int64_t length) {
  const Tensor& tensor = *access->tensor;
  const Expr& index = access[dimension];
  const Axis piece = make_axis("piece", ceil_div(tensor.shape[dimension], length));
  const Expr start = piece.index * length;
  const Expr has_it = make(Op::And, {make(Op::Le, {start, index}), less(index, start + length)});
  // The last window moves back, to end where the tensor does.
  const Expr window = minimum(start, integer(tensor.shape[dimension] - length));
  std::vector<Expr> indices = access->args;
  indices[dimension] = window + clamp(index - window, 0, length - 1);

  const Scalar word = bits_of(tensor.element) >= 32 ? Scalar::U32 : Scalar::I32;
  const auto as = [&](Scalar type, const Expr& e) {
    return is_float(tensor.element) ? bitcast(type, e) : cast(type, e);
  };
  const Expr term = select(has_it, as(word, read(access->tensor, indices)), constant(word, 0));
  const Expr found = as(tensor.element, reduce(Reduction::Sum, piece.index, integer(0), integer(piece.extent), {term}));
  return tensor.values ? clamp(found, access->range.lo, access->range.hi) : found;
}

/// The bytes over which data may move a read.
Wide bytes_reached(const Expr& e) {
  if (e->op != Op::Read) return 0;
  const Expr offset = simplify(flat_offset(*e->tensor, e->args));
  return offset->reads_memory ? std::min<Wide>(jump_of(offset) + 1, e->tensor->elements()) * bytes_of(e->type.scalar)
                              : 0;
}

/// The most columns of a matrix that fit a piece and divide its rows into whole words; 0 if there are none.
int64_t slice_width(const Tensor& matrix, int64_t piece_bytes) {
  const int element = bytes_of(matrix.element);
  int64_t width = std::min(matrix.shape[1], piece_bytes / (matrix.shape[0] * element));
  while (width > 0 && (matrix.shape[1] % width != 0 || width * element % 4 != 0)) --width;
  return width;
}

/// A few slices are written side by side, so that the copies of the body are free to share out the rows.
Node with_slices_written_out(const Node& copy) {
  const Axis& slice = copy.axes[0];
  if (slice.extent > 2 * columns) return simplify(copy);
  Node all = helper_of(copy, "", {copy.axes[1], copy.axes[2]});
  for (int64_t one = 0; one < slice.extent; ++one) {
    all.writes.push_back(simplify(copy, {{slice.index, integer(one)}}).writes[0]);
  }
  return all;
}

/// Every slice needs the same rows. Where a row's number is a function of one element, it is stored for each of those.
class RowNumbers {
 public:
  explicit RowNumbers(const Node& node) : node_(node) {}

  Expr stored(const Expr& row) {
    const std::vector<Expr> parts = postorder({row}, [](const Expr& e) { return e->op != Op::Read; });
    const auto is_source = [](const Expr& e) { return !is_lanewise(e->op) && e->op != Op::Const; };
    if (std::ranges::count_if(parts, is_source) != 1 || without_casts(row)->op == Op::Read) return row;
    const Expr element = *std::ranges::find_if(parts, is_source);
    const Node& like =
        numbering_.try_emplace(element->tensor, helper_of(node_, ".rows", axes_over(*element->tensor))).first->second;
    const Expr number = substitute(row, {{element, read(element->tensor, indices_of(like.axes))}});
    if (!numbers_.contains(number)) numbers_.emplace(number, add_result(nodes.emplace_back(like), number, array_type));
    return numbers_.at(number)(element->args);
  }

  Nodes nodes;

 private:
  const Node& node_;
  std::unordered_map<TensorRef, Node> numbering_;  ///< A node without writes, over each source.
  std::unordered_map<Expr, Stored> numbers_;
};

}  // namespace

bool is_far_gather(const Expr& e, int64_t piece_bytes) { return bytes_reached(e) > most_pieces * piece_bytes; }

Nodes gather_from_slices(const Node& node, int64_t piece_bytes) {
  const std::vector<Expr> roots = expressions(node), reads = find_all(roots, Op::Read);
  for (const Expr& first : reads) {
    const Tensor& matrix = *first->tensor;
    if (matrix.rank() != 2 || bytes_reached(first) <= piece_bytes || bits_of(matrix.element) > 32) continue;
    const auto column = std::ranges::find(node.axes, first[1], &Axis::index);
    const int64_t width = slice_width(matrix, piece_bytes);
    if (column == node.axes.end() || column->kind != AxisKind::Parallel || column->extent != matrix.shape[1] ||
        !node.carries.empty() || width == 0) {
      continue;
    }
    std::vector<Expr> gathers = reads;
    std::erase_if(gathers, [&](const Expr& e) {
      return e->tensor != first->tensor || e[1] != first[1] || !e[0]->reads_memory || depends_on(e[0], e[1]);
    });
    const auto times = evaluations(roots);
    double each = 0;
    for (const Expr& e : gathers) each += times.at(e);
    const double reuse = each * static_cast<double>(node.points()) / static_cast<double>(matrix.elements());
    const auto pieces = static_cast<double>(ceil_div(matrix.bytes(), piece_bytes));
    if (is_far_gather(first, piece_bytes) ? reuse < least_reuse_against_host : reuse * pieces < least_reuse) continue;

    Node copy = helper_of(
        node, ".slices",
        {make_axis("slice", matrix.shape[1] / width), make_axis("row", matrix.shape[0]), make_axis("column", width)});
    const std::vector<Expr> at = indices_of(copy.axes);
    const Stored slices = add_result(copy, read(first->tensor, {at[1], at[0] * width + at[2]}));
    RowNumbers numbers(node);
    ExprMap moved;
    for (const Expr& e : gathers) moved[e] = slices({e[1] / width, numbers.stored(e[0]), e[1] % width});
    Nodes nodes = std::move(numbers.nodes);
    nodes.push_back(with_slices_written_out(copy));
    nodes.push_back(split_axis(replaced(node, moved), column - node.axes.begin(), width));
    return nodes;
  }
  return {};
}

Nodes split_reversed_axis(const Node& node, int64_t piece_bytes) {
  for (const Expr& e : find_all(expressions(node), Op::Read)) {
    const auto pieces = static_cast<int64_t>(std::bit_ceil<uint64_t>(ceil_div(e->tensor->bytes(), piece_bytes)));
    const std::vector<Expr> reversals = find_all(e->args, Op::Bitrev);
    if (pieces == 1 || pieces > 2 * columns || reversals.empty() || node.axes.empty()) continue;
    const Axis& axis = node.axes.back();
    if (depends_on(reversals[0], axis.index) && axis.extent > pieces && axis.extent % pieces == 0) {
      return {split_axis(node, node.axes.size() - 1, pieces)};
    }
  }
  return {};
}

Nodes gather_from_pieces(const Node& node, int64_t piece_bytes) {
  for (const Expr& e : find_all(expressions(node), Op::Read)) {
    for (int d = 0; d < e->tensor->rank() && e->tensor->bytes() > piece_bytes; ++d) {
      const int64_t length = std::max<int64_t>(1, piece_bytes / (e->tensor->stride(d) * bytes_of(e->type.scalar)));
      if (jump_of(e[d]) >= length) return {replaced(node, {{e, from_pieces(e, d, length)}})};
    }
  }
  return {};
}

}  // namespace kc::imax::kernel
