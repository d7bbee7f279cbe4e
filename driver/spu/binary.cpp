#include "driver/spu/binary.h"

#include <fmt/core.h>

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

/// Code that is quicker for being larger may take this much of the local store from the tiles.
constexpr int64_t generous_code_bytes = 96 << 10;
/// Any code may take this much.
constexpr int64_t most_code_bytes = 224 << 10;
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
  for (const TensorRef& tensor : schedule.memory) {
    if (tensor->bytes() <= INT32_MAX) continue;
    throw Error({"cell-array-too-large",
                 tensor->location,
                 fmt::format("'{}' has {} bytes", tensor->name, tensor->bytes()),
                 {"the elements of a DMA list share the high word of their addresses, so an array must be under 2 GiB"},
                 "make it smaller, or use --target cpu"});
  }
  generate(repartition);
  compilation.run_pass(
      "count-cycles", [&] { count_cycles(); },
      [&] { return timing_ ? fmt::format("{} cycles\n", timing_->cycles) : "unknown\n"; }, {});
}

Binary::~Binary() = default;

void Binary::vectorize_routines() {
  kc::Machine machine = cell::machine_with(schedule_.spes);
  machine.vector_registers = tile_registers;
  Remarks remarks;
  routines_.clear();
  for (const cell::Routine& routine : schedule_.routines) {
    const Function vectors = vectorize(routine.function, machine, remarks);
    routines_.push_back(expand_math(vectors, MathPrecision::Keep));
  }
}

/// Takes room from the tiles while that is cheap, and then gives up speed for size.
void Binary::generate(const Repartition& repartition) {
  const Host host = compilation_.request.text("host") == "psl1ght" ? Host::Psl1ght : Host::Libspe2;
  const auto vectorize_pass = [&] {
    compilation_.run_pass("vectorize", [&] { vectorize_routines(); }, [&] { return routines_text(routines_); }, {});
  };
  vectorize_pass();
  for (const Effort effort : {Effort::Full, Effort::Thrifty, Effort::Least}) {
    for (int cut = 0;; ++cut) {
      compilation_.run_pass(
          "generate-spu", [&] { image_ = compile(schedule_, routines_, host, effort); },
          [&] { return assembly(image_, compilation_.sources).text; }, {});
      effort_ = effort;
      if (image_.program.end <= schedule_.image_limit()) return;
      int64_t code_bytes = image_.program.end + code_margin;
      for (const TensorRef& table : schedule_.tables) code_bytes -= table->bytes();
      if (cut == max_cuts || code_bytes > (effort == Effort::Least ? most_code_bytes : generous_code_bytes)) break;
      repartition(code_bytes);
      vectorize_pass();
    }
  }
  const bool measured = image_.program.end <= local_store_bytes;
  throw Error({"cell-code-too-large",
               schedule_.phases.empty() ? Location() : schedule_.phases.front().location,
               fmt::format("the SPU code and tables need {} bytes, and the tiles leave them {}",
                           measured ? std::to_string(image_.program.end) : "over 262144", schedule_.image_limit()),
               {"every SPE holds the code of the whole kernel in its 256 KiB"},
               "split the kernel in two, or use narrower types: f64 and 64-bit division take the most code"});
}

void Binary::count_cycles() {
  std::vector<Paths> paths(routines_.begin(), routines_.end());
  const PathKey key = [&](int routine, std::span<const int64_t> indices) { return paths[routine].key(indices); };
  timing_ = cell::extrapolate(schedule_, [&](const cell::Schedule& brief) {
    if (&brief == &schedule_) return Chip(schedule_, image_).model(key);
    const Image image = compile(brief, routines_, image_.host, effort_);
    return Chip(brief, image).model(key);
  });
}

void Binary::add_listings(Report& report) const {
  report.code.push_back(assembly(image_, compilation_.sources));
  report.pipes = pipe_tables(image_);
}

std::vector<OutputFile> Binary::files(const std::function<void(std::span<void* const>)>& reference,
                                      bool uses_singles) const {
  std::string source = ppe_source(schedule_, image_);
  if (compilation_.request.has("self-test")) {
    std::vector<Array> arguments = self_test_arguments(schedule_);
    std::vector<void*> pointers;
    for (Array& array : arguments) pointers.push_back(array.data());
    reference(pointers);
    source += self_test_source(schedule_, arguments, timing_ ? timing_->cycles : 0, uses_singles);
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
    cell::Timing timing = chip_->run(arguments);
    dump();
    return timing;
  } catch (const Error&) {
    dump();
    throw;
  }
}

}  // namespace kc::spu
