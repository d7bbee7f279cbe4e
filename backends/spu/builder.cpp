#include "backends/spu/builder.h"

#include <algorithm>

#include "backends/spu/cleanup.h"
#include "backends/spu/pipeline.h"
#include "backends/spu/value.h"

namespace kc::spu {
namespace {

/// Much of what is built is never used, but not this much more than a local store holds.
constexpr size_t max_registers = 160'000;

std::optional<uint32_t> repeated_word(const Quadword& value) {
  if (!std::equal(value.begin() + 4, value.end(), value.begin())) return std::nullopt;
  return read_big_endian(value.data(), 4);
}

/// The one instruction that makes a constant without a load, if there is one.
std::optional<Inst> immediate_constant(const Quadword& value) {
  const auto make = [](Opcode op, uint32_t bits) { return Inst{.op = op, .immediate = static_cast<int32_t>(bits)}; };
  if (const auto word = repeated_word(value)) {
    if (fits(Opcode::Il, static_cast<int32_t>(*word))) return make(Opcode::Il, *word);
    if (fits(Opcode::Ila, *word)) return make(Opcode::Ila, *word);
    if ((*word & 0xffff) == 0) return make(Opcode::Ilhu, *word >> 16);
    if ((*word & 0xffff) == *word >> 16) return make(Opcode::Ilh, *word >> 16);
  }
  uint32_t mask = 0;
  for (const uint8_t byte : value) {
    if (byte != 0 && byte != 0xff) return std::nullopt;
    mask = mask << 1 | (byte & 1);
  }
  return make(Opcode::Fsmbi, mask);
}

}  // namespace

Builder::Builder(std::string name, Data& data) : data(data), code_{std::move(name), {{}}}, scopes_(1) {}

Reg Builder::fresh(int level) {
  if (registers_.size() >= max_registers) throw TooMuchCode();
  registers_.push_back({level});
  return static_cast<Reg>(registers_.size()) - 1;
}

void Builder::append(int scope, Inst inst) {
  inst.location = location;
  code_.blocks[scopes_[scope].block].code.push_back(inst);
}

Reg Builder::compute(Inst inst) {
  const Space space = inst.access.space == Access::nothing ? Space{} : state_of(inst.access.space);
  const Key key{
      static_cast<int>(inst.op), inst.in[0], inst.in[1], inst.in[2], inst.immediate, inst.symbol, space.version};
  int scope = space.level;
  for (const Reg r : inst.in) scope = r == no_register ? scope : std::max(scope, level(r));
  for (int s = scope; s <= depth(); ++s) {
    if (const auto known = scopes_[s].values.find(key); known != scopes_[s].values.end()) return known->second;
  }
  while (scope < depth() && !scopes_[scope + 1].loop) ++scope;
  inst.result = fresh(scope);
  append(scope, inst);
  registers_.back().definition = inst;
  return scopes_[scope].values[key] = inst.result;
}

Reg Builder::pure(Opcode op, Reg a, Reg b, Reg c) { return compute({op, no_register, {a, b, c}}); }

Reg Builder::immediate(Opcode op, Reg a, int32_t value) {
  return compute({op, no_register, {a, no_register, no_register}, value});
}

Reg Builder::constant(const Quadword& value) {
  const std::optional<Inst> direct = immediate_constant(value);
  const Reg r = compute(direct ? *direct : Inst{.op = Opcode::Lqa, .symbol = data.constant(value)});
  registers_[r].splat = repeated_word(value);
  return r;
}

Reg Builder::splat(uint32_t word) {
  Quadword value{};
  for (int at = 0; at < 16; at += 4) write_big_endian(&value[at], 4, word);
  return constant(value);
}

Reg Builder::add(Reg a, int32_t value) {
  if (value == 0) return a;
  if (const auto known = splat_value(a)) return splat(*known + value);
  return fits(Opcode::Ai, value) ? immediate(Opcode::Ai, a, value) : pure(Opcode::A, a, splat(value));
}

Builder::Space& Builder::state_of(int space) {
  return spaces_.try_emplace(space, spaces_[Access::all_buffers]).first->second;
}

void Builder::note_write(int space) {
  state_of(space);
  for (auto& [number, state] : spaces_) {
    if (number == space || space == Access::all_buffers) state = {state.version + 1, depth()};
  }
}

Reg Builder::effect(Inst inst, bool has_result) {
  if (has_result) inst.result = fresh(depth());
  append(depth(), inst);
  note_write(inst.access.space);
  return inst.result;
}

int Builder::loop_depth() const {
  int scope = depth();
  while (scope > 0 && !scopes_[scope].loop) --scope;
  return scope;
}

Reg Builder::home() { return fresh(depth()); }

void Builder::assign(const std::vector<std::pair<Reg, Reg>>& moves) {
  std::vector<Inst> last;
  for (auto [to, from] : moves) {
    if (to == from) continue;
    if (std::any_of(moves.begin(), moves.end(), [&, from = from](const auto& other) { return other.first == from; })) {
      const Reg copy = fresh(depth());
      append(depth(), move(copy, from));
      from = copy;
    }
    last.push_back(move(to, from));
  }
  for (const Inst& inst : last) append(depth(), inst);
}

void Builder::start_block(double weight) {
  scopes_.back().block = static_cast<int>(code_.blocks.size());
  code_.blocks.push_back({.weight = weight});
}

void Builder::open_scope(bool loop, double weight) {
  const int next = static_cast<int>(code_.blocks.size());
  scopes_.push_back({.first_block = next, .fork = next - 1, .loop = loop});
  start_block(weight);
}

Builder::Scope Builder::close_scope() {
  Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  for (auto& [number, state] : spaces_) state.level = std::min(state.level, depth());
  for (const Reg r : scope.homes) registers_[r].level = depth();
  start_block(code_.blocks[scopes_.back().block].weight);
  for (const int leaver : scope.leavers) code_.blocks[leaver].exit.target = scopes_.back().block;
  return scope;
}

std::optional<Reg> Builder::inverse_of(Reg r) const {
  const Inst inst = definition(r);
  return inst.op == Opcode::Nor && inst.in[0] == inst.in[1] ? std::optional(inst.in[0]) : std::nullopt;
}

Exit Builder::branch_unless(Reg condition) const {
  const std::optional<Reg> inverse = inverse_of(condition);
  return inverse ? Exit{Opcode::Brnz, *inverse} : Exit{Opcode::Brz, condition};
}

void Builder::open_if(Reg condition) {
  current().exit = branch_unless(condition);
  open_scope(false, current().weight);
}

void Builder::open_else() {
  Scope& scope = scopes_.back();
  const int end_of_then = scope.block;
  current().exit = {Opcode::Br};
  start_block(current().weight);
  code_.blocks[scope.fork].exit.target = scope.block;
  scope.fork = end_of_then;
  scope.values.clear();
}

void Builder::close_if() {
  const int fork = close_scope().fork;
  code_.blocks[fork].exit.target = scopes_.back().block;
}

void Builder::open_loop(double trips, const std::vector<int>& written, const std::vector<Reg>& homes) {
  open_scope(true, current().weight * trips);
  for (const int space : written) note_write(space);
  for (const Reg r : homes) registers_[r].level = depth();
  scopes_.back().homes = homes;
}

Reg Builder::induction(int loop, Reg start, int32_t step, int stream) {
  const auto [entry, is_new] = scopes_[loop].inductions.try_emplace({start, step, stream});
  if (is_new) {
    entry->second = fresh(loop);
    append(loop - 1, move(entry->second, start));
  }
  return entry->second;
}

void Builder::step_inductions() {
  for (const auto& [key, r] : scopes_.back().inductions) {
    const int32_t step = key[1];
    append(depth(), fits(Opcode::Ai, step) ? Inst{Opcode::Ai, r, {r, no_register, no_register}, step}
                                           : Inst{Opcode::A, r, {r, splat(step), no_register}});
  }
}

void Builder::leave_unless(Reg condition) {
  current().exit = branch_unless(condition);
  scopes_.back().leavers.push_back(scopes_.back().block);
  start_block(current().weight);
}

/// Puts up to three pointers beside the counter, so that one addition steps them all and the odd pipe takes them out.
/// The counter's step ends the body. Returns the pointers' first values.
std::vector<Reg> Builder::share_counter(std::vector<Inst>& body) {
  Inst& step = body.back();
  std::vector<Reg> starts;
  Quadword steps{0xff, 0xff, 0xff, 0xff};
  const auto odd = std::count_if(body.begin(), body.end(), [](const Inst& inst) { return is_odd(inst.op); });
  for (const auto& [key, r] : scopes_.back().inductions) {
    const auto own = std::find_if(body.begin(), body.end(), [r = r](const Inst& inst) { return inst.result == r; });
    if (own == body.end() || starts.size() == 3 || 2 * odd + 8 > std::ssize(body)) continue;
    starts.push_back(key[0]);
    write_big_endian(&steps[4 * starts.size()], 4, key[1]);
    *own = {.op = Opcode::Rotqbyi,
            .result = r,
            .in = step.in,
            .immediate = 4 * static_cast<int>(starts.size()),
            .location = own->location};
    std::rotate(body.begin(), own, own + 1);
  }
  if (!starts.empty()) {
    step = {.op = Opcode::A,
            .result = step.result,
            .in = {step.result, constant(steps), no_register},
            .location = location};
  }
  return starts;
}

void Builder::close_loop(Reg count, int max_stages, int64_t max_count) {
  step_inductions();
  const Reg counter = fresh(depth());
  append(depth(), {Opcode::Ai, counter, {counter, no_register, no_register}, -1});
  const Scope& scope = scopes_.back();
  std::vector<Reg> starts;
  std::optional<Pipeline> pipelined;
  if (scope.block == scope.first_block) {
    RegSet carried = to_set(scope.homes, static_cast<int>(registers_.size()));
    carried[counter] = true;
    tidy_loop(current().code, carried);
    if (max_stages > 1) starts = share_counter(current().code);
    carried.resize(registers_.size());
    if (max_stages > 1) pipelined = pipeline(current().code, carried, max_stages, max_count);
  }
  // The branch tests the counter after each run of the kernel, and the steps in the epilogue come too late for it.
  const auto steps = [&](const Inst& inst) { return inst.result == counter; };
  starts.insert(starts.begin(),
                add(count, pipelined ? -static_cast<int>(std::ranges::count_if(pipelined->epilogue, steps)) : 0));
  Value first;
  for (const Reg start : starts) first.append(in_register(start, 4, 1).bytes);
  append(depth() - 1, move(counter, materialize(*this, first).front()));
  if (pipelined) {
    std::vector<Inst>& before = code_.blocks[scope.first_block - 1].code;
    before.insert(before.end(), pipelined->prologue.begin(), pipelined->prologue.end());
    current().code = std::move(pipelined->kernel);
    current().stages = pipelined->stages;
  }
  current().exit = {Opcode::Brnz, counter, scope.first_block};
  close_scope();
  if (pipelined) current().code = std::move(pipelined->epilogue);
}

void Builder::close_endless_loop() {
  current().exit = {Opcode::Br, no_register, scopes_.back().first_block};
  close_scope();
}

void Builder::fence() {
  note_write(Access::all_buffers);
  start_block(current().weight);
}

void Builder::call(int routine) {
  current().exit = {Opcode::Brsl, no_register, routine};
  fence();
}

Code Builder::finish(bool returns) {
  if (returns) current().exit = {Opcode::Bi};
  code_.registers = static_cast<int>(registers_.size());
  return std::move(code_);
}

}  // namespace kc::spu
