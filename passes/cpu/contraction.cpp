#include "passes/cpu/contraction.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "machines/cpu/products.h"
#include "passes/cost.h"
#include "passes/cpu/buffers.h"
#include "passes/cpu/product.h"
#include "passes/cpu/threads.h"
#include "passes/extents.h"
#include "passes/tile/dependence.h"

namespace kc::cpu {
namespace {

/// An array for the partial sums must reach as far as each axis does. Nothing if no size or constant says how far.
std::optional<std::vector<Expr>> partial_extents(const Node& node) {
  std::vector<Expr> extents;
  for (const Axis& axis : node.axes) {
    extents.push_back(reach_of(axis, node.axes));
    if (!extents.back()) return std::nullopt;
  }
  return extents;
}

/// Writes the loops over the blocks of one product.
class BlockLoops {
 public:
  BlockLoops(const Node& node, const Product& product, const Blocking& blocking, const Machine& machine,
             const TileEmitter& emit)
      : node_(node),
        product_(product),
        blocking_(blocking),
        panel_(product.panel_width(machine)),
        tasks_(tasks_for(run_time_work(node, machine))),
        term_work_(work_of(node, machine) / static_cast<double>(product.column.extent * product.depth.extent)),
        emit_(emit) {}

  Block write(bool parallel) {
    if (has_several_blocks()) place_partial_sums();
    const bool may_turn = blocking_.packs && has_whole_axes(node_) && is_whole(product_.depth);
    Block block = may_turn ? turn_other_operands(parallel) : Block();
    parallel = parallel && (blocking_.packs || most_points(product_.column) >= 2 * least_shared_streamed_columns);
    // Threads take whole blocks of columns. Or else they share each block and meet after it, if it pays for that.
    const bool by_columns = shares_evenly(ceil_div(product_.column.extent, blocking_.columns)) || has_short_blocks();
    const auto body = [&](const Expr& first, int64_t count) {
      return over_depth({first, count}, parallel && !by_columns);
    };
    const int64_t columns = parallel && by_columns ? columns_to_share() : blocking_.columns;
    append(block, over_slabs(product_.column, columns, {}, parallel && by_columns, body, tasks_));
    return allocating(scratch_, std::move(block));
  }

 private:
  struct Stretch {
    Expr first;
    int64_t count;
  };

  [[nodiscard]] bool has_short_blocks() const {
    const int64_t columns = std::min(blocking_.columns, product_.column.extent);
    return blocking_.depth < product_.depth.extent &&
           term_work_ * static_cast<double>(columns * blocking_.depth) < least_shared_block;
  }

  /// Narrower blocks, where one more makes an even number.
  [[nodiscard]] int64_t columns_to_share() const {
    const int64_t all = product_.column.extent;
    const int64_t blocks = ceil_div(all, blocking_.columns);
    const int64_t narrower = round_up(ceil_div(all, blocks + 1), panel_);
    const int64_t least = blocking_.packs ? least_shared_panels * panel_ : least_shared_streamed_columns;
    return shares_evenly(blocks) || narrower < least ? blocking_.columns : narrower;
  }

  [[nodiscard]] bool has_several_blocks() const {
    if (!is_bounded(product_.depth)) return blocking_.depth < product_.depth.extent;
    return !Range{product_.depth.first->range.lo, product_.depth.end->range.hi}.within({0, blocking_.depth});
  }

  /// Between blocks of the depth, each sum waits in an element of the output if that has the right type, and holds
  /// nothing that is still needed.
  void place_partial_sums() {
    for (size_t i = 0; i < product_.sums.size(); ++i) {
      const Scalar type = product_.sums[i]->type.scalar;
      if (i < node_.writes.size() && node_.writes[i].tensor->element == type && !node_.writes[i].tensor->values &&
          tile::reads_of(node_, node_.writes[i].tensor).empty()) {
        partials_.push_back(read(node_.writes[i].tensor, node_.writes[i].indices));
      } else {
        scratch_.push_back(
            make_tensor(with_extents(*padded_buffer(node_.name + ".partial", type, {}), *partial_extents(node_))));
        partials_.push_back(read(scratch_.back(), indices_of(node_.axes)));
      }
    }
  }

  /// Whether a read moves along memory with the one axis of rows, so that each of its terms takes a line of the cache,
  /// and is used often enough to pay for a copy. That is sooner if those lines all fall into one set.
  [[nodiscard]] bool is_worth_turning(const Expr& access, const Axis& row) const {
    const Tensor& tensor = *access->tensor;
    const int64_t term_bytes =
        stride_of(tensor, access->args, product_.depth.index).value_or(0) * bytes_of(tensor.element);
    const int64_t least_panels = term_bytes % cache_way_bytes == 0 ? least_panels_to_spread : least_panels_to_turn;
    return length_of(row) == product_.rows && !depends_on(access, product_.column.index) &&
           stride_of(tensor, access->args, row.index) == 1 && term_bytes >= line_bytes &&
           product_.column.extent >= least_panels * panel_;
  }

  /// Copies each such operand, once, so that its terms lie together, with a line of padding after each row.
  Block turn_other_operands(bool parallel) {
    Block block;
    for (const Expr& access : find_all(product_.sums, Op::Read)) {
      const auto row =
          std::ranges::find_if(node_.axes, [&](const Axis& axis) { return is_worth_turning(access, axis); });
      if (row == node_.axes.end()) continue;
      const Tensor& tensor = *access->tensor;
      const TensorRef copy = make_tensor(
          with_extents(*padded_buffer(tensor.name + ".packed", tensor.element, {}, tensor.values),
                       {end_of(*row), simplify(end_of(product_.depth) + line_bytes / bytes_of(tensor.element))}));
      const std::vector<Expr> place{row->index, product_.depth.index};
      append(block, emit_({copy->name, {*row, product_.depth}, {{copy, place, access}}, {}, node_.origins}, parallel));
      scratch_.push_back(copy);
      turned_reads_[access] = read(copy, place);
    }
    return block;
  }

  /// The first block starts the sums and the last finishes the node, so each of those has code of its own.
  Block over_depth(const Stretch& columns, bool parallel) {
    std::vector<TensorRef> panels;
    for (const Expr& access : blocking_.packs ? product_.shared : std::vector<Expr>()) {
      const Tensor& tensor = *access->tensor;
      panels.push_back(padded_buffer(tensor.name + ".packed", tensor.element,
                                     {ceil_div(columns.count, panel_), blocking_.depth, panel_}, tensor.values));
    }
    const int64_t last = ceil_div(product_.depth.extent, blocking_.depth) - 1;
    const auto body = [&](const Expr& first, int64_t count) {
      return one_block(columns, {first, count}, panels, parallel);
    };
    return allocating(panels, over_slabs(product_.depth, blocking_.depth, {1, last}, false, body));
  }

  /// The places in a block of the terms from `first` to `end` - 1.
  [[nodiscard]] Axis steps_in(const Stretch& terms, const Expr& first, const Expr& end) const {
    const std::string& name = product_.depth.index->name;
    if (!is_bounded(product_.depth)) return make_axis(name, terms.count);
    return make_axis(name, simplify(maximum(first - terms.first, integer(0))),
                     simplify(minimum(end - terms.first, integer(terms.count))),
                     std::min(terms.count, product_.depth.extent));
  }

  Block one_block(const Stretch& columns, const Stretch& terms, const std::vector<TensorRef>& panels, bool parallel) {
    const auto in_columns = [&](const Node& node) {
      return slab_of(node, product_.column.index, columns.first, columns.count);
    };
    const Axis step = steps_in(terms, first_of(product_.depth), end_of(product_.depth));
    const Expr column = product_.column.index - columns.first;
    const std::vector<Expr> place{column / panel_, step.index, column % panel_};
    ExprMap operands{{product_.depth.index, terms.first + step.index}};
    Block block;
    for (size_t i = 0; i < panels.size(); ++i) {
      const Expr element = substitute(product_.shared[i], operands);
      Node pack{panels[i]->name, {step, product_.column}, {{panels[i], place, element}}, {}, node_.origins};
      if (!product_.contiguous) std::swap(pack.axes[0], pack.axes[1]);
      block.emplace_back(in_columns(pack));
      operands[product_.shared[i]] = read(panels[i], place);
    }
    append(block, emit_(in_columns(adding(terms, step, operands)), parallel));
    return block;
  }

  /// The node that adds one block's terms to the partial sums, or for the last block, that also does the rest.
  [[nodiscard]] Node adding(const Stretch& terms, const Axis& step, const ExprMap& operands) const {
    const Axis own = steps_in(terms, product_.sums[0][1], product_.sums[0][2]);
    const Expr is_first = simplify(make(Op::Le, {terms.first, first_of(product_.depth)}));
    const Expr is_last = simplify(make(Op::Le, {end_of(product_.depth), terms.first + terms.count}));
    std::vector<Write> partial_writes;
    ExprMap totals;
    for (size_t i = 0; i < product_.sums.size(); ++i) {
      const Expr& sum = product_.sums[i];
      const Reduction kind = reduction_of(sum);
      const Expr term = substitute(substitute(sum[3], turned_reads_), operands);
      Expr& total = totals[sum] = reduce(kind, step.index, first_of(own), end_of(own), {term});
      if (partials_.empty()) continue;
      total = simplify(select(is_first, total, make(combiner(kind), {partials_[i], total})));
      partial_writes.push_back({partials_[i]->tensor, partials_[i]->args, total});
    }
    Node last = with_expressions(node_, substitute(expressions(node_), totals));
    if (partials_.empty() || is_last->range.lo == 1) return last;
    if (is_last->range.hi == 0) return {node_.name, node_.axes, partial_writes, {}, node_.origins};
    return either(is_last, std::move(last), partial_writes);
  }

  /// One code for any block. Before the last, a result keeps its partial sum or its old value, or else may be anything.
  [[nodiscard]] Node either(const Expr& is_last, Node node, const std::vector<Write>& partial_writes) const {
    for (Write& write : node.writes) {
      if (tile::reads_of(node_, write.tensor).empty()) continue;
      write.value = select(is_last, write.value, read(write.tensor, write.indices));
    }
    for (size_t i = 0; i < partial_writes.size(); ++i) {
      if (i < node.writes.size() && node.writes[i].tensor == partial_writes[i].tensor) {
        node.writes[i].value = simplify(select(is_last, node.writes[i].value, partial_writes[i].value));
      } else {
        node.writes.push_back(partial_writes[i]);
      }
    }
    return node;
  }

  const Node& node_;
  const Product& product_;
  const Blocking& blocking_;
  int64_t panel_;
  Expr tasks_;
  double term_work_;  ///< Of one term of one column, in all rows.
  const TileEmitter& emit_;
  std::vector<Expr> partials_;  ///< Where each sum waits.
  ExprMap turned_reads_;
  std::vector<TensorRef> scratch_;
};

Expr at_most(const Expr& size, int64_t most) { return less(size, integer(most + 1)); }

/// The node where no axis has more points than `limit` gives for it, and what that needs of the sizes.
std::pair<Node, Expr> within_limits(Node node, const std::function<int64_t(const Axis&)>& limit) {
  Expr fits = constant(Scalar::Bool, 1);
  for (const Axis& axis : std::vector(node.axes)) {
    const int64_t most = limit(axis);
    if (most_points(axis) <= most) continue;
    fits = make(Op::And, {fits, at_most(end_of(axis), most)});
    node = part_of(node, axis.index, integer(0), integer(most), most / 2);
  }
  return {node, simplify(fits)};
}

Node with_terms_up_to(const Node& node, const Product& product, int64_t most) {
  const Expr& old = product.depth.index;
  const Expr term = variable_around(old->name, {0, most - 1}, std::min(usual_value(old), most / 2));
  ExprMap sums;
  for (const Expr& e : product.sums) {
    sums[e] = with_args(e, {term, e[1], minimum(e[2], integer(most)), substitute(e[3], {{old, term}})});
  }
  return simplify(node, sums);
}

/// One register tile, for up to so many rows, and a few columns and terms. The last row is repeated, and the first
/// columns and the last fill one vector, in which they may overlap. So it needs no mask, with which a store can take
/// longer than all of a row's terms.
If tiny_form(const Node& node, const Product& product, int64_t rows) {
  constexpr int64_t half = tiny_columns / 2;
  Node tiny = with_terms_up_to(node, product, tiny_terms);
  Expr fits = at_most(product.sums[0][2], tiny_terms);
  ExprMap places;
  for (Axis& axis : tiny.axes) {
    const bool is_column = axis.index == product.column.index;
    const int64_t side = is_column ? tiny_columns : rows;
    const Axis old = std::exchange(axis, make_axis(axis.index->name, side));
    fits = make(Op::And, {fits, at_most(old.end, side)});
    places[old.index] = minimum(axis.index, old.end - 1);
    if (!is_column) continue;
    fits = make(Op::And, {fits, less(integer(half - 1), old.end)});
    places[old.index] = axis.index / half * (clamp(old.end, half, side) - half) + axis.index % half;
  }
  return {simplify(fits), {simplify(tiny, places)}};
}

/// The code, behind a form for the sizes at which deciding on threads, blocks and runs of terms would take longer than
/// the product does.
Block with_small_form(const Node& node, const Product& product, Block general) {
  const Expr terms = product.sums[0][2];
  if (node.axes.size() > (product.contiguous ? 2 : 1) || !product.is_whole_job || product.sums[0][1] != integer(0) ||
      !is_of_sizes(terms)) {
    return general;
  }
  auto [small, fits] = within_limits(
      node, [&](const Axis& axis) { return axis.index == product.column.index ? small_columns : small_rows; });
  fits = simplify(make(Op::And, {fits, at_most(terms, small_terms)}));
  if (as_integer(fits)) return general;
  Block block{If{fits, {with_terms_up_to(small, product, small_terms)}, std::move(general)}};
  const auto is_read = [&](const Write& write) { return !tile::reads_of(node, write.tensor).empty(); };
  if (node.axes.size() != 2 || !std::ranges::all_of(node.axes, is_bounded) ||
      std::ranges::any_of(node.writes, is_read)) {
    return block;
  }
  for (const int64_t rows : tiny_rows) {
    If tiny = tiny_form(node, product, rows);
    if (as_integer(tiny.condition)) continue;
    tiny.otherwise = std::move(block);
    block = {std::move(tiny)};
  }
  return block;
}

/// Blocks that stream serve only a few rows, whatever their usual number.
Node planned_for(const Node& node, const Product& product, const Blocking& blocking) {
  if (blocking.packs || usual_value(product.rows) <= few_rows) return node;
  const auto limit = [&](const Axis& axis) { return axis.index == product.column.index ? INT64_MAX : few_rows; };
  return within_limits(node, limit).first;
}

}  // namespace

std::optional<Node> as_batch_of_products(const Node& node) {
  if (!has_reduction(node) || as_product(node)) return std::nullopt;
  Node item = node;
  for (size_t batch_axes = 1; item.axes.size() > 2 && item.axes[0].kind == AxisKind::Parallel; ++batch_axes) {
    item = slab_of(item, item.axes[0].index, integer(usual_value(item.axes[0].index)), 1);
    if (total_cost(item) < least_blocked_product) break;
    if (!as_product(item)) continue;
    const auto batch = node.axes.begin();
    const bool joins = std::none_of(batch + 1, batch + static_cast<ptrdiff_t>(batch_axes), is_bounded);
    return joins ? join_axes(node, 0, batch_axes) : node;
  }
  return std::nullopt;
}

std::optional<Block> block_contraction(const Node& node, const Machine& machine, bool parallel, const TileEmitter& emit,
                                       Remarks& remarks) {
  const std::optional<Product> product = as_product(node);
  if (!product) return std::nullopt;
  std::vector<Blocking> blockings = blockings_of(*product, machine);
  if (!partial_extents(node)) blockings.clear();
  // With the columns outermost, the larger operand goes by once, and the smaller stays in the cache.
  const auto column = std::ranges::find(node.axes, product->column.index, &Axis::index) - node.axes.begin();
  const bool turns = usual_value(product->rows) < product->column.extent && is_whole(node.axes[column]) &&
                     usual_value(product->shared_bytes()) > machine.near_bytes;
  if (blockings.empty() && !turns) return std::nullopt;
  Block block;
  if (std::ranges::none_of(blockings, [](const Blocking& blocking) { return blocking.pays->range.lo == 1; })) {
    Node plain = node;
    if (turns) std::rotate(plain.axes.begin(), plain.axes.begin() + column, plain.axes.begin() + column + 1);
    block = emit(plain, parallel);
  }
  for (const Blocking& blocking : blockings) {
    const bool always = blocking.pays->range.lo == 1;
    remarks.push_back(
        {node.location(), fmt::format("'{}' is a product, in blocks of {} columns and {} terms{}{}", node.name,
                                      std::min(blocking.columns, most_points(product->column)), blocking.depth,
                                      blocking.packs ? ", each packed once for all rows" : "",
                                      always ? "" : ", at the sizes where that pays")});
    Block blocked =
        BlockLoops(planned_for(node, *product, blocking), *product, blocking, machine, emit).write(parallel);
    block = always ? std::move(blocked) : Block{If{blocking.pays, std::move(blocked), std::move(block)}};
  }
  return with_small_form(node, *product, std::move(block));
}

}  // namespace kc::cpu
