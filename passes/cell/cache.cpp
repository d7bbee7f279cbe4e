#include "passes/cell/cache.h"

#include <algorithm>
#include <utility>

#include "ir/simplify.h"

namespace kc::cell {
namespace {

constexpr int64_t own_tag = 31;
/// Moves each further cache-sized stretch of memory along by this many lines, so that rows a power of two apart differ.
constexpr int64_t set_stagger = 37;
/// A float sum starts afresh after so many terms, which keeps it accurate.
constexpr int64_t sum_block = 128;

Expr element(const TensorRef& tensor, const Expr& offset) { return load(tensor, tensor->element, simplify(offset)); }

class Lowering {
 public:
  Lowering(const Node& tile, const std::vector<FarTensor>& far) : tile_(tile), far_(far), axes_(tile.axes) {
    std::ranges::sort(axes_, {},
                      [](const Axis& axis) { return std::pair(axis.kind == AxisKind::Sequential, axis.index); });
  }

  Block run() {
    return nested([&] { lower_axes(0); });
  }

 private:
  /// Collects what `fill` emits. Values computed there are not known afterwards.
  template <typename Fill>
  Block nested(const Fill& fill) {
    Block inner;
    Block* const outer = std::exchange(block_, &inner);
    const ExprMap known = known_;
    fill();
    known_ = known;
    block_ = outer;
    return inner;
  }

  void assign(std::vector<Set> sets, std::vector<Store> stores = {}) {
    block_->emplace_back(Assign{std::move(sets), std::move(stores), tile_.location()});
  }

  Expr in_register(const Expr& e) {
    if (e->op == Op::Const || e->op == Op::Var) return e;
    Expr held = variable("t", e->type, e->range);
    assign({{held, e}});
    return held;
  }

  /// Computes what the loops from `depth` on do not change.
  void hoist(size_t depth) {
    const auto varies = [&](const Expr& e) {
      return std::any_of(axes_.begin() + static_cast<ptrdiff_t>(depth), axes_.end(),
                         [&](const Axis& axis) { return depends_on(e, axis.index); }) ||
             std::ranges::any_of(tile_.carries, [&](const Carry& carry) { return depends_on(e, carry.state); });
    };
    for (const Expr& e :
         postorder(expressions(tile_), [&](const Expr& e) { return e->op != Op::Reduce && varies(e); })) {
      if (!varies(e)) known_[e] = in_register(value(e));
    }
  }

  void lower_axes(size_t depth) {
    if (depth == axes_.size()) return lower_point();
    hoist(depth);
    if (axes_[depth].kind == AxisKind::Sequential) {
      for (const Carry& carry : tile_.carries) {
        assign({{carry.state, value(simplify(carry.initial, {{axes_[depth].index, integer(0)}}))}});
      }
    }
    Block body = nested([&] { lower_axes(depth + 1); });
    block_->emplace_back(loop_over(axes_[depth], std::move(body)));
  }

  void lower_point() {
    for (const Write& write : tile_.writes) {
      const Expr offset = in_register(value(simplify(flat_offset(*write.tensor, write.indices))));
      const Expr result = value(write.value);
      if (const auto far = std::ranges::find(far_, write.tensor, &FarTensor::view); far != far_.end()) {
        put(*far, offset, result, write.accumulate);
      } else {
        assign({}, {{write.tensor, offset, write.accumulate ? element(write.tensor, offset) + result : result}});
      }
    }
    std::vector<Set> sets;
    sets.reserve(tile_.carries.size());
    for (const Carry& carry : tile_.carries) sets.push_back({carry.state, value(carry.next)});
    if (!sets.empty()) assign(std::move(sets));
  }

  Expr value(const Expr& root) {
    for (const Expr& e : postorder({root}, [&](const Expr& e) { return !known_.contains(e) && is_lanewise(e->op); })) {
      if (known_.contains(e)) continue;
      std::vector<Expr> args;
      for (size_t i = 0; i < e->args.size() && is_lanewise(e->op); ++i) args.push_back(known_.at(e[i]));
      const Expr result = e->op == Op::Read     ? lower_read(e)
                          : e->op == Op::Reduce ? lower_reduction(e)
                                                : with_args(e, args);
      known_[e] = result;
    }
    return known_.at(root);
  }

  Expr lower_read(const Expr& e) {
    const Expr offset = value(simplify(flat_offset(*e->tensor, e->args)));
    const auto far = std::ranges::find(far_, e->tensor, &FarTensor::view);
    return far == far_.end() ? load(e->tensor, e->type, offset) : look_up(*far, in_register(offset));
  }

  void transfer(Direction direction, const FarTensor& far, const Expr& local, const Expr& remote, const Expr& bytes) {
    block_->emplace_back(Copy{direction, far.lines, simplify(local), far.space, simplify(remote), simplify(bytes),
                              integer(own_tag), Order::Any, tile_.location()});
    block_->emplace_back(Wait{integer(int64_t{1} << own_tag), tile_.location()});
  }

  Expr look_up(const FarTensor& far, const Expr& offset) {
    const int64_t per_line = line_bytes / bytes_of(far.view->element);
    const int64_t entries = far.tags->elements();
    const Expr line = in_register(simplify(offset / per_line));
    const Expr entry = in_register(simplify((line + line / entries * set_stagger) % entries));
    const Expr tag = cast(far.tags->element, line);
    Block miss = nested([&] {
      const Expr left = integer(round_up(far.view->bytes(), quadword)) - line * line_bytes;
      transfer(Direction::Get, far, entry * line_bytes, line * line_bytes, minimum(left, integer(line_bytes)));
      assign({}, {{far.tags, entry, tag}});
    });
    block_->emplace_back(If{make(Op::Ne, {element(far.tags, entry), tag}), std::move(miss)});
    return in_register(element(far.lines, entry * per_line + offset % per_line));
  }

  void put(const FarTensor& far, const Expr& offset, Expr result, bool accumulate) {
    const int64_t size = bytes_of(far.view->element);
    const Expr lane = simplify(offset % (quadword / size));
    if (accumulate) {
      transfer(Direction::Get, far, lane * size, offset * size, integer(size));
      result = element(far.lines, lane) + result;
    }
    assign({}, {{far.lines, lane, result}});
    transfer(Direction::Put, far, lane * size, offset * size, integer(size));
  }

  /// Emits the loop of a reduction, whose body `step` emits from the values of its terms.
  template <typename Step>
  void reduction_loop(const Expr& e, const Step& step, const Expr& condition = {}) {
    For loop{e[0], value(e[1]), value(e[2]), {}, false, condition};
    loop.body = nested([&] { step(value(e[3]), value(e->args.back())); });
    block_->emplace_back(std::move(loop));
  }

  Expr lower_reduction(const Expr& e) {
    const Reduction kind = reduction_of(e);
    if (kind >= Reduction::ArgMin) return lower_search(e);
    if (kind > Reduction::Any) return lower_complex_product(e);
    const Expr start = constant_bits(e->type, identity(kind, e->type.scalar));
    const Expr total = variable("total", e->type);
    const Expr blocks = variable("blocks", e->type);
    const bool in_blocks = kind == Reduction::Sum && is_float(e->type.scalar) && e[0]->range.hi > sum_block;
    assign(in_blocks ? std::vector<Set>{{total, start}, {blocks, start}} : std::vector<Set>{{total, start}});
    const auto step = [&](const Expr& term, const Expr&) {
      assign({{total, make(combiner(kind), {total, term})}});
      if (!in_blocks) return;
      Block flush = nested([&] { assign({{blocks, blocks + total}, {total, start}}); });
      block_->emplace_back(If{equal(e[0] % sum_block, integer(sum_block - 1)), std::move(flush)});
    };
    reduction_loop(e, step, kind == Reduction::All ? total : kind == Reduction::Any ? make(Op::Not, {total}) : Expr());
    return in_blocks ? blocks + total : total;
  }

  Expr lower_complex_product(const Expr& e) {
    const Expr re = variable("re", e->type);
    const Expr im = variable("im", e->type);
    assign({{re, constant(e->type, 1)}, {im, constant(e->type, 0)}});
    reduction_loop(e, [&](const Expr& a, const Expr& b) { assign({{re, re * a - im * b}, {im, re * b + im * a}}); });
    return reduction_of(e) == Reduction::ProdReal ? re : im;
  }

  Expr lower_search(const Expr& e) {
    const Expr best = variable("best", e[3]->type);
    const Expr place = variable("place", Scalar::I64, e->range);
    const Expr first = in_register(value(e[1]));
    assign({{best, constant(best->type, 0)}, {place, integer(0)}});
    reduction_loop(e, [&](const Expr& term, const Expr&) {
      const Expr beats = reduction_of(e) == Reduction::ArgMin ? less(term, best) : less(best, term);
      const Expr first_nan = make(Op::And, {make(Op::Ne, {term, term}), equal(best, best)});
      const Expr better = make(Op::Or, {equal(e[0], first), make(Op::Or, {beats, first_nan})});
      assign({{best, select(better, term, best)}, {place, select(better, e[0], place)}});
    });
    return place;
  }

  const Node& tile_;
  const std::vector<FarTensor>& far_;
  std::vector<Axis> axes_;
  Block* block_ = nullptr;
  ExprMap known_;
};

}  // namespace

Block lower_far_accesses(const Node& tile, const std::vector<FarTensor>& far) { return Lowering(tile, far).run(); }

}  // namespace kc::cell
