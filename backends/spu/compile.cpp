#include "backends/spu/compile.h"

#include <cmath>

#include "backends/spu/allocate.h"
#include "backends/spu/cleanup.h"
#include "backends/spu/link.h"
#include "backends/spu/transfers.h"
#include "ir/spu/protocol.h"

namespace kc::spu {
namespace {

using enum Opcode;

/// The ABI's first frame: a null back chain, and room for a callee to save the link. kc's code itself uses no stack.
constexpr int32_t first_stack_pointer = local_store_bytes - 48;

double hot_share(Effort effort) { return effort == Effort::Full ? 0.01 : effort == Effort::Thrifty ? 0.3 : HUGE_VAL; }

Code finish(Builder& builder, bool is_routine) {
  Code code = builder.finish(is_routine);
  tidy(code);
  return code;
}

int64_t count_bytes(const Code& code) {
  int64_t bytes = 0;
  for (const BasicBlock& block : code.blocks) bytes += 4 * std::ssize(block.code);
  return bytes;
}

Code compile_routine(const cell::Schedule& schedule, const Function& function, int number, Data& data, Effort effort) {
  Lowering lowering("routine_" + std::to_string(number), data, function.body, hot_share(effort));
  const Transfers transfers(lowering, schedule);
  Builder& b = lowering.builder;
  b.location = schedule.routines[number].location;
  const int area = arguments_area(data, function.buffers.size() + function.indices.size());
  int32_t next = 0;
  const auto argument = [&] { return b.compute({.op = Lqa, .immediate = 16 * next++, .symbol = area}); };
  for (const TensorRef& buffer : function.buffers) lowering.evaluator.place(buffer, argument());
  for (const Expr& index : function.indices) {
    const Reg r = argument();
    lowering.evaluator.variables[index] = {lowering.evaluator.unpack(index, {&r, 1})};
  }
  lowering.lower(function.body);
  lowering.evaluator.memory.flush();
  return finish(b, true);
}

void answer(Transfers& transfers, Builder& b, int setup, Host host) {
  const Reg ticks = transfers.read(ReadDecrementer);
  if (host == Host::Libspe2) return transfers.write(WriteMailbox, ticks);
  b.effect({.op = Stqa,
            .in = {no_register, no_register, ticks},
            .immediate = 16 * Setup::answer,
            .symbol = setup,
            .access = {Access::all_buffers}});
}

Code compile_control(const cell::Schedule& schedule, Data& data, Host host, Effort effort) {
  Lowering lowering("_start", data, schedule.control, effort == Effort::Least ? HUGE_VAL : 0.02);
  Transfers transfers(lowering, schedule);
  Builder& b = lowering.builder;
  for (const cell::LocalBuffer& buffer : schedule.buffers) {
    lowering.evaluator.place(buffer.tensor, no_register, no_symbol, static_cast<int32_t>(buffer.address));
  }
  b.open_loop(1, {Access::all_buffers}, {});
  b.leave_unless(transfers.read(ReadMailbox));
  transfers.write(WriteDecrementer, b.splat(UINT32_MAX));
  const Reg rank = transfers.setup(integer(Setup::rank));
  lowering.evaluator.variables[schedule.rank] = {lowering.evaluator.unpack(schedule.rank, {&rank, 1})};
  lowering.lower(schedule.control);
  b.location = {};
  answer(transfers, b, setup_area(data, schedule), host);
  b.close_endless_loop();
  if (host == Host::Psl1ght) transfers.write(WriteMailbox, b.splat(0));
  b.effect(
      {.op = Stop, .immediate = host == Host::Psl1ght ? stop_thread_exit : stop_exit, .access = {Access::all_buffers}});

  return finish(b, false);
}

}  // namespace

Image compile(const cell::Schedule& schedule, const std::vector<Function>& routines, Host host, Effort effort,
              int64_t most_bytes) try {
  Data data;
  std::vector<Code> functions{compile_control(schedule, data, host, effort)};
  int64_t bytes = count_bytes(functions.front());
  for (int r = 0; r < std::ssize(routines) && bytes <= most_bytes; ++r) {
    bytes += count_bytes(functions.emplace_back(compile_routine(schedule, routines[r], r, data, effort)));
  }
  if (bytes > most_bytes) throw TooMuchCode();
  for (Code& code : functions)
    allocate_registers(code, data, &code == functions.data() ? "control_slots" : "routine_slots");
  functions.front().blocks.front().code.push_back(
      {.op = Ila, .result = 1, .immediate = first_stack_pointer, .cycle = INT32_MAX});
  Image image = link(functions, data);
  image.host = host;
  for (size_t r = 0; r < routines.size(); ++r) {
    Image::Routine& routine = image.routines.emplace_back(Image::Routine{image.program.symbols[r + 1].address});
    for (const Expr& index : routines[r].indices) routine.index_bytes.push_back(stored_width(index));
  }
  return image;
} catch (const TooMuchCode&) {
  return {.program = {.end = 2 * local_store_bytes}};
}

}  // namespace kc::spu
