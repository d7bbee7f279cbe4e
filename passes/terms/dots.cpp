#include "passes/terms/dots.h"

#include <algorithm>
#include <array>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "passes/terms/words.h"

namespace kc::terms {
namespace {

/// A shorter sum is as quick in lanes of 16 bits.
constexpr double least_terms = 16;
/// How often an element must be used to pay for packing it.
constexpr double least_uses = 4;
/// The same where each element is in several words, which then take that much more memory.
constexpr double least_sliding_uses = 32;
/// A few long sums are better taken along the lanes, where the operand lies.
constexpr double most_direct_uses = 16;
constexpr double terms_per_direct_use = 128;
constexpr Bits sign_bits = 0x80808080;

struct Instruction {
  Op op;
  bool SpecialInstructions::* present;
  Scalar word;
  std::array<Scalar, 2> parts;

  [[nodiscard]] int64_t terms() const { return bytes_of(word) / bytes_of(parts[0]); }
};

// The best first.
constexpr Instruction products[] = {
    {Op::DotMixedBytes, &SpecialInstructions::dot_mixed_bytes, Scalar::U32, {Scalar::U8, Scalar::I8}},
    {Op::DotSignedBytes, &SpecialInstructions::dot_signed_bytes, Scalar::U32, {Scalar::I8, Scalar::I8}},
    {Op::DotPairs, &SpecialInstructions::dot_pairs, Scalar::U32, {Scalar::I16, Scalar::I16}},
    // As two of the above, for bytes that are read too seldom to be widened first.
    {Op::DotMixedBytes, &SpecialInstructions::dot_pairs, Scalar::U32, {Scalar::U8, Scalar::I8}},
};
constexpr Instruction distance{
    Op::ByteDistance, &SpecialInstructions::byte_distance, Scalar::U64, {Scalar::U8, Scalar::U8}};

bool fits(const Expr& e, Scalar type) { return e->range.within(full_range(type)); }
bool is_byte(const Expr& e) { return fits(e, Scalar::U8) || fits(e, Scalar::I8); }

/// Before the conversions that keep its value.
Expr core_of(Expr e) {
  while (e->op == Op::Cast && is_integer(e[0]->type.scalar) && fits(e[0], e->type.scalar)) e = e[0];
  return e;
}

/// Whether it is this operation, and never wraps.
bool is_exact(const Expr& e, Op op) {
  return e->op == op && apply(op, Scalar::I64, Scalar::I64, std::vector{e[0]->range, e[1]->range}) == e->range;
}

/// The a and b of |a - b|, also as it is written for unsigned types.
std::optional<std::array<Expr, 2>> ends_of_distance(const Expr& e) {
  if (e->op == Op::Abs && is_exact(e[0], Op::Sub) && fits(e, Scalar::U8)) return std::array{e[0][0], e[0][1]};
  if (e->op != Op::Sub || e[0]->op != Op::Max || e[1]->op != Op::Min ||
      !std::ranges::is_permutation(e[0]->args, e[1]->args)) {
    return std::nullopt;
  }
  return std::array{e[0][0], e[0][1]};
}

/// Sums that stand directly in each other.
struct Nest {
  std::vector<Axis> loops;
  Expr term;

  [[nodiscard]] Expr sum(Expr of) const {
    for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
      of = reduce(Reduction::Sum, loop->index, first_of(*loop), end_of(*loop), {of});
    }
    return of;
  }
};

/// One side of a product, as a function of the indices that it reads at, and how to make words of it along one loop.
class Operand {
 public:
  /// The scope includes the loops of the sum.
  Operand(const Expr& value, Scalar part, const Axis& loop, const Scope& scope)
      : value_(core_of(value)), part_(part), loop_(loop) {
    std::vector<Expr> reads = postorder({value_}, [](const Expr& e) { return e->op != Op::Read; });
    std::erase_if(reads, [](const Expr& e) { return e->op != Op::Read; });
    ExprMap at_own_axes;
    bool is_regular = !value_->reduces;
    for (const Expr& access : reads) {
      std::vector<Expr> indices = access->args;
      for (int d = 0; d < std::ssize(indices); ++d) {
        if (scope.axes_of(indices[d]).empty()) continue;
        const auto axis = std::ranges::find(scope.axes, indices[d], &Axis::index);
        const Expr end = axis != scope.axes.end() ? end_of(*axis) : extent_of(*access->tensor, d);
        const Axis& own = axis_for(indices[d], end);
        is_regular = is_regular && end_of(own) == end;
        indices[d] = own.index;
      }
      at_own_axes[access] = read(access->tensor, std::move(indices));
    }
    general_ = substitute(value_, at_own_axes);
    const auto moves = [&](const Expr& place) { return depends_on(place, loop.index); };
    along_ = std::ranges::find_if(places_, moves) - places_.begin();
    if (!is_regular || std::ranges::count_if(places_, moves) != 1 || !scope.axes_of(general_).empty()) return;
    step_ =
        as_integer(simplify(substitute(places_[along_], {{loop.index, loop.index + 1}}) - places_[along_])).value_or(0);
    uses_ = points_of(scope.axes) / points_of(axes_);
  }

  /// Whether its words can be read where the operand lies.
  [[nodiscard]] bool is_direct() const {
    return step_ == 1 && value_->op == Op::Read && bytes_of(value_->type.scalar) == bytes_of(part_) &&
           value_->args.back() == places_[along_];
  }
  [[nodiscard]] bool is_packed() const {
    if (is_direct() && uses_ <= std::min(most_direct_uses, static_cast<double>(loop_.extent) / terms_per_direct_use)) {
      return false;
    }
    return (step_ == 1 || step_ == -1) && uses_ >= (slides() ? least_sliding_uses : least_uses);
  }
  /// Whether a word may start at any element.
  [[nodiscard]] bool slides() const { return places_[along_] != loop_.index; }

  /// The word with the terms from `first` on, which is `terms` times `number`. `flipped` has the bits to invert in it.
  /// Where it does not slide, a packed word has zeros after the last term.
  [[nodiscard]] Expr word(const Instruction& how, const Expr& number, Bits flipped, const Scope& scope) const {
    const auto finished = [&](const std::vector<Expr>& parts) {
      const Expr bits = make(Op::Xor, {word_of(how.word, parts), constant_bits(how.word, flipped)});
      return simplify(how.op == Op::ByteDistance ? bits : cast(Scalar::I32, bits));
    };
    const Expr first = number * how.terms();
    std::vector<Expr> parts;
    if (!is_packed()) {
      for (int i = 0; i < how.terms(); ++i) parts.push_back(substitute(value_, {{loop_.index, first + i}}));
      return finished(parts);
    }
    std::vector<Axis> over = axes_;
    std::vector<Expr> places = substitute(places_, {{loop_.index, first}});
    const Axis& along = axes_[along_];
    if (!slides()) {
      over[along_] = words_of(along, how.terms() - 1, how);
      places[along_] = number;
    }
    for (int i = 0; i < how.terms(); ++i) {
      const Expr place =
          slides() ? along.index + i * static_cast<int64_t>(step_) : over[along_].index * how.terms() + i;
      const Expr part = substitute(general_, {{along.index, maximum(minimum(place, end_of(along) - 1), integer(0))}});
      parts.push_back(slides() || i == 0 ? part : select(less(place, end_of(along)), part, constant(part->type, 0)));
    }
    return scope.store(".words", std::move(over), finished(parts))(simplify(places));
  }

  /// Over the words that hold the points of an axis and `extra` more.
  static Axis words_of(const Axis& axis, int64_t extra, const Instruction& how) {
    return make_axis(axis.index->name, integer(0), simplify((end_of(axis) + extra) / how.terms()),
                     std::max<int64_t>((axis.extent + extra) / how.terms(), 1));
  }

 private:
  const Axis& axis_for(const Expr& place, const Expr& end) {
    const auto known = std::ranges::find(places_, place);
    if (known != places_.end()) return axes_[known - places_.begin()];
    places_.push_back(place);
    return axes_.emplace_back(make_axis(place->op == Op::Var ? place->name : "p", integer(0), end, usual_value(end)));
  }

  Expr value_;
  Scalar part_;
  const Axis& loop_;
  std::vector<Expr> places_;  ///< The indices that it reads at.
  std::vector<Axis> axes_;    ///< One for each.
  Expr general_;              ///< The value at a point of those.
  size_t along_ = 0;          ///< The place that moves with the loop,
  Wide step_ = 0;             ///< and by how much.
  double uses_ = 0;
};

class DotRewriter {
 public:
  DotRewriter(const Nest& nest, Scalar type, const Scope& scope, const SpecialInstructions& has)
      : nest_(nest), type_(type), scope_(scope), inside_(scope), has_(has) {
    inside_.axes.insert(inside_.axes.end(), nest.loops.begin(), nest.loops.end());
  }

  std::optional<Expr> of_product(Expr a, Expr b) const {
    for (const Instruction& how : products) {
      const bool takes_bytes = bytes_of(how.parts[0]) == 1;
      if (!(takes_bytes ? is_byte(a) && is_byte(b) : fits(a, Scalar::I16) && fits(b, Scalar::I16))) continue;
      if (correction_cost(how, b, a) < correction_cost(how, a, b)) std::swap(a, b);
      if (const std::optional<Expr> sum = with(how, {a, b})) return sum;
    }
    return std::nullopt;
  }

  /// (a - b)^2 is a^2 + b^2 - 2ab, and each square is summed for many results at once.
  [[nodiscard]] std::optional<Expr> of_squared_difference(const Expr& a, const Expr& b) const {
    const std::optional<Expr> mixed = of_product(a, b);
    if (!mixed) return std::nullopt;
    const auto squares = [&](const Expr& e) {
      const Expr sum = nest_.sum(cast(type_, e) * cast(type_, e));
      const std::vector<Axis> axes = scope_.axes_of(sum);
      // Inside another reduction, storing it could take far more memory than the arguments do.
      return points_of(axes) > static_cast<double>(scope_.node.points()) ? shared(sum) : stored(sum);
    };
    const Expr first = squares(a);
    return first + squares(b) - *mixed * 2;
  }

  /// Along the loop that wastes the fewest parts, and of those the innermost on which no word slides.
  [[nodiscard]] std::optional<Expr> with(const Instruction& how, const std::array<Expr, 2>& values) const {
    std::optional<std::pair<double, int>> best;
    size_t position = 0;
    for (size_t i = 0; i < nest_.loops.size() && has_.*how.present; ++i) {
      const Axis& loop = nest_.loops[i];
      bool suits = loop.extent >= how.terms();
      int fixed = 0;
      for (const Expr& value : values) {
        const Operand operand(value, how.parts[0], loop, inside_);
        suits = suits && (operand.is_packed() || operand.is_direct());
        fixed += suits && !operand.slides() ? 1 : 0;
      }
      const double filled = static_cast<double>(loop.extent) / static_cast<double>(round_up(loop.extent, how.terms()));
      if (suits && std::pair(filled, fixed) >= best) std::tie(best, position) = std::pair(std::pair(filled, fixed), i);
    }
    return best ? std::optional(along(position, how, values)) : std::nullopt;
  }

 private:
  /// The sums that make up for operands of the wrong sign.
  [[nodiscard]] double correction_cost(const Instruction& how, const Expr& a, const Expr& b) const {
    const auto sums_of = [&](const Expr& e) { return points_of(scope_.axes_of(e)); };
    return (fits(a, how.parts[0]) ? 0 : sums_of(b)) + (fits(b, how.parts[1]) ? 0 : sums_of(a));
  }

  [[nodiscard]] Expr stored(const Expr& sum) const {
    const std::vector<Axis> axes = scope_.axes_of(sum);
    return scope_.store(".sums", axes, sum)(indices_of(axes));
  }

  /// Stored, if several points need it.
  [[nodiscard]] Expr shared(const Expr& sum) const {
    return points_of(scope_.axes_of(sum)) * least_uses <= points_of(scope_.axes) ? stored(sum) : sum;
  }

  [[nodiscard]] Expr along(size_t position, const Instruction& how, const std::array<Expr, 2>& values) const {
    const Axis& loop = nest_.loops[position];
    const std::array operands{Operand(values[0], how.parts[0], loop, inside_),
                              Operand(values[1], how.parts[0], loop, inside_)};
    // A zero in either word cancels a product, but a distance needs two.
    const auto has_zeros = [](const Operand& operand) { return operand.is_packed() && !operand.slides(); };
    const bool pads = std::ranges::all_of(operands, &Operand::is_packed) &&
                      std::ranges::count_if(operands, has_zeros) >= (how.op == Op::ByteDistance ? 2 : 1);
    Nest words = nest_;
    words.loops[position] = Operand::words_of(loop, pads ? how.terms() - 1 : 0, how);
    // A flipped word stands for itself less `sign_bits`, so the product is multiplied out.
    std::array<std::vector<Expr>, 2> addends;
    for (size_t side = 0; side < 2; ++side) {
      const Bits flipped = fits(values[side], how.parts[side]) ? 0 : sign_bits;
      addends[side] = {operands[side].word(how, words.loops[position].index, flipped, scope_)};
      if (flipped != 0) addends[side].push_back(constant(Scalar::I32, flipped));
    }
    Expr total = constant(type_, 0);
    for (size_t i = 0; i < addends[0].size(); ++i) {
      for (size_t j = 0; j < addends[1].size(); ++j) {
        const Expr sum = words.sum(make(how.op, {addends[0][i], addends[1][j]}));
        total = make(i == j ? Op::Add : Op::Sub, {total, cast(type_, i + j > 0 ? shared(sum) : sum)});
      }
    }
    const Expr done = simplify(end_of(words.loops[position]) * how.terms());
    if (pads || done == end_of(loop)) return total;
    Nest rest = nest_;
    rest.loops[position] = {loop.index, how.terms(), loop.kind, done, end_of(loop)};
    const Expr a = cast(type_, values[0]);
    const Expr b = cast(type_, values[1]);
    return total + rest.sum(how.op == Op::ByteDistance ? maximum(a, b) - minimum(a, b) : a * b);
  }

  const Nest& nest_;
  Scalar type_;
  const Scope& scope_;
  Scope inside_;
  const SpecialInstructions& has_;
};

}  // namespace

std::optional<Expr> as_dots(const Expr& reduction, const Scope& scope, const SpecialInstructions& has) {
  const Scalar type = reduction->type.scalar;
  if (!is_integer(type) || bytes_of(type) < 4) return std::nullopt;
  Nest nest{{}, reduction};
  for (; nest.term->op == Op::Reduce && reduction_of(nest.term) == Reduction::Sum; nest.term = nest.term[3]) {
    nest.loops.push_back(axis_of(nest.term));
  }
  if (points_of(nest.loops) < least_terms || !std::ranges::all_of(nest.loops, is_solid)) return std::nullopt;
  const Expr term = core_of(nest.term);
  if (const auto ends = ends_of_distance(term); ends && fits((*ends)[0], Scalar::U8) && fits((*ends)[1], Scalar::U8)) {
    return DotRewriter(nest, type, scope, has).with(distance, *ends);
  }
  // The instructions wrap at 32 bits, which must be what the kernel asks for, or else never happen.
  const bool wraps_alike = bytes_of(type) == 4 || fits(reduction, Scalar::I32);
  if (!wraps_alike || term->op != Op::Mul || !(is_exact(term, Op::Mul) || term->type == type)) return std::nullopt;
  const DotRewriter rewriter(nest, Scalar::I32, scope, has);
  const Expr gap = core_of(term[0]);
  std::optional<Expr> sum;
  if (term[0] == term[1] && is_exact(gap, Op::Sub)) sum = rewriter.of_squared_difference(gap[0], gap[1]);
  if (!sum) sum = rewriter.of_product(term[0], term[1]);
  return sum ? std::optional(cast(type, *sum)) : std::nullopt;
}

}  // namespace kc::terms
