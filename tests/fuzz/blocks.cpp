// Any text that the C preprocessor can give is read as blocks, or gets diagnostics that can be shown.
#include <algorithm>

#include "frontend/imax/program.h"
#include "passes/imax/check.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace kc::imax;
  // Running the preprocessor would leave a few inputs a second, so the text stands for its output, with no directive.
  std::string text(data, size);
  std::ranges::replace(text, '#', ' ');
  kc::Sources sources;
  sources.add("fuzz.emax", std::move(text));
  kc::Diagnostics diagnostics;
  const Options options;
  const bool is_fragment = size % 4 != 0;
  try {
    const Preprocessed source(mark_blocks(sources, diagnostics), sources);
    for (const HostBlock& block : read_program(source, is_fragment, options, diagnostics).blocks) {
      check_source(block.graph, block.is_complete, options, diagnostics);
    }
  } catch (const kc::Error& error) {
    diagnostics.add(error.diagnostic);
  }
  for (const kc::Diagnostic& diagnostic : diagnostics.all()) static_cast<void>(kc::render(diagnostic, sources));
  return 0;
}
