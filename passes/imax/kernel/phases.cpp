#include "passes/imax/kernel/phases.h"

#include <algorithm>
#include <set>
#include <span>

namespace kc::imax::kernel {
namespace {

/// Every launch writes the registers of all.
constexpr size_t most_phases = 6;
/// A search within the rows that a phase gets usually gains this much on what is known of them.
constexpr int64_t expected_gain_percent = 10;
/// Such searches are for the first mappings of a kernel only, to bound the time to compile.
constexpr int most_searches = 6;

bool may_share(const Mapping& mapping) {
  const Block& block = mapping.block;
  return mapping.earlier.empty() && block.mapdist == 0 && block.chips == 1 &&
         std::ranges::none_of(block.instructions, &Instruction::folded);
}

/// Whether the block's first row can stand right under the stores of another, or be the first under two loops.
bool has_modest_first_row(const Block& block) {
  std::set<int> constants;
  int seeds = 0;
  for (const Instruction& one : block.instructions) {
    if (one.unit.row > 0) continue;
    if (one.kind == Kind::Alu && one.unit.column < 2) return false;
    for (int i = 0; i < std::ssize(one.operands); ++i) {
      if (i == 0 && one.self_loop) {
        ++seeds;
      } else if (block.takes_slot(one, i)) {
        constants.insert(one.operands[i].host);
      }
    }
  }
  return seeds + std::ssize(constants) + columns <= routable_slots;
}

/// What the launches of the other phases, and their registers, add to the cycles of each.
std::vector<Share> shares_of(std::span<const Fit> fits) {
  Share all;
  for (const Fit& fit : fits) {
    all.idle_cycles += fit.idle_cycles;
    all.launches += fit.launches;
  }
  std::vector<Share> shares;
  for (const Fit& fit : fits)
    shares.push_back({fit.rows, all.idle_cycles - fit.idle_cycles, all.launches - fit.launches});
  return shares;
}

int64_t cycles_together(std::span<const Fit> fits) {
  const std::vector<Share> shares = shares_of(fits);
  int64_t cycles = 0;
  for (size_t i = 0; i < fits.size(); ++i) cycles += fits[i].cycles + fits[i].launches * shares[i].idle_cycles;
  return cycles;
}

class Sharer {
 public:
  explicit Sharer(const Options& options) : options_(options) {}

  void share(std::vector<Stage>& stages, double times) {
    std::vector<Mapping*> run;
    for (Stage& stage : stages) {
      auto* mapping = std::get_if<Mapping>(&stage);
      if (mapping && may_share(*mapping)) {
        run.push_back(mapping);
      } else if (!std::holds_alternative<AssignedNode>(stage)) {
        share_run(std::exchange(run, {}), times);
      }
      if (auto* loop = std::get_if<Loop>(&stage)) share(loop->body, times * static_cast<double>(loop->counter.extent));
    }
    share_run(run, times);
  }

 private:
  /// A fit for each of the mappings, all within the rows, with the fewest cycles together. None if they cannot be.
  [[nodiscard]] std::vector<Fit> best_fits(std::span<Mapping* const> mappings) const {
    std::map<int, std::vector<Fit>> by_rows{{0, {}}};
    for (const Mapping* mapping : mappings) {
      std::vector<Fit> fits = mapping->tried->fits;
      std::erase_if(fits, [](const Fit& fit) { return !fit.may_share; });
      fits.push_back(fit_of(*mapping));
      for (auto [rows, chosen] : std::exchange(by_rows, {})) {
        chosen.emplace_back();
        for (const Fit& fit : fits) {
          if (rows + fit.rows > options_.depth) continue;
          chosen.back() = fit;
          std::vector<Fit>& rival = by_rows[rows + fit.rows];
          if (rival.empty() || cycles_together(chosen) < cycles_together(rival)) rival = chosen;
        }
      }
    }
    const auto cycles = [](const auto& entry) { return cycles_together(entry.second); };
    return by_rows.empty() ? std::vector<Fit>{} : std::ranges::min_element(by_rows, {}, cycles)->second;
  }

  /// What the mappings save by being phases with those fits.
  [[nodiscard]] int64_t gain(std::span<Mapping* const> mappings, std::span<const Fit> fits, double times) const {
    // Only a block's first configuration finds the host's caches cold.
    const int64_t warm = configuration_cycles(options_.depth), cold = next_configuration_cycles(options_.depth) - warm;
    int64_t apart = (std::ssize(mappings) - 1) * (warm + static_cast<int64_t>(static_cast<double>(cold) / times));
    for (const Mapping* mapping : mappings) apart += mapping->cycles;
    return apart - cycles_together(fits);
  }

  /// Cuts the run into the groups that promise most in all.
  void share_run(const std::vector<Mapping*>& run, double times) {
    struct Ending {
      int64_t gain = 0;
      std::vector<Fit> fits;  ///< Of the last group, unless that is a single mapping.
    };
    std::vector<Ending> best(run.size() + 1);
    for (size_t end = 1; end <= run.size(); ++end) {
      best[end].gain = best[end - 1].gain;
      for (size_t count = 2; count <= std::min(end, most_phases); ++count) {
        const std::span group(run.data() + end - count, count);
        std::vector<Fit> fits = best_fits(group);
        if (fits.empty()) break;
        int64_t promise = best[end - count].gain + gain(group, fits, times);
        for (size_t i = 0; i < count; ++i) {
          promise +=
              std::clamp<int64_t>(fits[i].cycles - group[i]->cycles, 0, fits[i].cycles * expected_gain_percent / 100);
        }
        if (promise > best[end].gain) best[end] = {promise, std::move(fits)};
      }
    }
    for (size_t end = run.size(); end > 0; end -= std::max<size_t>(1, best[end].fits.size())) {
      const std::vector<Fit>& fits = best[end].fits;
      if (!fits.empty()) try_group({run.data() + end - fits.size(), fits.size()}, fits, times);
    }
  }

  /// Each phase in turn, from the slowest, may take the rows that the others leave.
  void try_group(std::span<Mapping* const> group, std::vector<Fit> fits, double times) {
    std::multimap<int64_t, size_t> turns;
    int spare_rows = options_.depth;
    for (size_t i = 0; i < group.size(); ++i) {
      turns.emplace(-fits[i].cycles, i);
      spare_rows -= fits[i].rows;
    }
    Mappings phases(group.size());
    for (const auto& [cycles, i] : turns) {
      Share share = shares_of(fits)[i];
      share.rows += spare_rows;
      std::optional<Mapping> phase = within_share(*group[i], fits[i], share, searches_++ < most_searches, options_);
      if (!phase) return;
      phases[i] = std::move(*phase);
      fits[i] = fit_of(phases[i]);
      spare_rows = share.rows - fits[i].rows;
    }
    if (gain(group, fits, times) <= 0) return;
    int first_row = 0;
    for (size_t i = 0; i < group.size(); ++i) {
      Block& block = phases[i].block;
      first_row += fits[i].rows;
      for (Instruction& one : block.instructions) one.unit.row += first_row - block.rows;
      block.rows = first_row;
      phases[i].phase = static_cast<int>(i);
      phases[i].phases = static_cast<int>(group.size());
      *group[i] = std::move(phases[i]);
    }
  }

  const Options& options_;
  int searches_ = 0;
};

}  // namespace

Fit fit_of(const Mapping& mapping) {
  const int rows = mapping.block.rows + (has_modest_first_row(mapping.block) ? 0 : 1);
  const int64_t latency = run_cycles(0, rows, false) - run_cycles(0, 0, false);
  return {mapping.shape,
          rows,
          mapping.cycles,
          mapping.launches.count(),
          launch_setup_cycles(mapping.launches, mapping.block) + latency,
          may_share(mapping)};
}

void share_blocks(std::vector<Stage>& stages, const Options& options) { Sharer(options).share(stages, 1); }

}  // namespace kc::imax::kernel
