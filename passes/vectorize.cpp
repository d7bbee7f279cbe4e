#include "passes/vectorize.h"

#include <fmt/core.h>
#include <algorithm>

#include "passes/cost.h"
#include "passes/rewrite/lower_search.h"
#include "passes/rewrite/split_axis.h"
#include "passes/vector/blocks.h"
#include "passes/vector/branches.h"
#include "passes/vector/choose.h"
#include "passes/vector/delays.h"
#include "passes/vector/estimate.h"
#include "passes/vector/lookups.h"
#include "passes/vector/modest_sizes.h"
#include "passes/vector/pixel_layouts.h"
#include "passes/vector/registers.h"

namespace kc {
namespace {

/// Fewer operations on 64-bit lanes do not pay for the time that a second form takes to compile.
constexpr double least_wide_per_cycle = 0.03;

bool has_gathers(const Block& loops) {
  bool found = false;
  for_each_statement(loops,
                     [&](const Stmt& stmt) { found = found || !find_all(expressions(stmt), Op::Gather).empty(); });
  return found;
}

simd::Choice form_for_any_sizes(const Node& tile, const simd::Writers& writers, const Machine& machine) {
  simd::Choice general = simd::best_vector_form(tile, machine);
  const double wide = machine.has_caches ? simd::wide_positions_in(general.loops) : 0;
  if (wide == 0 || wide < least_wide_per_cycle * simd::estimate_cycles(general.loops, machine)) return general;
  // A search needs only its own axis to be modest, however many rows there are.
  const bool only_searches =
      std::ranges::any_of(find_all(expressions(tile), Op::Reduce), is_search) && !has_gathers(general.loops);
  const std::optional<simd::ModestTile> modest = simd::with_modest_sizes(tile, writers, !only_searches);
  if (!modest) return general;
  simd::Choice quick = simd::best_vector_form(modest->tile, machine);
  if (simd::wide_positions_in(quick.loops) >= wide) return general;
  quick.loops.insert(quick.loops.begin(), modest->sizes);
  return {{If{modest->fits, std::move(quick.loops), std::move(general.loops)}},
          quick.description + ", with positions of 32 bits at the sizes that allow it"};
}

simd::Choice form_for_any_layout(const Node& tile, const simd::Writers& writers, const Machine& machine) {
  const std::vector<simd::PixelLayout> layouts = simd::PixelLayout::all_of(tile);
  if (layouts.empty()) return form_for_any_sizes(tile, writers, machine);
  simd::Choice choice = simd::best_vector_form(tile, machine);
  for (const simd::PixelLayout& layout : layouts) {
    simd::Choice quick = form_for_any_sizes(layout.tile(), writers, machine);
    layout.restore(quick.loops);
    choice = {{If{layout.holds(), std::move(quick.loops), std::move(choice.loops)}},
              quick.description + ", where short pixels follow each other"};
  }
  return choice;
}

void vectorize_block(Block& block, const simd::Writers& writers, const Machine& machine, Remarks& remarks) {
  Block result;
  for (Stmt& stmt : block) {
    const auto* tile = std::get_if<Node>(&stmt);
    if (tile == nullptr) {
      for (Block* inner : blocks_of(stmt)) vectorize_block(*inner, writers, machine, remarks);
      result.push_back(std::move(stmt));
      continue;
    }
    if (tile->points() == 0) continue;
    for (const Node& part : split_at_restarts(*tile)) {
      simd::Choice choice =
          form_for_any_layout(machine.has_caches ? simd::with_reads_carried(part) : part, writers, machine);
      if (simd::shuffles_within_blocks(machine)) {
        transform_expressions(
            choice.loops, [&](const std::vector<Expr>& roots) { return simd::with_lookups_in_words(roots, machine); });
        simd::cut_into_registers(choice.loops, machine);
      }
      if (machine.has_caches && has_reduction(part)) simd::branch_on_shared_choices(choice.loops);
      append(result, std::move(choice.loops));
      remarks.push_back({part.location(), fmt::format("'{}': {}", part.name, choice.description)});
    }
  }
  block = std::move(result);
}

}  // namespace

Function vectorize(Function function, const Machine& machine, Remarks& remarks) {
  vectorize_block(function.body, simd::writers_of_positions(function.body), machine, remarks);
  return function;
}

}  // namespace kc
