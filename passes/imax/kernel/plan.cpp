#include "passes/imax/kernel/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/print.h"
#include "passes/imax/kernel/divide.h"
#include "passes/imax/kernel/layout.h"
#include "passes/imax/kernel/reductions.h"

namespace kc::imax::kernel {
namespace {

using Cause = Unmappable::Cause;
using Mappings = std::vector<Mapping>;

/// The blocks that one node may become.
constexpr int most_blocks = 400;
constexpr double most_searched_terms = 1000;

int64_t cycles_of(const Mappings& mappings) {
  int64_t cycles = 0;
  for (const Mapping& mapping : mappings) cycles += mapping.cycles;
  return cycles;
}

/// Lengths of runs from the longest down, exact where the count has divisors.
std::vector<int64_t> run_lengths(int64_t terms) {
  std::vector<int64_t> lengths;
  for (int64_t longest = terms / 2 + terms % 2; longest > 1 && terms > 2;) {
    int64_t length = longest;
    while (terms % length != 0 && length > longest / 2 && length > longest - 1000) --length;
    lengths.push_back(terms % length == 0 && length > 1 ? length : longest);
    longest = std::min(lengths.back() * 2 / 3, lengths.back() - 1);
  }
  return lengths;
}

/// Maps one node, as several if it must.
class Divider {
 public:
  explicit Divider(const Options& options) : options_(options) {}

  Mappings map(const Node& node) {
    if (++attempts_ > 2 * most_blocks) throw Unmappable{Cause::Length};
    std::optional<Mappings> whole;
    Unmappable failure{Cause::Form};
    try {
      whole = {map_node(node, options_)};
    } catch (const Unmappable& thrown) {
      failure = thrown;
    }
    if (whole && !is_poor(node, *whole)) return *whole;
    try {
      const Mappings parts = whole ? regroup(node) : divide(node, failure);
      return whole && (parts.empty() || cycles_of(*whole) <= cycles_of(parts)) ? *whole : parts;
    } catch (const Unmappable&) {
      if (!whole) throw;
      return *whole;
    }
  }

 private:
  [[nodiscard]] bool is_poor(const Node& node, const Mappings& mappings) const {
    return cycles_of(mappings) > 5 * ideal_cycles(node, options_);
  }

  Mappings map_all(const Nodes& nodes) {
    Mappings all;
    for (const Node& node : nodes) std::ranges::move(map(node), std::back_inserter(all));
    return all;
  }

  /// The rewrites that change which data a launch touches.
  Mappings regroup(const Node& node) {
    for (const auto rewrite : {scatter_as_sums, scan_in_rounds}) {
      if (const Nodes nodes = rewrite(node); !nodes.empty()) return map_all(nodes);
    }
    if (!node.carries.empty()) return {};
    if (const Nodes nodes = gather_from_pieces(node, options_.lmm_bytes); !nodes.empty()) return map_all(nodes);
    if (const Nodes nodes = separate_reductions(node); !nodes.empty()) return map_all(nodes);
    const std::vector<Expr> reductions = outer_reductions(expressions(node));
    return reductions.empty() || reduction_of(reductions[0]) > Reduction::Any
               ? Mappings{}
               : in_runs(node, Terms(reductions[0]).count());
  }

  /// The best of the first few lengths whose runs fit one block.
  Mappings in_runs(const Node& node, int64_t terms) {
    constexpr int most_compared = 3;
    std::optional<std::pair<Mapping, Node>> best;
    int64_t least = 0;
    int compared = 0;
    for (const int64_t length : run_lengths(terms)) {
      const Nodes nodes = reduce_in_runs(node, length);
      try {
        Mapping partial = map_node(nodes[0], options_);
        const int64_t cycles = partial.cycles + ideal_cycles(nodes[1], options_);
        compared += is_poor(nodes[0], {partial}) ? 0 : 1;
        if (!best || cycles < least) std::tie(best, least) = std::pair(std::pair(std::move(partial), nodes[1]), cycles);
      } catch (const Unmappable&) {
        continue;
      }
      if (compared == most_compared) break;
    }
    if (!best) return {};
    Mappings all = map(best->second);
    all.insert(all.begin(), std::move(best->first));
    return all;
  }

  Mappings divide(const Node& node, const Unmappable& failure) {
    if (Mappings parts = regroup(node); !parts.empty()) return parts;
    if (!node.carries.empty())
      throw Unmappable{failure.cause == Cause::Window ? Cause::Window : Cause::Form, failure.tensor};
    const std::vector<Expr> roots = expressions(node), reductions = outer_reductions(roots);
    if (!reductions.empty()) {
      if (unrolled_terms(reductions[0]) <= (reduction_of(reductions[0]) > Reduction::Any ? most_searched_terms : 4)) {
        return map(simplify(with_expressions(node, unroll_reductions(roots, options_.depth))));
      }
      const bool is_bare =
          reductions[0][3]->op == Op::Read || (reductions[0][3]->op == Op::Cast && reductions[0][3][0]->op == Op::Read);
      if (is_bare || reduction_of(reductions[0]) > Reduction::Any) throw Unmappable(failure);
      return map_all(reduce_in_runs(node, 1));
    }
    const bool by_writes = failure.cause != Cause::Length || outputs_of(node).size() > 1;
    Nodes halves = by_writes ? halve_writes(node) : Nodes{};
    if (halves.empty() && (node.writes.size() <= 2 * columns || (halves = halve_writes(node)).empty()))
      halves = halve_body(node);
    if (halves.empty()) halves = halve_writes(node);
    if (halves.empty()) throw Unmappable(failure);
    return map_all(halves);
  }

  const Options& options_;
  int attempts_ = 0;
};

Diagnostic explain(const Node& node, const Unmappable& failure, const Options& options) {
  if (failure.cause == Cause::Window) {
    return {"imax-window",
            node.location(),
            fmt::format("one launch would need more of '{}' than an LMM's {} KiB", failure.tensor->name,
                        options.lmm_bytes >> 10),
            {},
            "order the array's dimensions so that what one result reads lies close together, or raise --lmm-kb"};
  }
  if (!node.carries.empty()) {
    return {"imax-scan",
            node.location(),
            "the IMAX array cannot carry this scan's value from one step to the next",
            {"a self-loop is one ALU: it can add a term to the value, from a constant start"},
            "write the step as a 'for' over a 'var', or use --target cpu"};
  }
  return {"imax-too-long",
          node.location(),
          fmt::format("this cannot be divided into blocks of {} rows", options.depth),
          {fmt::format(
              "kc makes at most {} blocks of one statement, and searches at most {:.0f} terms with argmin or argmax",
              most_blocks, most_searched_terms)},
          "raise --rows, or use --target cpu"};
}

class Planner {
 public:
  Planner(const Graph& source, const Options& options, Remarks& remarks, Diagnostics& diagnostics)
      : source_(source), options_(options), remarks_(remarks), diagnostics_(diagnostics) {}

  /// `hottest` is divided by the iterations of the loops around the steps.
  std::vector<Stage> plan(const std::vector<kc::Step>& steps, double hottest) {
    std::vector<Stage> stages;
    for (const kc::Step& step : steps) {
      if (const auto* repeat = std::get_if<Repeat>(&step)) {
        stages.emplace_back(Loop{repeat->counter, repeat->carried,
                                 plan(repeat->body, hottest / static_cast<double>(repeat->counter.extent))});
        continue;
      }
      try {
        for (AssignedNode& assigned : set_aside_host_work(std::get<Node>(step), hottest, source_))
          add(std::move(assigned), stages);
      } catch (const Error& error) {
        const auto is_same = [&](const Diagnostic& other) { return other.location == error.diagnostic.location; };
        if (std::ranges::none_of(diagnostics_.all(), is_same)) diagnostics_.add(error.diagnostic);
      }
    }
    return stages;
  }

 private:
  void add(AssignedNode assigned, std::vector<Stage>& stages) {
    const Node& node = assigned.node;
    if (!assigned.missing.empty()) {
      remarks_.push_back(
          {node.location(), fmt::format("the host computes {} value{} for '{}', because the array cannot do {}",
                                        node.points(), node.points() == 1 ? "" : "s", node.name, assigned.missing)});
      stages.emplace_back(std::move(assigned));
      return;
    }
    try {
      Mappings mappings = Divider(options_).map(node);
      if (mappings.size() > 1)
        remarks_.push_back(
            {node.location(), fmt::format("'{}' is divided into {} blocks", node.name, mappings.size())});
      std::ranges::move(mappings, std::back_inserter(stages));
    } catch (const Unmappable& failure) {
      throw Error(explain(node, failure, options_));
    }
  }

  const Graph& source_;
  const Options& options_;
  Remarks& remarks_;
  Diagnostics& diagnostics_;
};

std::string counted(int64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

void print(const std::vector<Stage>& stages, const std::string& indent, std::string& text) {
  for (const Stage& stage : stages) {
    if (const auto* loop = std::get_if<Loop>(&stage)) {
      text += fmt::format("{}{} times:\n", indent, loop->counter.extent);
      print(loop->body, indent + "  ", text);
    } else {
      text += indent + describe(stage) + "\n";
    }
  }
}

}  // namespace

kc::Machine shared_machine(const Options& options) {
  // Without vectors a transform becomes uniform stages, and few registers keep their radices at 4 and below.
  return {.name = "imax",
          .vector_bytes = 4,
          .vector_registers = 12,
          .has_adder_pipes = true,
          .has_caches = false,
          .near_bytes = options.lmm_bytes,
          .far_bytes = options.lmm_bytes};
}

Plan make_plan(const Graph& graph, const Graph& source, const Options& options, Remarks& remarks,
               Diagnostics& diagnostics) {
  const Graph laid_out = lay_out(graph);
  return {graph.name, graph.inputs, graph.outputs,
          Planner(source, options, remarks, diagnostics).plan(laid_out.steps, hottest_work(laid_out.steps))};
}

std::vector<TensorRef> tensors_of(const Stage& stage) {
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
    for (const Stage& inner : loop->body) add(tensors_of(inner));
    for (const Carried& carried : loop->carried) {
      std::erase_if(tensors,
                    [&](const TensorRef& tensor) { return tensor == carried.current || tensor == carried.next; });
    }
  } else {
    const Block& block = std::get<Mapping>(stage).block;
    for (const Expr& e : find_all(block.host_expressions(), Op::Load)) add({e->tensor});
    for (auto region = block.regions.rbegin(); region != block.regions.rend(); ++region) add({region->tensor});
  }
  return tensors;
}

std::string describe(const Stage& stage) {
  if (const auto* host = std::get_if<AssignedNode>(&stage)) {
    return fmt::format("{} (line {}): on the host, for {}", host->node.name, host->node.location().line, host->missing);
  }
  const auto& one = std::get<Mapping>(stage);
  return fmt::format("{} (line {}): {} of {} x {} {} on {}, {} of {}", one.name, one.location.line,
                     counted(one.launches.count(), "launch", "launches"), one.block.outer_count, one.block.inner_count,
                     one.trips > 1 ? "summed iterations" : "iterations",
                     counted(one.launches.chip.extent, "chip", "chips"), counted(one.copies, "copy", "copies"),
                     counted(one.lanes, "lane", "lanes"));
}

std::string to_string(const Plan& plan) {
  std::string text = "Plan\n";
  print(plan.stages, "  ", text);
  return text;
}

}  // namespace kc::imax::kernel
