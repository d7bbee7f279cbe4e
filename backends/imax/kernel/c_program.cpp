#include "backends/imax/kernel/c_program.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "backends/c_interface.h"
#include "ir/text.h"
#include "passes/imax/kernel/nest.h"

namespace kc::imax::kernel {
namespace {

constexpr int64_t longest_table_in_source = 16384;

constexpr std::string_view preamble = R"(/* Written by kc for EMAX{0}: {1} rows of {2} KiB. */
//EMAX5A machine arch=emax{0} rows={1} lmm-kb={2}
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if __has_include("emax{0}lib.c") && !defined(EMAX{0}LIB)
#ifdef NO_EMAX{0}LIB_BODY
#include "emax{0}lib.h"
#else
#include "emax{0}lib.c"
#endif
#endif
#ifndef UTYPEDEF
typedef unsigned long long Ull;
#endif

/* On a board, make these three speak of the memory that its DMA reaches. A buffer starts on a multiple of 8. */
#ifndef KC_IMAX_ALLOC
#define KC_IMAX_ALLOC(bytes) malloc(bytes)
#define KC_IMAX_FREE(buffer) free(buffer)
#define KC_IMAX_REACHES(argument) 1
#endif
{3}
/* Puts the next exe into this unit. */
#define KC_AT(row, column) exe(OP_NOP, &AR[row][column], 0LL, EXP_H3210, 0LL, EXP_H3210, 0LL, EXP_H3210, OP_NOP, 0LL, OP_NOP, 0LL)

)";

constexpr std::string_view lane_setting =
    "#ifndef KC_IMAX_LANE\n#define KC_IMAX_LANE 0\n#endif\nstatic const int LANE = KC_IMAX_LANE;\n";
constexpr std::string_view unfilled_windows =
    "\n/* Several launches write all of a window between them, so it need not be filled first. */\n"
    "//EMAX5A machine allow=partial-store:{}\n";
constexpr std::string_view drain = "//EMAX5A drain_dirty_lmm\n";

constexpr std::string_view buffer_helpers = R"(
struct kc_buffer {
  const void* given; /* An argument, a table, or null. */
  size_t bytes;
  enum { kc_input, kc_prefetched, kc_output, kc_inout, kc_own } role; /* The middle three may overlap no other. */
  void* data; /* What the blocks use: the argument itself, if it is whole words in the right place. */
};

static int kc_open_buffers(struct kc_buffer* buffers, int count) {
  for (struct kc_buffer* a = buffers; a < buffers + count; ++a) {
    const uintptr_t start = (uintptr_t)a->given;
    bool in_place = a->role != kc_own && start % 8 == 0 && a->bytes % 4 == 0 && KC_IMAX_REACHES(a->given);
    for (const struct kc_buffer* b = buffers; b < buffers + count && a->role != kc_input; ++b) {
      const bool apart = a == b || b->role == kc_own || start + a->bytes <= (uintptr_t)b->given || (uintptr_t)b->given + b->bytes <= start;
      if (!apart && a->role == kc_inout) return 2;
      in_place &= apart;
    }
    a->data = in_place ? (void*)start : KC_IMAX_ALLOC(a->bytes + 16);
    if (!a->data) return 1;
    if (!in_place) memset((char*)a->data + a->bytes, 0, 4); /* A window is whole words. */
    if (!in_place && a->given && a->role != kc_output) memcpy(a->data, a->given, a->bytes);
  }
  return 0;
}

static int kc_close_buffers(struct kc_buffer* buffers, int count, int status) {
  for (struct kc_buffer* a = buffers; a < buffers + count; ++a) {
    if (!a->data || a->data == a->given) continue;
    if (status == 0 && (a->role == kc_output || a->role == kc_inout)) memcpy((void*)(uintptr_t)a->given, a->data, a->bytes);
    KC_IMAX_FREE(a->data);
  }
  return status;
}
)";

std::string table_text(const Tensor& table, const std::string& name) {
  std::string text = fmt::format("\nstatic const {} {}[{}] = {{", c_element(table), name, table.elements());
  for (int64_t i = 0, line = 0; i < table.elements(); ++i) {
    if (i == 0 || text.size() - line > 100) line = std::ssize(text += "\n ");
    text += " " + c_literal(table.element, load_bits(table.element, table.data.data(), i)) + ",";
  }
  return text + "\n};\n";
}

bool prefetches(const std::vector<Stage>& stages) {
  return std::ranges::any_of(stages, [](const Stage& stage) {
    const auto* loop = std::get_if<Loop>(&stage);
    const auto* mapping = std::get_if<Mapping>(&stage);
    return loop ? prefetches(loop->body)
                : mapping && std::ranges::any_of(mapping->block.regions, &Region::is_prefetched);
  });
}

class ProgramWriter {
 public:
  ProgramWriter(const Plan& plan, const Options& options) : plan_(plan), options_(options) {}

  CProgram write(const std::string& variant) && {
    const std::string declaration = declare_arguments(program_.symbol = c_symbol(plan_.name, variant));
    write_stages(plan_.stages, "  ");
    CHeader header{plan_.name, variant, plan_.inputs, plan_.outputs,
                   fmt::format("Written by kc. Build {0}.c with 'kc cc', or with conv-c2c for a board.\n"
                               "{0} returns 0, 1 if memory runs out, or 2 if an inout overlaps another argument.\n"
                               "Call it from one thread at a time.",
                               plan_.name)};
    if (!options_.resident.empty()) offer_keeping(header);
    program_.header = c_header(header);
    program_.source = fmt::format(preamble, options_.emax7 ? 7 : 6, options_.depth, options_.lmm_bytes >> 10,
                                  options_.emax7 ? lane_setting : "");
    program_.source += fmt::format(
        "{0}{1}{2}{3}\n{4} {{\n  struct kc_buffer kc_buffers[] = {{\n{5}  }};\n"
        "  const int kc_status = kc_open_buffers(kc_buffers, {6});\n"
        "  if (kc_status != 0) return kc_close_buffers(kc_buffers, {6}, kc_status);\n"
        "{7}  return kc_close_buffers(kc_buffers, {6}, 0);\n}}\n",
        c_helpers, buffer_helpers, tables_, functions_, declaration, buffers_, buffer_count_, body_);
    return std::move(program_);
  }

 private:
  /// Gives each its buffer, and returns the function's declaration.
  std::string declare_arguments(const std::string& symbol) {
    std::vector<std::string> declarations;
    for (const CParameter& parameter : c_parameters(plan_.inputs, plan_.outputs, {})) {
      using enum CParameter::Kind;
      const std::string name = names_.fresh(parameter.tensor->name, "_given");
      const std::string_view role = parameter.kind == Output   ? "kc_output"
                                    : parameter.kind == Inout  ? "kc_inout"
                                    : prefetches(plan_.stages) ? "kc_prefetched"
                                                               : "kc_input";
      declare(parameter.tensor,
              add_buffer((parameter.kind == Value ? "&" : "") + name, parameter.tensor->bytes(), role), "  ");
      declarations.push_back(c_type(parameter) + " " + name);
    }
    return fmt::format("int {}({})", symbol, join(declarations, ", "));
  }

  /// The procedure by which the caller says that the resident inputs have not changed.
  void offer_keeping(CHeader& header) {
    const std::string name = plan_.name + "_keep";
    header.procedures = {name};
    header.comment += fmt::format("\n{} tells the next call that {} still hold what they held in the last.", name,
                                  join(options_.resident, ", "));
    tables_ += fmt::format("\nstatic bool {0};\nvoid {1}(void) {{ {0} = true; }}\n", kept_flag,
                           c_symbol(name, header.variant));
    body_ += fmt::format("  {} = false;\n", kept_flag);
    program_.procedures = header.procedures;
  }

  [[nodiscard]] std::string pointer(const TensorRef& tensor) { return names_.pointer(plan_.storage.buffer_of(tensor)); }

  std::string add_buffer(const std::string& given, int64_t bytes, std::string_view role) {
    buffers_ += fmt::format("      {{{}, {}, {}, 0}},\n", given, bytes, role);
    if (role == "kc_own") program_.working_bytes += bytes;
    return fmt::format("kc_buffers[{}].data", buffer_count_++);
  }

  void declare(const TensorRef& tensor, const std::string& value, const std::string& indent) {
    body_ += fmt::format("{}{}* {} = {};\n", indent, c_element(*tensor), names_.pointer(tensor), value);
    places_[tensor] = value;
  }

  std::string take_buffer(int64_t bytes) {
    const auto spare = spare_.find(bytes);
    return spare == spare_.end() ? add_buffer("0", bytes, "kc_own") : spare_.extract(spare).mapped();
  }

  /// Gives a tensor its memory, unless it has some. Returns whether that is a temporary's own.
  bool provide(const TensorRef& tensor, const std::string& indent) {
    if (places_.contains(tensor)) return false;
    if (tensor->role != Role::Table) {
      declare(tensor, take_buffer(tensor->bytes()), indent);
      return true;
    }
    const std::string name = names_.fresh("kc_" + tensor->name, "_table");
    if (tensor->elements() <= longest_table_in_source) {
      tables_ += table_text(*tensor, name);
    } else {
      if (program_.long_tables.empty()) {
        tables_ += fmt::format("\n#ifndef KC_TABLES_GIVEN\n#include \"{}\"\n#endif\n", tables_file(plan_));
      }
      program_.long_tables.emplace_back(name, tensor);
    }
    declare(tensor, add_buffer(name, tensor->bytes(), "kc_own"), indent);
    return false;
  }

  void open_loop(const Loop& loop, const std::string& indent) {
    const auto in_c = [&](const Expr& e) { return e ? with_loads_inside({plan_.storage.placed(e)})[0] : e; };
    Axis counter = loop.counter;
    counter.first = in_c(counter.first);
    counter.end = in_c(counter.end);
    names_.bind(counter.index, names_.fresh(counter.index->name, "_index"));
    body_ += indent + c_for(counter, names_, in_c(loop.condition));
  }

  void write_body(const Loop& loop, const std::string& indent) {
    counters_.push_back(loop.counter);
    write_stages(loop.body, indent + "  ", loop.drains_once());
    counters_.pop_back();
  }

  /// The results go into two buffers in turn, so that the last lands in the loop's result.
  void write_counted_loop(const Loop& loop, const std::string& indent) {
    std::vector<std::string> others;
    for (const Carried& carried : loop.carried) {
      declare(carried.current, pointer(carried.initial), indent);
      others.push_back(take_buffer(carried.next->bytes()));
    }
    open_loop(loop, indent);
    for (size_t i = 0; i < others.size(); ++i) {
      const Carried& carried = loop.carried[i];
      declare(carried.next,
              fmt::format("{} % 2 == {} ? (void*){} : {}", names_.text(loop.counter.index),
                          (loop.counter.extent - 1) % 2, pointer(carried.result), others[i]),
              indent + "  ");
    }
    write_body(loop, indent);
    for (const Carried& carried : loop.carried) {
      body_ += fmt::format("{}  {} = {};\n", indent, pointer(carried.current), pointer(carried.next));
    }
    body_ += indent + "}\n";
  }

  /// Any iteration may be the last, so each `var` has two buffers of its own.
  void write_copying_loop(const Loop& loop, const std::string& indent) {
    const auto copy = [&](const TensorRef& to, const TensorRef& from) {
      body_ += fmt::format("{}memcpy({}, {}, {});\n", indent, pointer(to), pointer(from), to->bytes());
    };
    for (const Carried& carried : loop.carried) {
      for (const TensorRef& side : {carried.current, carried.next}) {
        declare(plan_.storage.buffer_of(side), take_buffer(side->bytes()), indent);
      }
      copy(carried.current, carried.initial);
    }
    open_loop(loop, indent);
    write_body(loop, indent);
    for (const Carried& carried : loop.carried) {
      body_ += fmt::format("{0}  {{ void* last = {1}; {1} = {2}; {2} = last; }}\n", indent, pointer(carried.current),
                           pointer(carried.next));
    }
    body_ += indent + "}\n";
    for (const Carried& carried : loop.carried) copy(carried.result, carried.current);
  }

  /// conv-c2c drains as many chips as the block above has, so each drain stands in or below its block's function.
  void write_call(const Stage& stage, const std::string& indent, bool drains_once) {
    CNames own;
    std::vector<std::string> parameters, arguments;
    for (const TensorRef& tensor : tensors_of(stage, plan_.storage)) {
      parameters.push_back(fmt::format("{}* {}", c_element(*tensor), own.pointer(tensor)));
      arguments.push_back(pointer(tensor));
    }
    for (const Expr& counter : indices_of(counters_)) {
      parameters.push_back("int64_t " + own.bind(counter, own.fresh(counter->name, "_index")));
      arguments.push_back(names_.text(counter));
    }
    const auto* mapping = std::get_if<Mapping>(&stage);
    const bool is_phase = mapping && mapping->phases > 1;
    blocks_ += mapping && mapping->phase == 0;
    const std::string name = fmt::format("{}_{}", plan_.name, mapping ? blocks_ : ++host_steps_),
                      function = fmt::format("kc_{}_{}{}", mapping ? "launch" : "host", name,
                                             is_phase ? fmt::format("_{}", mapping->phase + 1) : "");
    std::string code;
    if (mapping) {
      CBlock block = c_block(*mapping, name, own, options_);
      code = block.code + (drains_once ? fmt::format("  if ({} == {}) {{\n{}  }}\n", own.text(counters_.back().index),
                                                     counters_.back().extent - 1, drain)
                                       : std::string(drain));
      program_.launched[mapping] = {blocks_ - 1, std::move(block.windows)};
      const auto is_covered = [&](const Region& region) { return is_covered_in_place(region, mapping->launches); };
      if (std::ranges::any_of(mapping->block.regions, is_covered)) functions_ += fmt::format(unfilled_windows, name);
      if (is_phase) phases_.push_back(std::move(block.statements));
    } else {
      code = c_loops(std::get<AssignedNode>(stage).node, own);
    }
    (is_phase ? phase_functions_ : functions_) += fmt::format("\n/* {} */\nstatic void {}({}) {{\n{}}}\n",
                                                              describe(stage), function, join(parameters, ", "), code);
    if (is_phase && mapping->phase + 1 == mapping->phases) {
      functions_ += c_shared_block(std::exchange(phases_, {}), name, options_) + std::exchange(phase_functions_, "");
    }
    body_ += fmt::format("{}{}({});\n", indent, function, join(arguments, ", "));
  }

  void write_stages(const std::vector<Stage>& stages, const std::string& indent, bool drains_once = false) {
    std::unordered_map<TensorRef, size_t> last_use;
    for (size_t i = 0; i < stages.size(); ++i) {
      for (const TensorRef& tensor : tensors_of(stages[i], plan_.storage))
        last_use[plan_.storage.buffer_of(tensor)] = i;
    }
    std::vector<TensorRef> owned;
    for (size_t i = 0; i < stages.size(); ++i) {
      for (const TensorRef& tensor : tensors_of(stages[i], plan_.storage)) {
        if (const TensorRef& buffer = plan_.storage.buffer_of(tensor); provide(buffer, indent)) owned.push_back(buffer);
      }
      if (const auto* loop = std::get_if<Loop>(&stages[i])) {
        loop->copies ? write_copying_loop(*loop, indent) : write_counted_loop(*loop, indent);
      } else {
        write_call(stages[i], indent, drains_once);
      }
      for (const TensorRef& tensor : owned) {
        if (last_use.at(tensor) == i) spare_.emplace(tensor->bytes(), places_.at(tensor));
      }
    }
  }

  const Plan& plan_;
  const Options& options_;
  CProgram program_;
  CNames names_;
  std::string tables_, functions_, buffers_, body_;
  std::vector<CStatements> phases_;  ///< Of the shared block that is still to be written,
  std::string phase_functions_;      ///< and the functions that will stand below it.
  int buffer_count_ = 0, blocks_ = 0, host_steps_ = 0;
  std::unordered_map<TensorRef, std::string> places_;
  std::multimap<int64_t, std::string> spare_;  ///< Buffers whose tensors are dead, by size.
  std::vector<Axis> counters_;
};

}  // namespace

CProgram c_program(const Plan& plan, const Options& options, const std::string& variant) {
  return ProgramWriter(plan, options).write(variant);
}

std::string tables_file(const Plan& plan) { return plan.name + "-tables.h"; }

std::string c_long_tables(const CProgram& program) {
  std::string text = "/* Written by kc. */\n";
  for (const auto& [name, table] : program.long_tables) text += table_text(*table, name);
  return text;
}

std::string c_with_entry(const Plan& plan, const CProgram& program, const std::string& entry) {
  std::vector<std::string> arguments;
  for (const CParameter& parameter : c_parameters(plan.inputs, plan.outputs, {})) {
    const std::string cast = parameter.kind == CParameter::Kind::Value ? fmt::format("*({}*)", c_type(parameter)) : "";
    arguments.push_back(fmt::format("{}kc_all[{}]", cast, parameter.position));
  }
  std::string declarations = "#define KC_TABLES_GIVEN\n", assignments;
  size_t next = plan.inputs.size() + plan.outputs.size();
  for (const auto& [name, table] : program.long_tables) {
    declarations += fmt::format("static const void* {};\n", name);
    assignments += fmt::format("  {} = kc_all[{}];\n", name, next++);
  }
  return fmt::format("{}{}static int {}(void* const* kc_all) {{\n{}  return {}({});\n}}\n", declarations,
                     program.source, entry, assignments, program.symbol, join(arguments, ", "));
}

}  // namespace kc::imax::kernel
