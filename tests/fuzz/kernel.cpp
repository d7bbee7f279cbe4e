// Any text gets diagnostics that can be shown, or a graph that is sound and that the shared passes keep so.
#include <stdexcept>

#include "frontend/kernel/build_kernel.h"
#include "ir/verify.h"
#include "passes/prepare.h"

namespace {

kc::Graph sound(kc::Graph graph) {
  const std::vector<std::string> faults = kc::verify(graph);
  if (!faults.empty()) throw std::logic_error(faults.front());
  return graph;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  kc::Sources sources;
  sources.add("fuzz.k", {data, size});
  kc::Diagnostics diagnostics;
  std::optional<kc::Graph> graph = kc::build_kernel(sources, {}, diagnostics);
  for (const kc::Diagnostic& diagnostic : diagnostics.all()) static_cast<void>(kc::render(diagnostic, sources));
  if (graph.has_value() == diagnostics.has_errors()) throw std::logic_error("it needs either a graph or an error");
  if (!graph) return 0;
  kc::Remarks remarks;
  sound(kc::fuse(sound(kc::specialize(sound(std::move(*graph)))), remarks));
  return 0;
}
