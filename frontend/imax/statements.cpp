#include "frontend/imax/statements.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "frontend/imax/opcode_names.h"
#include "ir/imax/affine.h"

namespace kc::imax {
namespace {

using Form = Syntax::Form;
using Arguments = std::vector<Syntax>;

const Syntax& target_of(const Syntax& argument) {
  const Syntax& pointer = uncast(argument);
  return pointer.is(Form::Prefix, "&") ? pointer[0] : pointer;
}

Syntax word_of(const Syntax& quad, int word) {
  if (evaluate_constant(quad)) return quad;
  if (quad.form == Form::Conditional)
    return {quad.form, quad.text, {quad[0], word_of(quad[1], word), word_of(quad[2], word)}, quad.offset};
  return {Form::Index, "", {uncast(quad), {Form::Number, std::to_string(word), {}, quad.offset}}, quad.offset};
}

bool names_store(const Syntax& opcode) {
  const auto number = evaluate_constant(opcode);
  return number ? is_store(static_cast<Access>(*number)) : opcode.text.starts_with("OP_ST") || opcode.text == "OP_TR";
}

bool on_first_iteration(const Syntax& syntax) {
  return syntax.form == Form::Conditional && syntax[0].is(Form::Name, "INIT0");
}

/// A store condition, as `cex` gives it.
struct Condition {
  std::array<Operand, 4> inputs;
  uint16_t table = 0xffff;
};

/// What `mex` says of the load that it drives.
struct Drive {
  Operation load;  ///< Its base, step and pin.
  size_t offset = 0;
  int pair = 0;
};

class StatementReader {
 public:
  StatementReader(Reader& reader, Names& names, HostBlock& block)
      : reader_(reader), names_(names), block_(block), graph_(block.graph) {}

  void add(const Item& statement, int order) {
    using Method = void (StatementReader::*)(const Arguments&);
    constexpr std::tuple<std::string_view, size_t, Method> kinds[] = {
        {"exe", 12, &StatementReader::exe}, {"ex4", 12, &StatementReader::ex4}, {"mop", 12, &StatementReader::mop},
        {"mo4", 12, &StatementReader::mop}, {"cex", 7, &StatementReader::cex},  {"mex", 11, &StatementReader::mex}};
    statement_ = &statement;
    order_ = order;
    location_ = reader_.source.locate(statement.offset);
    const auto* kind = std::ranges::find(kinds, statement.keyword, [](const auto& one) { return std::get<0>(one); });
    if (kind == std::end(kinds)) {
      error("block-syntax", fmt::format("the machine cannot call '{}'", statement.keyword),
            "a block calls exe, ex4, mop, mo4, cex and mex; if this is a macro, define it");
    } else if (statement.arguments.size() != std::get<1>(*kind)) {
      error("block-syntax",
            fmt::format("{} takes {} arguments, not {}", statement.keyword, std::get<1>(*kind),
                        statement.arguments.size()),
            "");
    } else {
      (this->*std::get<2>(*kind))(statement.arguments);
    }
    // After an error the names still get a value, so that their readers report nothing more.
    for (const std::string& name : statement.keyword == "cex" || statement.keyword == "mex" ? std::vector<std::string>()
                                                                                            : destinations(statement)) {
      if (!names_.is_defined(name)) names_.define(name, names_.derived(name, false));
    }
  }

  void finish() {
    for (const auto& [name, drive] : drives_) {
      reader_.error("mex-form", drive.offset, fmt::format("no load takes '{}' as its base", name),
                    "follow mex with the two loads whose slots it compares");
    }
  }

 private:
  void error(std::string code, std::string message, std::string help) {
    reader_.error(std::move(code), location_, std::move(message), std::move(help));
  }

  template <class Code>
  Code opcode(const Syntax& syntax, Family family) {
    return static_cast<Code>(read_opcode(reader_, syntax, family));
  }

  Operand push(Operation op) {
    op.location = location_;
    op.order = order_;
    graph_.operations.push_back(std::move(op));
    return {graph_.size() - 1};
  }

  /// The unit that `AR[r][c]`, `BR[r][c][s]` or `BR[r][c]` names, or nothing for a variable.
  Position pin_of(const Syntax& target, std::string_view file, size_t subscripts) {
    std::vector<int64_t> numbers;
    const Syntax* root = &target;
    for (; root->form == Form::Index; root = &(*root)[0]) {
      numbers.insert(numbers.begin(), static_cast<int64_t>(evaluate_constant((*root)[1]).value_or(-1)));
    }
    if (!root->is(Form::Name, "AR") && !root->is(Form::Name, "BR")) {
      if (variable_name(target).empty())
        reader_.error("block-syntax", target.offset, "this is no variable", "write &name, &AR[r][c] or &BR[r][c][s]");
      return {};
    }
    const bool complete = root->text == file && numbers.size() == subscripts;
    numbers.resize(3, 1);
    if (!complete || numbers[0] < 0 || numbers[0] > 9999 || numbers[1] < 0 || numbers[1] >= columns ||
        (numbers[2] & ~1) != 0) {
      reader_.error("bad-register", target.offset, fmt::format("this statement cannot write {}", to_c(target)),
                    "exe writes AR[row][column], and a load BR[row][column][1] or [0]; the numbers are constants, and "
                    "the column is 0 to 3");
      return {};
    }
    return {static_cast<int>(numbers[0]), static_cast<int>(numbers[1]),
            file == "BR" ? static_cast<int>(numbers[2]) : -1};
  }

  /// OP_CCAT gave s1 << 32 | s2. A conditional move gives that but for the high half of s2, which an OR then adds.
  void replace_concatenation(Operation& op) {
    const Operand a = op.inputs[0], b = op.inputs[1];
    const Expand upper = op.ops.expand[0];
    const bool narrow = !b.flows() ? graph_.constant_of(b).value_or(~0ULL) >> 32 == 0
                        : graph_.operations[b.operation].kind == Kind::Load
                            ? graph_.operations[b.operation].bytes() < 8
                            : find_closed_forms(graph_).result[b.operation][1] == Affine{};
    const bool has_logic = op.ops.second != Op2::Nop;
    if ((!narrow && has_logic) || op.ops.expand[1] != Expand::H3210 || upper > Expand::H3232 || op.self_loop ||
        op.gated) {
      error("removed-opcode", "the machine no longer has OP_CCAT, and this form of it has no equivalent in one exe",
            "write OP_CMOV with s1 = 1LL<<32, s2 = the high word under EXP_H1010, and s3 = the low word");
    }
    op.ops.first = Op1::Cmov;
    op.ops.expand = {Expand::H3210, upper == Expand::H3232 ? upper : Expand::H1010, Expand::H3210};
    op.inputs[0] = graph_.constant(uint64_t{1} << 32);
    op.inputs[1] = a;
    op.inputs[2] = b;
    if (!narrow) std::tie(op.ops.second, op.inputs[3]) = std::pair(Op2::Or, b);
  }

  /// Reads s1, and finds out whether the operation carries its own result on.
  void read_first_input(Operation& op, const Syntax& input) {
    const bool marked = on_first_iteration(input) && variable_name(uncast(input[2])) == op.name;
    const bool carries = variable_name(uncast(input)) == op.name && !names_.is_defined(op.name);
    if (!marked && !carries) {
      const bool same_arms = on_first_iteration(input) && to_c(input[1]) == to_c(input[2]);
      op.inputs[0] = names_.read(same_arms ? input[1] : input);
      return;
    }
    const bool own_seed = carries || variable_name(uncast(input[1])) == op.name;
    op.inputs[0] = own_seed ? names_.seed(marked ? input[1] : input) : names_.read(input[1]);
    op.self_loop = true;
    op.restarts = graph_.loops() == 2 && (marked || names_.restarts(op.name));
    if (names_.last_assignment(op.name) != order_ && !names_.is_defined(op.name)) {
      reader_.fault(
          "read-before-write", location_,
          fmt::format("a later statement assigns '{}' again: C carries that value on, and the machine this one",
                      op.name),
          "give the later result another name");
    }
  }

  Operation read_alu(const Arguments& a) {
    const bool concatenates = a[0].is(Form::Name, "OP_CCAT");
    Operation op{.name = variable_name(target_of(a[1]))};
    op.pin = pin_of(target_of(a[1]), "AR", 2);
    op.ops = {concatenates ? Op1::Sub : opcode<Op1>(a[0], Family::First), opcode<Op2>(a[8], Family::Second),
              opcode<Op3>(a[10], Family::Third)};
    const int count = inputs_of(op.ops.first);
    std::array<int, 3> at{2, 4, 6};
    for (int i = 1; i < count && commutes(op.ops.first) && !names_.is_defined(op.name); ++i) {
      const Syntax& input = uncast(a[at[i]]);
      if (variable_name(on_first_iteration(input) ? input[2] : input) == op.name) std::swap(at[0], at[i]);
    }
    for (int i = 0; i < count; ++i) {
      const Syntax& input = uncast(a[at[i]]);
      const bool gated = i == 1 && on_first_iteration(input) && evaluate_constant(input[2]) == 0;
      op.gated |= gated;
      op.ops.expand[i] = opcode<Expand>(a[at[i] + 1], Family::Expansion);
      if (i == 0) read_first_input(op, input);
      if (i > 0) op.inputs[i] = names_.read(gated ? input[1] : input);
    }
    if (takes_operand(op.ops.second)) op.inputs[3] = names_.read(a[9]);
    if (op.ops.third != Op3::Nop) op.inputs[4] = names_.read(a[11]);
    if (concatenates) replace_concatenation(op);
    return op;
  }

  void exe(const Arguments& a) {
    const Operation op = read_alu(a);
    conditions_.erase(op.name);
    names_.define(op.name, push(op));
  }

  void ex4(const Arguments& a) {
    std::vector<Operation> words;
    for (int word = 0; word < 4; ++word) {
      Arguments one = a;
      for (const int index : {1, 2, 4, 6}) one[index] = word_of(index == 1 ? target_of(a[1]) : a[index], word);
      words.push_back(read_alu(one));
    }
    if (words[0].ops.second != Op2::Nop || words[0].ops.third != Op3::Nop) {
      error("unknown-opcode", "ex4 has no op2 or op3", "write OP_NOP for both, or use four exe statements");
    }
    for (const Operation& op : words) names_.define(op.name, push(op));
  }

  /// Drops the inputs that are the same constant in both halves, and those that the table ignores.
  Condition simplified(Condition condition) const {
    for (int bit = 0; bit < 4; ++bit) {
      const auto constant = graph_.constant_of(condition.inputs[bit]);
      if (!constant || (*constant & 1) != (*constant >> 32 & 1)) continue;
      uint16_t table = 0;
      for (int index = 0; index < 16; ++index) {
        table |= (condition.table >> ((index & ~(1 << bit)) | (*constant & 1) << bit) & 1) << index;
      }
      condition.table = table;
    }
    for (int bit = 0; bit < 4; ++bit) {
      bool matters = false;
      for (int index = 0; index < 16; ++index)
        matters |= ((condition.table >> index ^ condition.table >> (index ^ 1 << bit)) & 1) != 0;
      if (!matters) condition.inputs[bit] = {};
    }
    return condition;
  }

  void cex(const Arguments& a) {
    Condition condition;
    const auto table = evaluate_constant(a[6]);
    if (!table)
      reader_.error("block-syntax", a[6].offset, "the table of cex is not a constant",
                    "it goes into the configuration words");
    if (read_opcode(reader_, a[0], Family::Condition) != 0) {
      condition.table = static_cast<uint16_t>(table.value_or(0));
      for (int bit = 0; bit < 4; ++bit) condition.inputs[bit] = names_.read(a[5 - bit]);
    }
    conditions_[variable_name(target_of(a[1]))] = simplified(condition);
  }

  Condition read_condition(const Syntax& syntax, Access access) {
    if (const auto found = conditions_.find(variable_name(uncast(syntax))); found != conditions_.end())
      return found->second;
    const Operand bits = names_.read(syntax);
    if (bits.flows()) {
      if (access != Access::Str) return {{bits}, 0xaaaa};
      reader_.error("flowing-value", syntax.offset, "the condition of an STR must come from cex",
                    "pass the value through cex");
      return {};
    }
    const auto constant = graph_.constant_of(bits);
    const std::string text = graph_.hosts[bits.host].text;
    const Operand halves = constant
                               ? graph_.constant((*constant & 1) | (*constant >> (access == Access::Str) & 1) << 32)
                               : names_.derived(fmt::format("(({0}) & 1) | (Ull)(({0}) & 2) << 31", text),
                                                graph_.hosts[bits.host].per_chip);
    return simplified({{halves}, 0xaaaa});
  }

  void mex(const Arguments& a) {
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

  void read_stepping_base(Operation& op, const Syntax& pointer) {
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
  std::optional<int> read_address(Operation& op, const Arguments& a) {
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

  void note_unserved(const Syntax& syntax, std::string message, std::string help) {
    graph_.unserved = graph_.unserved.value_or(reader_.source.locate(syntax.offset));
    reader_.fault("unserved-operation", reader_.source.locate(syntax.offset), std::move(message), std::move(help));
  }

  void read_window(Operation& op, const Arguments& a) {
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

  int add_window(const Window& window) {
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
  bool may_pair(const Operation& first, const Operation& second) const {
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

  void add_load(Operation op, const Syntax& target, std::optional<int> pair) {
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
    for (int word = 0; word < words; ++word)
      names_.define(variable_name(words == 1 ? target : word_of(target, word)), {index, word});
  }

  void add_store(Operation op, const Arguments& a) {
    const Syntax& source = target_of(a[2]);
    for (int word = 0; word < op.words(); ++word) {
      op.inputs[data_inputs + word] = names_.read(op.words() == 1 ? source : word_of(source, word));
    }
    const Operand data = op.inputs[data_inputs];
    if (op.name.starts_with("AR[") && data.flows())
      op.pin = {graph_.operations[data.operation].pin.row, graph_.operations[data.operation].pin.column, 0};
    const Condition condition = op.words() == 1 ? read_condition(a[1], op.access) : Condition();
    add_with_condition(std::move(op), condition);
  }

  void add_with_condition(Operation op, const Condition& condition) {
    std::ranges::copy(condition.inputs, op.inputs.begin() + condition_inputs);
    op.table = condition.table;
    if (op.table != 0) push(std::move(op));
  }

  /// An ALU of the LDDMQ's own unit adds its address.
  void add_direct_load(Operation op, const Arguments& a) {
    if (!keeps_address(opcode<Mask>(a[5], Family::Mask)))
      error("unknown-opcode", "LDDMQ cannot mask its offset", "write MSK_D0, and mask the offset with exe");
    op.inputs[data_inputs] = push({.inputs = {names_.read(a[3]), names_.read(a[4])},
                                   .pin = {op.pin.row, op.pin.column},
                                   .name = op.name,
                                   .ops = {Op1::Add}});
    add_load(std::move(op), target_of(a[2]), std::nullopt);
  }

  /// A TR takes argument k from the ALU of column k, and stands in the column of its last.
  void add_transaction(Operation op, const Arguments& a) {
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

  void add_request(Operation op, const Arguments& a) {
    note_unserved(a[0], fmt::format("{} waits for the host, and the board's library never answers", mnemonic(op)),
                  "gather the data on the host, and load or store it through a window");
    const Operand zero = graph_.constant(0);
    op.inputs[base_input] = zero;
    op.inputs[offset_input] = graph_.constant(queue_entry_bytes);
    // No window of the source has this top, so the queue has a partition to itself.
    const int top = graph_.constant(static_cast<uint64_t>(op.access)).host;
    op.window =
        add_window({.top = top, .words = zero.host, .force = zero.host, .scratch = true, .location = location_});
    op.kind == Kind::Load ? add_direct_load(std::move(op), a) : add_transaction(std::move(op), a);
  }

  void mop(const Arguments& a) {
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

  Reader& reader_;
  Names& names_;
  HostBlock& block_;
  UnitGraph& graph_;
  const Item* statement_ = nullptr;
  Location location_;
  int order_ = 0;
  std::map<std::string, Condition> conditions_;
  std::map<std::string, Drive> drives_;
  std::map<int, int> driven_;  ///< For each `mex`, the first of its loads.
};

}  // namespace

std::vector<std::string> destinations(const Item& statement) {
  const Arguments& a = statement.arguments;
  const std::string& kind = statement.keyword;
  const bool loads = (kind == "mop" || kind == "mo4") && a.size() > 2 && !names_store(a[0]);
  std::vector<std::string> names;
  if (kind == "mex" && a.size() > 5) names = {variable_name(target_of(a[1])), variable_name(target_of(a[5]))};
  if (loads || ((kind == "exe" || kind == "ex4" || kind == "cex") && a.size() > 1)) {
    const Syntax& target = target_of(a[loads ? 2 : 1]);
    for (int word = 0; word < 4 && kind.ends_with('4'); ++word) names.push_back(variable_name(word_of(target, word)));
    if (names.empty()) names.push_back(variable_name(target));
  }
  std::erase(names, "");
  return names;
}

void add_statements(Reader& reader, Names& names, HostBlock& block, std::span<const Item> statements) {
  StatementReader statement_reader(reader, names, block);
  for (size_t i = 0; i < statements.size(); ++i) statement_reader.add(statements[i], static_cast<int>(i));
  statement_reader.finish();
}

}  // namespace kc::imax
