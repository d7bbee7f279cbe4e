#include "tests/support/sized_kernel.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <regex>
#include <set>

#include "driver/build.h"
#include "driver/native.h"
#include "driver/pipelines.h"
#include "ir/text.h"

namespace kc::test {
namespace {

/// Elements between the end of one row or plane and the start of the next.
constexpr int64_t gap = 3;

/// Calls `visit` with the offset of each row, as it lies and as it would if it were dense, and the row's length.
void for_each_row(const kc::Layout& layout, const std::function<void(int64_t, int64_t, int64_t)>& visit) {
  const int64_t length = layout.shape.back();
  for (int64_t row = 0; row < product_of(layout.shape) / length; ++row) {
    int64_t offset = 0;
    for (int64_t d = std::ssize(layout.shape) - 2, rest = row; d >= 0; rest /= layout.shape[d--]) {
      offset += rest % layout.shape[d] * layout.strides[d];
    }
    visit(offset, row * length, length);
  }
}

bool builds(const std::string& source, const KernelOptions& options) {
  Sources sources;
  sources.add("kernel", source);
  Diagnostics faults;
  return build_kernel(sources, options, faults).has_value();
}

}  // namespace

SizedKernel::SizedKernel(std::string source, KernelOptions options, const Words& words)
    : source_(std::move(source)),
      options_(std::move(options)),
      graph_(build_kernel(source_, options_)),
      sizing_(graph_) {
  const CompileOptions given = compile_options(words);
  const auto compilation = std::make_shared<Compilation>(Request{.command = Command::Run, .target = given.target});
  for (const auto& [name, value] : given.options) compilation->request.options[name] = {value};
  compilation->sources.add("test.k", source_);
  const std::shared_ptr<Program> program = compile_kernel(graph_, *compilation);
  if (compilation->diagnostics.has_errors()) throw KernelError(compilation->diagnostics.all().back().message);
  code_ = [compilation, program](const Call& call, std::span<const int64_t> values) {
    if (const NativeCode checked = program->checked_code()) {
      if (const int status = checked(call.data(), values.data())) throw KernelError(fmt::format("status {}", status));
    } else {
      program->set_sizes(values);
      program->run(call);
    }
  };
}

SizedKernel::SizedKernel(std::string source, KernelOptions options, const Machine& machine)
    : source_(std::move(source)),
      options_(std::move(options)),
      graph_(build_kernel(source_, options_)),
      sizing_(graph_) {
  // A store that streams must be a whole vector of the processor that runs it.
  std::vector<IrPass> passes = ir_passes();
  std::erase_if(passes, [](const IrPass& pass) { return pass.name == "stream"; });
  Compilation compilation;
  const std::vector functions{std::get<Function>(run_ir_passes(passes, graph_, machine, compilation))};
  code_ = [code = std::make_shared<NativeFunctions>(functions)](const Call& call, std::span<const int64_t> values) {
    if ((*code)[0](call.data(), values.data()) != 0) throw std::bad_alloc();
  };
}

std::vector<int64_t> SizedKernel::values_for(const Constants& sizes, bool parts_pixels) const {
  std::vector<std::optional<int64_t>> given(sizing_.variables().size());
  for (size_t s = 0; s < graph_.sizes.size(); ++s) {
    if (const auto size = sizes.find(graph_.sizes[s].variable->name); size != sizes.end()) given[s] = size->second;
  }
  std::vector<int64_t> values = sizing_.completed(given);
  if (sizing_.refusal(values)) return values;
  const std::vector<kc::Layout> layouts = sizing_.layouts(values);
  for (size_t t = 0; t < layouts.size(); ++t) {
    int64_t stride = 1;
    for (int d = static_cast<int>(layouts[t].shape.size()) - 2; d >= 0; --d) {
      const bool is_pixel = d > 0 && d + 2 == std::ssize(layouts[t].shape);
      stride = stride * layouts[t].shape[d + 1] + (is_pixel && !parts_pixels ? 0 : gap);
      if (const std::optional<size_t> place = sizing_.stride_argument(t, d)) values[*place] = stride;
    }
  }
  return values;
}

bool SizedKernel::admits(const Constants& sizes) const { return !sizing_.refusal(values_for(sizes)); }

void SizedKernel::call_with_gaps(const Call& dense, std::span<const int64_t> values, Place place) const {
  const std::vector<kc::Layout> layouts = sizing_.layouts(values);
  const std::vector<TensorRef>& tensors = sizing_.tensors();
  const auto element_bytes = [&](size_t t) { return bytes_of(tensors[t]->element) * (tensors[t]->complex ? 2 : 1); };
  Arena arena;
  Call call = dense;
  std::map<size_t, std::vector<std::byte>> before;
  for (size_t t = 0; t < tensors.size(); ++t) {
    if (!tensors[t]->strides) continue;
    const int64_t size = element_bytes(t);
    std::byte* spread = arena.reserve(layouts[t].span() * size, bytes_of(tensors[t]->element), place);
    for_each_row(layouts[t], [&](int64_t offset, int64_t from, int64_t length) {
      std::memcpy(spread + offset * size, static_cast<std::byte*>(dense[t]) + from * size, length * size);
    });
    call[t] = spread;
    before[t].assign(spread, spread + layouts[t].span() * size);
  }
  code_(call, values);
  for (auto& [t, expected] : before) {
    const int64_t size = element_bytes(t);
    const auto* spread = static_cast<const std::byte*>(call[t]);
    for_each_row(layouts[t], [&, t = t, &expected = expected](int64_t offset, int64_t to, int64_t length) {
      if (tensors[t]->role != Role::Output) return;
      std::memcpy(static_cast<std::byte*>(dense[t]) + to * size, spread + offset * size, length * size);
      std::memcpy(expected.data() + offset * size, spread + offset * size, length * size);
    });
    if (std::memcmp(expected.data(), spread, expected.size()) != 0 || !arena.margins_are_intact()) {
      throw std::runtime_error(fmt::format("a call wrote between or beside the rows of '{}'", tensors[t]->name));
    }
  }
}

std::string SizedKernel::disagreement(const Constants& sizes) const {
  const std::string at =
      join(sizes, ", ", [](const auto& size) { return fmt::format("{} = {}", size.first, size.second); });
  try {
    const std::vector<int64_t> values = values_for(sizes);
    if (const std::optional<std::string> refusal = sizing_.refusal(values)) return *refusal;
    KernelOptions fixed{.defines = options_.defines, .kernel = options_.kernel};
    for (size_t s = 0; s < graph_.sizes.size(); ++s)
      fixed.defines[graph_.sizes[s].variable->name] = std::to_string(values[s]);
    const Trial trial(build_kernel(source_, fixed));
    for (const std::vector<int64_t>& own : std::set{values, values_for(sizes, false)}) {
      const Runner runner = [&](const Arena&, const std::vector<Call>& calls) {
        call_with_gaps(calls[0], own, Place::AtEnd);
        call_with_gaps(calls[1], own, Place::AtStart);
      };
      const std::string fault = trial.judge(trial.run(runner, {Layout::AtEnd, Layout::AtStart})).fault;
      if (!fault.empty()) return fmt::format("{}: {}", at, fault);
    }
    return "";
  } catch (const std::runtime_error& fault) {
    return at + ": " + fault.what();
  }
}

std::pair<std::string, KernelOptions> with_dynamic_extents(const std::string& source) {
  std::set<int64_t> extents;
  const Sizing fixed(build_kernel(source));
  for (const TensorRef& tensor : fixed.tensors()) {
    extents.insert(tensor->shape.begin(), tensor->shape.end() - (tensor->complex ? 1 : 0));
  }
  std::string text = source;
  KernelOptions options;
  for (const int64_t extent : extents) {
    // A small number is an extent only where it stands as one, and a larger one wherever it stands.
    constexpr int64_t least_telling = 10;
    const std::string name = fmt::format("SIZE{}", extent);
    const auto replaced = [](const std::string& in, const std::string& before, int64_t number, const std::string& by) {
      return std::regex_replace(in, std::regex(fmt::format(R"(({}){}(?![\w.]))", before, number)), "$1" + by);
    };
    std::string named =
        replaced(text, extent < least_telling ? R"(: \w+\[(?:\w+, )*|[\[ ]\w+ < )" : R"([\[( ])", extent, name);
    for (int again = 0; again < 3; ++again) named = replaced(named, R"(: \w+\[(?:\w+, )*)", extent, name);
    if (extent >= least_telling && !extents.contains(extent - 1))
      named = replaced(named, R"([\[( ])", extent - 1, fmt::format("({} - 1)", name));
    named = fmt::format("const {} = {};\n{}", name, extent, named);
    options.dynamic.push_back(name);
    if (builds(named, options)) {
      text = named;
    } else {
      options.dynamic.pop_back();
    }
  }
  return {text, options};
}

}  // namespace kc::test
