#include "passes/host/buffers.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "ir/simplify.h"

namespace kc::host {
namespace {

constexpr int64_t line_bytes = 64;
/// Rows this far apart share one or two sets of a first-level cache.
constexpr int64_t conflict_bytes = 2048;

/// The stride of each dimension, and before them the size of the whole.
std::vector<int64_t> padded_strides(const Tensor& tensor, const Machine& machine) {
  const int64_t size = bytes_of(tensor.element);
  const int64_t lanes = std::max<int64_t>(1, machine.vector_bytes / size);
  std::vector<int64_t> strides(tensor.rank() + 1, 1);
  for (int d = tensor.rank() - 1; d >= 0; --d) {
    int64_t stride = strides[d + 1] * tensor.shape[d];
    const bool has_rows = tensor.elements() > tensor.stride(d - 1);
    if (has_rows && strides[d + 1] == 1 && stride > lanes / 2) stride = round_up(stride, lanes);
    if (has_rows && stride * size % conflict_bytes == 0) stride += line_bytes / size;
    strides[d] = stride;
  }
  return strides;
}

struct Pool {
  Tensor buffer;
  size_t busy_until = 0;
};

}  // namespace

TensorRef overwritable_input(const Node& node) {
  const std::vector<TensorRef> outputs = outputs_of(node);
  if (outputs.size() != 1 || !node.carries.empty()) return nullptr;
  const Tensor& output = *outputs[0];
  // Writes that meet would read what the other has written.
  if (node.points() * static_cast<int64_t>(node.writes.size()) != output.elements()) return nullptr;
  std::set<std::vector<Expr>> written;
  for (const Write& write : node.writes) {
    if (write.accumulate) return nullptr;
    written.insert(write.indices);
  }
  const std::vector<Expr> reads = find_all(expressions(node), Op::Read);
  for (const TensorRef& input : inputs_of(node)) {
    const auto in_place = [&](const Expr& e) { return e->tensor != input || written.contains(e->args); };
    const bool alike =
        input->shape == output.shape && input->element == output.element && input->values == output.values;
    if (alike && input->role == Role::Temporary && std::ranges::all_of(reads, in_place)) return input;
  }
  return nullptr;
}

void redirect(Block& block, const TensorRef& from, const TensorRef& to, const Reindex& reindex) {
  for (Stmt& stmt : block) {
    if (auto* node = std::get_if<Node>(&stmt)) *node = kc::redirect(*node, from, to, reindex);
    for (Block* inner : blocks_of(stmt)) redirect(*inner, from, to, reindex);
  }
}

Block with_buffers(std::vector<Phase> phases, const Machine& machine) {
  std::unordered_map<TensorRef, std::vector<size_t>> users;
  for (size_t p = 0; p < phases.size(); ++p) {
    for (const TensorRef& tensor : phases[p].defines) users[tensor] = {p};
    for (const TensorRef& tensor : phases[p].reads) {
      if (users.contains(tensor) && users[tensor].back() != p) users[tensor].push_back(p);
    }
  }
  std::vector<Pool> pools;
  std::unordered_map<TensorRef, size_t> pool_of;
  for (size_t p = 0; p < phases.size(); ++p) {
    for (const TensorRef& tensor : phases[p].defines) {
      const int64_t elements = padded_strides(*tensor, machine)[0];
      const TensorRef& input = phases[p].may_overwrite;
      // Small buffers stay apart, so that they can become registers.
      const bool shares = tensor->bytes() > 16 * machine.vector_bytes;
      auto pool = std::ranges::find_if(pools, [&](const Pool& other) {
        return shares && other.busy_until < p && other.buffer.element == tensor->element &&
               other.buffer.values == tensor->values;
      });
      if (shares && pool_of.contains(input) && users.at(input).back() == p) {
        pool = pools.begin() + static_cast<ptrdiff_t>(pool_of.at(input));
      } else if (pool == pools.end()) {
        const Tensor buffer{
            tensor->name, tensor->element, {0}, Role::Temporary, false, tensor->location, tensor->values, {}, true};
        pool = pools.insert(pool, {buffer});
      }
      pool->buffer.shape[0] = std::max(pool->buffer.shape[0], elements);
      pool->busy_until = users.at(tensor).back();
      pool_of[tensor] = pool - pools.begin();
    }
  }
  std::vector<TensorRef> buffers;
  buffers.reserve(pools.size());
  for (Pool& pool : pools) buffers.push_back(make_tensor(std::move(pool.buffer)));
  for (const Phase& phase : phases) {
    for (const TensorRef& tensor : phase.defines) {
      const std::vector<int64_t> strides = padded_strides(*tensor, machine);
      const auto flat = [&](const std::vector<Expr>& indices) {
        Expr offset = integer(0);
        for (size_t d = 0; d < indices.size(); ++d) offset = offset + indices[d] * strides[d + 1];
        return std::vector{offset};
      };
      for (const size_t p : users.at(tensor)) redirect(phases[p].code, tensor, buffers[pool_of.at(tensor)], flat);
    }
  }
  Block block;
  for (Phase& phase : phases) append(block, std::move(phase.code));
  return allocating(buffers, std::move(block));
}

Block allocating(const std::vector<TensorRef>& buffers, Block block) {
  for (auto buffer = buffers.rbegin(); buffer != buffers.rend(); ++buffer) {
    Block outer;
    outer.emplace_back(Allocate{*buffer, std::move(block)});
    block = std::move(outer);
  }
  return block;
}

}  // namespace kc::host
