#include "driver/compilation.h"

#include "driver/timing.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "passes/prepare.h"

namespace kc {
namespace {

struct Preparing {
  Graph graph;
  Machine machine;
};

std::string print(const Preparing& state) { return to_string(state.graph); }
void check(const Preparing& state) { require_sound(verify(state.graph)); }

constexpr Pass<Preparing> preparation[] = {
    {"specialize", [](Preparing& s, Compilation&) { s.graph = specialize(std::move(s.graph)); }, print, check},
    {"expand-transforms",
     [](Preparing& s, Compilation& c) { s.graph = expand_transforms(std::move(s.graph), s.machine, c.remarks); }, print,
     check},
    {"fuse", [](Preparing& s, Compilation& c) { s.graph = fuse(std::move(s.graph), c.remarks, s.machine); }, print,
     check},
};

}  // namespace

void Compilation::run_pass(std::string_view name, const std::function<void()>& run,
                           const std::function<std::string()>& print, const std::function<void()>& verify) {
  try {
    passes.push_back({std::string(name), seconds_of(run)});
    if (print && (request.dump_after == name || request.dump_after == "all" || request.format == Format::Html)) {
      passes.back().dump = print();
    }
    if (verify) verify();
  } catch (const std::logic_error& fault) {
    throw std::logic_error("in pass '" + std::string(name) + "': " + fault.what());
  }
}

void require_sound(const std::vector<std::string>& faults) {
  if (!faults.empty()) throw std::logic_error(faults.front());
}

Graph prepare(Graph graph, const Machine& machine, Compilation& compilation) {
  Preparing state{std::move(graph), machine};
  run_pipeline(preparation, state, compilation);
  compilation.prepared = state.graph;
  return std::move(state.graph);
}

}  // namespace kc
