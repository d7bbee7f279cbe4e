#include "driver/target.h"

#include <fmt/core.h>

#include <cstring>

#include "backends/c_interface.h"
#include "backends/cpu/codegen.h"
#include "backends/cpu/loop_nest.h"
#include "backends/report/units.h"
#include "driver/cache.h"
#include "driver/cpu/library.h"
#include "driver/cpu/limits.h"
#include "driver/cpu/planned_sizes.h"
#include "driver/cpu/verdict.h"
#include "driver/native.h"
#include "driver/pipelines.h"
#include "driver/variant.h"
#include "ir/rebuild.h"
#include "ir/text.h"
#include "runtime/cpu/runtime.h"
#include "runtime/cpu/trace.h"

namespace kc::cpu {
namespace {

constexpr const char* entry_name = "kc.entry";
constexpr const char* checked_entry_name = "kc.entry.code";
constexpr size_t most_plan_lines = 80;

/// What a run needs to know beside the code. It goes into the cache as it is.
struct Facts {
  Work work;
  int64_t buffer_bytes = 0;
  int64_t bytes_per_further_thread = 0;
  int64_t threaded = 0;
  InstructionMix mix;
  double size = 1;  ///< Of the work that the mix was counted for.
};

double size_of(const Work& work) { return std::max((work.is_known ? work.operations : 0) + work.argument_bytes, 1.0); }

std::string cache_key(const Graph& kernel, const Compilation& compilation, const Processor& processor) {
  const Machine& machine = processor.machine;
  std::string key =
      fmt::format("{} {} {} {}\n", processor.name, machine.near_bytes, machine.far_bytes, machine.shared_bytes);
  for (const std::string& feature : processor.features) key += feature + " ";
  return key + "\n" + kernel_key(kernel, compilation);
}

std::string first_lines(const std::string& text) {
  size_t end = 0;
  for (size_t line = 0; line < most_plan_lines && end < text.size(); ++line) end = text.find('\n', end) + 1;
  const auto left = std::count(text.begin() + end, text.end(), '\n');
  return left == 0 ? text
                   : fmt::format("{}  and {} more lines, which --format html shows\n", text.substr(0, end), left);
}

class CpuProgram : public Program {
 public:
  CpuProgram(Graph kernel, Compilation& compilation)
      : compilation_(compilation),
        kernel_(std::move(kernel)),
        processors_(find_processors(request().text("cpu").value_or(""))),
        processor_(processors_.front()) {
    if (request().command == Command::Run || request().command == Command::Bench) choose_runnable();
    const std::string key = request().use_cache ? cache_key(kernel_, compilation, processor_) : "";
    if (const auto cached = key.empty() ? std::nullopt : find_cached(key)) {
      std::memcpy(&facts_, cached->data(), sizeof facts_);
      object_ = cached->substr(sizeof facts_);
      return;
    }
    object_ = generate(only_writes_library());
    if (!key.empty()) store_cached(key, std::string(reinterpret_cast<const char*>(&facts_), sizeof facts_) + object_);
  }

  Report report(Detail detail) override {
    Report report;
    const Machine& machine = processor_.machine;
    report.title = fmt::format("{} on {}, {}-bit vectors, {}", kernel_.name, machine.name, 8 * machine.vector_bytes,
                               counted(threads(), "thread"));
    report.seconds = seconds_;
    report.is_cold = request().command == Command::Run;
    std::optional<Limits> limits;
    if (runs_here() && facts_.work.is_known && (request().command == Command::Bench || detail == Detail::Everything)) {
      const Achievement code{mix_scale() * (facts_.mix.vector_arithmetic + facts_.mix.scalar_arithmetic),
                             report.is_cold ? std::nullopt : seconds_};
      limits = measure_limits(facts_.work, code, processor_, threads());
      report.roofline = limits->roofline;
    }
    report.verdict = verdict(limits);
    report.json =
        fmt::format(R"({{"cpu": "{}", "vector_bytes": {}, "threads": {}, "operations": {}, "buffer_bytes": {}}})",
                    machine.name, machine.vector_bytes, threads(),
                    facts_.work.is_known ? fmt::format("{:.0f}", facts_.work.operations) : "null", working_bytes());
    report.timeline = timeline();
    if (request().command == Command::Compile || detail == Detail::Everything) {
      const Tally counts = tally(function(), machine.vector_bytes);
      report.shares =
          shares_of(counts.lines, {},
                    counts.has_guesses ? "counts of instructions, with a guess where data decides how often they run"
                                       : "counts of instructions, which leave out the waits for memory");
      const Listing nest = loop_nest(function(), counts);
      if (request().format == Format::Html) {
        report.code = {nest, {"Assembly", compilation_.passes.back().dump}};
      } else {
        report.plan = "Loop nest\n" + first_lines(nest.text);
      }
    }
    return report;
  }

  std::vector<OutputFile> files() override {
    return library_files(kernel_, variant_of(kernel_, compilation_), only_writes_library() ? object_ : generate(true),
                         processors_);
  }

  NativeCode native_code() override {
    if (!loaded_) code_ = loaded_.emplace(load_object(object_)).find(entry_name);
    return code_;
  }

  NativeCode checked_code() override {
    native_code();
    return loaded_->find(checked_entry_name);
  }

  void run(std::span<void* const> arguments) override {
    const bool traced =
        request().command == Command::Run && (request().format == Format::Trace || request().format == Format::Html);
    const NativeCode code = native_code();
    if (traced) start_trace();
    const int status = code(arguments.data(), sizes_.data());
    if (traced) tasks_ = finish_trace();
    if (status != 0) throw std::bad_alloc();
  }

  void set_sizes(std::span<const int64_t> values) override {
    sizes_.assign(values.begin(), values.end());
    if (kernel_.sizes.empty()) return;
    Compilation aside = quiet_compilation();
    const Graph graph = function_ ? compilation_.prepared : prepared(processor_.machine, aside);
    facts_.work = count_work(with_sizes(graph, sizes_));
  }

  [[nodiscard]] int64_t working_bytes() const override {
    return facts_.buffer_bytes + (threads() - 1) * facts_.bytes_per_further_thread;
  }
  void measured(double seconds) override { seconds_ = seconds; }

 private:
  [[nodiscard]] const Request& request() const { return compilation_.request; }
  [[nodiscard]] int threads() const { return facts_.threaded != 0 ? kc_threads() : 1; }
  /// From the usual sizes to those of the call.
  [[nodiscard]] double mix_scale() const { return size_of(facts_.work) / facts_.size; }
  [[nodiscard]] bool runs_here() const { return !processor_.foreign && features_missing_here(processor_).empty(); }
  [[nodiscard]] bool only_writes_library() const {
    return request().command == Command::Compile && !request().output_folder.empty();
  }

  void choose_runnable() {
    for (const Processor& processor : processors_) {
      processor_ = processor;
      if (runs_here()) return;
    }
    const std::string lack =
        processor_.foreign ? "is of another architecture" : "lacks " + features_missing_here(processor_).front();
    throw Error(
        {.code = "cannot-run-here",
         .message = fmt::format("code for {} cannot run on this processor, which {}", processor_.machine.name, lack),
         .help = "write a library for it with 'kc compile -o DIR'"});
  }

  [[nodiscard]] Graph prepared(const Machine& machine, Compilation& compilation) const {
    return prepare(with_planned_sizes(kernel_, compilation.remarks), machine, compilation);
  }

  const Function& function() {
    if (function_) return *function_;
    const Graph graph = prepared(processor_.machine, compilation_);
    const Function& loops = function_.emplace(lower_for_cpu(graph, processor_.machine, compilation_));
    const int64_t alone = buffer_bytes(loops.body, 1);
    facts_ = {count_work(with_sizes_of(graph, {})), alone, buffer_bytes(loops.body, 2) - alone,
              has_parallel_loop(loops), tally(loops, processor_.machine.vector_bytes).mix};
    facts_.size = size_of(facts_.work);
    if (!sizes_.empty()) facts_.work = count_work(with_sizes(graph, sizes_));
    return loops;
  }

  [[nodiscard]] Compilation quiet_compilation() const {
    Compilation aside{request(), compilation_.sources};
    aside.request.dump_after.clear();
    aside.request.format = Format::Text;
    return aside;
  }

  /// The report and the dumps are of one processor, so the passes for the others leave no record but their time.
  std::vector<Version> versions() {
    std::vector<Version> all;
    for (const Processor& processor : processors_) {
      if (processor.features == processor_.features) {
        all.push_back({processor, function()});
        continue;
      }
      Compilation aside = quiet_compilation();
      const Machine& machine = processor.machine;
      const auto lower = [&] { all.push_back({processor, lower_for_cpu(prepared(machine, aside), machine, aside)}); };
      compilation_.run_pass("for " + machine.name, lower, nullptr, nullptr);
    }
    return all;
  }

  std::string generate(bool as_c_function) {
    Function named = function();
    named.name = entry_name;
    const std::vector<Version> library = as_c_function ? versions() : std::vector<Version>();
    const auto module = [&]() -> Module {
      if (!as_c_function) return {kernel_, named, processor_};
      return {kernel_, library, c_symbol(kernel_.name, variant_of(kernel_, compilation_))};
    };
    std::optional<Module> code;
    std::string object;
    compilation_.run_pass("llvm", [&] { code = module(); }, [&] { return code->llvm_text(); }, nullptr);
    compilation_.run_pass(
        "asm", [&] { object = std::move(*code).object(); }, [&] { return module().assembly(); }, nullptr);
    return object;
  }

  [[nodiscard]] std::string verdict(const std::optional<Limits>& limits) const {
    const Work& work = facts_.work;
    const char* basis = kernel_.sizes.empty() ? "."
                        : sizes_.empty()      ? " at the planned sizes."
                                              : ". The buffers are counted at the planned sizes.";
    const std::string amounts = amounts_text(work, working_bytes()) + basis;
    if (!seconds_) return amounts + "\n" + expectation_text(work, processor_.machine);
    if (request().command != Command::Bench) {
      return fmt::format("{} for one cold run. {}", seconds_text(*seconds_), amounts);
    }
    if (!limits) return fmt::format("{} a call. There is no rate.\n{}", seconds_text(*seconds_), amounts);
    return measurement_text(work, facts_.mix, mix_scale(), *limits, *seconds_) + "\n" + amounts;
  }

  [[nodiscard]] Timeline timeline() const {
    if (!seconds_ || request().command != Command::Run) return {};
    Timeline timeline{
        "ns", 1e9, {{"call", {{0, *seconds_ * 1e9, Activity::Control, kernel_.name, {kernel_.location}}}}}};
    for (const TracedTask& task : tasks_) {
      while (static_cast<int>(timeline.tracks.size()) < task.thread + 2) {
        timeline.tracks.push_back({fmt::format("thread {}", timeline.tracks.size() - 1)});
      }
      timeline.tracks[task.thread + 1].spans.push_back({task.start * 1e9, task.end * 1e9, Activity::Compute,
                                                        fmt::format("iterations {} to {}", task.first, task.last)});
    }
    return timeline;
  }

  Compilation& compilation_;
  Graph kernel_;
  std::vector<Processor> processors_;  ///< Those that a library has code for.
  Processor processor_;                ///< The one that is run and reported on.
  Facts facts_;
  std::vector<int64_t> sizes_;
  std::optional<Function> function_;  ///< Not there if the code came from the cache.
  std::string object_;
  std::optional<LoadedObject> loaded_;
  NativeCode code_ = nullptr;
  std::optional<double> seconds_;
  std::vector<TracedTask> tasks_;
};

}  // namespace
}  // namespace kc::cpu

kc::Target kc::cpu_target() {
  return {"cpu",
          {{"cpu", TargetOption::Kind::Text,
            "The processors, with commas: native, x86-64-v3, znver4, neoverse-n1 and so on"}},
          [](Graph graph, Compilation& compilation) -> std::unique_ptr<Program> {
            return std::make_unique<cpu::CpuProgram>(std::move(graph), compilation);
          }};
}
