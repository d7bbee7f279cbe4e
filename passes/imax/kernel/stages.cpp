// What a plan's stages touch and cost, and their text.
#include <fmt/core.h>

#include <algorithm>

#include "ir/lifetimes.h"
#include "ir/text.h"
#include "passes/imax/kernel/plan.h"

namespace kc::imax::kernel {
namespace {

/// What the host's `memcpy` is taken to move in a cycle of the array.
constexpr double copied_bytes_per_cycle = 8;

void print(const std::vector<Stage>& stages, const std::string& indent, std::string& text) {
  for (const Stage& stage : stages) {
    if (const auto* loop = std::get_if<Loop>(&stage)) {
      text += fmt::format("{}{}{}:\n", indent, loop->control().empty() ? "" : "as the host decides, or about ",
                          counted(loop->counter.extent, "time"));
      print(loop->body, indent + "  ", text);
    } else {
      text += indent + describe(stage) + "\n";
    }
  }
}

}  // namespace

double host_cycles(const std::vector<Stage>& stages) {
  double cycles = 0;
  for (const Stage& stage : stages) {
    if (const auto* host = std::get_if<AssignedNode>(&stage); host && host->has_usual_cost) {
      cycles += static_cast<double>(host_cycles(host->node));
    } else if (const auto* loop = std::get_if<Loop>(&stage)) {
      cycles += static_cast<double>(loop->counter.extent) * host_cycles(loop->body);
      for (const Carried& carried : loop->copies ? loop->carried : std::vector<Carried>{}) {
        cycles += 2 * static_cast<double>(carried.result->bytes()) / copied_bytes_per_cycle;
      }
    }
  }
  return cycles;
}

std::vector<TensorRef> tensors_of(const Stage& stage, const tile::Storage& storage) {
  std::vector<TensorRef> tensors;
  const auto add = [&](const std::vector<TensorRef>& more) {
    for (const TensorRef& tensor : more) {
      if (std::ranges::count(tensors, tensor) == 0) tensors.push_back(tensor);
    }
  };
  if (const auto* host = std::get_if<AssignedNode>(&stage)) {
    add(inputs_of(host->node));
    add(outputs_of(host->node));
  } else if (const auto* loop = std::get_if<Loop>(&stage)) {
    for (const Carried& carried : loop->carried) add({carried.initial, carried.result});
    for (const Expr& e : find_all(loop->control(), Op::Read)) add({e->tensor});
    for (const Stage& inner : loop->body) add(tensors_of(inner, storage));
    for (const Carried& carried : loop->carried) {
      std::erase_if(tensors, [&](const TensorRef& tensor) {
        const TensorRef& buffer = storage.buffer_of(tensor);
        return buffer == storage.buffer_of(carried.current) || buffer == storage.buffer_of(carried.next);
      });
    }
  } else {
    const Block& block = std::get<Mapping>(stage).block;
    for (const Expr& e : find_all(block.host_expressions(), Op::Load)) add({e->tensor});
    for (auto region = block.regions.rbegin(); region != block.regions.rend(); ++region) add({region->tensor});
  }
  return tensors;
}

std::vector<Expr> Loop::control() const { return control_of({.counter = counter, .condition = condition}); }

bool Loop::drains_once() const {
  const auto* mapping = body.size() == 1 ? std::get_if<Mapping>(&body[0]) : nullptr;
  const auto moves_on = [&](const Region& region) {
    return !region.written || (!region.other_top && std::ranges::count(carried, region.tensor, &Carried::next) > 0);
  };
  const auto is_carried = [&](const Expr& e) { return std::ranges::count(carried, e->tensor, &Carried::current) > 0; };
  return mapping && !copies && std::ranges::all_of(mapping->block.regions, moves_on) &&
         std::ranges::none_of(find_all(mapping->block.host_expressions(), Op::Load), is_carried);
}

std::string describe(const Stage& stage) {
  if (const auto* host = std::get_if<AssignedNode>(&stage)) {
    return fmt::format("{} (line {}): on the host, because {}", host->node.name, host->node.location().line,
                       host->reason);
  }
  const auto& one = std::get<Mapping>(stage);
  const auto kept =
      std::ranges::count_if(one.block.regions, [](const Region& region) { return region.kept_from >= 0; });
  const auto prefetched = std::ranges::count_if(one.block.regions, &Region::is_prefetched);
  return fmt::format("{} (line {}): {} of {} x {} {} on {}, {} of {}{}{}{}{}", one.node.name, one.node.location().line,
                     counted(one.launches.count(), "launch", "launches"), one.block.outer_count, one.block.inner_count,
                     one.trips > 1 ? "summed iterations" : "iterations", counted(one.launches.chip.extent, "chip"),
                     counted(one.copies, "copy", "copies"), counted(one.lanes, "lane"),
                     kept == 0 ? "" : ", " + counted(kept, "window") + " kept by mapdist",
                     prefetched == 0 ? "" : ", " + counted(prefetched, "window") + " prefetched",
                     one.earlier.empty() ? "" : fmt::format(", as a pipeline of {} nodes", one.earlier.size() + 1),
                     one.phase == 0 ? "" : ", in the block before");
}

std::string to_string(const Plan& plan) {
  std::string text = "Plan\n";
  print(plan.stages, "  ", text);
  return text;
}

}  // namespace kc::imax::kernel
