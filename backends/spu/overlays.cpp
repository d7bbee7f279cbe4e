#include "backends/spu/overlays.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace kc::spu {
namespace {

constexpr int64_t statement_bytes = 64;
/// Overlays of this size take no room from the tiles, and are long enough to be worth a wait.
constexpr int64_t usual_overlay_bytes = 24 << 10;

/// The block in runs of statements, none of which reads a variable that another sets.
std::vector<Block> independent_runs(const Block& block) {
  std::unordered_map<Expr, size_t> last_reader;
  std::vector<std::vector<Expr>> sets(block.size());
  for (size_t i = 0; i < block.size(); ++i) {
    for_each_statement({block[i]}, [&](const Stmt& statement) {
      for (const Expr& variable : find_all(expressions(statement), Op::Var)) last_reader[variable] = i;
      if (const auto* assign = std::get_if<Assign>(&statement)) {
        for (const Set& set : assign->sets) sets[i].push_back(set.variable);
      }
    });
  }
  std::vector<Block> runs;
  for (size_t i = 0, end = 0; i < block.size(); ++i) {
    if (i >= end) runs.emplace_back();
    runs.back().push_back(block[i]);
    for (const Expr& variable : sets[i]) end = std::max(end, last_reader[variable] + 1);
  }
  return runs;
}

bool computes(const Block& control) { return !routines_of(control).empty(); }

class Cutter {
 public:
  Cutter(std::span<const int64_t> routine_bytes, int64_t most_bytes)
      : routine_bytes_(routine_bytes), most_bytes_(most_bytes) {}

  /// Returns what stays resident of the block.
  Block cut(const Block& block, const std::vector<Expr>& counters) {
    Block resident;
    size_t first = overlays.size();  // Of those that `resident` does not run yet.
    int64_t room = 0;                // In the last of them.
    for (Block& run : independent_runs(block)) {
      const int64_t bytes = code_bytes(run, routine_bytes_);
      For* loop = run.size() == 1 ? std::get_if<For>(run.data()) : nullptr;
      if (loop && bytes > most_bytes_ && can_cut(*loop)) {
        append(resident, calls_from(first, counters));
        std::vector<Expr> inner = counters;
        inner.push_back(loop->index);
        loop->body = cut(loop->body, inner);
        resident.emplace_back(std::move(*loop));
        first = overlays.size();
        continue;
      }
      // Commands alone are not worth an overlay.
      if (first == overlays.size() || (bytes > room && computes(run) && computes(overlays.back().control))) {
        overlays.push_back({{}, counters});
        room = usual_overlay_bytes;
      }
      append(overlays.back().control, std::move(run));
      room -= bytes;
    }
    append(resident, calls_from(first, counters));
    return resident;
  }

  std::vector<Overlay> overlays;

 private:
  [[nodiscard]] Block calls_from(size_t first, std::vector<Expr> indices) const {
    if (first == overlays.size()) return {};
    const Expr number = index_variable("overlay", std::ssize(overlays));
    indices.insert(indices.begin(), number);
    return {
        For{number, integer(static_cast<int64_t>(first)), integer(std::ssize(overlays)), {Invoke{.indices = indices}}}};
  }

  static bool can_cut(const For& loop) {
    return !loop.condition && as_integer(loop.first) && as_integer(loop.end) && independent_runs(loop.body).size() > 1;
  }

  std::span<const int64_t> routine_bytes_;
  int64_t most_bytes_;
};

}  // namespace

std::vector<int> routines_of(const Block& control) {
  std::vector<int> routines;
  for_each_statement(control, [&](const Stmt& statement) {
    const auto* invoke = std::get_if<Invoke>(&statement);
    if (invoke && std::ranges::count(routines, invoke->routine) == 0) routines.push_back(invoke->routine);
  });
  return routines;
}

int64_t code_bytes(const Block& control, std::span<const int64_t> routine_bytes) {
  int64_t bytes = 0;
  for_each_statement(control, [&](const Stmt&) { bytes += statement_bytes; });
  for (const int routine : routines_of(control)) bytes += routine_bytes[routine];
  return bytes;
}

Overlaid cut_into_overlays(const Block& control, std::span<const int64_t> routine_bytes, int64_t most_bytes) {
  Cutter cutter(routine_bytes, most_bytes);
  Block resident = cutter.cut(control, {});
  return {std::move(resident), std::move(cutter.overlays)};
}

}  // namespace kc::spu
