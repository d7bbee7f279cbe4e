#include "runtime/imax/linked.h"

#include <fmt/core.h>

#include <atomic>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <mutex>
#include <sstream>

#include "runtime/imax/machine.h"

namespace kc::imax {
namespace {

constexpr int lanes = 8;

struct LinkedBlock : LoadedBlock {
  Sources sources;
};

struct Lane {
  std::mutex mutex;
  std::unique_ptr<Machine> machine;
};

struct Process {
  std::mutex mutex;
  std::deque<LinkedBlock> blocks;
  Lane lane[lanes];
};

/// Never destroyed, since the program's own exit handlers may still launch blocks.
Process& process() {
  static auto* const only = new Process();
  return *only;
}

[[noreturn]] void stop(const Diagnostic& fault, const Sources& sources) {
  std::fflush(nullptr);
  std::fputs(render(fault, sources).c_str(), stderr);
  std::_Exit(1);
}

[[noreturn]] void stop(const Diagnostic& fault, const LoadedBlock* block) {
  stop(fault, block ? static_cast<const LinkedBlock*>(block)->sources : Sources());
}

Cycles cycles_on_all_lanes(const LoadedBlock& block) {
  Cycles cycles;
  for (const Lane& lane : process().lane) {
    if (lane.machine) cycles += lane.machine->cycles_of(block);
  }
  return cycles;
}

void print_cycles() {
  Cycles total;
  std::fflush(stdout);
  for (const LinkedBlock& block : process().blocks) {
    const Cycles cycles = cycles_on_all_lanes(block);
    const Location location = block.executable.location;
    total += cycles;
    fmt::print(stderr, "kc: block {} ({}:{}): {} launches, {} modelled cycles: {}\n", block.executable.name,
               block.sources.file(location.file).path, location.line, cycles.launches, cycles.total(),
               to_string(cycles));
  }
  fmt::print(stderr, "kc: all blocks: {} launches, {} modelled cycles: {}\n", total.launches, total.total(),
             to_string(total));
}

/// For `kc run`.
void save_cycles(const char* path) {
  std::FILE* file = std::fopen(path, "we");
  if (!file) return;
  for (const LinkedBlock& block : process().blocks) {
    const CountedBlock counted{block.executable.number, cycles_on_all_lanes(block)};
    std::fwrite(&counted, sizeof counted, 1, file);
  }
  std::fclose(file);
}

template <class Work>
void on_all_lanes(Work work) {
  for (Lane& lane : process().lane) {
    const std::lock_guard lock(lane.mutex);
    try {
      if (lane.machine) work(*lane.machine);
    } catch (const Error& error) {
      stop(error.diagnostic, lane.machine->current());
    }
  }
}

void at_exit() {
  const char* report = std::getenv("KC_REPORT");
  if (report && *report && std::string_view(report) != "0") print_cycles();
  if (const char* path = std::getenv(cycles_file_variable)) save_cycles(path);
  on_all_lanes([](Machine& machine) { machine.finish(); });
}

LinkedBlock& load(kc_imax_block& block) {
  const std::atomic_ref<void*> loaded(block.loaded);
  if (!loaded.load()) {
    const std::lock_guard lock(process().mutex);
    if (process().blocks.empty()) std::atexit(at_exit);
    if (!loaded.load()) {
      LinkedBlock& fresh = process().blocks.emplace_back();
      deserialize({block.description, block.bytes}, fresh.executable, fresh.sources);
      fresh.code = block.code;
      fresh.index = AccessIndex(fresh.executable);
      loaded = &fresh;
    }
  }
  return *static_cast<LinkedBlock*>(loaded.load());
}

template <class Work>
void on_lane(int index, const LoadedBlock* block, Work work) {
  try {
    if (index < 0 || index >= lanes) {
      throw Error({"bad-lane", block ? block->executable.location : Location(),
                   fmt::format("LANE is {}, and the lanes are 0 to {}", index, lanes - 1)});
    }
    Lane& lane = process().lane[index];
    const std::lock_guard lock(lane.mutex);
    if (!lane.machine) lane.machine = std::make_unique<Machine>();
    work(*lane.machine);
  } catch (const Error& error) {
    stop(error.diagnostic, block);
  }
}

}  // namespace
}  // namespace kc::imax

void kc_imax_launch(kc_imax_block* block, int lane, const unsigned long long* values) {
  kc::imax::LoadedBlock& loaded = kc::imax::load(*block);
  kc::imax::on_lane(lane, &loaded, [&](kc::imax::Machine& machine) { machine.launch(loaded, values); });
}

void kc_imax_drain(int lane) {
  kc::imax::on_lane(lane, nullptr, [](kc::imax::Machine& machine) { machine.drain(); });
}

void kc_imax_host_access(void* /*unused*/, const void* address, unsigned long bytes, int writes) {
  kc::imax::on_all_lanes([&](kc::imax::Machine& machine) { machine.check_host_access(address, bytes, writes != 0); });
}

void kc_imax_zero_divisor(const char* file, int line) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  kc::Sources sources;
  kc::imax::stop(kc::imax::zero_divisor({sources.add(file, text.str()), line, 1}), sources);
}
