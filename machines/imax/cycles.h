#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "machines/imax/executable.h"

// The cycle model. Its figures are array cycles, and docs/imax.md says how they were calibrated.
namespace kc::imax {

enum class Phase { Drain, Conf, Regv, Range, Load, Exec };
constexpr std::string_view phase_names[] = {"DRAIN", "CONF", "REGV", "RANGE", "LOAD", "EXEC"};
constexpr double array_hertz = 150e6;  ///< The FPGA's clock.
constexpr int link_bytes_per_cycle = 32;

struct Cycles {
  std::array<int64_t, std::size(phase_names)> phases{};
  int64_t launches = 0;
  int64_t iterations = 0;
  int64_t bytes_loaded = 0;
  int64_t bytes_drained = 0;

  [[nodiscard]] int64_t& operator[](Phase phase) { return phases[static_cast<int>(phase)]; }
  [[nodiscard]] int64_t total() const;
  Cycles& operator+=(const Cycles& more);
};

/// One DMA, from the host's start of it to its end.
[[nodiscard]] int64_t transfer_cycles(int64_t bytes, bool to_host);
/// The host's look at each window of each chip, in every launch, whether or not it then moves.
[[nodiscard]] int64_t window_check_cycles(int64_t windows);
/// The search for results at a drain_dirty_lmm that runs for the first time.
[[nodiscard]] int64_t drain_scan_cycles(int depth);
/// Writing the words of a whole chip: for a block that has run before, and in the first launch of any block but a
/// program's first.
[[nodiscard]] int64_t configuration_cycles(int depth);
[[nodiscard]] int64_t next_configuration_cycles(int depth);
[[nodiscard]] int64_t turn_cycles(int mapdist);
/// The host's writes of constants and addresses (REGV), or of the bounds of windows (RANGE).
[[nodiscard]] int64_t register_cycles(int64_t writes, int64_t addresses = 0);
[[nodiscard]] int64_t range_cycles(int64_t writes);
/// EXEC. Prefetches and late drains overlap the array, and the slower of the two counts.
[[nodiscard]] int64_t run_cycles(int64_t iterations, int rows, bool last_row_folds, int64_t overlapped_cycles = 0);

/// The code that the host has run before. Any other it must fetch from memory, line by line.
class WarmCode {
 public:
  enum Part : uint8_t { launch, relaunch, drain, fill, write_back };
  /// Whether this is its first run. The library's parts belong to no block.
  [[nodiscard]] bool enter(Part part, const Executable* block = nullptr);

 private:
  std::unordered_map<const Executable*, unsigned> parts_;
};

/// The cost of what kc_plan_launch or kc_plan_drain has just planned.
[[nodiscard]] Cycles launch_cycles(const Executable& executable, const kc_state& state, int64_t iterations,
                                   WarmCode& warm);
[[nodiscard]] Cycles drain_cycles(const Executable& executable, const kc_state& state, WarmCode& warm);

/// As `DRAIN 10, CONF 20, ...`.
[[nodiscard]] std::string to_string(const Cycles& cycles);

}  // namespace kc::imax
