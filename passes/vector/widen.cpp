#include "passes/vector/widen.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <set>

#include "ir/bounds.h"
#include "ir/linear.h"
#include "ir/origins.h"
#include "ir/simplify.h"
#include "passes/terms/words.h"
#include "passes/vector/blocks.h"
#include "passes/vector/guards.h"
#include "passes/vector/narrow.h"
#include "passes/vector/shuffles.h"

namespace kc::simd {
namespace {

/// What a step counts for each row that it goes down, where the distance between rows is not a constant.
constexpr int64_t row_step = int64_t{1} << 48;
constexpr int64_t most_rows = 1 << 12;

/// An offset that is the same `base` in all lanes, plus a constant for each active lane.
struct Pattern {
  Expr base;
  std::vector<int64_t> steps;
  Expr pitch;  ///< If set, the elements that each `row_step` stands for.
  Expr guard;

  [[nodiscard]] int64_t rows(int64_t step) const {
    return pitch ? static_cast<int64_t>(floor_div(step + row_step / 2, row_step)) : 0;
  }
  [[nodiscard]] Expr at(int64_t step) const {
    const Linear row = pitch ? add({}, linear_form(pitch), rows(step)) : Linear();
    return to_expr(add(add(linear_form(base), row), {{}, step - rows(step) * row_step}));
  }
  [[nodiscard]] int64_t first() const { return std::ranges::min(steps); }
  [[nodiscard]] int64_t span() const { return std::ranges::max(steps) - first() + 1; }
};

/// The accesses of one statement to one buffer, from one base.
using GroupKey = std::tuple<const Tensor*, const ExprNode*, const ExprNode*, const ExprNode*>;

GroupKey key_of(const TensorRef& tensor, const Pattern& pattern) {
  return {tensor.get(), pattern.base.get(), pattern.pitch.get(), pattern.guard.get()};
}

/// For each lane of a vector in memory, the lanes of the statement that access it.
using Users = std::vector<std::set<int>>;

/// The starts of the fewest whole vectors that hold these elements.
std::vector<int64_t> cover(std::vector<int64_t> elements, int lanes) {
  std::ranges::sort(elements);
  std::vector<int64_t> starts;
  for (const int64_t element : elements) {
    if (starts.empty() || element >= starts.back() + lanes) starts.push_back(element);
  }
  return starts;
}

int window_of(const std::vector<int64_t>& starts, int64_t element) {
  return static_cast<int>(std::ranges::upper_bound(starts, element) - starts.begin()) - 1;
}

/// Widens one statement.
class Widening {
 public:
  Widening(int lanes, const Machine& machine, const std::unordered_map<Expr, Widener::Varying>& variables)
      : lanes_(lanes), machine_(machine), variables_(variables) {}

  Assign run(const Assign& scalar) {
    std::vector<Expr> roots = expressions(Stmt(scalar));
    std::vector<Expr> guards;  // They go first, since a pattern's operands are not visited.
    for (const Expr& e : postorder(roots)) {
      classify(e);
      if (e->op == Op::Load && guard_of(e)) guards.push_back(guard_of(e));
    }
    if (!scattered_words_.empty()) return from_parts(scalar);
    roots.insert(roots.begin(), guards.begin(), guards.end());
    std::erase_if(roots, [&](const Expr& e) { return !active_.contains(e); });
    const auto needs_operands = [&](const Expr& e) {
      return active_.contains(e) && !vectors_.contains(e) && !patterns_.contains(e);
    };
    for (const Expr& e : postorder(roots, needs_operands)) {
      if (active_.contains(e) && !vectors_.contains(e)) pass_on_origin(e, vectors_.emplace(e, widen(e)).first->second);
    }
    Assign result{.location = scalar.location};
    for (const Set& set : scalar.sets) {
      const auto found = variables_.find(set.variable);
      result.sets.push_back(found == variables_.end() ? set : Set{found->second.vector, vector_of(set.value)});
    }
    add_stores(scalar.stores, result.stores);
    // A lane beyond all that a short axis can have is never on.
    std::erase_if(result.stores, [](const Store& store) {
      return store.guard && !has_dynamic_layout(*store.buffer) && store.offset->range.lo >= store.buffer->elements();
    });
    return result;
  }

 private:
  /// The statement again, but that it puts together from their parts the words that fill no vector in memory.
  [[nodiscard]] Assign from_parts(const Assign& scalar) const {
    Block block{scalar};
    transform_expressions(block, [&](const std::vector<Expr>& roots) {
      return rewrite(roots, [&](const Expr& old, const std::vector<Expr>& args) {
        return scattered_words_.contains(old) ? terms::word_from_parts(with_args(old, args)) : Expr();
      });
    });
    return Widening(lanes_, machine_, variables_).run(std::get<Assign>(block[0]));
  }

  void classify_word(const Expr& e) {
    std::optional<Pattern> pattern = active_.contains(e[0]) ? pattern_of(e[0], guard_of(e)) : std::nullopt;
    const int parts = bytes_of(e->type.scalar) / bytes_of(e->tensor->element);
    const auto leaves_gap = [&](int64_t step, int64_t next) { return next != step + parts; };
    if (pattern && std::ranges::adjacent_find(pattern->steps, leaves_gap) == pattern->steps.end()) {
      patterns_.emplace(e, std::move(*pattern));
    } else {
      scattered_words_.insert(e);
    }
  }

  /// Finds out whether the expression varies, and folds it if it depends on nothing but the lane.
  void classify(const Expr& e) {
    if (const auto found = variables_.find(e); found != variables_.end()) {
      active_[e] = found->second.active;
      vectors_[e] = found->second.vector;
    }
    for (const Expr& arg : e->args) {
      if (const auto found = active_.find(arg); found != active_.end()) {
        const int active = found->second;
        active_[e] = active_.contains(e) ? std::min(active_[e], active) : active;
      }
    }
    if (!active_.contains(e) || e->args.empty()) return;
    const bool known = std::ranges::all_of(e->args, [&](const Expr& arg) { return lane_values(arg) != nullptr; });
    if (known && (is_lanewise(e->op) || (e->tensor->role == Role::Table && !guard_of(e)))) {
      vectors_[e] = fold(e);
    } else if (terms::is_word_load(e)) {
      classify_word(e);
    } else if (e->op == Op::Load && active_.contains(e[0])) {
      if (std::optional<Pattern> pattern = pattern_of(e[0], guard_of(e))) {
        (pattern->span() > lanes_ ? scattered_ : compact_)[key_of(e->tensor, *pattern)].push_back(e);
        patterns_.emplace(e, std::move(*pattern));
      }
    }
  }

  [[nodiscard]] const std::vector<int64_t>* lane_values(const Expr& e) const {
    if (e->op == Op::Const) return &e->data;
    const auto found = vectors_.find(e);
    return found != vectors_.end() && found->second->op == Op::Const ? &found->second->data : nullptr;
  }

  [[nodiscard]] Expr fold(const Expr& e) const {
    std::vector<Bits> lanes;
    std::vector<Bits> args(e->args.size());
    for (int lane = 0; lane < lanes_; ++lane) {
      for (size_t i = 0; i < args.size(); ++i) args[i] = (*lane_values(e[i]))[e[i]->op == Op::Const ? 0 : lane];
      lanes.push_back(e->op == Op::Load
                          ? load_bits(e->type.scalar, e->tensor->data.data(), static_cast<int64_t>(args[0]))
                          : apply(e->op, e->type.scalar, e->args.back()->type.scalar, args));
    }
    return constant_lanes(e->type.scalar, lanes);
  }

  [[nodiscard]] std::optional<Pattern> pattern_of(const Expr& offset, const Expr& guard = {}) const {
    const Linear form = linear_form(offset);
    Linear base;
    Pattern pattern{{}, std::vector<int64_t>(active_.at(offset), form.offset), {}, guard};
    for (const auto& [atom, coefficient] : form.terms) {
      if (!active_.contains(atom)) {
        base = add(std::move(base), {{{atom, coefficient}}});
      } else if (const std::vector<int64_t>* values = lane_values(atom)) {
        for (size_t lane = 0; lane < pattern.steps.size(); ++lane) pattern.steps[lane] += coefficient * (*values)[lane];
      } else if (!add_rows(atom, coefficient, pattern, base)) {
        return std::nullopt;
      }
    }
    pattern.base = to_expr(base);
    return pattern;
  }

  /// Adds a term that is a row's number times a stride, if the rows are a pattern themselves.
  bool add_rows(const Expr& atom, int64_t coefficient, Pattern& pattern, Linear& base) const {
    if (atom->op != Op::Mul || (active_.contains(atom[0]) && active_.contains(atom[1]))) return false;
    const size_t moving = active_.contains(atom[0]) ? 0 : 1;
    const Expr pitch = atom[1 - moving] * coefficient;
    const std::optional<Pattern> rows = pattern_of(atom[moving]);
    if (!rows || rows->pitch || rows->span() > most_rows || (pattern.pitch && pattern.pitch != pitch)) return false;
    pattern.pitch = pitch;
    base = add(std::move(base), linear_form(rows->at(rows->first()) * atom[1 - moving]), coefficient);
    for (size_t lane = 0; lane < pattern.steps.size(); ++lane) {
      pattern.steps[lane] += (rows->steps[lane] - rows->first()) * row_step;
    }
    return true;
  }

  /// The lanes of a vector in memory that some lane accesses whose guard holds.
  [[nodiscard]] Expr guard_in_memory(const Expr& guard, Users users) const {
    const Expr lanes = vector_of(guard);
    std::vector<int64_t> in_place(lanes_);
    std::iota(in_place.begin(), in_place.end(), 0);
    Expr result;
    while (std::ranges::any_of(users, [](const std::set<int>& some) { return !some.empty(); })) {
      std::vector<int64_t> sources;
      for (std::set<int>& some : users) sources.push_back(some.empty() ? lanes_ : some.extract(some.begin()).value());
      const Expr moved = sources == in_place ? lanes : shuffle(lanes, constant(lanes->type, 0), std::move(sources));
      result = result ? make(Op::Or, {result, moved}) : moved;
    }
    return result;
  }

  /// A vector that serves one lane, as a row of a transpose does, may lie far outside its tensor if that lane is off.
  /// Even with no lane on, an access to a page that is not there takes hundreds of cycles. So it goes to the start.
  [[nodiscard]] Expr near_tensor(const Expr& offset, const Expr& guard, const Users& users) const {
    std::set<int> lanes;
    for (const std::set<int>& some : users) lanes.insert(some.begin(), some.end());
    return lanes.size() == 1 ? select(lane_of(vector_of(guard), *lanes.begin()), offset, integer(0)) : offset;
  }

  /// Lanes whose guard does not hold read the first element, which every tensor has.
  [[nodiscard]] Expr guarded_gather(const Expr& e, const Expr& offsets) const {
    const Expr guard = guard_of(e);
    return gather(e->tensor, guard ? select(vector_of(guard), offsets, constant(offsets->type, 0)) : offsets);
  }

  [[nodiscard]] Expr vector_of(const Expr& e) const {
    return active_.contains(e) ? vectors_.at(e) : broadcast(e, lanes_);
  }

  Expr widen(const Expr& e) {
    if (e->op == Op::Load) return widen_load(e);
    std::vector<Expr> args;
    args.reserve(e->args.size());
    for (const Expr& arg : e->args) args.push_back(vector_of(arg));
    return e->op == Op::Bitcast ? bitcast(Type(e->type.scalar, lanes_), args[0]) : with_args(e, std::move(args));
  }

  Expr widen_load(const Expr& e) {
    const auto found = patterns_.find(e);
    if (found == patterns_.end()) {
      const Expr offsets = vector_of(e[0]);
      const int active = active_.at(e);
      return guarded_gather(e, active < lanes_ ? first_lanes(offsets, active, splat_lane(offsets, 0)) : offsets);
    }
    const Pattern& pattern = found->second;
    if (terms::is_word_load(e)) return load_words(e, pattern);
    if (pattern.span() == 1 && !pattern.guard) {
      return broadcast(load(e->tensor, e->type, pattern.at(pattern.first())), lanes_);
    }
    if (pattern.span() <= lanes_) return load_compact(e, pattern);

    const std::vector<Expr>& group = scattered_.at(key_of(e->tensor, pattern));
    if (const std::vector<int64_t> own = own_starts(e, group); !own.empty()) {
      return load_with(e, group, own, [&](const Expr& other) { return own_starts(other, group) == own; });
    }
    std::vector<int64_t>& starts = scattered_starts_[key_of(e->tensor, pattern)];
    if (starts.empty()) starts = cover(elements_of(group), lanes_);
    if (starts.size() > std::max<size_t>(2, group.size() * pattern.steps.size() / 2)) return gather_pattern(e, pattern);
    return load_with(e, group, starts, [&](const Expr& other) {
      return window_of(starts, patterns_.at(other).first()) == window_of(starts, pattern.first());
    });
  }

  /// Loads that start in the same vector share their shuffles, so they are built together, when the first is needed.
  Expr load_with(const Expr& e, const std::vector<Expr>& group, const std::vector<int64_t>& starts,
                 const std::function<bool(const Expr&)>& is_partner) {
    std::vector<Expr> partners;
    std::ranges::copy_if(group, std::back_inserter(partners), is_partner);
    const std::vector<Expr> values = load_together(partners, starts);
    for (size_t i = 0; i < partners.size(); ++i) vectors_.emplace(partners[i], values[i]);
    return vectors_.at(e);
  }

  /// Without a permute of two whole vectors, it is dear to cut the taps of a filter with a stride of 2 from shared
  /// loads. So each pair of taps loads the two vectors of which it is the even and the odd lanes. Empty for any other.
  [[nodiscard]] std::vector<int64_t> own_starts(const Expr& e, std::vector<Expr> group) const {
    const Pattern& pattern = patterns_.at(e);
    const int64_t first = pattern.first();
    const auto is_even = [&](int64_t step) { return (step - first) % 2 == 0; };
    if (!machine_.has_caches || machine_.vector_bytes >= 64 || pattern.guard || pattern.span() != 2 * lanes_ - 1 ||
        !std::ranges::all_of(pattern.steps, is_even)) {
      return {};
    }
    std::erase_if(group, [&](const Expr& tap) { return std::abs(patterns_.at(tap).first() - first) >= lanes_; });
    const auto [least, most] = std::ranges::minmax(elements_of(group));
    const int64_t beyond = most + 1 - least - 2 * lanes_;
    if (beyond <= 0 || beyond >= 2 * lanes_) return {};
    const int64_t start = least + std::min((first - least) / 2 * 2, beyond);
    return {start, start + lanes_};
  }

  [[nodiscard]] Expr load_words(const Expr& e, const Pattern& pattern) const {
    const Type type(e->type.scalar, lanes_);
    const int active = static_cast<int>(pattern.steps.size());
    const Expr offset = pattern.at(pattern.first());
    if (!pattern.guard) return load(e->tensor, type, offset, all_lanes(active));
    const Expr guard = vector_of(pattern.guard);
    return guarded_load(e->tensor, type, offset, first_lanes(guard, active, constant(guard->type, 0)));
  }

  [[nodiscard]] std::vector<int64_t> elements_of(const std::vector<Expr>& loads) const {
    std::vector<int64_t> elements;
    for (const Expr& e : loads) std::ranges::copy(patterns_.at(e).steps, std::back_inserter(elements));
    return elements;
  }

  /// Whether a load's vector is as wide as a cache line, with elements that one instruction can cut from two such.
  [[nodiscard]] bool is_one_line(const Expr& e) const {
    const int bytes = bytes_of(e->type.scalar);
    return bytes >= 4 && bytes * lanes_ == 64;
  }

  /// A vector as wide as a cache line always lies across two unless it is aligned. So neighbouring loads, like the taps
  /// of a stencil, are cut from aligned vectors where those are no more than they are. Gives their starts, or none.
  [[nodiscard]] std::vector<int64_t> aligned_starts(std::vector<Expr> group, const Expr& base) const {
    const auto aligned = [&](const auto& term) { return term.second % lanes_ == 0; };
    if (!is_one_line(group[0]) || !std::ranges::all_of(linear_form(base).terms, aligned)) return {};
    std::erase_if(group, [&](const Expr& e) { return patterns_.at(e).span() == 1; });
    std::set<int64_t> starts;
    for (const int64_t step : elements_of(group)) starts.insert(step - static_cast<int64_t>(floor_mod(step, lanes_)));
    if (starts.size() > group.size() || base->range.lo + *starts.begin() < 0) return {};
    return {starts.begin(), starts.end()};
  }

  Expr load_compact(const Expr& e, const Pattern& pattern) {
    if (pattern.guard) return load_together({e}, {pattern.first()})[0];
    const GroupKey key = key_of(e->tensor, pattern);
    if (!aligned_starts_.contains(key)) aligned_starts_[key] = aligned_starts(compact_.at(key), pattern.base);
    const std::vector<int64_t>& starts = aligned_starts_.at(key);
    if (!starts.empty()) return load_together({e}, starts)[0];
    const Expr between = between_neighbours(e, compact_.at(key));
    return between ? between : load_together({e}, {pattern.first()})[0];
  }

  /// Where nothing is known to be aligned, only the outer taps of a wide stencil are loaded, and those between them are
  /// cut from the two. Empty for a tap that is loaded.
  [[nodiscard]] Expr between_neighbours(const Expr& e, const std::vector<Expr>& group) const {
    constexpr size_t least_taps = 4;
    const auto is_plain = [&](const Expr& tap) {
      const std::vector<int64_t>& steps = patterns_.at(tap).steps;
      const auto leaves_gap = [](int64_t step, int64_t next) { return next != step + 1; };
      return steps.size() == lanes_ && std::ranges::adjacent_find(steps, leaves_gap) == steps.end();
    };
    if (!is_one_line(e) || machine_.vector_bytes < 64 || !is_plain(e)) return {};
    std::map<int64_t, Expr> taps;
    for (const Expr& tap : group) {
      if (is_plain(tap)) taps.emplace(patterns_.at(tap).first(), tap);
    }
    const int64_t own = patterns_.at(e).first();
    for (auto low = taps.begin(); low->first < own;) {
      const auto high = std::prev(taps.upper_bound(low->first + lanes_));
      if (high->first <= own) {
        low = high == low ? std::next(low) : high;
        continue;
      }
      if (std::distance(low, high) + 1 < least_taps) break;
      std::vector<int64_t> sources;
      for (int64_t at = own; at < own + lanes_; ++at) {
        sources.push_back(at < low->first + lanes_ ? at - low->first : lanes_ + at - high->first);
      }
      const auto whole = [&](const auto& tap) { return load_together({tap.second}, {tap.first})[0]; };
      return shuffle(whole(*low), whole(*high), std::move(sources));
    }
    return {};
  }

  [[nodiscard]] Expr gather_pattern(const Expr& e, const Pattern& pattern) const {
    std::vector<Bits> rows;
    std::vector<Bits> columns;
    for (size_t lane = 0; lane < lanes_; ++lane) {
      const int64_t step = pattern.steps[lane < pattern.steps.size() ? lane : 0];
      rows.push_back(pattern.rows(step));
      columns.push_back(step - pattern.rows(step) * row_step);
    }
    Expr steps = constant_lanes(Scalar::I64, columns);
    if (pattern.pitch) steps = constant_lanes(Scalar::I64, rows) * broadcast(pattern.pitch, lanes_) + steps;
    return guarded_gather(e, broadcast(pattern.base, lanes_) + steps);
  }

  /// The first and the last element that the statement is sure to load from the same base, so that those between them
  /// are there too. Nothing if that does not follow, or if the tensor's own size tells more.
  [[nodiscard]] std::optional<Range> loaded_around(const Expr& e) const {
    const Pattern& pattern = patterns_.at(e);
    if (pattern.guard || pattern.pitch || !has_dynamic_layout(*e->tensor) || e->tensor->values) return std::nullopt;
    std::vector<int64_t> elements;
    for (const auto* groups : {&compact_, &scattered_}) {
      const auto group = groups->find(key_of(e->tensor, pattern));
      if (group != groups->end()) std::ranges::copy(elements_of(group->second), std::back_inserter(elements));
    }
    return Range{std::ranges::min(elements), std::ranges::max(elements)};
  }

  [[nodiscard]] std::vector<Expr> load_together(const std::vector<Expr>& loads, std::vector<int64_t> starts) const {
    // Without masks a part of a vector takes several loads, so the last vector moves back to where it is whole.
    const std::optional<Range> loaded = loaded_around(loads[0]);
    if (loaded && !machine_.has_masked_access && !loads[0]->tensor->padded) {
      const auto moved = static_cast<int64_t>(loaded->hi + 1 - lanes_);
      const int64_t least = starts.size() > 1 ? starts[starts.size() - 2] + 1 : static_cast<int64_t>(loaded->lo);
      if (moved >= least) starts.back() = std::min(starts.back(), moved);
    }
    std::map<int, Users> needed;  // For each window in use, up to its last lane that is.
    for (const Expr& e : loads) {
      const std::vector<int64_t>& steps = patterns_.at(e).steps;
      for (int lane = 0; lane < steps.size(); ++lane) {
        const int window = window_of(starts, steps[lane]);
        const auto place = static_cast<size_t>(steps[lane] - starts[window]);
        Users& users = needed[window];
        users.resize(std::max(users.size(), place + 1));
        if (guard_of(e)) users[place].insert(lane);
      }
    }
    const Pattern& pattern = patterns_.at(loads[0]);
    const TensorRef& tensor = loads[0]->tensor;
    std::vector<Expr> windows;
    std::map<int, int> source_of;
    for (auto& [window, users] : needed) {
      source_of[window] = static_cast<int>(windows.size());
      const Expr offset = pattern.at(starts[window]);
      const bool is_there = loaded && Range{starts[window], starts[window] + lanes_ - 1}.within(*loaded);
      const int count = is_there ? lanes_ : static_cast<int>(users.size());
      users.resize(lanes_);
      windows.push_back(pattern.guard ? guarded_load(tensor, Type(tensor->element, lanes_),
                                                     near_tensor(offset, pattern.guard, users),
                                                     guard_in_memory(pattern.guard, users))
                                      : load_window(tensor, offset, count));
    }
    std::vector<Selection> wanted;
    for (const Expr& e : loads) {
      Selection& selection = wanted.emplace_back();
      for (const int64_t step : patterns_.at(e).steps) {
        const int window = window_of(starts, step);
        selection.push_back({source_of.at(window), static_cast<int>(step - starts[window])});
      }
      selection.resize(lanes_);
    }
    return routed(windows, wanted);
  }

  /// AVX2 moves elements of less than a word only within their blocks, and words far quicker there.
  [[nodiscard]] std::vector<Expr> routed(const std::vector<Expr>& sources, const std::vector<Selection>& wanted) const {
    const bool keeps_to_blocks = shuffles_within_blocks(machine_) && bytes_of(sources[0]->type.scalar) <= 4;
    const std::optional<std::vector<Expr>> by_blocks =
        keeps_to_blocks ? route_by_blocks(sources, wanted) : std::nullopt;
    return by_blocks ? *by_blocks : route(sources, wanted);
  }

  /// A whole vector where that is safe, and otherwise just `count` lanes.
  [[nodiscard]] Expr load_window(const TensorRef& tensor, const Expr& offset, int count) const {
    const int64_t slack = tensor->padded ? machine_.vector_bytes / bytes_of(tensor->element) : 0;
    const bool fits =
        has_dynamic_layout(*tensor) ? lanes_ <= slack : offset->range.hi + lanes_ <= tensor->elements() + slack;
    const bool whole = !tensor->values && fits;
    return load(tensor, Type(tensor->element, lanes_), offset, all_lanes(whole ? lanes_ : count));
  }

  [[nodiscard]] Store one_lane(const Store& store, const Expr& offset, int lane) const {
    Store one{store.buffer, offset, lane_of(vector_of(store.value), lane)};
    if (store.guard) one.guard = lane_of(vector_of(store.guard), lane);
    return one;
  }

  void add_stores(const std::vector<Store>& scalars, std::vector<Store>& stores) {
    std::map<GroupKey, size_t> group_numbers;
    std::vector<std::vector<std::pair<Store, Pattern>>> groups;
    for (const Store& store : scalars) {
      if (!active_.contains(store.offset)) {
        const int lanes = store.guard && active_.contains(store.guard) ? active_.at(store.guard) : 1;
        for (int lane = 0; lane < lanes; ++lane) stores.push_back(one_lane(store, store.offset, lane));
      } else if (std::optional<Pattern> pattern = pattern_of(store.offset, store.guard)) {
        const auto number = group_numbers.try_emplace(key_of(store.buffer, *pattern), groups.size());
        if (number.second) groups.emplace_back();
        const bool alone = pattern->span() == pattern->steps.size();
        if (alone) {
          store_together({{store, std::move(*pattern)}}, stores);
        } else {
          groups[number.first->second].emplace_back(store, std::move(*pattern));
        }
      } else {
        for (int lane = 0; lane < active_.at(store.offset); ++lane) {
          stores.push_back(one_lane(store, lane_of(vector_of(store.offset), lane), lane));
        }
      }
    }
    for (auto& group : groups) {
      std::ranges::sort(group, {}, [](const auto& one) { return std::pair(one.second.first(), one.first.value); });
      if (!group.empty()) store_together(group, stores);
    }
  }

  void store_together(const std::vector<std::pair<Store, Pattern>>& group, std::vector<Store>& stores) {
    const TensorRef& buffer = group[0].first.buffer;
    const Pattern& shared = group[0].second;
    std::vector<Expr> values;
    std::map<int64_t, LaneRef> contents;
    bool lanes_meet = false;
    for (const auto& [store, pattern] : group) {
      for (int lane = 0; lane < pattern.steps.size(); ++lane) {
        const LaneRef ref{static_cast<int>(values.size()), lane};
        lanes_meet |= !contents.insert_or_assign(pattern.steps[lane], ref).second;
      }
      values.push_back(vector_of(store.value));
    }
    // Of the lanes that store to one element, any may be the only one that is on.
    if (shared.guard && lanes_meet) {
      for (const auto& [store, pattern] : group) {
        for (int lane = 0; lane < pattern.steps.size(); ++lane) {
          stores.push_back(one_lane(store, shared.at(pattern.steps[lane]), lane));
        }
      }
      return;
    }
    std::vector<int64_t> elements;
    elements.reserve(contents.size());
    for (const auto& entry : contents) elements.push_back(entry.first);
    const std::vector<int64_t> starts = cover(elements, lanes_);
    if (starts.size() * (machine_.has_masked_access ? 2 : 3) > elements.size() &&
        elements.size() != lanes_ * starts.size()) {
      for (const auto& [step, ref] : contents) {
        stores.push_back(one_lane(group[ref.source].first, shared.at(step), ref.lane));
      }
      return;
    }
    std::vector<Selection> wanted(starts.size(), Selection(lanes_));
    std::vector<uint64_t> masks(starts.size());
    std::vector<Users> users(shared.guard ? starts.size() : 0, Users(lanes_));
    for (const auto& [step, ref] : contents) {
      const int window = window_of(starts, step);
      wanted[window][step - starts[window]] = ref;
      masks[window] |= uint64_t{1} << (step - starts[window]);
      if (shared.guard) users[window][step - starts[window]].insert(ref.lane);
    }
    const std::vector<Expr> vectors = routed(values, wanted);
    for (size_t i = 0; i < starts.size(); ++i) {
      stores.push_back(
          {buffer, shared.at(starts[i]), vectors[i], masks[i] == all_lanes(lanes_) ? ~uint64_t{0} : masks[i]});
      if (!shared.guard) continue;
      stores.back().guard = guard_in_memory(shared.guard, users[i]);
      stores.back().offset = near_tensor(stores.back().offset, shared.guard, users[i]);
    }
  }

  int lanes_;
  const Machine& machine_;
  const std::unordered_map<Expr, Widener::Varying>& variables_;
  std::unordered_map<Expr, int> active_;  ///< Of each expression that varies.
  ExprMap vectors_;
  std::unordered_map<Expr, Pattern> patterns_;
  std::set<Expr> scattered_words_;
  std::map<GroupKey, std::vector<Expr>> compact_;
  std::map<GroupKey, std::vector<Expr>> scattered_;  ///< The loads whose elements do not fit one vector.
  std::map<GroupKey, std::vector<int64_t>> aligned_starts_;
  std::map<GroupKey, std::vector<int64_t>> scattered_starts_;
};

}  // namespace

Expr Widener::lane(int active) {
  if (active == 1) return integer(0);
  Expr& var = lane_variables_[active];
  if (!var) {
    var = index_variable("lane", active);
    std::vector<Bits> numbers(lanes_);
    for (int lane = 0; lane < lanes_; ++lane) numbers[lane] = std::min(lane, active - 1);
    varying_[var] = {constant_lanes(Scalar::I64, numbers), active};
  }
  return var;
}

Expr Widener::make_register(const std::string& name, Scalar type, int active, std::optional<Range> range) {
  const Expr var = variable(name, type, range);
  // Idle lanes hold anything, so a part-filled register promises no range.
  if (active > 0) varying_[var] = {variable(name, Type(type, lanes_), active == lanes_ ? range : std::nullopt), active};
  return var;
}

Expr Widener::storage(const Expr& var) const {
  const auto found = varying_.find(var);
  return found == varying_.end() ? var : found->second.vector;
}

int Widener::active_lanes(const Expr& e) const {
  int active = 0;
  for (const Expr& var : find_all({e}, Op::Var)) {
    const auto found = varying_.find(var);
    if (found != varying_.end()) active = active == 0 ? found->second.active : std::min(active, found->second.active);
  }
  return active;
}

Assign Widener::widen(const Assign& scalar) const {
  if (varying_.empty()) return scalar;
  Block block{Widening(lanes_, machine_, varying_).run(scalar)};
  transform_expressions(block, narrow);
  return std::get<Assign>(std::move(block[0]));
}

}  // namespace kc::simd
