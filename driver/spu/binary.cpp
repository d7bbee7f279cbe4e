#include "driver/spu/binary.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "backends/spu/assembly.h"
#include "backends/spu/compile.h"
#include "backends/spu/paths.h"
#include "backends/spu/ppe.h"
#include "driver/system.h"
#include "ir/cell/periodic.h"
#include "ir/print.h"
#include "passes/cell/partition.h"
#include "passes/math/expand_math.h"
#include "passes/vectorize.h"
#include "runtime/spu/chip.h"

namespace kc::spu {
namespace {

struct Attempt {
  Effort effort;
  bool narrow;              ///< With short vectors, which need far less code where types are wide.
  int64_t most_code_bytes;  ///< What it may take from the tiles.
};
constexpr Attempt attempts[] = {{Effort::Full, false, 96 << 10},
                                {Effort::Thrifty, false, 96 << 10},
                                {Effort::Least, false, 160 << 10},
                                {Effort::Least, true, 224 << 10}};
constexpr int narrow_bytes = 8;
constexpr int narrow_registers = 4;
/// Other tiles make other code, so each new cut leaves a little more room than the last code needed.
constexpr int64_t code_margin = 2 << 10;
constexpr int max_cuts = 3;
/// The others hold pointers, shuffle patterns, the quadwords that scalars come from, and the next iteration's operands.
constexpr int tile_registers = 80;

std::string routines_text(const std::vector<Function>& routines) {
  std::string text;
  for (const Function& routine : routines) text += kc::to_string(routine);
  return text;
}

std::optional<int> spe_option(const Request& request, const std::string& name, int spes) {
  const std::optional<int64_t> spe = request.number(name);
  if (spe >= spes) throw UsageError(fmt::format("--{} {}: this schedule has only SPEs 0 to {}", name, *spe, spes - 1));
  return spe;
}

}  // namespace

std::vector<TargetOption> options() {
  using Kind = TargetOption::Kind;
  return {
      {"engine",
       Kind::Text,
       "What runs the tiles: the host's own code (the default), or the SPU simulator",
       {"native", "spu"}},
      {"host", Kind::Text, "The system that NAME.c is for; by default libspe2", {"libspe2", "psl1ght"}},
      {"self-test", Kind::Flag, "Add a main to NAME.c that checks the result and prints the measured cycles"},
      {"trace-spe",
       Kind::Number,
       "With --engine spu: print each instruction of this SPE to standard error",
       {},
       0,
       cell::max_spes - 1},
      {"dump-spe",
       Kind::Number,
       "With --engine spu: write this SPE's local store to NAME.speN.bin",
       {},
       0,
       cell::max_spes - 1},
  };
}

bool uses_simulator(const Request& request) {
  const bool simulates = request.text("engine") == "spu";
  for (const char* option : {"trace-spe", "dump-spe"}) {
    if (request.has(option) && !simulates) throw UsageError(fmt::format("--{} needs --engine spu", option));
  }
  if (request.has("dma-seed") && simulates)
    throw UsageError("--dma-seed is for --engine native: the simulator completes commands at their modelled times");
  if (request.has("self-test") && request.output_folder.empty()) throw UsageError("--self-test needs -o DIR");
  return simulates;
}

Binary::Binary(const cell::Schedule& schedule, Compilation& compilation, const Repartition& repartition)
    : schedule_(schedule), compilation_(compilation) {
  if (std::optional<Diagnostic> obstacle = build(repartition)) {
    if (uses_simulator(compilation.request) || !compilation.request.output_folder.empty())
      throw Error(*std::move(obstacle));
    obstacle->severity = Severity::Warning;
    obstacle->notes.emplace_back("so there is no machine code, and the cycles are estimates");
    compilation.diagnostics.add(*std::move(obstacle));
    image_ = {.program = {.end = static_cast<uint32_t>(schedule.image_limit())}};
    return;
  }
  compilation.run_pass(
      "count-cycles", [&] { count_cycles(); },
      [&] { return timing_ ? fmt::format("{} cycles\n", timing_->cycles) : "unknown\n"; }, {});
}

Binary::~Binary() = default;

void Binary::vectorize_routines(bool narrow) {
  kc::Machine machine = cell::machine_with(schedule_.spes);
  machine.vector_registers = narrow ? narrow_registers : tile_registers;
  if (narrow) machine.vector_bytes = narrow_bytes;
  const auto run = [&] {
    Remarks remarks;
    routines_.clear();
    for (const cell::Routine& routine : schedule_.routines) {
      routines_.push_back(expand_math(vectorize(routine.function, machine, remarks), MathPrecision::Keep));
    }
  };
  compilation_.run_pass("vectorize", run, [&] { return routines_text(routines_); }, {});
}

/// Takes room from the tiles while that is cheap, and then gives up speed for size. Returns whether the code fits.
bool Binary::generate(const Repartition& repartition) {
  const Host host = compilation_.request.text("host") == "psl1ght" ? Host::Psl1ght : Host::Libspe2;
  for (const Attempt& attempt : attempts) {
    for (int cut = 0;; ++cut) {
      if (routines_.empty() || cut > 0 || attempt.narrow) vectorize_routines(attempt.narrow);
      compilation_.run_pass(
          "generate-spu",
          [&] {
            image_ = compile(schedule_, routines_, host, attempt.effort,
                             std::max(attempt.most_code_bytes, schedule_.image_limit()));
          },
          [&] { return assembly(image_, compilation_.sources).text; }, {});
      effort_ = attempt.effort;
      if (image_.program.end <= schedule_.image_limit()) return true;
      int64_t code_bytes = image_.program.end + code_margin;
      for (const TensorRef& table : schedule_.tables) code_bytes -= table->bytes();
      if (cut == max_cuts || code_bytes > attempt.most_code_bytes || !repartition(code_bytes)) break;
    }
  }
  return false;
}

std::optional<Diagnostic> Binary::build(const Repartition& repartition) {
  for (const TensorRef& tensor : schedule_.memory) {
    if (tensor->bytes() <= INT32_MAX) continue;
    return Diagnostic{
        "cell-array-too-large",
        tensor->location,
        fmt::format("'{}' has {} bytes", tensor->name, tensor->bytes()),
        {"the elements of a DMA list share the high word of their addresses, so an array must be under 2 GiB"},
        "make it smaller, or use --target cpu"};
  }
  if (generate(repartition)) return std::nullopt;
  const bool measured = image_.program.end <= local_store_bytes;
  return Diagnostic{"cell-code-too-large",
                    schedule_.phases.empty() ? Location() : schedule_.phases.front().location,
                    fmt::format("the SPU code and tables need {} bytes, and the tiles leave them {}",
                                measured ? std::to_string(image_.program.end)
                                         : fmt::format("over {}", std::rbegin(attempts)->most_code_bytes),
                                schedule_.image_limit()),
                    {"every SPE holds the code of the whole kernel in its 256 KiB"},
                    "split the kernel in two, or use narrower types: f64 and 64-bit division take the most code"};
}

void Binary::count_cycles() {
  std::vector<Paths> paths(routines_.begin(), routines_.end());
  unknown_trips_ = std::ranges::any_of(paths, &Paths::has_unknown_trips);
  if (unknown_trips_) return;
  const PathKey key = [&](int routine, std::span<const int64_t> indices) { return paths[routine].key(indices); };
  timing_ = cell::extrapolate(schedule_, [&](const cell::Schedule& brief) {
    if (&brief == &schedule_) return Chip(schedule_, image_).model(key);
    const Image image = compile(brief, routines_, image_.host, effort_);
    return Chip(brief, image).model(key);
  });
}

void Binary::add_to(Report& report, Detail detail) const {
  if (instructions_ > 0) {
    report.verdict += fmt::format("\nThe simulator executed {} instructions, at {:.0f} million a second.",
                                  instructions_, static_cast<double>(instructions_) / run_seconds_ / 1e6);
  }
  if (detail == Detail::Summary || image_.lines.empty()) return;
  report.code.push_back(assembly(image_, compilation_.sources));
  report.pipes = pipe_tables(image_);
}

std::vector<OutputFile> Binary::files(const std::function<void(std::span<void* const>)>& reference,
                                      bool uses_singles) const {
  std::string source = ppe_source(schedule_, image_);
  if (compilation_.request.has("self-test")) {
    std::vector<Array> arguments = self_test_arguments(schedule_);
    std::vector<void*> pointers;
    pointers.reserve(arguments.size());
    for (Array& array : arguments) pointers.push_back(array.data());
    reference(pointers);
    source +=
        self_test_source(schedule_, arguments, timing_ ? std::optional(timing_->cycles) : std::nullopt, uses_singles);
  }
  const std::vector<uint8_t> elf = write_elf(image_.program);
  const std::string& name = schedule_.name;
  return {{name + ".h", ppe_header(schedule_, image_.host)},
          {name + ".c", std::move(source)},
          {name + ".spu.s", assembly(image_, compilation_.sources).text},
          {name + ".spu.elf", {elf.begin(), elf.end()}}};
}

cell::Timing Binary::run(std::span<void* const> arguments) {
  const std::optional<int> traced = spe_option(compilation_.request, "trace-spe", schedule_.spes);
  const std::optional<int> dumped = spe_option(compilation_.request, "dump-spe", schedule_.spes);
  if (!chip_) chip_ = std::make_unique<Chip>(schedule_, image_);
  if (traced) {
    chip_->trace(*traced, [this](int64_t cycle, uint32_t address) {
      const Image::Line& line = image_.lines.at(address / 4);
      fmt::print(stderr, "{:>10} {:05x} {:<40} line {}\n", cycle, address,
                 to_string(line.instruction, line.immediate_name, line.branch_name), line.location.line);
    });
  }
  const auto dump = [&] {
    if (!dumped) return;
    const std::span<const uint8_t> bytes = chip_->local_store(*dumped);
    write_file(fmt::format("{}.spe{}.bin", schedule_.name, *dumped), std::string(bytes.begin(), bytes.end()));
  };
  try {
    const auto start = std::chrono::steady_clock::now();
    const int64_t before = chip_->instructions();
    cell::Timing timing = chip_->run(arguments);
    run_seconds_ = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    instructions_ = chip_->instructions() - before;
    dump();
    return timing;
  } catch (const Error&) {
    dump();
    throw;
  }
}

}  // namespace kc::spu
