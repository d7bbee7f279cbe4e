#include "driver/cell/native.h"

#include <unordered_map>

#include "ir/simplify.h"
#include "passes/math/expand_math.h"
#include "passes/vectorize.h"

namespace kc::cell {
namespace {

/// One of a routine's own commands as loads and stores: of a whole line where there is one, and else of elements.
Block host_copy(const Copy& copy, const TensorRef& memory, const TensorRef& counters) {
  const int64_t size = bytes_of(memory->element);
  const auto move = [&](const Expr& at, int lanes) {
    const Expr local = simplify(copy.local_offset / size + at);
    const Expr remote = simplify(copy.remote_offset / size + at);
    const Type type(memory->element, lanes);
    return copy.direction == Direction::Get ? Store{copy.local, local, load(memory, type, remote)}
                                            : Store{memory, remote, load(copy.local, type, local)};
  };
  const Expr count = simplify(minimum(copy.bytes, integer(memory->bytes()) - copy.remote_offset) / size);
  const Expr index = index_variable("i", line_bytes);
  const auto half = static_cast<int>(line_bytes / 2 / size);
  Block whole = {Assign{{}, {move(integer(0), half), move(integer(half), half)}}};
  Block part = {For{index, integer(0), count, {Assign{{}, {move(index, 1)}}}}};
  const auto add = [&](int64_t counter, const Expr& amount) {
    return Store{counters, integer(counter), load(counters, Scalar::I64, integer(counter)) + amount};
  };
  return {If{equal(count, integer(line_bytes / size)), std::move(whole), std::move(part)},
          Assign{{}, {add(0, integer(1)), add(1, copy.bytes)}}};
}

Block without_commands(Block block, const std::function<Block(const Copy&)>& replace) {
  Block result;
  for (Stmt& statement : block) {
    for (Block* inner : blocks_of(statement)) *inner = without_commands(std::move(*inner), replace);
    if (const auto* copy = std::get_if<Copy>(&statement)) {
      append(result, replace(*copy));
    } else if (!std::holds_alternative<Wait>(statement)) {
      result.push_back(std::move(statement));
    }
  }
  return result;
}

/// The routine as MachineModel calls it: its own commands copy from and to more buffers, and are counted.
Function with_host_copies(const Routine& routine) {
  Function function = routine.function;
  std::unordered_map<Expr, TensorRef> memories;
  for (const Routine::Reach& reach : routine.reaches) {
    function.buffers.push_back(memories[function.indices[reach.index]] = reach.contents);
  }
  const TensorRef counters = make_tensor({.name = "counters", .element = Scalar::I64, .shape = {2}});
  function.buffers.push_back(counters);
  function.body = without_commands(
      std::move(function.body), [&](const Copy& copy) { return host_copy(copy, memories.at(copy.remote), counters); });
  return function;
}

}  // namespace

NativeFunctions compile_natively(const Schedule& schedule) {
  std::vector<Function> functions;
  functions.reserve(schedule.routines.size());
  Remarks unused;
  for (const Routine& routine : schedule.routines) {
    functions.push_back(expand_math(routine.reaches.empty()
                                        ? vectorize(routine.function, cpu::host_processor().machine, unused)
                                        : with_host_copies(routine)));
  }
  return NativeFunctions(std::move(functions));
}

}  // namespace kc::cell
