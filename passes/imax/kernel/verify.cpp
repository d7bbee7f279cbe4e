#include "passes/imax/kernel/verify.h"

#include <fmt/core.h>

#include <map>

#include "ir/bounds.h"
#include "ir/verify/offsets.h"
#include "ir/verify/scope.h"
#include "ir/verify/writes.h"

namespace kc::imax::kernel {
namespace {

constexpr int ports_of_unit = 2;
constexpr int word_bytes = 4;

class PlanVerifier : public VerifierScope {
 public:
  PlanVerifier(const Options& options, const tile::Storage& storage, Patience patience)
      : VerifierScope(patience), options_(options), storage_(storage) {}

  void check(const Plan& plan) {
    for (const TensorRef& input : plan.inputs) tensors.insert(storage_.buffer_of(input));
    check(plan.stages);
    place = "the plan";
    for (const TensorRef& output : plan.outputs) {
      if (output->replaces || !storage_.starts_buffer(output)) continue;  // It has what an earlier version left.
      const Wide missing = Offsets(sites_[output], {}).first_missing();
      require(missing >= output->elements(),
              [&] { return "nothing writes the output " + element_text(*output, missing); });
    }
  }

 private:
  struct UnitUse {
    int alus = 0;
    int ports = 0;
    int region = -1;
  };

  void check(const std::vector<Stage>& stages) {
    for (const Stage& stage : stages) std::visit([&](const auto& one) { check_stage(one); }, stage);
  }

  void check_stage(const Loop& loop) {
    const Premises::Scope scope(premises);
    place = fmt::format("the loop over '{}'", loop.counter.index->name);
    Axis counter = loop.counter;
    if (is_bounded(counter))
      std::tie(counter.first, counter.end) = std::pair(storage_.placed(counter.first), storage_.placed(counter.end));
    add_axis(counter);
    for (const Carried& carried : loop.carried) {
      check_readable(storage_.buffer_of(carried.initial));
      tensors.insert(carried.current);
    }
    variables.insert(loop.counter.index);
    if (loop.condition) check_expressions({storage_.placed(loop.condition)}, false);
    check(loop.body);
    variables.erase(loop.counter.index);
    for (const Carried& carried : loop.carried) {
      check_readable(storage_.buffer_of(carried.next));
      define(carried.result, {{}, carried.result->elements()});
    }
  }

  void check_stage(const AssignedNode& assigned) { check_stage(assigned.node); }

  void check_stage(const Mapping& mapping) {
    for (const Node& node : mapping.earlier) check_stage(node);
    check_stage(mapping.node);
    check_instructions(mapping.block);
    check_regions(mapping);
  }

  /// Unlike one of a graph, it may write only part of a tensor.
  void check_stage(const Node& node) {
    place = fmt::format("node '{}'", node.name);
    // A scatter may read its sums so far.
    if (node.writes[0].accumulate) tensors.insert(storage_.buffer_of(node.writes[0].tensor));
    check_node(storage_.placed(node));
    for (const Write& write : node.writes) {
      if (!findings.faults.empty()) return;
      define(write.tensor,
             write.accumulate ? WriteSite{{}, write.tensor->elements()} : site_of(*write.tensor, write.indices));
    }
  }

  void define(const TensorRef& tensor, WriteSite site) {
    tensors.insert(storage_.buffer_of(tensor));
    sites_[tensor].push_back(std::move(site));
  }

  void check_instructions(const Block& block) {
    require(block.rows <= options_.depth,
            [&] { return fmt::format("it has {} rows, of {}", block.rows, options_.depth); });
    std::map<std::pair<int, int>, UnitUse> units;
    for (int i = 0; i < std::ssize(block.instructions); ++i) {
      const Instruction& one = block.instructions[i];
      const auto rule = [&](bool holds, const char* fault) {
        require(holds, [&] {
          return fmt::format("instruction {}, in row {} and column {}, {}", i, one.unit.row, one.unit.column, fault);
        });
        return holds;
      };
      rule(one.unit.row >= 0 && one.unit.row < block.rows && one.unit.column >= 0 && one.unit.column < columns,
           "is outside the block");
      for (const Value operand : one.operands) {
        rule(operand.host < std::ssize(block.hosts), "reads a word that the host does not supply");
        if (!operand.flows() || !rule(operand.instruction < i, "comes before its operand")) continue;
        const int row = block.instructions[operand.instruction].unit.row;
        const bool may_read_own_row = one.kind == Kind::Store || one.folded;
        rule(row < one.unit.row || (row == one.unit.row && may_read_own_row), "is not below its operand");
      }
      UnitUse& unit = units[{one.unit.row, one.unit.column}];
      if (one.kind == Kind::Alu) {
        rule(++unit.alus == 1, "takes an ALU that is in use");
      } else if (rule(one.region >= 0 && one.region < std::ssize(block.regions), "has no region")) {
        rule((unit.ports += one.unaligned ? ports_of_unit : 1) <= ports_of_unit, "finds no free port");
        rule(unit.region < 0 || unit.region == one.region, "needs an LMM that holds another region");
        rule(one.kind != Kind::Store || block.regions[one.region].written, "stores to a region that never goes back");
        unit.region = one.region;
      }
    }
  }

  void check_regions(const Mapping& mapping) {
    const Premises::Scope scope(premises);
    for (const Axis& loop : mapping.launches.loops) add_axis(loop);
    add_axis(mapping.launches.chip);
    for (const Origin& origin : mapping.launches.origins) {
      premises.add_variable(origin.variable);
      premises.assume(equal(origin.variable, origin.value));
    }
    for (const Region& region : mapping.block.regions) {
      const auto subject = [&] {
        return fmt::format("a region of {} bytes of '{}'", region.bytes, region.tensor->name);
      };
      require(region.bytes > 0 && region.bytes <= options_.lmm_bytes, [&] { return subject() + " fits no LMM"; });
      // The link moves whole words.
      check_within(region.top, {0, round_up(region.tensor->bytes(), word_bytes) - region.bytes},
                   [&] { return "the start of " + subject(); });
    }
  }

  const Options& options_;
  const tile::Storage& storage_;
  std::unordered_map<TensorRef, std::vector<WriteSite>> sites_;
};

}  // namespace

Findings examine(const Plan& plan, const Options& options, Patience patience) {
  PlanVerifier verifier(options, plan.storage, patience);
  verifier.check(plan);
  return std::move(verifier.findings);
}

}  // namespace kc::imax::kernel
