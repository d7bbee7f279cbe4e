#include "passes/vector/regroup.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_set>

namespace kc::simd {
namespace {

constexpr size_t most_taps = 128;
/// Products of weights stay far from overflow.
constexpr int64_t largest_weight = 1 << 20;

struct Tap {
  Expr value;
  int64_t weight;
};

bool is_linear(const Expr& e) {
  if (!is_integer(e->type.scalar) || e->type == Scalar::I64) return false;
  return e->op == Op::Add || e->op == Op::Sub || e->op == Op::Neg || (e->op == Op::Mul && e[1]->op == Op::Const);
}

Expr read_of(const Expr& value) { return value->op == Op::Cast ? read_of(value[0]) : value; }

/// The terms of a sum, and the operations that it spends on them.
struct Filter {
  std::vector<Tap> terms;
  std::unordered_set<Expr> operations;

  /// False if it is too large.
  bool add(const Expr& e, Wide weight) {
    if (terms.size() > most_taps || operations.size() > 2 * most_taps) return false;
    if (weight > largest_weight || weight < -largest_weight) return false;
    if (!is_linear(e)) {
      if (weight != 0) terms.push_back({e, static_cast<int64_t>(weight)});
      return true;
    }
    operations.insert(e);
    if (e->op == Op::Neg) return add(e[0], -weight);
    if (e->op == Op::Mul) return add(e[0], weight * *as_integer(e[1]));
    return add(e[0], weight) && add(e[1], e->op == Op::Sub ? -weight : weight);
  }
};

/// Terms whose weights are equal but for the sign share one product.
Expr weighted_sum(std::vector<Tap> terms) {
  const auto signed_sum = [](std::vector<Tap> parts) {
    std::ranges::rotate(parts, std::ranges::find_if(parts, [](const Tap& part) { return part.weight > 0; }));
    Tap total = parts[0];
    for (size_t i = 1; i < parts.size(); ++i) {
      const bool agrees = (parts[i].weight > 0) == (total.weight > 0);
      total.value = agrees ? total.value + parts[i].value : total.value - parts[i].value;
    }
    return total;
  };
  std::map<int64_t, std::vector<Tap>> by_size;
  for (Tap& term : terms) by_size[std::abs(term.weight)].push_back(std::move(term));
  std::vector<Tap> products;
  for (const auto& [size, parts] : by_size) {
    Tap& product = products.emplace_back(signed_sum(parts));
    if (size > 1) product.value = product.value * size;
  }
  const Tap total = signed_sum(products);
  return total.weight > 0 ? total.value : -total.value;
}

/// Three rows with weights of 1, 2 and 1 are two sums of neighbours, of which the next row of results shares one.
void join_binomial(std::vector<Tap>& rows) {
  if (rows.size() != 3) return;
  const auto middle = std::ranges::max_element(rows, {}, [](const Tap& row) { return std::abs(row.weight); });
  std::iter_swap(middle, rows.begin() + 1);
  if (rows[0].weight != rows[2].weight || rows[1].weight != 2 * rows[0].weight) return;
  rows = {{(rows[0].value + rows[1].value) + (rows[1].value + rows[2].value), rows[0].weight}};
}

/// Rows whose weights are in proportion come out alike, whatever their sign and their place in the filter.
/// The first tap of each gets the sign `leading`.
Tap row_sum(std::vector<Tap> row, size_t dimension, int leading) {
  std::ranges::sort(row, {}, [&](const Tap& tap) {
    const std::vector<Expr> indices = read_of(tap.value)->args;
    return std::vector(indices.begin() + static_cast<ptrdiff_t>(dimension) + 1, indices.end());
  });
  int64_t factor = 0;
  for (const Tap& tap : row) factor = std::gcd(factor, tap.weight);
  if (row[0].weight * leading < 0) factor = -factor;
  for (Tap& tap : row) tap.weight /= factor;
  return {weighted_sum(std::move(row)), factor};
}

/// The taps are the reads of the tensor that has most.
std::pair<std::vector<Tap>, std::vector<Tap>> taps_and_others(const std::vector<Tap>& terms) {
  const auto source_of = [](const Tap& term) {
    return read_of(term.value)->op == Op::Read ? read_of(term.value)->tensor : TensorRef();
  };
  TensorRef source;
  ptrdiff_t most = 0;
  for (const Tap& term : terms) {
    const ptrdiff_t count = source_of(term) ? std::ranges::count(terms, source_of(term), source_of) : 0;
    if (count > most) std::tie(source, most) = std::pair(source_of(term), count);
  }
  std::pair<std::vector<Tap>, std::vector<Tap>> parts;
  for (const Tap& term : terms) (source && source_of(term) == source ? parts.first : parts.second).push_back(term);
  return parts;
}

Expr by_rows(const Expr& sum) {
  Filter filter;
  if (!filter.add(sum, 1)) return {};
  const auto [taps, others] = taps_and_others(filter.terms);
  if (taps.empty()) return {};
  const std::vector<Expr> first = read_of(taps[0].value)->args;
  size_t dimension = first.size();
  for (const Tap& tap : taps) {
    const auto differs = std::ranges::mismatch(first, read_of(tap.value)->args).in1;
    dimension = std::min(dimension, static_cast<size_t>(differs - first.begin()));
  }
  if (dimension + 1 >= first.size()) return {};
  std::map<Expr, std::vector<Tap>> rows;
  for (const Tap& tap : taps) rows[read_of(tap.value)[dimension]].push_back(tap);
  if (taps.size() < 2 * rows.size()) return {};
  Expr best;
  // As many operations are a gain too, since rows share them.
  size_t fewest = filter.operations.size() + 1;
  // One of the signs may need a negation.
  for (const int leading : {1, -1}) {
    std::vector<Tap> terms;
    terms.reserve(rows.size() + others.size());
    for (const auto& entry : rows) terms.push_back(row_sum(entry.second, dimension, leading));
    join_binomial(terms);
    terms.insert(terms.end(), others.begin(), others.end());
    const Expr regrouped = weighted_sum(std::move(terms));
    Filter after;
    if (!after.add(regrouped, 1) || after.operations.size() >= fewest || !regrouped->range.within(sum->range)) continue;
    best = regrouped;
    fewest = after.operations.size();
  }
  return best;
}

}  // namespace

Node with_sums_by_rows(const Node& tile) {
  const std::vector<Expr> roots = expressions(tile);
  std::unordered_set<Expr> whole(roots.begin(), roots.end());
  for (const Expr& e : postorder(roots)) {
    if (!is_linear(e)) whole.insert(e->args.begin(), e->args.end());
  }
  return with_expressions(tile, rewrite(roots, [&](const Expr& old, const std::vector<Expr>& args) {
                            return is_linear(old) && whole.contains(old) ? by_rows(with_args(old, args)) : Expr();
                          }));
}

}  // namespace kc::simd
