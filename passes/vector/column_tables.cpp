#include "passes/vector/column_tables.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "ir/bounds.h"
#include "ir/linear.h"
#include "passes/rewrite/table.h"
#include "passes/vector/blocks.h"

namespace kc::simd {
namespace {

/// No name in a source has a dot.
constexpr const char* picks_name = "column.picks";
constexpr int64_t longest_window = 8 * block_bytes;
/// The tables of one row should stay in the first cache or two, and serve many rows.
constexpr int64_t most_columns = 1 << 14;
constexpr int64_t least_rows = 8;
constexpr size_t most_tables = 12;
constexpr size_t largest_tile = 512;

using Column = std::vector<Bits>;

/// Of an expression of the index and of tables, at each point of the axis.
Column values_along(const Expr& root, const Axis& axis) {
  std::unordered_map<Expr, Column> values;
  for (const Expr& e : postorder({root})) {
    std::vector<const Bits*> operands;
    operands.reserve(e->args.size());
    for (const Expr& arg : e->args) operands.push_back(values.at(arg).data());
    Column own(axis.extent, e->op == Op::Const ? e->data[0] : 0);
    std::vector<Bits> args(operands.size());
    for (int64_t i = 0; i < axis.extent && e->op != Op::Const; ++i) {
      for (size_t a = 0; a < args.size(); ++a) args[a] = operands[a][i];
      own[i] = e->op == Op::Var    ? i
               : e->op == Op::Load ? load_bits(e->type.scalar, e->tensor->data.data(), static_cast<int64_t>(args[0]))
                                   : apply(e->op, e->type.scalar, e->args.back()->type.scalar, args);
    }
    values.emplace(e, std::move(own));
  }
  return values.at(root);
}

/// Loads of one tensor whose offsets move alike along the axis.
struct Reads {
  std::vector<Expr> loads;
  Range rest{INT64_MAX, INT64_MIN};  ///< Of what they add to that.
};

Expr looked_up(const char* name, Scalar type, const Column& values, const Expr& index) {
  std::optional<Range> range;
  for (size_t i = 0; is_integer(type) && i < values.size(); ++i) {
    const Wide value = to_integer(type, values[i]);
    range = hull(range.value_or(Range{value, value}), {value, value});
  }
  return load(make_table(name, type, {std::ssize(values)}, [&](int64_t i) { return values[i]; }, range), type, index);
}

/// The column as a start and a pick. Every window is whole blocks, inside the tensor. Empty if they would be too long.
Expr in_windows(const Expr& column, const Reads& reads, const Axis& axis, int lanes) {
  const Column places = values_along(column, axis);
  const auto place = [&](int64_t i) { return static_cast<int64_t>(places[i]); };
  for (int64_t length = block_bytes; length <= longest_window; length += block_bytes) {
    const auto last_start = static_cast<int64_t>(reads.loads[0]->tensor->elements() - length - reads.rest.hi);
    Column starts;
    Column picks;
    for (int64_t first = 0; first < axis.extent; first += lanes) {
      const int64_t end = std::min(first + lanes, axis.extent);
      int64_t start = last_start;
      for (int64_t i = first; i < end; ++i) start = std::min(start, place(i));
      starts.push_back(start);
      for (int64_t i = first; i < end; ++i) picks.push_back(place(i) - start);
    }
    if (std::ranges::max(picks) >= length || last_start + reads.rest.lo < 0) continue;
    return looked_up("column.starts", Scalar::I64, starts, axis.index / lanes) +
           cast(Scalar::I64, looked_up(picks_name, Scalar::U8, picks, axis.index));
  }
  return {};
}

bool is_picks(const Expr& e) { return e->op == Op::Cast && e[0]->op == Op::Load && e[0]->tensor->name == picks_name; }

}  // namespace

std::optional<Node> with_column_tables(const Node& tile, const Machine& machine) {
  const Axis& axis = tile.axes.back();
  const std::vector<Expr> body = postorder(expressions(tile));
  if (!shuffles_within_blocks(machine) || is_bounded(axis) || axis.kind != AxisKind::Parallel || has_reduction(tile) ||
      axis.extent < 2 * machine.vector_bytes || axis.extent > most_columns ||
      tile.points() < least_rows * axis.extent || body.size() > largest_tile) {
    return std::nullopt;
  }
  std::unordered_set<Expr> closed;
  for (const Expr& e : body) {
    const bool is_known = e->op == Op::Const || e == axis.index || is_lanewise(e->op) ||
                          (e->op == Op::Load && e->tensor->role == Role::Table && e->args.size() == 1);
    if (is_known && std::ranges::all_of(e->args, [&](const Expr& arg) { return closed.contains(arg); }))
      closed.insert(e);
  }
  const auto is_column = [&](const Expr& e) { return closed.contains(e) && depends_on(e, axis.index); };

  std::map<std::pair<Expr, Expr>, Reads> groups;  // By their column, and a load that stands for their tensor.
  for (const Expr& e : body) {
    if (e->op != Op::Load || closed.contains(e) || !depends_on(e, axis.index)) continue;
    Linear column{linear_form(e[0]).terms};
    std::erase_if(column.terms, [&](const auto& term) { return !depends_on(term.first, axis.index); });
    const Expr moving = to_expr(column);
    if (moving == axis.index) continue;
    if (e->type != Scalar::U8 || e->args.size() > 1 || has_dynamic_layout(*e->tensor) ||
        !std::ranges::all_of(column.terms, [&](const auto& term) { return closed.contains(term.first); })) {
      return std::nullopt;
    }
    Reads& reads = groups[{moving, load(e->tensor, e->type, integer(0))}];
    reads.loads.push_back(e);
    reads.rest = hull(reads.rest, simplify(e[0] - moving)->range);
  }
  if (groups.empty() || groups.size() > most_tables) return std::nullopt;
  ExprMap tabled;
  for (const auto& [key, reads] : groups) {
    const Expr column = in_windows(key.first, reads, axis, machine.vector_bytes);
    if (!column) return std::nullopt;
    for (const Expr& e : reads.loads) tabled[e] = with_args(e, {simplify(e[0] - key.first + column)});
  }
  std::vector<Expr> values;
  values.reserve(tile.writes.size());
  for (const Write& write : tile.writes) values.push_back(write.value);
  size_t tables = groups.size();
  for (const Expr& e : postorder(values, [&](const Expr& part) { return !is_column(part) && part->op != Op::Load; })) {
    if (!is_column(e) || e == axis.index) continue;
    if (++tables > most_tables) return std::nullopt;
    tabled[e] = looked_up("column.values", e->type.scalar, values_along(e, axis), axis.index);
  }
  Node result = tile;
  values = substitute(values, tabled);
  for (size_t w = 0; w < values.size(); ++w) result.writes[w].value = values[w];
  return result;
}

Expr as_start_and_picks(const Expr& gather) {
  Expr start = integer(0);
  Expr rest = gather[0];
  const auto is_uniform = [](const Expr& e) { return e->op == Op::Broadcast || as_integer(e); };
  while (rest->type.scalar == Scalar::I64 && (rest->op == Op::Add || rest->op == Op::Sub)) {
    const size_t side = is_uniform(rest[1]) ? 1 : 0;
    if (!is_uniform(rest[side]) || (rest->op == Op::Sub && side == 0)) return {};
    start = make(rest->op, {start, lane_of(rest[side], 0)});
    rest = Expr(rest[1 - side]);
  }
  return is_picks(rest) ? broadcast(simplify(start), rest->type.lanes) + rest : Expr();
}

int64_t window_length(const Expr& gather) {
  const bool has_window = gather->op == Op::Gather && gather[0]->op == Op::Add && is_picks(gather[0][1]);
  return has_window ? round_up(static_cast<int64_t>(gather[0][1]->range.hi) + 1, block_bytes) : 0;
}

}  // namespace kc::simd
