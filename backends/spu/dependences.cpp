#include <unordered_map>

#include "backends/spu/schedule.h"

namespace kc::spu {
namespace {

/// Whether two instructions must keep their order, when the second is so many iterations later.
bool conflict(const Inst& first, const Inst& second, int distance) {
  const Access &a = first.access, &b = second.access;
  if (!first.writes_memory() && !second.writes_memory()) return false;
  if (a.space == Access::all_buffers || b.space == Access::all_buffers) {
    return a.space != Access::slots && b.space != Access::slots;
  }
  if (a.space != b.space) return false;
  if (a.base != b.base || a.base == Access::unknown_base || (distance > 0 && !b.steady)) return true;
  const int64_t shift = int64_t{distance} * b.stride;
  return a.first < b.end + shift && b.first + shift < a.end;
}

std::vector<int> memory_instructions(const std::vector<Inst>& code) {
  std::vector<int> found;
  for (int i = 0; i < std::ssize(code); ++i) {
    if (code[i].access.space != Access::nothing) found.push_back(i);
  }
  return found;
}

/// Through the registers of the code, repeated so many times.
std::vector<Dependence> register_dependences(const std::vector<Inst>& code, int repeats) {
  struct History {
    int writer = -1;
    std::vector<int> readers;
  };
  std::unordered_map<Reg, History> histories;
  std::vector<Dependence> found;
  const int size = static_cast<int>(code.size());
  for (int i = 0; i < repeats * size; ++i) {
    const Inst& inst = code[i % size];
    const auto add = [&](int from, int cycles) {
      if (from != i) found.push_back({from % size, i % size, cycles, i / size - from / size});
    };
    for (const Reg r : inst.in) {
      if (r == no_register) continue;
      History& history = histories[r];
      if (history.writer >= 0) add(history.writer, latency(code[history.writer % size].op));
      history.readers.push_back(i);
    }
    if (inst.result == no_register) continue;
    History& history = histories[inst.result];
    if (history.writer >= 0) add(history.writer, 1);
    // Within a cycle the even pipe comes first, so only it may read what the other then overwrites.
    for (const int reader : history.readers) add(reader, !is_odd(code[reader % size].op) && is_odd(inst.op) ? 0 : 1);
    history = {i};
  }
  return found;
}

}  // namespace

std::vector<Dependence> dependences(const std::vector<Inst>& code) {
  std::vector<Dependence> found = register_dependences(code, 1);
  const std::vector<int> memory = memory_instructions(code);
  for (auto later = memory.begin(); later != memory.end(); ++later) {
    for (auto earlier = later; earlier != memory.begin();) {
      const Inst &first = code[*--earlier], &second = code[*later];
      if (!conflict(first, second, 0)) continue;
      found.push_back({*earlier, *later, 1});
      // That one already waits for all before it.
      if (first.access.space == Access::all_buffers) break;
    }
  }
  return found;
}

std::vector<Dependence> carried_dependences(const std::vector<Inst>& code, int max_distance) {
  std::vector<Dependence> found = register_dependences(code, 2);
  std::erase_if(found, [](const Dependence& d) { return d.distance == 0; });
  const std::vector<int> memory = memory_instructions(code);
  for (const int earlier : memory) {
    for (const int later : memory) {
      int distance = 1;
      while (distance <= max_distance && !conflict(code[earlier], code[later], distance)) ++distance;
      if (distance <= max_distance) found.push_back({earlier, later, 1, distance});
    }
  }
  return found;
}

}  // namespace kc::spu
