#include <algorithm>

#include "ir/simplify.h"
#include "passes/cell/emit.h"

namespace kc::cell {
namespace {

Expr bit(const Expr& number) { return make(Op::Shl, {integer(1), number}); }

class Walk {
 public:
  Walk(const PhaseContext& context, int buffers)
      : context_(context),
        steps_(context.plan.steps),
        buffers_(static_cast<int>(std::min<int64_t>(buffers, steps_.most_steps()))),
        location_(context.plan.group.stages.back().node.location()),
        first_(start_of(context.schedule.rank)),
        end_(start_of(context.schedule.rank + 1)) {}

  /// Each SPE has one tile, so there is no loop.
  Block straight() {
    const Expr step = steps_.workers == 1 ? integer(0) : context_.schedule.rank;
    Block block = fetches(step, [](const Bound&) { return true; });
    append(block, compute_setup(context_));
    if (any_fetched()) block.emplace_back(Wait{integer(1), location_});
    append(block, compute_step(context_, step));
    append(block, sends(step));
    ExprMap coordinates;
    for (const Set& set : locate(step).sets) coordinates[set.variable] = set.value;
    transform_expressions(block, [&](const std::vector<Expr>& roots) { return simplify(roots, coordinates); });
    return block;
  }

  /// The gets of a step are issued `buffers` - 1 steps before it is computed.
  Block pipelined() {
    const int64_t total = steps_.period(-1);
    const auto moves = [&](const Bound& bound) { return bound.placement.period < total; };
    Block block = fetches(first_, std::not_fn(moves));
    append(block, compute_setup(context_));

    const Expr step = index_variable("step", total);
    const Expr next = index_variable("next", total + buffers_ - 1);
    const Expr& ahead = buffers_ == 1 ? step : next;
    Block gets = fetches(ahead, moves);
    const bool prefetches = buffers_ > 1 && !gets.empty();
    Block work = {locate(step)};
    if (!prefetches) append(work, std::exchange(gets, {}));
    work.emplace_back(Wait{simplify(bit(step % buffers_) + bit(put_tag(step))), location_});
    append(work, compute_step(context_, step));
    append(work, sends(step));
    if (!prefetches) {
      block.emplace_back(For{step, first_, end_, std::move(work)});
      return block;
    }
    gets.insert(gets.begin(), locate(next));
    work.insert(work.begin(), Assign{{{step, next - (buffers_ - 1)}}});
    Block body = when(less(next, end_), std::move(gets));
    append(body, when(less(first_ + (buffers_ - 2), next), std::move(work)));
    block.emplace_back(For{next, first_, simplify(end_ + (buffers_ - 1)), std::move(body)});
    return block;
  }

 private:
  [[nodiscard]] Expr start_of(const Expr& rank) const {
    const Expr own = steps_.workers == 1 ? simplify(rank, {{context_.schedule.rank, integer(0)}}) : rank;
    return simplify(own * steps_.parallel / steps_.workers * steps_.serial);
  }

  [[nodiscard]] Assign locate(const Expr& step) const {
    Assign assign{.location = location_};
    for (int g = 0; g < std::ssize(steps_.counts); ++g) {
      if (steps_.counts[g] == 1) continue;
      const Expr above = step / steps_.period(g);
      assign.sets.push_back(
          {context_.plan.coordinates[g], simplify(assign.sets.empty() ? above : above % steps_.counts[g])});
    }
    return assign;
  }

  static bool is_fetched(const Bound& bound) {
    return bound.window.kind == Window::Kind::In && !bound.window.far && !bound.window.linked;
  }
  [[nodiscard]] bool any_fetched() const { return std::ranges::any_of(context_.windows, is_fetched); }

  [[nodiscard]] Block fetches(const Expr& step, const std::function<bool(const Bound&)>& chosen) const {
    Block block;
    for (const Bound& bound : context_.windows) {
      if (!is_fetched(bound) || !chosen(bound)) continue;
      const Location location = context_.plan.group.stages[bound.window.first_stage].node.location();
      const int64_t period = bound.placement.period;
      // A run of tiles starts where a serial axis does, but anywhere among the parallel ones.
      Expr is_new = equal(step % period, integer(0));
      if (period > steps_.serial) is_new = make(Op::Or, {is_new, equal(step, first_)});
      if (steps_.most_steps() == 1 || step == first_) is_new = constant(Scalar::Bool, 1);
      append(block, when(is_new, fetch(bound, step, step % buffers_, location)));
    }
    return block;
  }

  [[nodiscard]] const Bound& output() const {
    return *std::ranges::find(context_.windows, Window::Kind::Out, [](const Bound& one) { return one.window.kind; });
  }
  [[nodiscard]] Expr put_tag(const Expr& step) const { return output().slot(step) + first_put_tag; }

  [[nodiscard]] Block sends(const Expr& step) const {
    Block block;
    for (const Bound& bound : context_.windows) {
      if (bound.window.kind == Window::Kind::Out && !bound.window.far) {
        append(block, send(context_, bound, step, put_tag(step)));
      }
    }
    const int64_t period = output().placement.period;
    return when(equal(step % period, integer(period - 1)), std::move(block));
  }

  const PhaseContext& context_;
  const Steps& steps_;
  int buffers_;
  Location location_;
  Expr first_;
  Expr end_;
};

}  // namespace

Block when(const Expr& condition, Block then, Block otherwise) {
  const Expr simple = simplify(condition);
  if (const auto known = as_integer(simple)) return *known != 0 ? std::move(then) : std::move(otherwise);
  if (then.empty() && otherwise.empty()) return {};
  return {If{simple, std::move(then), std::move(otherwise)}};
}

Block walk_tiles(const PhaseContext& context, int buffers) {
  Walk walk(context, buffers);
  const Steps& steps = context.plan.steps;
  return when(less(context.schedule.rank, integer(steps.workers)),
              steps.most_steps() == 1 ? walk.straight() : walk.pipelined());
}

int64_t put_tags(const Plan& plan) {
  const auto output = std::ranges::find(plan.group.windows, Window::Kind::Out, &Window::kind);
  return static_cast<int64_t>(all_lanes(plan.spaces[output - plan.group.windows.begin()].slots)) << first_put_tag;
}

}  // namespace kc::cell
