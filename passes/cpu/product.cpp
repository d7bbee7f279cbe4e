#include "passes/cpu/product.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "machines/cpu/products.h"
#include "passes/cost.h"
#include "passes/cpu/slabs.h"
#include "passes/extents.h"
#include "passes/rewrite/accuracy.h"

namespace kc::cpu {
namespace {

bool run_in_one_plain_loop(const std::vector<Expr>& sums) {
  return !sums.empty() && std::ranges::all_of(sums, [&](const Expr& sum) {
    return sum[0] == sums[0][0] && sum[1] == sums[0][1] && sum[2] == sums[0][2] && !(sum[2] - sum[1])->reads_memory &&
           most_trips(sum) > 0 && reduction_of(sum) <= Reduction::Max && !sum[3]->reduces;
  });
}

/// Whether a read is an element of one matrix for all the rows. A sliding window is none: packing would multiply it.
bool is_shared_matrix(const Expr& access, const Node& node, const Product& product) {
  const auto is_row = [&](const Axis& axis) {
    return axis.index != product.column.index && depends_on(access, axis.index);
  };
  const auto slides = [&](const Expr& index) {
    return index->reads_memory || (depends_on(index, product.depth.index) && depends_on(index, product.column.index));
  };
  return std::ranges::none_of(node.axes, is_row) && std::ranges::none_of(access->args, slides);
}

/// Every value that the index takes at some point of these axes.
Axis hull_of(const Expr& index, const Expr& first, const Expr& end, const Tile& axes) {
  if (const std::optional<Wide> count = as_integer(end); count && first == integer(0)) {
    return {index, static_cast<int64_t>(*count)};
  }
  const Expr least = simplify(maximum(least_over(first, axes), constant(Scalar::I64, index->range.lo)));
  const Expr most = simplify(minimum(greatest_over(end, axes), constant(Scalar::I64, index->range.hi + 1)));
  return {index, std::max<int64_t>(usual_value(most - least), 1), AxisKind::Parallel, least, most};
}

Expr exceeds(const Expr& amount, int64_t limit) { return less(integer(limit), amount); }
Expr operator!(const Expr& a) { return make(Op::Not, {a}); }
Expr operator&(const Expr& a, const Expr& b) { return make(Op::And, {a, b}); }
Expr operator|(const Expr& a, const Expr& b) { return make(Op::Or, {a, b}); }

/// For a few rows, which use the operand up as it goes by. It does not pay if that is in the cache or in order anyway.
Blocking streamed_blocks(const Product& product, const Machine& machine) {
  const int64_t panel = product.panel_width(machine);
  const int64_t usual_rows = usual_value(product.rows);
  const int64_t rows = usual_rows > few_rows ? few_rows / 2 : std::max<int64_t>(usual_rows, 1);
  const int64_t room_for_sums = machine.near_bytes * 2 / 3;
  // Each block adds a term to the partial sums.
  const Expr pays =
      exceeds(product.shared_bytes(), machine.far_bytes / 2) & exceeds(length_of(product.column), 2 * panel) &
      !exceeds(length_of(product.depth), accurate_terms * streamed_terms) & !exceeds(product.rows, few_rows);
  return {even_size(product.column, room_for_sums / rows / product.element_bytes, panel),
          rows > matrix_vector_rows ? 2 * streamed_terms : streamed_terms, false, pays};
}

Expr packing_pays(const Product& product, const Machine& machine) {
  const Expr columns = length_of(product.column);
  const Expr has_many_rows = exceeds(product.rows, few_rows);
  const Expr fills_half_a_vector = exceeds(columns * 2, machine.vector_bytes / product.element_bytes - 1);
  if (product.contiguous) {
    const Expr reads_well = equal(columns * product.element_bytes % machine.vector_bytes, integer(0)) &
                            !exceeds(product.shared_bytes(), machine.far_bytes / 2);
    return has_many_rows & fills_half_a_vector & exceeds(product.shared_bytes(), machine.near_bytes - 1) &
           ((!reads_well) | exceeds(product.rows, least_rows_to_repack - 1));
  }
  // Otherwise the choice is between a transposed copy and dot products.
  const Expr depth = length_of(product.depth);
  const Expr has_long_dots = (!has_many_rows) & less(product.rows * dot_product_terms_per_row, depth);
  // Where the terms grow with a counter, the short sums are too little of the work for so few rows to get a second
  // form.
  if (!is_of_sizes(depth) && !as_integer(depth) && product.rows->range.hi <= least_rows_to_transpose) {
    return constant(Scalar::Bool, 0);
  }
  return exceeds(product.rows, least_rows_to_transpose - 1) & fills_half_a_vector & !has_long_dots;
}

Blocking packed_blocks(const Product& product, const Machine& machine) {
  const int64_t terms = most_points(product.depth);
  const int64_t panel = product.panel_width(machine);
  const bool stays_near = product.contiguous && product.is_whole_job && usual_value(product.rows) <= most_near_rows &&
                          product.column.extent >= least_near_panels * panel;
  const int64_t block_terms = stays_near ? near_packed_terms : packed_terms;
  int64_t blocks = ceil_div(terms, block_terms);
  Expr pays = packing_pays(product, machine);
  if (is_bounded(product.depth)) {
    pays = pays & !exceeds(length_of(product.depth), tolerated_terms * block_terms);
  } else {
    blocks = std::min(blocks, accurate_terms);
  }
  const int64_t depth = ceil_div(terms, blocks);
  const int64_t fitting =
      (stays_near ? machine.near_bytes * 3 / 4 : machine.far_bytes / 2) / depth / product.element_bytes;
  const int64_t columns =
      even_size(product.column, std::min(fitting, round_up(most_points(product.column), panel)), panel);
  return {columns, depth, true, pays};
}

}  // namespace

Expr Product::shared_bytes() const { return simplify(length_of(column) * length_of(depth) * element_bytes); }

int64_t Product::panel_width(const Machine& machine) const {
  return machine.vector_registers / registers_per_panel_vector * machine.vector_bytes / bytes_of(sums[0]->type.scalar);
}

std::optional<Product> as_product(const Node& node) {
  Product product{find_all(expressions(node), Op::Reduce)};
  const auto column = std::find_if(node.axes.rbegin(), node.axes.rend(), [&](const Axis& axis) {
    return most_points(axis) > 1 && lies_along_memory(node, axis.index);
  });
  const auto is_plain = [](const Axis& axis) {
    return axis.kind == AxisKind::Parallel && !length_of(axis)->reads_memory;
  };
  if (!run_in_one_plain_loop(product.sums) || column == node.axes.rend() || !std::ranges::all_of(node.axes, is_plain) ||
      std::ranges::any_of(node.writes, &Write::accumulate) || bounds_depend_on(node, column->index)) {
    return std::nullopt;
  }
  const Expr& sum = product.sums[0];
  const Tile axes = spans_of(node.axes);
  product.column = is_bounded(*column) ? hull_of(column->index, column->first, column->end, axes) : *column;
  product.depth = hull_of(sum[0], sum[1], sum[2], axes);
  product.is_whole_job = has_whole_axes(node) && is_of_sizes(sum[2] - sum[1]) &&
                         std::ranges::all_of(find_all({sum}, Op::Var), [&](const Expr& var) {
                           return is_size(var) || var == sum[0] || axes.contains(var);
                         });
  product.rows = integer(1);
  for (const Axis& axis : node.axes) {
    if (axis.index != column->index) product.rows = simplify(product.rows * greatest_over(length_of(axis), axes));
  }
  for (const Expr& access : find_all(product.sums, Op::Read)) {
    if (!depends_on(access, product.depth.index) || !depends_on(access, column->index)) continue;
    if (!is_shared_matrix(access, node, product)) return std::nullopt;
    product.shared.push_back(access);
    product.is_whole_job = product.is_whole_job && access->tensor->role != Role::Temporary;
    product.element_bytes += bytes_of(access->type.scalar);
    product.contiguous = product.contiguous && stride_of(*access->tensor, access->args, column->index) == 1;
  }
  return product.shared.empty() ? std::nullopt : std::optional(product);
}

std::vector<Blocking> blockings_of(const Product& product, const Machine& machine) {
  std::vector<Blocking> all{packed_blocks(product, machine)};
  // The rows of a batch, or the tokens of a text, are a size of their own, which is often far below its usual value.
  const bool may_be_few = usual_value(product.rows) <= few_rows || (is_size(product.rows) && product.is_whole_job);
  if (product.contiguous && may_be_few && most_points(product.depth) > streamed_terms)
    all.push_back(streamed_blocks(product, machine));
  for (Blocking& blocking : all) blocking.pays = simplify(blocking.pays & exceeds(length_of(product.depth), 0));
  std::erase_if(all, [](const Blocking& blocking) { return blocking.pays->range.hi == 0; });
  return all;
}

}  // namespace kc::cpu
