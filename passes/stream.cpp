#include "passes/stream.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "ir/simplify.h"

namespace kc {
namespace {

constexpr int64_t line_bytes = 64;
/// A run of memory this long is fetched ahead by the processor itself.
constexpr int64_t long_run_bytes = 1536;
/// In units of a worker's own cache. Arguments of this total size overflow the cache that the workers share, and so
/// does a temporary of it before it is read.
constexpr int64_t shared_cache = 14;

class Streamer {
 public:
  Streamer(const Function& function, const Machine& machine) : machine_(machine) {
    for (const TensorRef& buffer : function.buffers) argument_bytes_ += buffer->bytes();
    for_each_statement(function.body, [&](const Stmt& stmt) {
      for (const Expr& e : postorder(expressions(stmt))) {
        if (e->tensor && e->tensor->role == Role::Output) reread_.insert(e->tensor);
      }
    });
  }

  void visit(Block& block) {
    Block result;
    for (Stmt& stmt : block) {
      if (auto* assign = std::get_if<Assign>(&stmt)) {
        mark_streaming(*assign, stmt);
        add_prefetches(stmt, result);
      }
      const auto* loop = std::get_if<For>(&stmt);
      if (loop != nullptr) loops_.push_back(loop);
      for (Block* inner : blocks_of(stmt)) visit(*inner);
      if (loop != nullptr) loops_.pop_back();
      result.push_back(std::move(stmt));
    }
    block = std::move(result);
  }

 private:
  void mark_streaming(Assign& assign, const Stmt& stmt) const {
    const std::vector<Expr> loads = find_all(expressions(stmt), Op::Load);
    for (Store& store : assign.stores) {
      const Tensor& buffer = *store.buffer;
      const Type type = store.value->type;
      const int64_t pressure =
          buffer.role == Role::Output && buffer.bytes() > machine_.far_bytes ? argument_bytes_ : buffer.bytes();
      const Linear offset = linear_form(store.offset);
      const auto aligned = [&](int64_t elements) {
        return elements * bytes_of(buffer.element) % machine_.vector_bytes == 0;
      };
      store.streaming = pressure >= shared_cache * machine_.far_bytes && !reread_.contains(store.buffer) &&
                        aligned(type.lanes) && (store.mask & all_lanes(type.lanes)) == all_lanes(type.lanes) &&
                        aligned(offset.offset) &&
                        std::ranges::all_of(offset.terms, [&](const auto& term) { return aligned(term.second); }) &&
                        std::ranges::none_of(loads, [&](const Expr& e) { return e->tensor == store.buffer; });
    }
  }

  /// The offset that an access which jumps about reaches a little later. A short run goes on in the next iteration of
  /// an outer loop.
  [[nodiscard]] Expr ahead(const Expr& access) const {
    const int64_t size = bytes_of(access->tensor->element);
    int64_t run = 0;
    for (auto loop = loops_.rbegin(); loop != loops_.rend(); ++loop) {
      const Expr& index = (*loop)->index;
      if (!depends_on(access[0], index)) return {};
      const int64_t stride = linear_form(access[0]).coefficient(index) * size;
      const auto trips = static_cast<int64_t>(index->range.hi - index->range.lo + 1);
      if (stride == 0 || std::abs(stride) > std::max<int64_t>(run, 4 * line_bytes)) {
        const int64_t iterations = run == 0 ? 2 : 1;
        return stride == 0 ? Expr() : simplify(access[0] + iterations * stride / size);
      }
      run = std::abs(stride) * trips;
      if (run >= long_run_bytes) break;
}
    return {};
  }

  void add_prefetches(const Stmt& stmt, Block& block) const {
    std::set<std::tuple<const Tensor*, Expr, Wide>> lines;
    for (const Expr& access : find_all(expressions(stmt), Op::Load)) {
const int64_t size = bytes_of(access->tensor->element);
      if (access->tensor->bytes() <= machine_.far_bytes || access->type.lanes == 1) continue;
      const Expr offset = ahead(access);
      if (!offset || offset->reads_memory) continue;
      Linear base = linear_form(offset);
      // Accesses within half a line of each other, like the taps of a stencil, are one stream.
      const Wide line = floor_div(std::exchange(base.offset, 0) * size + line_bytes / 2 - 1, line_bytes);
      if (lines.emplace(access->tensor.get(), to_expr(base), line).second)
        block.emplace_back(Prefetch{access->tensor, offset});
    }
  }

  const Machine& machine_;
  int64_t argument_bytes_ = 0;
  std::unordered_set<TensorRef> reread_;
  std::vector<const For*> loops_;
};

}  // namespace

Function stream(Function function, const Machine& machine) {
  Streamer(function, machine).visit(function.body);
  return function;
}

}  // namespace kc
