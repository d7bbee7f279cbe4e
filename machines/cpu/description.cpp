#include "machines/cpu/description.h"

#include <algorithm>
#include <string_view>
#include <vector>

// ir/machine.h gives each figure's meaning and unit. A family's latency, pipes and caches are nominal, and only Zen 3
// and Zen 5 have been timed. The rest are tuned, not measured one by one: `./dev bench` checks them.
namespace kc::cpu {
namespace {

struct Core {
  double latency;
  int float_pipes;
  double operations_per_cycle;  ///< What a usual mix keeps up, which is less than the vector ports.
  double loads_per_cycle;
  bool has_adder_pipes = false;  ///< Float additions do not compete with multiplications for issue.
};

constexpr Core sse{4, 2, 2.5, 2};
constexpr Core avx2{4, 2, 2.5, 2};
constexpr Core haswell{5, 2, 2.5, 2};
constexpr Core golden_cove{4, 2, 2.5, 3};
constexpr Core avx512{4, 2, 2, 2};  // Intel closes one of its three vector ports to the widest vectors.
constexpr Core early_zen{5, 2, 2.5, 2, true};
constexpr Core zen{4, 2, 2.5, 2, true};
constexpr Core little_neon{4, 1, 1, 1};
constexpr Core neon{4, 2, 2, 2};
constexpr Core wide_neon{4, 4, 4, 3};

struct Family {
  std::vector<std::string_view> names;  ///< How LLVM's names for it start.
  Core core;
  int64_t near_kib;
  int64_t far_kib;
  int64_t shared_mib;  ///< What one core can count on, in a usual part, while the others are at work too.
};

Family family_of(const Machine& machine, bool is_arm) {
  static const Family known[] = {
      {{"haswell", "broadwell"}, haswell, 32, 256, 4},
      {{"skylake-avx512", "cascadelake", "cooperlake"}, avx512, 32, 1024, 12},
      {{"skylake"}, avx2, 32, 256, 4},
      {{"icelake-client", "rocketlake"}, avx512, 48, 512, 6},
      {{"icelake-server", "tigerlake"}, avx512, 48, 1280, 12},
      {{"alderlake", "raptorlake", "meteorlake"}, golden_cove, 48, 1280, 12},
      {{"sapphirerapids", "emeraldrapids", "graniterapids"}, avx512, 48, 2048, 28},
      {{"znver1", "znver2"}, early_zen, 32, 512, 7},
      {{"znver3"}, zen, 32, 512, 14},
      {{"znver4"}, zen, 32, 1024, 14},
      {{"znver"}, zen, 48, 1024, 14},
      {{"cortex-a35", "cortex-a53", "cortex-a55"}, little_neon, 32, 256, 1},
      {{"neoverse-n"}, neon, 64, 1024, 14},
      {{"neoverse-v", "cortex-x"}, wide_neon, 64, 1024, 14},
      {{"apple-m"}, wide_neon, 128, 2048, 8},
  };
  const auto has_name = [&](const Family& family) {
    return std::ranges::any_of(family.names, [&](std::string_view name) { return machine.name.starts_with(name); });
  };
  if (const auto* found = std::ranges::find_if(known, has_name); found != std::end(known)) return *found;
  if (is_arm) return {{}, neon, 32, 512, 4};
  if (machine.vector_bytes == 16) return {{}, sse, 32, 256, 4};
  return machine.vector_bytes == 32 ? Family{{}, avx2, 32, 512, 7} : Family{{}, avx512, 32, 1024, 14};
}

}  // namespace

Machine with_caches(Machine machine, bool is_arm) {
  const Family family = family_of(machine, is_arm);
  machine.near_bytes = family.near_kib << 10;
  machine.far_bytes = family.far_kib << 10;
  machine.shared_bytes = family.shared_mib << 20;
  return machine;
}

Machine with_costs(Machine machine, bool is_arm) {
  const Family family = family_of(machine, is_arm);
  const Core& core = family.core;
  machine.vector_costs = {
      .latency = core.latency,
      .float_pipes = core.float_pipes,
      .operations_per_cycle = core.operations_per_cycle,
      .loads_per_cycle = core.loads_per_cycle,
      .issue_cycles = 0.1,
      .address = 0.05,  // Most of it is hoisted, or becomes an addressing mode.
      .crossing_shuffle = 1.8,
      .gathered_lane = 2.5,
      .permuted_lane = 0.25,
      .most_permuted_bytes = 1024,
      .emulated_mask = 4,
      .streamed_load = 1.6,  // Vectors often come from the next cache out, and scalars are used up a line at a time.
      .load_issue = 0.2,
      .most_rows = family.near_kib > 32 ? 12 : 8,  // More rows than the cache has ways evict each other.
      .most_dot_product_rows = 8,
      .most_lone_row_vectors = machine.vector_registers,  // One long row is the best that a prefetcher can get.
  };
  machine.transform_costs = {
      .pass = 3,
      .reserved_registers = 2,  // For a twiddle.
      .spill = machine.vector_registers > 16 ? 12.0 : 6.0,
      .partial_vector_speed = machine.has_masked_access ? 1 : (machine.vector_bytes > 16 ? 0.9 : 0.7),
      .direct_sum = 6,
      .folds_twiddles = machine.has_fma && !core.has_adder_pipes,
      .pads_rows = true,
      // Somewhat past the first cache, the second still keeps up, and with shorter vectors for longer.
      .data_share = machine.vector_bytes == 32 && machine.far_bytes >= 16 * machine.near_bytes ? 4.0 : 2.0,
      .table_share = 0.5,
      .block_row_bytes = 512,
  };
  return machine;
}

}  // namespace kc::cpu
