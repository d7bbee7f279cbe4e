#include "passes/vector/open_rows.h"

#include <algorithm>
#include <map>
#include <optional>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/solver/products.h"
#include "ir/usual.h"
#include "passes/extents.h"

namespace kc::simd {
namespace {

/// No array has more elements, but the range of a product of sizes does not know that.
constexpr int64_t most_elements = int64_t{1} << 40;

bool is_open_row(const Expr& first, const Expr& end) {
  return first == integer(0) && !as_integer(end) && is_of_sizes(end) && end->range.lo > 0;
}

struct Rows {
  Expr row;
  Expr column;
  Expr length;
  Axis joined;

  Rows(const Axis& rows, const Expr& column, const Expr& length) : row(rows.index), column(column), length(length) {
    const auto place_of = [&](const Expr& number) { return simplify(clamp(number * length, 0, most_elements)); };
    joined = make_axis(row->name + "*" + column->name, place_of(first_of(rows)), place_of(end_of(rows)),
                       rows.extent * usual_value(length));
  }

  /// Empty unless it sees the two indices only as a place among all the rows.
  [[nodiscard]] Expr offset(const Expr& old) const {
    const Expr place = variable("place", Scalar::I64);
    const Expr general = substitute(old, {{row, integer(0)}, {column, place}});
    const bool is_same = multiplied_out(substitute(general, {{place, row * length + column}})) == multiplied_out(old);
    return is_same ? substitute(general, {{place, joined.index}}) : Expr();
  }

  [[nodiscard]] bool are_in(const Expr& e) const { return depends_on(e, row) || depends_on(e, column); }

  /// The two indices stay wherever they cannot be joined.
  [[nodiscard]] std::vector<Expr> in_loads(const std::vector<Expr>& roots) const {
    return rewrite(roots, [&](const Expr& old, std::vector<Expr> args) {
      if (old->op != Op::Load || !are_in(args[0])) return Expr();
      args[0] = offset(args[0]);
      return args[0] ? with_args(old, std::move(args)) : Expr();
    });
  }
};

std::optional<Node> with_last_axes_joined(Node tile) {
  const auto is_parallel = [](const Axis& axis) { return axis.kind == AxisKind::Parallel; };
  if (tile.axes.size() < 2 || !std::ranges::all_of(tile.axes, is_parallel)) return std::nullopt;
  const Axis columns = tile.axes.back();
  tile.axes.pop_back();
  if (!is_open_row(first_of(columns), end_of(columns)) || tile.axes.back().index->range.lo < 0) return std::nullopt;
  const Rows rows(tile.axes.back(), columns.index, columns.end);
  for (Write& write : tile.writes) {
    write.indices[0] = depends_on(write.indices[0], rows.column) ? rows.offset(write.indices[0]) : Expr();
    if (!write.indices[0]) return std::nullopt;
  }
  tile.axes.back() = rows.joined;
  const std::vector<Expr> roots = rows.in_loads(expressions(tile));
  if (std::ranges::any_of(roots, [&](const Expr& e) { return rows.are_in(e); })) return std::nullopt;
  return simplify(with_expressions(tile, roots));
}

std::vector<Expr> with_nests_joined(const std::vector<Expr>& roots) {
  // Reductions that shared their loops still do.
  std::map<std::vector<Expr>, Rows> known;
  return rewrite(roots, [&](const Expr& old, const std::vector<Expr>& args) {
    if (old->op != Op::Reduce || reduction_of(old) > Reduction::Max) return Expr();
    const Expr& inner = args[3];
    if (inner->op != Op::Reduce || reduction_of(inner) != reduction_of(old) || args[1]->range.lo < 0 ||
        args[2]->reads_memory || !is_open_row(inner[1], inner[2])) {
      return Expr();
    }
    const Axis outer{args[0], std::max<int64_t>(usual_value(args[2] - args[1]), 1), AxisKind::Reduction, args[1],
                     args[2]};
    const Rows& rows =
        known.try_emplace({args[0], args[1], args[2], inner[0], inner[2]}, outer, inner[0], inner[2]).first->second;
    const Expr term = rows.in_loads({inner[3]})[0];
    if (rows.are_in(term) || !depends_on(term, rows.joined.index)) return Expr();
    return reduce(reduction_of(old), rows.joined.index, first_of(rows.joined), end_of(rows.joined), {term});
  });
}

}  // namespace

Node with_open_rows_joined(Node tile) {
  if (std::ranges::none_of(find_all(expressions(tile), Op::Var), is_size)) return tile;
  if (std::optional<Node> joined = with_last_axes_joined(tile)) tile = std::move(*joined);
  return simplify(with_expressions(tile, with_nests_joined(expressions(tile))));
}

}  // namespace kc::simd
