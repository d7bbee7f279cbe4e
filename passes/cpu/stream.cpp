#include "passes/cpu/stream.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "ir/bounds.h"
#include "ir/simplify.h"
#include "ir/usual.h"
#include "machines/cpu/products.h"
#include "passes/cost.h"
#include "passes/cpu/slabs.h"
#include "passes/vector/guards.h"

namespace kc {
namespace {

using cpu::line_bytes;

/// A run of memory this long is fetched ahead by the processor itself.
constexpr int64_t long_run_bytes = 1536;
/// What a worker is taken to have of the cache that all share, in units of its own, where the machine does not say.
/// Arguments of this total size overflow it, and so does a temporary of it before it is read.
constexpr int64_t shared_cache = 14;
/// A reduction of so many terms takes as long as a line takes to arrive.
constexpr int64_t least_hiding_terms = 64;
/// A loop of so few steps, as over the rows of a filter, is over before a line can arrive.
constexpr int64_t most_taps = 3;
/// How far short runs are fetched ahead, and at most how many of them.
constexpr int64_t bytes_ahead = 2048;
constexpr int64_t most_runs_ahead = 8;
constexpr int64_t terms_ahead = 16;
/// Rows of a few lines each. So many keep busy all the fetches that a core can have under way.
constexpr int64_t picks_ahead = 24;
/// A second form of a loop takes time to compile. So one of more expressions than this gets a form that streams only if
/// its arrays would need that at `likely_growth` times their usual size.
constexpr size_t cheap_loop_size = 64;
constexpr int64_t likely_growth = 4;
/// A loop that never has more only takes the ends of rows.
constexpr int64_t least_streamed_steps = 8;

Expr bytes_in(const Tensor& tensor) { return simplify(elements_of(tensor) * bytes_of(tensor.element)); }

/// The most that a loop is known to run, or else what it usually does.
int64_t trips_of(const For& loop) {
  const Range range = loop.index->range;
  return has_usual_value(loop.end) ? usual_value(loop.end - loop.first) : static_cast<int64_t>(range.hi - range.lo + 1);
}

/// How far an offset moves with each step of an index, at the usual sizes.
int64_t usual_stride(const Expr& offset, const Expr& index) {
  return linear_form(as_usual({offset}, index)[0]).coefficient(index);
}

bool hides_a_fetch(const For& loop) {
  return expected_count(loop.end) >= least_hiding_terms && !loop.end->reads_memory;
}

/// As in the small form of a product, whatever its array's usual size is.
bool reaches_few_places(const Expr& access) {
  constexpr double most_places = 1024;
  double places = 1;
  for (const Expr& var : find_all({access[0]}, Op::Var)) {
    places *= is_size(var) ? 1 : static_cast<double>(var->range.hi - var->range.lo + 1);
  }
  return has_dynamic_layout(*access->tensor) && !access[0]->reads_memory && places <= most_places;
}

/// The factor of a product that is made of sizes, if the other is not.
Expr pitch_of(const Expr& e) {
  if (e->op != Op::Mul || is_of_sizes(e[0]) == is_of_sizes(e[1])) return {};
  return e[is_of_sizes(e[0]) ? 0 : 1];
}

/// Whether it is a loop that stores nothing itself, as that of a reduction is.
bool only_sums(const Stmt& stmt) {
  const auto stores = [](const Stmt& inner) {
    return std::holds_alternative<Assign>(inner) && !std::get<Assign>(inner).stores.empty();
  };
  return std::holds_alternative<For>(stmt) && std::ranges::none_of(std::get<For>(stmt).body, stores);
}

/// Whether it writes parts of lines in several rows. A register tile's next reduction would send those on half empty.
bool leaves_lines_open(const Assign& assign) {
  std::map<std::pair<const Tensor*, Expr>, int64_t> runs;  // Their bytes, by where they end.
  for (const Store& store : assign.stores) {
    const int lanes = store.value->type.lanes;
    const auto before = runs.extract({store.buffer.get(), store.offset});
    runs[{store.buffer.get(), simplify(store.offset + lanes)}] =
        (before ? before.mapped() : 0) + int64_t{lanes} * bytes_of(store.value->type.scalar);
  }
  return std::ranges::count_if(runs, [](const auto& run) { return run.second % line_bytes != 0; }) > 2;
}

class Streamer {
 public:
  Streamer(const Function& function, const Machine& machine) : machine_(machine) {
    for (const TensorRef& buffer : function.buffers) argument_bytes_ = simplify(argument_bytes_ + bytes_in(*buffer));
    for_each_statement(function.body, [&](const Stmt& stmt) {
      for (const Expr& e : postorder(expressions(stmt))) {
        if (e->tensor && e->tensor->role == Role::Output) reread_.insert(e->tensor);
      }
    });
  }

  void visit(Block& block) {
    Block result;
    Lines fetched;
    for (Stmt& stmt : block) {
      if (auto* assign = std::get_if<Assign>(&stmt)) {
        const bool is_held_up = std::ranges::any_of(result, only_sums) && leaves_lines_open(*assign);
        for (Store& store : assign->stores) store.streaming = !is_held_up && as_integer(streams(store, *assign)) == 1;
        add_prefetches(stmt, fetched, result);
        if (assign->stores.empty()) prefetch_scalars(stmt, result);
        prefetch_results(*assign, result);
      }
      const auto* loop = std::get_if<For>(&stmt);
      if (loop != nullptr) loops_.push_back(loop);
      for (Block* inner : blocks_of(stmt)) visit(*inner);
      if (loop != nullptr) loops_.pop_back();
      result.push_back(loop != nullptr ? with_streaming_form(std::get<For>(std::move(stmt))) : std::move(stmt));
    }
    block = std::move(result);
  }

 private:
  using Lines = std::set<std::tuple<const Tensor*, Expr, Wide>>;

  /// When a store should go around the caches: a bool, which may depend on the sizes and on where a row starts.
  [[nodiscard]] Expr streams(const Store& store, const Assign& assign) const {
    const Tensor& buffer = *store.buffer;
    const Type type = store.value->type;
    const int64_t unit = std::max(machine_.vector_bytes / bytes_of(buffer.element), 1);
    const Expr bytes = bytes_in(buffer);
    const Expr pressure =
        buffer.role == Role::Output ? select(less(integer(machine_.far_bytes), bytes), argument_bytes_, bytes) : bytes;
    const int64_t limit = machine_.shared_bytes > 0 ? machine_.shared_bytes : shared_cache * machine_.far_bytes;
    const std::vector<Expr> body = postorder(expressions(Stmt(assign)));
    // Half lines that go around the caches hold up the stores to a line buffer, which is read again at once.
    const bool is_in_the_way = leaves_lines_open(assign);
    const auto is_own = [&](const Expr& e) {
      return e->op == Op::Load && (e->tensor == store.buffer ||
                                   (is_in_the_way && std::ranges::count(assign.stores, e->tensor, &Store::buffer) > 0));
    };
    if (store.guard || reread_.contains(store.buffer) || type.lanes % unit != 0 ||
        (store.mask & all_lanes(type.lanes)) != all_lanes(type.lanes) || std::ranges::any_of(body, is_own) ||
        ((body.size() > cheap_loop_size || buffer.role != Role::Output) &&
         usual_value(pressure) < limit / likely_growth)) {
      return constant(Scalar::Bool, 0);
    }
    Linear start = linear_form(store.offset);
    std::erase_if(start.terms, [&](const auto& term) { return term.second % unit == 0; });
    // Either all rows stream or none does, so that the call decides once.
    Expr holds = less(integer(limit - 1), pressure);
    std::erase_if(start.terms, [&](const auto& term) {
      const Expr pitch = pitch_of(term.first);
      if (pitch) holds = make(Op::And, {holds, equal(pitch * term.second % unit, integer(0))});
      return static_cast<bool>(pitch);
    });
    return simplify(make(Op::And, {holds, equal(to_expr(start) % unit, integer(0))}));
  }

  /// Where only the call decides whether the stores of an innermost loop stream, it chooses between two loops.
  [[nodiscard]] Stmt with_streaming_form(For loop) const {
    const auto is_assign = [](const Stmt& stmt) { return std::holds_alternative<Assign>(stmt); };
    const auto is_prefetch = [](const Stmt& stmt) { return std::holds_alternative<Prefetch>(stmt); };
    if (loop.body.empty() || !is_assign(loop.body.back()) ||
        !std::all_of(loop.body.begin(), loop.body.end() - 1, is_prefetch)) {
      return loop;
    }
    const auto is_dynamic = [](const Store& store) { return has_dynamic_layout(*store.buffer); };
    if (std::ranges::none_of(std::get<Assign>(loop.body.back()).stores, is_dynamic)) return loop;
    // Neither a loop that seldom runs nor one that waits for its gathers gains enough to be compiled twice.
    const auto is_seldom_run = [](const For* outer) { return trips_of(*outer) <= 0; };
    if (loop.index->range.hi < least_streamed_steps || std::ranges::any_of(loops_, is_seldom_run) ||
        !find_all(expressions(loop.body.back()), Op::Gather).empty()) {
      return loop;
    }
    For streaming = loop;
    auto& assign = std::get<Assign>(streaming.body.back());
    Expr condition;
    for (Store& store : assign.stores) {
      if (store.streaming) continue;
      const Expr own = streams(store, assign);
      if (own->range.hi == 0 || own->reads_memory || depends_on(own, loop.index)) continue;
      store.streaming = true;
      condition = simd::both(condition, own);
    }
    return condition ? Stmt(If{condition, {std::move(streaming)}, {std::move(loop)}}) : Stmt(std::move(loop));
  }

  /// The offset that an access which jumps about reaches a little later. A short run goes on in the next iteration of
  /// an outer loop. Its statement has `loaded` bytes of the same array.
  [[nodiscard]] Expr ahead(const Expr& access, int64_t loaded) const {
    const int64_t size = bytes_of(access->tensor->element);
    int64_t run = 0;
    for (auto loop = loops_.rbegin(); loop != loops_.rend(); ++loop) {
      const Expr& index = (*loop)->index;
      if (!depends_on(access[0], index)) return {};
      const int64_t stride = usual_stride(access[0], index) * size;
      const int64_t trips = trips_of(**loop);
      if (stride == 0 || std::abs(stride) > std::max<int64_t>(run, 4 * line_bytes)) {
        if (trips <= most_taps && run == 0 && std::next(loop) != loops_.rend()) continue;
        const int64_t steps =
            run == 0 ? 2 : std::clamp<int64_t>(bytes_ahead / std::max(run, loaded), 1, most_runs_ahead);
        return stride == 0 ? Expr() : simplify(access[0], {{index, index + steps}});
      }
      run = std::abs(stride) * trips;
      loaded *= trips;
      if (run >= long_run_bytes) break;
    }
    return {};
  }

  /// The scalar operands of a register tile, one from each of its rows. If they run along memory, the rows of the next
  /// tile take turns to be fetched. If they jump with each term, a later term's are, and the next tile's.
  void prefetch_scalars(const Stmt& stmt, Block& block) const {
    if (loops_.empty() || !hides_a_fetch(*loops_.back())) return;
    const Expr& term = loops_.back()->index;
    std::vector<Expr> loads = find_all(expressions(stmt), Op::Load);
    const auto vectors = std::erase_if(loads, [](const Expr& e) { return e->type.lanes > 1; });
    std::erase_if(loads,
                  [&](const Expr& e) { return e->tensor->bytes() <= machine_.far_bytes / 2 || e[0]->reads_memory; });
    if (vectors == 0 || loads.size() < 2 || loads[0]->tensor != loads.back()->tensor) return;
    const TensorRef& tensor = loads[0]->tensor;
    const Linear first = linear_form(loads[0][0]);
    const int64_t stride = first.coefficient(term);
    const auto rows = static_cast<int64_t>(loads.size());
    const Expr span = simplify(loads.back()[0] - loads[0][0]);
    const bool fetches_next_tile = machine_.near_bytes / cpu::cache_way_bytes >= cpu::least_ways_to_fetch_rows;
    if (stride * bytes_of(tensor->element) >= line_bytes) {
      block.emplace_back(Prefetch{tensor, simplify(loads[0][0] + terms_ahead * stride)});
      if (!fetches_next_tile) return;
      block.emplace_back(Prefetch{tensor, simplify(loads.back()[0] + line_bytes / bytes_of(tensor->element))});
    } else if (stride == 1 && !depends_on(span, term) && (vectors > 1 || as_integer(span)) && fetches_next_tile) {
      // With one vector and rows that lie no constant apart, this address would take as long as the step does.
      block.emplace_back(Prefetch{tensor, simplify(loads[0][0] + (term % rows + rows) * (span / (rows - 1)))});
    }
  }

  /// The results of a long reduction are fetched while it runs.
  void prefetch_results(const Assign& assign, Block& block) const {
    const auto loop = std::find_if(block.rbegin(), block.rend(),
                                   [](const Stmt& stmt) { return !std::holds_alternative<Assign>(stmt); });
    const For* reduction = loop == block.rend() ? nullptr : std::get_if<For>(&*loop);
    const auto* last = reduction && !reduction->body.empty() ? std::get_if<Assign>(&reduction->body.back()) : nullptr;
    if (last == nullptr || !last->stores.empty() || !hides_a_fetch(*reduction)) return;
    Block prefetches;
    for (const Store& store : assign.stores) {
      const auto is_known = [&](const Expr& var) {
        return std::ranges::any_of(loops_, [&](const For* outer) { return outer->index == var; });
      };
      if (!store.streaming && store.buffer->bytes() > machine_.far_bytes / 2 && !store.offset->reads_memory &&
          std::ranges::all_of(find_all({store.offset}, Op::Var), is_known)) {
        prefetches.emplace_back(Prefetch{store.buffer, store.offset});
      }
    }
    block.insert(loop.base() - 1, prefetches.begin(), prefetches.end());
  }

  /// The offset of a row that is picked by an index in memory, as a later iteration will find it. Empty for any other.
  [[nodiscard]] Expr picked_ahead(const Expr& access) const {
    const std::vector<Expr> picks = find_all({access[0]}, Op::Load);
    if (picks.size() != 1 || picks[0]->args.size() > 1) return {};
    const Expr& pick = picks[0];
    const Linear place = linear_form(pick[0]);
    const auto moves_it = [&](const For* loop) { return place.coefficient(loop->index) > 0; };
    if (pick->tensor->role != Role::Input || pick->tensor->strides || std::ranges::none_of(loops_, moves_it)) return {};
    // The rows of a sparse matrix, whose ends the data gives, follow each other in memory.
    if (loops_.back()->end->reads_memory && linear_form(access[0]).coefficient(loops_.back()->index) != 0) return {};
    const Expr later = minimum(pick[0] + picks_ahead, elements_of(*pick->tensor) - 1);
    return simplify(access[0], {{pick, with_args(pick, {simplify(later)})}});
  }

  void add_prefetches(const Stmt& stmt, Lines& lines, Block& block) const {
    const std::vector<Expr> accesses = find_all(expressions(stmt), Op::Load);
    for (const Expr& access : accesses) {
      const int64_t size = bytes_of(access->tensor->element);
      if (access->tensor->bytes() <= machine_.far_bytes || access->type.lanes == 1 || reaches_few_places(access))
        continue;
      const auto loads = std::ranges::count(accesses, access->tensor, [](const Expr& e) { return e->tensor; });
      const Expr offset =
          access[0]->reads_memory ? picked_ahead(access) : ahead(access, loads * access->type.lanes * size);
      if (!offset) continue;
      Linear base = linear_form(offset);
      // Accesses within half a line of each other, like the taps of a stencil, are one stream.
      const Wide line = floor_div(std::exchange(base.offset, 0) * size + line_bytes / 2 - 1, line_bytes);
      if (lines.emplace(access->tensor.get(), to_expr(base), line).second) {
        block.emplace_back(Prefetch{access->tensor, offset});
      }
    }
  }

  const Machine& machine_;
  Expr argument_bytes_ = integer(0);
  std::unordered_set<TensorRef> reread_;
  std::vector<const For*> loops_;
};

}  // namespace

bool chooses_whether_to_stream(const If& branch) {
  const auto loop_in = [](const Block& block) { return block.size() == 1 ? std::get_if<For>(block.data()) : nullptr; };
  const For* streaming = loop_in(branch.then);
  const For* plain = loop_in(branch.otherwise);
  return streaming != nullptr && plain != nullptr && streaming->index == plain->index;
}

Function stream(Function function, const Machine& machine) {
  Streamer(function, machine).visit(function.body);
  return function;
}

}  // namespace kc
