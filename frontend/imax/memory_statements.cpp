// mop, mo4 and mex.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "frontend/imax/statement_reader.h"

namespace kc::imax {

void StatementReader::mex(const Arguments& a) {
  const auto limit = evaluate_constant(a[8]).value_or(1);
  if (limit != 0 && (!std::has_single_bit(limit) || limit < 8 || limit > 131072)) {
    reader_.error("mex-form", a[8].offset, "the machine has no encoding for this limit",
                  "use 0, or a power of two from 8 to 131072");
  }
  for (const int port : {1, 0}) {
    const Syntax *side = &a[port == 1 ? 0 : 4], &base = uncast(side[2]), &step = uncast(side[3]);
    Operation load{.kind = Kind::Load, .restarts = graph_.loops() == 2};
    load.pin = pin_of(uncast(a[10 - port]), "BR", 3);
    load.step = std::max(opcode<Step>(side[0], Family::Step), Step::Always);
    const std::string name = variable_name(target_of(side[1]));
    if (!on_first_iteration(base) || variable_name(uncast(base[2])) != name || !on_first_iteration(step) ||
        evaluate_constant(step[1]) != 0 || load.pin.port != port ||
        load.step == (port == 1 ? Step::IfNotBelow : Step::IfNotAbove)) {
      error("mex-form", "the machine cannot step addresses in this way",
            "write mex(OP_CMPA_LE, &a, INIT0?a0:a, INIT0?0:step, OP_CMPA_GE, &b, INIT0?b0:b, INIT0?0:step, limit, "
            "BR[r][c][1], BR[r][c][0])");
      names_.define(name, names_.derived(name, false));
      continue;
    }
    const uint64_t bytes = evaluate_constant(step[2]).value_or(3);
    if (bytes > 64 || std::popcount(bytes) > 1) {
      reader_.error("mex-form", step[2].offset, "the machine has no encoding for this step",
                    "use 0, or a power of two up to 64");
    }
    load.inputs[base_input] = names_.seed(base[1]);
    load.step_bytes = opcode<Step>(side[0], Family::Step) == Step::Nop ? 0 : static_cast<int>(bytes);
    load.limit = compares(load.step) ? static_cast<int>(limit) : 0;
    drives_[name] = {load, side[1].offset, order_};
  }
}

void StatementReader::read_stepping_base(Operation& op, const Syntax& pointer) {
  const std::string name = variable_name(pointer);
  op.inputs[base_input] = Operand::of_host(names_.host(pointer, "a stepping pointer", false));
  const auto declared = names_.evaluator().increment(pointer);
  op.step = Step::Always;
  op.step_bytes = static_cast<int>(declared.value_or(op.bytes()));
  if (name.empty() || std::ranges::count(block_.pointers, name) > 0) {
    reader_.error("flowing-value", pointer.offset,
                  fmt::format("'{}' steps more than once in an iteration", to_c(pointer)),
                  "give each access a pointer of its own");
  }
  op.restarts = graph_.loops() == 2 && names_.restarts(name);
  if (graph_.hosts[op.inputs[base_input].host].text == name) block_.pointers.push_back(name);
  if (declared) return;
  graph_.assumptions.push_back(
      {names_.derived(fmt::format("(Ull)({0} + 1) - (Ull){0}", name), name.find("CHIP") != std::string::npos).host,
       static_cast<uint64_t>(op.bytes()),
       {"pointer-step",
        location_,
        fmt::format("the machine steps '{}' by {} bytes, but C steps it by", name, op.bytes()),
        {},
        "give the pointer a type of the access's size"}});
}

/// Returns the `mex` that drives the access, if one does.
std::optional<int> StatementReader::read_address(Operation& op, const Arguments& a) {
  const Syntax& base = uncast(a[3]);
  const std::string name = variable_name(base);
  const auto drive = drives_.find(name);
  std::optional<int> pair;
  if (drive != drives_.end() && op.kind == Kind::Load && op.pin == drive->second.load.pin) {
    const Operation& load = drive->second.load;
    std::tie(op.inputs[base_input], op.step, op.step_bytes, op.limit, op.restarts) =
        std::tie(load.inputs[base_input], load.step, load.step_bytes, load.limit, load.restarts);
    pair = drive->second.pair;
    drives_.erase(drive);
  } else if (base.is(Form::Postfix, "++")) {
    read_stepping_base(op, base[0]);
  } else {
    op.inputs[base_input] = names_.read(base);
  }
  op.inputs[offset_input] = names_.read(a[4]);
  op.mask = opcode<Mask>(a[5], Family::Mask);
  if (pair) names_.define(name, {graph_.size(), cursor_part});
  return pair;
}

void StatementReader::note_unserved(const Syntax& syntax, std::string message, std::string help) {
  graph_.unserved = graph_.unserved.value_or(reader_.source.locate(syntax.offset));
  reader_.fault("unserved-operation", reader_.source.locate(syntax.offset), std::move(message), std::move(help));
}

void StatementReader::read_window(Operation& op, const Arguments& a) {
  Window window{names_.host(a[6], "the top of a window", false), names_.host(a[7], "the length of a window", true),
                names_.host(a[9], "force", true)};
  const int other_top = names_.host(a[10], "ptop", false);
  if (!graph_.hosts[other_top].constant) {
    window.other_top = other_top;
    window.other_words = graph_.mapdist == 0 ? window.words : names_.host(a[11], "plen", true);
  }
  window.scratch = graph_.hosts[window.top].constant || graph_.hosts[window.words].constant == 0;
  window.location = location_;
  if (evaluate_constant(a[8]) != 0) {
    note_unserved(a[8], "blk gathers through a list of pointers, but the board's library copies the list itself",
                  "gather the data on the host, and write 0");
  }
  op.names_other = window.other_top >= 0;
  op.window = add_window(window);
}

int StatementReader::add_window(const Window& window) {
  for (Window& known : graph_.windows) {
    if (std::tie(known.top, known.words, known.force) != std::tie(window.top, window.words, window.force)) continue;
    // With a turn, a prefetch takes another row's partition, so it is enough that one access names it.
    const bool adds_other = graph_.mapdist > 0 && known.other_top < 0;
    if (adds_other) std::tie(known.other_top, known.other_words) = std::tie(window.other_top, window.other_words);
    if ((graph_.mapdist > 0 && window.other_top < 0) ||
        std::tie(known.other_top, known.other_words) == std::tie(window.other_top, window.other_words)) {
      return static_cast<int>(&known - graph_.windows.data());
    }
  }
  graph_.windows.push_back(window);
  return static_cast<int>(graph_.windows.size()) - 1;
}

/// Two LDRs in one unit may be an unaligned load. Without pins, those that follow each other share a unit.
bool StatementReader::may_pair(const Operation& first, const Operation& second) const {
  if (first.access != Access::Ldr || second.access != Access::Ldr || first.partner >= 0 || first.step != Step::Nop ||
      second.step != Step::Nop || first.window != second.window) {
    return false;
  }
  if (second.pin) return first.pin == Position{second.pin.row, second.pin.column, 1} && second.pin.port == 0;
  const auto agree = [&](int input) {
    return first.inputs[input] == second.inputs[input] ||
           (!first.inputs[input].flows() && !second.inputs[input].flows());
  };
  return !first.pin && first.order + 1 == order_ && agree(base_input) && agree(offset_input);
}

void StatementReader::add_load(Operation op, const Syntax& target, std::optional<int> pair) {
  for (int i = graph_.size() - 1; i >= 0 && op.partner < 0; --i) {
    Operation& other = graph_.operations[i];
    if (pair ? !driven_.contains(*pair) || driven_[*pair] != i : !may_pair(other, op)) continue;
    op.partner = i;
    other.partner = graph_.size();
    if (!op.pin) std::tie(other.pin.port, op.pin.port) = std::pair(1, 0);
  }
  if (pair) driven_[*pair] = graph_.size();
  const int words = op.words();
  const int index = push(std::move(op)).operation;
  for (int word = 0; word < words; ++word) {
    names_.define(variable_name(words == 1 ? target : word_of(target, word)), {index, word});
  }
}

void StatementReader::add_store(Operation op, const Arguments& a) {
  const Syntax& source = target_of(a[2]);
  for (int word = 0; word < op.words(); ++word) {
    op.inputs[data_inputs + word] = names_.read(op.words() == 1 ? source : word_of(source, word));
  }
  const Operand data = op.inputs[data_inputs];
  if (op.name.starts_with("AR[") && data.flows()) {
    op.pin = {graph_.operations[data.operation].pin.row, graph_.operations[data.operation].pin.column, 0};
  }
  const Condition condition = op.words() == 1 ? read_condition(a[1], op.access) : Condition();
  add_with_condition(std::move(op), condition);
}

void StatementReader::add_with_condition(Operation op, const Condition& condition) {
  std::ranges::copy(condition.inputs, op.inputs.begin() + condition_inputs);
  op.table = condition.table;
  if (op.table != 0) push(std::move(op));
}

/// An ALU of the LDDMQ's own unit adds its address.
void StatementReader::add_direct_load(Operation op, const Arguments& a) {
  if (!keeps_address(opcode<Mask>(a[5], Family::Mask))) {
    error("unknown-opcode", "LDDMQ cannot mask its offset", "write MSK_D0, and mask the offset with exe");
  }
  op.inputs[data_inputs] = push({.inputs = {names_.read(a[3]), names_.read(a[4])},
                                 .pin = {op.pin.row, op.pin.column},
                                 .name = op.name,
                                 .ops = {Op1::Add}});
  add_load(std::move(op), target_of(a[2]), std::nullopt);
}

/// A TR takes argument k from the ALU of column k, and stands in the column of its last.
void StatementReader::add_transaction(Operation op, const Arguments& a) {
  for (int word = 0; word < 4; ++word) {
    const Syntax argument = word_of(target_of(a[2]), word);
    const std::string name = variable_name(argument);
    const bool is_alu = name.starts_with("AR[");
    if (is_alu && word > 0 && !names_.is_defined(name)) break;
    const Operand value = names_.read(argument);
    op.inputs[data_inputs + word] = is_alu && value.flows() ? value : push({.inputs = {value}, .name = name});
    op.pin = graph_.operations[op.inputs[data_inputs + word].operation].pin;
  }
  add_with_condition(std::move(op), read_condition(a[1], Access::Tr));
}

void StatementReader::add_request(Operation op, const Arguments& a) {
  note_unserved(a[0], fmt::format("{} waits for the host, and the board's library never answers", mnemonic(op)),
                "gather the data on the host, and load or store it through a window");
  const Operand zero = graph_.constant(0);
  op.inputs[base_input] = zero;
  op.inputs[offset_input] = graph_.constant(queue_entry_bytes);
  // No window of the source has this top, so the queue has a partition to itself.
  const int top = graph_.constant(static_cast<uint64_t>(op.access)).host;
  op.window = add_window({.top = top, .words = zero.host, .force = zero.host, .scratch = true, .location = location_});
  op.kind == Kind::Load ? add_direct_load(std::move(op), a) : add_transaction(std::move(op), a);
}

void StatementReader::mop(const Arguments& a) {
  const Syntax& target = target_of(a[2]);
  Operation op{.name = variable_name(target)};
  op.access = opcode<Access>(a[0], Family::Access);
  if (op.access == Access::Nop) return;
  op.kind = is_store(op.access) ? Kind::Store : Kind::Load;
  if ((op.words() == 4) != (statement_->keyword == "mo4")) {
    error("unknown-opcode", fmt::format("{} cannot do {}", statement_->keyword, mnemonic(op)),
          "mo4 takes LDRQ, STRQ, LDDMQ and TR, and mop the others");
    return;
  }
  if (op.kind == Kind::Load) op.pin = pin_of(target, "BR", op.words() == 4 ? 2 : 3);
  if (asks_host(op.access)) return add_request(std::move(op), a);
  const std::optional<int> pair = read_address(op, a);
  read_window(op, a);
  op.kind == Kind::Load ? add_load(std::move(op), target, pair) : add_store(std::move(op), a);
}

}  // namespace kc::imax
