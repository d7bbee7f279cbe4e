// The accesses of one launch: the checks before and after the code, and its arguments.
#include <fmt/core.h>

#include <algorithm>

#include "runtime/host/runtime.h"
#include "runtime/imax/machine.h"

namespace kc::imax {
namespace {

constexpr int64_t most_lanes = 64;
constexpr int64_t longest_walk = int64_t{1} << 26;
constexpr int64_t most_traced_addresses = int64_t{1} << 28;
/// Less work than this, in accesses of whole vectors, is done before another thread would start on it.
constexpr int64_t worth_a_thread = 8'000;

uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

}  // namespace

void Machine::check_reach(int chip, int index, int64_t lowest, int64_t highest) const {
  const AccessPlan& access = executable().accesses[index];
  const kc_held& window = held(chip, access.range);
  const int64_t last = highest + access.bytes - 1;
  if (window.top == 0 || (lowest >= 0 && last < window.bytes + access.slack) || allows("outside-window")) return;
  const int64_t byte = lowest < 0 ? lowest : last;
  raise({"outside-window",
         access.location,
         fmt::format("this {} reaches byte {} of '{}' (address {:#x}), but its window has {} bytes",
                     access.store ? "store" : "load", byte, executable().window_names[access.range], window.top + byte,
                     window.bytes),
         {"len counts 32-bit words, whatever the size of the access"},
         "make the window cover every address, or correct the steps"},
        chip);
}

/// The machine rounds other addresses down as C does, but the code does not round a step.
void Machine::check_alignment(int chip, int index) const {
  const AccessPlan& access = executable().accesses[index];
  const Walk& walk = chips_[chip].walks[index];
  const uint64_t top = held(chip, access.range).top;
  const bool is_ldr = access.bytes == 8 && !access.store;
  const int64_t inner = inner_ > 1 ? walk.inner : 0, outer = outer_ > 1 ? walk.outer : 0;
  const auto is_off = [&](uint64_t bytes) { return bytes % access.bytes != 0; };
  const bool starts_off = is_ldr && is_off(top + walk.start);
  if (top == 0 || (!starts_off && !((is_ldr || access.direct) && is_off(inner | outer)))) return;
  if (access.high_half >= 0) {
    const Walk& high = chips_[chip].walks[access.high_half];
    if (!access.direct || (high.start == walk.start + 8 && high.inner == walk.inner && high.outer == walk.outer))
      return;
  }
  raise({"misaligned-access",
         access.location,
         fmt::format("this {} of {} bytes is not aligned at byte {} of '{}'", access.store ? "store" : "load",
                     access.bytes,
                     walk.start + (starts_off      ? 0
                                   : is_off(inner) ? inner
                                                   : outer),
                     executable().window_names[access.range]),
         {},
         "align the array and its steps; an unaligned LDR needs a pair in one unit: address+8 into slot 1, the address "
         "into slot 0"},
        chip);
}

void Machine::bind_accesses(int chip) {
  const std::vector<AccessPlan>& accesses = executable().accesses;
  const size_t ranges = executable().ranges.size();
  Chip& own = chips_[chip];
  own.walks.resize(accesses.size());
  own.parameters.resize(accesses.size() * parameters);
  own.findings.assign(accesses.size() * findings, 0);
  own.buffers.resize(first_image + 2 * ranges);
  // For each range, the bytes from its top that direct accesses touch.
  std::pair<int64_t, int64_t> reach[kc_most_ranges];
  std::fill_n(reach, ranges, std::pair(0, 0));
  for (size_t i = 0; i < accesses.size(); ++i) own.walks[i] = walk_of(executable(), accesses[i], values_of(chip));
  for (int i = 0; i < std::ssize(accesses); ++i) {
    const AccessPlan& access = accesses[i];
    if (!access.affine || executable().ranges[access.range].flags & kc_scratch) continue;
    if (access.checked) check_alignment(chip, i);
    const auto top = static_cast<int64_t>(held(chip, access.range).top);
    const auto rounded = [&](int64_t offset) {
      return access.high_half < 0 ? ((top + offset) & -access.bytes) - top : offset;
    };
    const auto [lowest, highest] = own.walks[i].span(inner_, outer_);
    if (access.checked && !access.conditional) check_reach(chip, i, rounded(lowest), rounded(highest));
    int64_t* parameter = &own.parameters[i * parameters];
    parameter[start_offset] = rounded(own.walks[i].start);
    // Nothing reads a null window's loads or keeps its stores, so they may stay in one place.
    parameter[inner_stride] = top == 0 ? 0 : own.walks[i].inner;
    parameter[outer_stride] = top == 0 ? 0 : own.walks[i].outer;
    if (top == 0) parameter[start_offset] = 0;
    if (!access.direct || !access.checked) continue;
    const int64_t known_step = access.address.inner.constant().value_or(0) * inner_;
    auto& [low, high] = reach[access.range];
    low = std::min(low, top == 0 ? known_step : rounded(lowest));
    high = std::max(high, (top == 0 ? known_step : highest) + access.bytes);
    if (high - low > longest_walk)
      raise({"bad-window", access.location, fmt::format("this access spreads over {} bytes", high - low)}, chip);
  }
  uint64_t origins[kc_most_ranges];
  for (size_t range = 0; range < ranges; ++range) {
    const uint64_t top = held(chip, static_cast<int>(range)).top;
    const int64_t bytes = executable().partition_bytes(static_cast<int>(range));
    const Snapshot* snapshot = own.snapshots[range];
    origins[range] = snapshot ? top & -sizeof(Snapshot::Line) : (top + reach[range].first) & -bytes;
    if (executable().ranges[range].flags & (kc_prefetches | kc_drains_late)) continue;
    const int64_t length = std::max(static_cast<int64_t>(top + reach[range].second - origins[range]), bytes);
    own.buffers[first_image + 2 * range] = own.buffers[first_image + 2 * range + 1] =
        snapshot ? snapshot->data() : partition(chip, static_cast<int>(range), length);
  }
  for (size_t i = 0; i < accesses.size(); ++i) {
    const int range = accesses[i].range;
    int64_t* parameter = &own.parameters[i * parameters];
    parameter[window_top] = static_cast<int64_t>(held(chip, range).top);
    parameter[image_origin] = static_cast<int64_t>(origins[range]);
    parameter[image_mask] =
        (own.snapshots[range] ? own.snapshots[range]->capacity : executable().partition_bytes(range)) - 1;
    parameter[start_offset] += parameter[window_top] - parameter[image_origin];
  }
}

void Machine::check_overlaps(int chip, int range) const {
  for (int other = 0; other < executable().block.range_count; ++other) {
    if (!(executable().ranges[other].flags & kc_writes)) continue;
    for (int other_chip = executable().chips_differ ? 0 : chip; other_chip <= chip; ++other_chip) {
      const kc_held &own = held(chip, range), &rival = held(other_chip, other);
      if (&own == &rival || !kc_overlap(&own, &rival)) continue;
      raise(
          {"overlapping-stores",
           executable().window_locations[range],
           fmt::format("this window and that of line {}{} both hold address {:#x}, and each is written back whole",
                       executable().window_locations[other].line,
                       other_chip == chip ? "" : fmt::format(" on chip {}", other_chip), std::max(own.top, rival.top)),
           {},
           "give the stores one window, with the same top and len, or windows that do not overlap"},
          chip);
    }
  }
}

void Machine::judge(const Dependences& found, int chip, int range) const {
  const kc_held& window = held(chip, range);
  if (found.hazard && !allows("memory-order")) {
    Diagnostic fault = explain(executable(), *found.hazard, range);
    fault.message += fmt::format(" (address {:#x})", window.top + found.hazard->offset);
    raise(std::move(fault), chip);
  }
  if (found.gap && window.source == kc_unfilled && executable().block.fills_gaps) {
    raise({"partial-store",
           executable().window_locations[range],
           fmt::format("no store writes byte {} of '{}' (address {:#x}), so the drain would put old LMM contents there",
                       *found.gap, executable().window_names[range], window.top + *found.gap),
           {},
           "pass force 1, which fills the window first, or shorten the window"},
          chip);
  }
}

void Machine::check_dependences(int chip, int range, std::vector<OpenCheck>& open) {
  check_overlaps(chip, range);
  std::vector<Stream> streams = streams_into(executable(), *state_, values_, chip, range);
  if (streams.size() == 1 && held(chip, range).source != kc_unfilled) return;
  const auto is_affine = [&](const Stream& stream) { return executable().accesses[stream.access].affine; };
  const auto is_traced = [&](const Stream& stream) { return executable().accesses[stream.access].trace >= 0; };
  std::vector<Stream> known;
  std::ranges::copy_if(streams, std::back_inserter(known), is_affine);
  uint64_t hash = mix(mix(mix(reinterpret_cast<uint64_t>(block_), inner_), outer_), held(chip, range).bytes);
  for (const Stream& one : known) {
    hash = mix(mix(mix(mix(hash, (one.access * most_chips + one.chip) * 2 + one.own), one.walk.start), one.walk.inner),
               one.walk.outer);
  }
  auto verdict = verdicts_.find(hash);
  if (verdict == verdicts_.end()) {
    verdict =
        verdicts_.emplace(hash, find_dependences(executable(), known, held(chip, range).bytes, inner_, outer_)).first;
  }
  int64_t& lanes = chips_[chip].indices[active_lanes];
  lanes = std::min(lanes, verdict->second.distance);
  // That took every conditional store to be made.
  if (known.size() < streams.size() || (verdict->second.hazard && std::ranges::any_of(streams, is_traced))) {
    open.push_back({chip, range, std::move(streams)});
  } else {
    judge(verdict->second, chip, range);
  }
}

void Machine::check_findings(int chip) const {
  for (int i = 0; i < std::ssize(executable().accesses); ++i) {
    const AccessPlan& access = executable().accesses[i];
    if (!access.watched) continue;
    const uint32_t* found = &chips_[chip].findings[i * findings];
    const auto offset = static_cast<int32_t>(found[furthest]);
    if (offset != 0 || !access.conditional) check_reach(chip, i, offset, offset);
    if (found[address_bits] % 8 == 0 || held(chip, access.range).top == 0) continue;
    raise({"misaligned-access",
           access.location,
           fmt::format("this load of 8 bytes from '{}' has addresses that are not multiples of 8",
                       executable().window_names[access.range]),
           {},
           "an unaligned LDR needs a pair in one unit: address+8 into slot 1, the address into slot 0"},
          chip);
  }
}

void Machine::run() {
  const int chips = executable().block.chips;
  std::vector<OpenCheck> open;
  for (int chip = 0; chip < chips; ++chip) {
    bind_accesses(chip);
    chips_[chip].indices[active_lanes] = executable().lanes;
    for (int range = 0; range < executable().block.range_count; ++range) {
      if (executable().ranges[range].flags & kc_writes && held(chip, range).bytes > 0)
        check_dependences(chip, range, open);
    }
  }
  if (!open.empty() && inner_ > most_traced_addresses / executable().traces / outer_) {
    raise({"count-range",
           executable().inner_loop,
           "this launch has too many computed addresses to check their order",
           {},
           "launch the block on smaller pieces"},
          0);
    open.clear();
  }
  const int64_t pitch = (open.empty() ? 0 : inner_ * outer_) + most_lanes;
  for (int chip = 0; chip < chips; ++chip) {
    Chip& own = chips_[chip];
    own.traces.resize(executable().traces * pitch);
    std::ranges::copy(std::array<void*, first_image>{const_cast<unsigned long long*>(values_of(chip)),
                                                     own.parameters.data(), own.findings.data(), own.traces.data()},
                      own.buffers.begin());
    std::ranges::copy(
        std::array<int64_t, indices>{inner_, outer_, own.indices[active_lanes], open.empty() ? 0 : -1, pitch},
        own.indices);
  }
  const kc_loop_body run_chips = [](void* closure, int64_t first, int64_t end) {
    const auto& self = *static_cast<Machine*>(closure);
    for (int64_t chip = first; chip < end; ++chip)
      self.block_->code(self.chips_[chip].buffers.data(), self.chips_[chip].indices);
    return 0;
  };
  const bool shares = chips > 1 && ceil_div(inner_, executable().lanes) * outer_ >
                                       worth_a_thread / std::max<int64_t>(std::ssize(executable().accesses), 1);
  shares ? kc_parallel_for(run_chips, this, 0, chips) : run_chips(this, 0, chips);
  for (int chip = 0; chip < chips; ++chip) check_findings(chip);
  for (OpenCheck& check : open) {
    for (Stream& stream : check.streams) {
      const AccessPlan& access = executable().accesses[stream.access];
      if (access.trace < 0) continue;
      stream.trace = &chips_[stream.chip].traces[access.trace * pitch];
      stream.walk.start = static_cast<int64_t>(held(stream.chip, access.range).top - held(check.chip, check.range).top);
    }
    judge(find_dependences(executable(), check.streams, held(check.chip, check.range).bytes, inner_, outer_),
          check.chip, check.range);
  }
}

}  // namespace kc::imax
