#include "passes/imax/kernel/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "ir/bounds.h"
#include "ir/text.h"
#include "passes/imax/kernel/divide.h"
#include "passes/imax/kernel/join.h"
#include "passes/imax/kernel/layout.h"
#include "passes/imax/kernel/parts.h"
#include "passes/imax/kernel/phases.h"
#include "passes/imax/kernel/pipeline.h"
#include "passes/imax/kernel/precedents.h"
#include "passes/imax/kernel/reductions.h"
#include "passes/rewrite/accuracy.h"
#include "passes/rewrite/scan_in_blocks.h"
#include "passes/rewrite/split_axis.h"
#include "passes/rewrite/unroll.h"
#include "passes/rewrite/widen_scatter.h"

namespace kc::imax::kernel {
namespace {

using Cause = Unmappable::Cause;

/// What the host spends on the smallest launch and its drain.
constexpr int64_t least_launch_cycles = 2000;
/// A chunk of a scan has a step for so many bytes of an LMM, so that a window of words is a quarter of one.
constexpr int64_t lmm_bytes_per_scan_step = 16;
/// The host takes a node whose blocks need this many times its own cycles.
constexpr int64_t slow_ratio = 4;
/// The stage of a transform takes about so many times its ideal cycles.
constexpr double usual_excess = 1.25;

// Why the host computes something.
constexpr const char* slight_work = "that is sooner done than a block is configured";
constexpr const char* slow_blocks = "blocks would take several times as long";
constexpr const char* no_self_loop = "a self-loop cannot carry this scan's value";

Diagnostic explain(const Node& node, const Unmappable& failure, const Options& options) {
  if (failure.cause == Cause::Window) {
    return {"imax-window",
            node.location(),
            fmt::format("one launch would need more of '{}' than an LMM's {} KiB", failure.tensor->name,
                        options.lmm_bytes >> 10),
            {},
            "order the array's dimensions so that what one result reads lies close together, or raise --lmm-kb"};
  }
  return {"imax-too-long",
          node.location(),
          fmt::format("this cannot be divided into blocks of {} rows", options.depth),
          {fmt::format("kc makes at most {} blocks of one statement", most_blocks)},
          "raise --rows, or use --target cpu"};
}

/// The host's loops add in one run, so its long float sums are cut or widened first.
Nodes accurate_for_host(const Node& given) {
  const Node node = with_expressions(given, with_sums_in_blocks(expressions(given)));
  if (is_long_float_scatter(node)) return widen_scatter(node);
  if (!is_long_float_scan(node)) return split_at_restarts(node);
  Nodes nodes;
  for (const Node& part : scan_in_blocks(node, {.size = accurate_terms / 4})) {
    std::ranges::move(accurate_for_host(part), std::back_inserter(nodes));
  }
  return nodes;
}

/// Whether a graph needs more of memory than a buffer for each tensor, and two for a `var`.
bool has_updates_or_control(const std::vector<kc::Step>& steps) {
  return std::ranges::any_of(steps, [](const kc::Step& step) {
    const auto* loop = std::get_if<Repeat>(&step);
    return loop ? !is_counted(*loop) || has_updates_or_control(loop->body) : std::holds_alternative<Update>(step);
  });
}

std::vector<kc::Step> with_ragged_in_slots(const std::vector<kc::Step>& steps) {
  std::vector<kc::Step> result;
  for (kc::Step step : steps) {
    if (auto* loop = std::get_if<Repeat>(&step)) loop->body = with_ragged_in_slots(loop->body);
    const auto* node = std::get_if<Node>(&step);
    std::vector<kc::Step> parts = node ? ragged_in_slots(*node) : std::vector<kc::Step>{};
    if (parts.empty()) parts.push_back(std::move(step));
    std::ranges::move(parts, std::back_inserter(result));
  }
  return result;
}

/// The same work with no search, no extreme of floats and no complex product.
Nodes with_plain_parts(const Node& node) {
  Nodes nodes;
  for (const Node& part : store_searched_terms(node)) {
    const Node plain = simplify(with_expressions(part, with_plain_reductions(expressions(part))));
    std::ranges::move(products_in_rounds(plain), std::back_inserter(nodes));
  }
  return nodes;
}

bool writes_where_data_says(const Node& node) {
  return std::ranges::any_of(node.writes, [](const Write& write) {
    return !write.accumulate &&
           std::ranges::any_of(write.indices, [](const Expr& index) { return index->reads_memory; });
  });
}

class Planner {
 public:
  Planner(const Graph& source, const Plan& plan, const Options& options, Remarks& remarks, Diagnostics& diagnostics)
      : source_(source), plan_(plan), options_(options), remarks_(remarks), diagnostics_(diagnostics) {}

  /// `results` are read after the steps. `hottest` is divided by the iterations of the loops around them.
  std::vector<Stage> plan(const std::vector<kc::Step>& given, const std::vector<TensorRef>& results, double hottest) {
    const std::vector<kc::Step> steps = with_scans_as_loops(given);
    std::vector<Stage> stages;
    for (auto step = steps.begin(); step != steps.end();) {
      if (!is_free(*step)) {
        const auto* repeat = std::get_if<Repeat>(&*step);
        std::ranges::move(repeat ? plan_loop(*repeat, hottest) : plan_update(*node_of(*step), hottest),
                          std::back_inserter(stages));
        ++step;
        continue;
      }
      std::vector<MappedNode> nodes;
      std::optional<Mapping> pipeline;
      for (; step != steps.end() && is_free(*step); ++step) {
        pipeline = pipeline_at({step, steps.end()}, results);
        if (pipeline) break;
        std::ranges::move(map(std::get<Node>(*step), hottest), std::back_inserter(nodes));
      }
      std::vector<TensorRef> needed = results;
      for (auto later = step; later != steps.end(); ++later) {
        std::ranges::move(inputs_of(*later), std::back_inserter(needed));
      }
      std::ranges::move(stages_of(join_blocks(std::move(nodes), needed, options_), hottest),
                        std::back_inserter(stages));
      if (!pipeline) continue;
      step += std::ssize(pipeline->earlier) + 1;
      stages.emplace_back(std::move(*pipeline));
    }
    return stages;
  }

 private:
  /// Whether it is a node that may be joined with others, and moved among them.
  [[nodiscard]] bool is_free(const kc::Step& step) const {
    const auto* node = std::get_if<Node>(&step);
    const auto is_new = [&](const Write& write) { return plan_.storage.starts_buffer(write.tensor); };
    return node && !has_bounded_axis(*node) && std::ranges::all_of(node->writes, is_new);
  }

  [[nodiscard]] std::optional<Mapping> pipeline_at(std::span<const kc::Step> steps,
                                                   const std::vector<TensorRef>& results) const {
    // The first node of a pipeline reads while the last writes, so they cannot have one buffer.
    return plan_.shares_buffers || !options_.resident.empty() ? std::nullopt : map_pipeline(steps, results, options_);
  }

  /// The steps for a scan that is no running sum, and fits no block. None if the host is quicker.
  std::vector<kc::Step> loop_for(const Node& scan) {
    std::vector<kc::Step> chunks = scan_in_chunks(scan, options_.lmm_bytes / lmm_bytes_per_scan_step);
    if (!chunks.empty() && as_one_block(std::get<Node>(std::get<Repeat>(chunks[1]).body[0]), options_)) return chunks;
    if (host_cycles(scan) / scan.axes[sequential_position(scan)].extent < least_launch_cycles) return {};
    remarks_.push_back(
        {scan.location(), "a self-loop cannot carry this scan's value, so each of its steps is a launch"});
    return scan_as_loop(scan);
  }

  std::vector<kc::Step> with_scans_as_loops(const std::vector<kc::Step>& steps) {
    std::vector<kc::Step> result;
    for (const kc::Step& step : steps) {
      const auto* node = std::get_if<Node>(&step);
      if (!node || node->carries.empty() || has_bounded_axis(*node) || !scan_in_rounds(*node).empty() ||
          as_one_block(*node, options_)) {
        result.push_back(step);
      } else if (std::vector<kc::Step> loop = loop_for(*node); !loop.empty()) {
        std::ranges::move(loop, std::back_inserter(result));
      } else {
        scans_of_host_.insert(node->writes[0].tensor);
        result.push_back(step);
      }
    }
    return result;
  }

  Loop plan_body(const Repeat& repeat, double hottest) {
    Loop loop{repeat.counter, repeat.carried,
              plan(repeat.body, nexts_of(repeat), hottest / static_cast<double>(repeat.counter.extent)),
              repeat.condition, plan_.shares_buffers};
    std::erase_if(loop.carried, [&](const Carried& carried) { return plan_.storage.is_in_place(carried); });
    return loop;
  }

  /// If two iterations fit in one block, their data crosses the link half as often.
  std::vector<Stage> plan_loop(const Repeat& repeat, double hottest) {
    if (!is_counted(repeat)) {
      remarks_.push_back(
          {repeat.location,
           fmt::format("the host decides how often this runs; until a run counts them, the cycles are those of {}",
                       counted(repeat.counter.extent, "time"))});
    }
    const Loop single = plan_body(repeat, hottest);
    const auto* alone = single.body.size() == 1 ? std::get_if<Mapping>(&single.body[0]) : nullptr;
    const bool only_carries = alone && !single.copies && outputs_of(repeat.body[0]).size() == repeat.carried.size();
    if (!only_carries || repeat.counter.extent < 2 || diagnostics_.has_errors()) return {single};
    std::vector<kc::Step> odd;
    append_unrolled(repeat, 2, odd);
    const Repeat doubled = std::get<Repeat>(odd.back());
    odd.pop_back();
    Remarks ignored;
    Diagnostics faults;
    const Loop pairs = Planner(source_, plan_, options_, ignored, faults).plan_body(doubled, hottest);
    const auto* both = pairs.body.size() == 1 ? std::get_if<Mapping>(&pairs.body[0]) : nullptr;
    if (!both || faults.has_errors()) return {single};
    const int64_t once = fixed_cycles(options_);
    const Wide saved = Wide{doubled.counter.extent} * (2 * (alone->cycles - once) - (both->cycles - once));
    if (saved <= (odd.empty() ? 0 : once)) return {single};
    remarks_.push_back({repeat.location, "each pass through the array does two iterations of this loop"});
    std::vector<Stage> stages = plan(odd, initials_of(doubled), hottest / static_cast<double>(repeat.counter.extent));
    stages.emplace_back(pairs);
    return stages;
  }

  /// A node that writes over an earlier value, or only between bounds that the run decides.
  std::vector<Stage> plan_update(const Node& node, double hottest) {
    const auto on_host = [&](const Node& part, const char* reason) {
      return stages_of(for_host(part, reason), hottest);
    };
    const bool has_bounds = has_bounded_axis(node);
    if (finishes_long_rows(node)) {
      remarks_.push_back(
          {node.location(),
           fmt::format("the host adds what the longest rows have beyond their slots to '{}', and no figure counts that",
                       node.name)});
      return {AssignedNode{accurate_for_host(node)[0], "only the data tells which rows are long", false}};
    }
    const auto buffer_of = [&](const TensorRef& tensor) { return plan_.storage.buffer_of(tensor); };
    const std::vector<TensorRef> inputs = inputs_of(node), outputs = outputs_of(node);
    const bool reads_own = std::ranges::find_first_of(inputs, outputs, {}, buffer_of, buffer_of) != inputs.end();
    if (!has_bounds && !reads_own) {
      if (!writes_where_data_says(node)) return stages_of(map(node, hottest), hottest);
      if (const auto once = with_position_as_counter(node)) return {plan_body(*once, hottest)};
    }
    const auto only_moves = [](const Write& write) { return write.value->op == Op::Read; };
    if (std::ranges::all_of(node.writes, only_moves)) return on_host(node, "it only moves elements");
    if (is_slight(node, hottest)) return on_host(node, slight_work);
    if (!node.carries.empty() && (has_bounds || scans_of_host_.contains(node.writes[0].tensor))) {
      return on_host(node, no_self_loop);
    }
    const Nodes parts = through_patch(node);
    std::vector<MappedNode> nodes = map(parts[0], hottest);
    if (is_slow(nodes, node)) return on_host(node, slow_blocks);
    const bool copies_in_array =
        !has_bounds && !writes_where_data_says(node) && host_cycles(parts[1]) > 2 * ideal_cycles(parts[1], options_);
    std::ranges::move(copies_in_array ? map(parts[1], hottest) : for_host(parts[1], "a block cannot put them in place"),
                      std::back_inserter(nodes));
    return stages_of(std::move(nodes), hottest);
  }

  /// Whether the host has done it before a block is half configured, so that no search is needed.
  [[nodiscard]] bool is_slight(const Node& node, double hottest) const {
    return is_cold(node, hottest) && 2 * host_cycles(node) <= fixed_cycles(options_);
  }

  /// Whether the blocks are so much slower than the host that its guessed cycles leave no doubt.
  [[nodiscard]] bool is_slow(const std::vector<MappedNode>& nodes, const Node& node) const {
    int64_t cycles = 0;
    for (const MappedNode& one : nodes) {
      cycles += one.cycles() - std::ssize(one.mappings) * fixed_cycles(options_);
    }
    return cycles > slow_ratio * (host_cycles(node) + fixed_cycles(options_));
  }

  static std::vector<MappedNode> for_host(const Node& node, const std::string& reason) {
    std::vector<MappedNode> nodes;
    for (const Node& accurate : accurate_for_host(node)) nodes.push_back({accurate, {}, reason});
    return nodes;
  }

  /// Throws Error or Unmappable.
  std::vector<MappedNode> map_parts(const Node& node, double hottest) {
    std::vector<MappedNode> nodes;
    for (const Node& round : with_plain_parts(node)) {
      const Nodes sliced = gather_from_slices(round, options_.lmm_bytes);
      for (const Node& one : sliced.empty() ? Nodes{round} : sliced) {
        for (const AssignedNode& part : set_aside_host_work(one, hottest, source_, options_, remarks_)) {
          if (part.reason.empty()) {
            nodes.push_back({part.node, precedents_.map(part.node)});
          } else {
            std::ranges::move(for_host(part.node, part.reason), std::back_inserter(nodes));
          }
        }
      }
    }
    return nodes;
  }

  std::vector<MappedNode> map(const Node& node, double hottest) {
    if (!node.carries.empty() && scans_of_host_.contains(node.writes[0].tensor)) return for_host(node, no_self_loop);
    if (is_slight(node, hottest)) return for_host(node, slight_work);
    const auto report = [&](const Diagnostic& fault) {
      const auto is_same = [&](const Diagnostic& other) {
        return other.severity == Severity::Error && other.location == fault.location;
      };
      if (std::ranges::none_of(diagnostics_.all(), is_same)) diagnostics_.add(fault);
    };
    try {
      std::vector<MappedNode> nodes = map_parts(node, hottest);
      return is_slow(nodes, node) ? for_host(node, slow_blocks) : nodes;
    } catch (const Error& error) {
      report(error.diagnostic);
    } catch (const Unmappable& failure) {
      report(explain(node, failure, options_));
    }
    return {};
  }

  /// The host takes over each block of little work that it does sooner.
  std::vector<Stage> stages_of(std::vector<MappedNode> nodes, double hottest) {
    std::vector<Stage> stages;
    const auto add_for_host = [&](const Node& node, const std::string& reason) {
      remarks_.push_back({node.location(), fmt::format("the host computes {}{} for '{}', because {}",
                                                       has_bounded_axis(node) ? "about " : "",
                                                       counted(node.points(), "value"), node.name, reason)});
      stages.emplace_back(AssignedNode{node, reason});
    };
    for (MappedNode& mapped : nodes) {
      const Node& node = mapped.node;
      if (mapped.mappings.empty()) add_for_host(node, mapped.reason);
      int blocks = 0;
      for (Mapping& mapping : mapped.mappings) {
        const Node& part = mapping.node;
        if (part.writes[0].accumulate || !is_cold(part, hottest) || host_cycles(part) >= mapping.cycles) {
          stages.emplace_back(std::move(mapping));
          ++blocks;
        } else {
          for (const Node& accurate : accurate_for_host(part)) add_for_host(accurate, slight_work);
        }
      }
      if (blocks > 1)
        remarks_.push_back({node.location(), fmt::format("'{}' is divided into {} blocks", node.name, blocks)});
    }
    return stages;
  }

  const Graph& source_;
  const Plan& plan_;
  const Options& options_;
  Remarks& remarks_;
  Diagnostics& diagnostics_;
  Precedents precedents_{options_};
  std::unordered_set<TensorRef> scans_of_host_;  ///< By their first result.
};

/// Each with the number of times that it runs.
void list_mappings(std::vector<Stage>& stages, double times, std::vector<std::pair<Mapping*, double>>& mappings) {
  for (Stage& stage : stages) {
    if (auto* mapping = std::get_if<Mapping>(&stage); mapping && mapping->tried) mappings.emplace_back(mapping, times);
    if (auto* loop = std::get_if<Loop>(&stage)) {
      list_mappings(loop->body, times * static_cast<double>(loop->counter.extent), mappings);
    }
  }
}

/// A guess that needs no search. Pipelines are built, unless there are no `results` to tell which tensors they may
/// keep.
double guessed_cycles(std::span<const kc::Step> steps, const std::vector<TensorRef>* results, const Options& options) {
  double cycles = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (const auto* repeat = std::get_if<Repeat>(&steps[i])) {
      const auto once = static_cast<double>(std::ssize(repeat->body) * fixed_cycles(options));
      cycles +=
          once + static_cast<double>(repeat->counter.extent) * (guessed_cycles(repeat->body, nullptr, options) - once);
    } else if (const auto pipeline = results ? map_pipeline(steps.subspan(i), *results, options) : std::nullopt) {
      cycles += static_cast<double>(pipeline->cycles);
      i += pipeline->earlier.size();
    } else {
      cycles += usual_excess * static_cast<double>(ideal_cycles(*node_of(steps[i]), options));
    }
  }
  return cycles;
}

bool shares_buffers(const Graph& graph) {
  return has_updates_or_control(graph.steps) ||
         std::ranges::any_of(graph.outputs, [](const TensorRef& output) { return output->replaces != nullptr; });
}

}  // namespace

bool pipelines_pay(const Graph& chained, const Graph& plain, const Options& options) {
  if (shares_buffers(chained) || !options.resident.empty()) return false;
  const Graph graph = lay_out(chained);
  const double cycles = guessed_cycles(graph.steps, &graph.outputs, options);
  return cycles < guessed_cycles(graph.steps, nullptr, options) &&
         cycles < guessed_cycles(plain.steps, nullptr, options);
}

Plan make_plan(const Graph& given, const Graph& source, const Options& options, Remarks& remarks,
               Diagnostics& diagnostics) {
  Graph graph = given;
  graph.steps = with_ragged_in_slots(graph.steps);
  graph = lay_out(std::move(graph));
  Plan plan{graph.name, graph.inputs, graph.outputs};
  plan.shares_buffers = shares_buffers(graph);
  if (plan.shares_buffers) plan.storage = tile::decide_in_place(graph, shared_machine(options));
  Remarks own;
  plan.stages =
      Planner(source, plan, options, own, diagnostics).plan(graph.steps, graph.outputs, hottest_work(graph.steps));
  std::vector<std::pair<Mapping*, double>> mappings;
  list_mappings(plan.stages, 1, mappings);
  if (!diagnostics.has_errors() && !options.resident.empty() && mappings.size() > 1) {
    remarks.push_back(
        {source.location,
         fmt::format("no input stays in the LMMs: the kernel has {} blocks, and each forgets the windows of the last",
                     mappings.size())});
    Options plain = options;
    plain.resident.clear();
    return make_plan(given, source, plain, remarks, diagnostics);
  }
  remarks.insert(remarks.end(), own.begin(), own.end());
  if (diagnostics.has_errors()) return plan;
  refine(mappings, options);
  share_blocks(plan.stages, options);
  return plan;
}

}  // namespace kc::imax::kernel
