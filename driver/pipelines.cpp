#include "driver/pipelines.h"

#include "ir/verify.h"
#include "passes/cpu/schedule.h"
#include "passes/cpu/stream.h"
#include "passes/math/arrange_calls.h"
#include "passes/math/expand_math.h"
#include "passes/math/shortcuts.h"
#include "passes/prepare.h"
#include "passes/share_terms.h"
#include "passes/vectorize.h"

namespace kc {
namespace {

constexpr IrPass preparation[] = {
    {"share-terms", [](Graph& g, const Machine& m, Remarks& r) -> Ir { return share_terms(std::move(g), m, r); }},
    {"specialize",
     [](Graph& g, const Machine& m, Remarks&) -> Ir {
       g = specialize(std::move(g), m.has_few_registers());
       return m.has_fma ? std::move(g) : split_multiply_adds(std::move(g));
     }},
    {"expand-transforms",
     [](Graph& g, const Machine& m, Remarks& r) -> Ir { return expand_transforms(std::move(g), m, r); }},
    {"fuse", [](Graph& g, const Machine& m, Remarks& r) -> Ir { return fuse(std::move(g), r, m); }},
    {"reshape-loops", [](Graph& g, const Machine& m, Remarks& r) -> Ir { return reshape_loops(std::move(g), m, r); }},
};

constexpr IrPass cpu_lowering[] = {
    {"schedule", [](Graph& g, const Machine& m, Remarks& r) -> Ir { return schedule(g, m, r); }},
    {"vectorize", [](Function& f, const Machine& m, Remarks& r) -> Ir { return vectorize(std::move(f), m, r); }},
    {"stream", [](Function& f, const Machine& m, Remarks&) -> Ir { return stream(std::move(f), m); }},
    {"expand-math",
     [](Function& f, const Machine& m, Remarks&) -> Ir {
       return expand_math(take_math_shortcuts(arrange_calls(std::move(f)), m));
     }},
};

}  // namespace

std::vector<IrPass> ir_passes() {
  std::vector<IrPass> all(std::begin(preparation), std::end(preparation));
  all.insert(all.end(), std::begin(cpu_lowering), std::end(cpu_lowering));
  return all;
}

Ir run_ir_passes(std::span<const IrPass> passes, Ir ir, const Machine& machine, Compilation& compilation) {
  const auto apply = [&]<typename Form>(Ir (*run)(Form&, const Machine&, Remarks&)) {
    ir = run(std::get<Form>(ir), machine, compilation.remarks);
  };
  for (const IrPass& pass : passes) {
    compilation.run_pass(
        pass.name, [&] { std::visit(apply, pass.run); },
        [&] { return std::visit([&](const auto& form) { return compilation.dump_of(form); }, ir); },
        [&] { std::visit([](const auto& form) { require_sound(verify(form)); }, ir); });
  }
  return ir;
}

Graph prepare(Graph graph, const Machine& machine, Compilation& compilation) {
  if (!compilation.skips_preparation)
    graph = std::get<Graph>(run_ir_passes(preparation, std::move(graph), machine, compilation));
  compilation.prepared = graph;
  return graph;
}

Function lower_for_cpu(Graph graph, const Machine& machine, Compilation& compilation) {
  return std::get<Function>(run_ir_passes(cpu_lowering, std::move(graph), machine, compilation));
}

}  // namespace kc
