#include "driver/imax/kernel.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "backends/c_interface.h"
#include "backends/imax/kernel/count_cycles.h"
#include "backends/imax/kernel/host_lines.h"
#include "driver/data/memory.h"
#include "driver/imax/fragment.h"
#include "driver/variant.h"
#include "ir/bounds.h"
#include "ir/text.h"
#include "passes/imax/kernel/verify.h"

namespace kc::imax {
namespace kernel {
namespace {

struct KernelForms {
  const Graph& source;
  const Options& options;
  std::string variant;
  Graph graph;
  Plan plan;
  CProgram code;
};

constexpr Pass<KernelForms> pipeline[] = {
    {"map",
     [](KernelForms& s, Compilation& c) { s.plan = make_plan(s.graph, s.source, s.options, c.remarks, c.diagnostics); },
     [](const KernelForms& s) { return to_string(s.plan); },
     [](const KernelForms& s) { require_sound(examine(s.plan, s.options, Patience::Compile).faults); }},
    {"emit",
     [](KernelForms& s, Compilation& c) {
       if (!c.diagnostics.has_errors()) s.code = c_program(s.plan, s.options, s.variant);
     },
     [](const KernelForms& s) { return s.code.source; }},
};

/// Blocks hand whole arrays on through the host's memory, so one that no run could hold is not worth mapping.
void require_room(const std::vector<kc::Step>& steps) {
  for (const kc::Step& step : steps) {
    for (const TensorRef& tensor : outputs_of(step)) {
      if (tensor->role == Role::Temporary) {
        require_memory(static_cast<double>(tensor->bytes()), "'" + tensor->name + "'");
      }
    }
  }
}

/// Adds the tensors of each step, also of those inside loops.
void list_tensors(const std::vector<kc::Step>& steps, std::vector<TensorRef> (*of_step)(const kc::Step&),
                  std::vector<TensorRef>& tensors) {
  for (const kc::Step& step : steps) {
    if (const auto* repeat = std::get_if<Repeat>(&step)) {
      list_tensors(repeat->body, of_step, tensors);
    } else {
      std::ranges::move(of_step(step), std::back_inserter(tensors));
    }
  }
}

/// No cycles are counted for a statement that the shared passes have computed, so the report says which those are.
void remark_on_tables(const Graph& source, const Graph& prepared, Remarks& remarks) {
  std::vector<TensorRef> written, read;
  list_tensors(source.steps, outputs_of, written);
  list_tensors(prepared.steps, kc::inputs_of, read);
  std::erase_if(read, [](const TensorRef& tensor) { return tensor->role != Role::Table; });
  for (const TensorRef& result : written) {
    const auto table = std::ranges::find_if(read, [&](const TensorRef& tensor) {
      return tensor->name == result->name && tensor->location == result->location;
    });
    if (table == read.end()) continue;
    remarks.push_back({result->location, fmt::format("'{}' reads no input, so kc computes its {} into a table",
                                                     result->name, counted((*table)->elements(), "value"))});
  }
}

/// What the shared passes are told. A transform's stages cost no pass over memory if they become a pipeline, so they
/// are laid out for one wherever that gives fewer cycles.
kc::Machine machine_for(const Graph& source, const Options& options, const Compilation& compilation) {
  kc::Machine plain = shared_machine(options);
  const auto is_transform = [](const kc::Step& step) { return std::holds_alternative<Transform>(step); };
  if (std::ranges::none_of(source.steps, is_transform) || compilation.skips_preparation) return plain;
  kc::Machine pipelining = plain;
  pipelining.transform_costs.pass = 0;
  const auto prepared = [&](const kc::Machine& machine) {
    Compilation trial;
    return prepare(source, machine, trial);
  };
  return pipelines_pay(prepared(pipelining), prepared(plain), options) ? pipelining : plain;
}

/// The names in the lists after --resident.
std::vector<std::string> resident_inputs(const Request& request, const Graph& graph) {
  std::vector<std::string> names;
  if (!request.has("resident")) return names;
  std::istringstream lists(join(request.options.at("resident"), ","));
  for (std::string name; std::getline(lists, name, ',');) {
    const auto is_it = [&](const TensorRef& tensor) { return tensor->name == name; };
    if (std::ranges::none_of(graph.inputs, is_it) || std::ranges::any_of(graph.outputs, is_it)) {
      throw UsageError(fmt::format("--resident takes inputs that the kernel only reads, and '{}' is none", name));
    }
    names.push_back(name);
  }
  return names;
}

/// Makes a block's report point at the kernel's statements, and not at the C that kc wrote.
void cite(const Node& node, const Sources& written, BlockReport& block) {
  block.location = node.location();
  for (BlockReport::WindowUse& window : block.windows) window.location = node.location();
  for (UnitGrid::Unit& unit : block.grid.units) {
    for (UnitGrid::Operation& operation : unit.operations) {
      operation.origin = {0, cited_line(written.line(operation.origin)).value_or(node.location().line)};
    }
  }
}

/// Whether a loop's trips are not its counter's extent, which is all that is counted without a run.
bool has_unknown_trips(const std::vector<Stage>& stages) {
  return std::ranges::any_of(stages, [](const Stage& stage) {
    const auto* loop = std::get_if<Loop>(&stage);
    return loop && (loop->condition || is_bounded(loop->counter) || has_unknown_trips(loop->body));
  });
}

class CompiledKernel final : public Program {
 public:
  CompiledKernel(Graph graph, Compilation& compilation)
      : source_(std::move(graph)),
        options_(options_of(compilation.request)),
        forms_{source_, options_, variant_of(source_, compilation)} {
    // The blocks' pins are what keeps each window in its column.
    options_.repack = false;
    options_.resident = resident_inputs(compilation.request, source_);
    forms_.graph = prepare(source_, machine_for(source_, options_, compilation), compilation);
    remark_on_tables(source_, forms_.graph, compilation.remarks);
    require_room(forms_.graph.steps);
    run_pipeline(pipeline, forms_, compilation);
    if (compilation.diagnostics.has_errors()) return;
    place(compilation);
    const CallCycles cycles = count_cycles(forms_.plan, forms_.code, placed_.blocks);
    set_cycles(cycles.first);
    for (size_t i = 0; i < cycles.first.size(); ++i)
      placed_.blocks[i].iterations = cycles.first[i].iterations * options_.chips;
    for (const Cycles& block : cycles.later) later_call_ += block;
  }

  Report report(Detail detail) override {
    const bool may_stop_early = has_unknown_trips(forms_.plan.stages);
    Expectation expectation{count_work(forms_.graph), !has_run_ && may_stop_early};
    // A run counts the array's trips, and not the host's.
    if (!has_run_ || !may_stop_early) expectation.host_cycles = host_cycles_by_line(forms_.plan.stages);
    Report report = make_report(source_.name, placed_.reports, total_, options_, detail, expectation);
    const int64_t floor = link_cycles(source_.inputs, source_.outputs);
    report.json.insert(1, fmt::format(R"("link_floor": {}, )", floor));
    if (const auto host = static_cast<int64_t>(std::min(host_cycles(forms_.plan.stages), 1e18)); host > 0) {
      report.verdict +=
          fmt::format("\nThe host's own loops add about {} cycles, if each of their operations takes one{}.", host,
                      may_stop_early ? " and no loop stops before its bound" : "");
      report.json.insert(1, fmt::format(R"("host_cycles": {}, )", host));
    }
    if (!options_.resident.empty()) {
      report.verdict += fmt::format("\nA later call after {}_keep() takes {} cycles, and loads {} bytes.", source_.name,
                                    later_call_.total(), later_call_.bytes_loaded);
      report.json.insert(1, fmt::format(R"("later_call_cycles": {}, )", later_call_.total()));
    }
    report.plan = to_string(forms_.plan) + "\n" + report.plan;
    report.code.push_back({source_.name + ".c", forms_.code.source});
    report.dataflow = {};
    return report;
  }

  std::vector<OutputFile> files() override {
    const CProgram& code = forms_.code;
    std::string source = code.source + c_plain_name(source_.name, forms_.variant);
    for (const std::string& name : code.procedures) source += c_plain_name(name, forms_.variant);
    std::vector<OutputFile> files{{source_.name + ".h", code.header}, {source_.name + ".c", source}};
    if (!code.long_tables.empty()) files.push_back({tables_file(forms_.plan), c_long_tables(code)});
    return files;
  }

  void run(std::span<void* const> given) override {
    std::vector<void*> arguments(given.begin(), given.end());
    for (const auto& [name, table] : forms_.code.long_tables) {
      arguments.push_back(const_cast<std::byte*>(table->data.data()));
    }
    with_loaded([&](LoadedFragment& loaded) { set_cycles(loaded.run(arguments, {})); });
    has_run_ = true;
  }

  /// There is no plain code to give, but this is when the driver wants the host code compiled.
  NativeCode native_code() override {
    with_loaded([](LoadedFragment&) {});
    return nullptr;
  }

  [[nodiscard]] int64_t working_bytes() const override { return forms_.code.working_bytes; }

 private:
  [[nodiscard]] std::logic_error own_fault(const Diagnostic& fault) const {
    return std::logic_error("in the C that kc wrote: " + render(fault, blocks_.sources));
  }

  void with_loaded(const std::function<void(LoadedFragment&)>& use) {
    try {
      if (!loaded_) loaded_.emplace(program_, placed_.blocks, blocks_.sources);
      use(*loaded_);
    } catch (const Error& error) {
      if (error.diagnostic.location.line == 0) throw;
      throw own_fault(error.diagnostic);
    }
  }

  /// The text goes through the same front end, placer and checks as a user's.
  void place(Compilation& compilation) {
    blocks_.request = compilation.request;
    blocks_.sources.add(source_.name + ".c", c_with_entry(forms_.plan, forms_.code, program_entry));
    program_ = read_blocks(blocks_, options_, {"-DEMAX6LIB", "-DEMAX7LIB"});
    placed_ = place_blocks(program_, blocks_, program_.options);
    if (!blocks_.diagnostics.all().empty()) throw own_fault(blocks_.diagnostics.all().front());
    compilation.passes.insert(compilation.passes.end(), blocks_.passes.begin(), blocks_.passes.end());
    for (const auto& [mapping, launched] : forms_.code.launched) {
      if (mapping->phase == 0) cite(mapping->node, blocks_.sources, placed_.reports[launched.block]);
    }
  }

  void set_cycles(const std::vector<Cycles>& cycles) {
    total_ = {};
    for (size_t i = 0; i < cycles.size(); ++i) total_ += placed_.reports[i].cycles.emplace(cycles[i]);
  }

  Graph source_;
  Options options_;
  KernelForms forms_;
  Compilation blocks_;
  HostProgram program_;
  PlacedProgram placed_;
  Cycles total_;
  Cycles later_call_;
  bool has_run_ = false;
  std::optional<LoadedFragment> loaded_;
};

}  // namespace
}  // namespace kernel

std::unique_ptr<Program> compile_kernel(Graph graph, Compilation& compilation) {
  auto program = std::make_unique<kernel::CompiledKernel>(std::move(graph), compilation);
  return compilation.diagnostics.has_errors() ? nullptr : std::move(program);
}

}  // namespace kc::imax
