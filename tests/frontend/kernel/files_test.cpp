// Runs the kernels in answers/, mistakes/ and the gallery. Their comments say what is expected:
//   // case N=2: INPUT; INPUT => OUTPUT; OUTPUT     values are written as constants are; `//  ` continues the line
//   // sweep N: 1 7 33                              the cpu target agrees with the interpreter at these sizes
//   //~ COLUMN: error[CODE]: START OF THE MESSAGE   a diagnostic on the last line of code above
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <filesystem>
#include <numeric>
#include <random>
#include <sstream>

#include "driver/kernel.h"
#include "frontend/kernel/build_kernel.h"
#include "ir/compare.h"
#include "ir/interpret.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "tests/support/kernels.h"
#include "tests/support/random_kernel.h"

namespace kc::test {
namespace {

std::vector<std::string> files_in(const std::vector<std::string>& folders) {
  std::vector<std::string> paths;
  for (const std::string& folder : folders) {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

std::vector<std::string> files_with_answers() {
  return files_in({"tests/frontend/kernel/answers", "examples/gallery"});
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

/// Each as its words before the colon, and its text after it.
std::vector<std::pair<std::vector<std::string>, std::string>> directives(const std::string& source,
                                                                         const std::string& name) {
  std::vector<std::pair<std::vector<std::string>, std::string>> found;
  bool open = false;
  for (const std::string& line : split(source, '\n')) {
    if (open && line.starts_with("//  ")) {
      found.back().second += line.substr(2);
      continue;
    }
    open = line.starts_with("// " + name);
    if (!open) continue;
    const std::vector<std::string> words = split(line.substr(0, line.find(':')), ' ');
    found.push_back({{words.begin() + 2, words.end()}, line.substr(line.find(':') + 2)});
  }
  return found;
}

std::vector<Array> arrays_from(const std::string& text, const std::vector<TensorRef>& tensors) {
  const std::vector<std::string> values = split(text, ';');
  REQUIRE(values.size() == tensors.size());
  std::vector<Array> arrays;
  for (size_t i = 0; i < values.size(); ++i) {
    const std::string source =
        fmt::format("const V: {0} = {1}; kernel k() -> (y: {0}) {{ y = V; }}", type_string(*tensors[i]), values[i]);
    arrays.push_back(interpret(build_kernel(source), {})[0]);
  }
  return arrays;
}

using Runner =
    std::function<std::vector<Array>(const std::string&, const KernelOptions&, const Graph&, std::vector<Array>&)>;

void check_cases(const Runner& run) {
  for (const std::string& path : files_with_answers()) {
    const std::string source = read_file(path);
    for (const auto& [defines, values] : directives(source, "case")) {
      INFO(path << ": " << values);
      KernelOptions options;
      for (const std::string& define : defines) options.defines[split(define, '=')[0]] = split(define, '=')[1];
      const Graph graph = build_kernel(source, options);
      std::vector<Array> inputs = arrays_from(values.substr(0, values.find("=>")), graph.inputs);
      const std::vector<Array> expected = arrays_from(values.substr(values.find("=>") + 2), graph.outputs);
      const std::vector<Array> outputs = run(source, options, graph, inputs);
      for (size_t o = 0; o < expected.size(); ++o) {
        INFO(graph.outputs[o]->name);
        CHECK(compare(outputs[o], expected[o], 16).message == "");
      }
    }
  }
}

TEST_CASE("the interpreter gives the known answers", "[language]") {
  check_cases([](const std::string&, const KernelOptions&, const Graph& graph, std::vector<Array>& inputs) {
    CHECK(verify(graph) == std::vector<std::string>());
    return interpret(graph, inputs);
  });
}

TEST_CASE("the cpu target gives the known answers", "[language-cpu]") {
  check_cases(
      [](const std::string& source, const KernelOptions& options, const Graph& graph, std::vector<Array>& inputs) {
        std::vector<Array> outputs;
        outputs.reserve(graph.outputs.size());
        for (const TensorRef& output : graph.outputs) outputs.emplace_back(*output);
        std::vector<void*> arguments;
        for (auto* arrays : {&inputs, &outputs}) {
          for (Array& array : *arrays) arguments.push_back(array.data());
        }
        CHECK_NOTHROW(Kernel(source, {.constants = options.defines, .cache = false}).run(arguments));
        return outputs;
      });
}

TEST_CASE("the cpu target agrees with the interpreter at awkward sizes", "[language-cpu]") {
  for (const std::string& path : files_with_answers()) {
    const std::string source = read_file(path);
    for (const auto& [names, text] : directives(source, "sweep")) {
      const std::vector<std::string> sizes = split(text, ' ');
      for (const std::string& size : sizes) {
        INFO(path << " with " << names[0] << "=" << size);
        CHECK(disagreement(source, {"-D", names[0] + "=" + size}) == "");
        if (size == sizes.back()) {
          CHECK(disagreement(source, {"-D", names[0] + "=" + size, "--cpu", narrower_processor()}) == "");
        }
      }
    }
  }
}

TEST_CASE("each mistake gets its diagnostic and no other", "[language]") {
  for (const std::string& path : files_in({"tests/frontend/kernel/mistakes"})) {
    Sources sources;
    sources.add(path, read_file(path));
    Diagnostics diagnostics;
    CHECK_FALSE(build_kernel(sources, {}, diagnostics));
    std::vector<std::string> reported;
    for (const Diagnostic& diagnostic : diagnostics.all()) {
      reported.push_back(split(render(diagnostic, sources), '\n')[0]);
    }
    int number = 0;
    int code_line = 0;
    for (const std::string& line : split(sources.file(0).text, '\n')) {
      ++number;
      const size_t mark = line.find("//~ ");
      if (mark == std::string::npos) {
        code_line = number;
        continue;
      }
      const std::string expected = fmt::format("{}:{}:{}", path, code_line, line.substr(mark + 4));
      INFO(expected);
      CHECK(std::erase_if(reported, [&](const std::string& one) { return one.starts_with(expected); }) == 1);
    }
    CHECK(reported == std::vector<std::string>());
  }
}

/// Words, numbers and single other characters, without the comments.
std::vector<std::string> pieces_of(const std::string& source) {
  const auto is_word = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; };
  std::vector<std::string> pieces{"\n"};
  for (const std::string& line : split(source, '\n')) {
    for (const char c : line.substr(0, line.find("//")) + "\n") {
      if (!is_word(c) || !is_word(pieces.back()[0])) pieces.emplace_back();
      pieces.back() += c;
    }
  }
  return pieces;
}

TEST_CASE("a damaged source gets a diagnostic or a sound graph", "[language]") {
  std::vector<std::vector<std::string>> originals;
  for (const std::string& path : files_in({"tests/frontend/kernel/answers", "tests/frontend/kernel/mistakes"})) {
    originals.push_back(pieces_of(read_file(path)));
  }
  for (const uint64_t seed : random_kernel_seeds(1500)) {
    std::mt19937 random(seed);
    std::vector<std::string> pieces = originals[seed % originals.size()];
    for (int changes = 1 + random() % 3; changes > 0; --changes) {
      const std::vector<std::string>& donor =
          originals[random() % 2 == 0 ? seed % originals.size() : random() % originals.size()];
      // Mostly a word for a word, which keeps the syntax and so reaches the checker.
      const bool any_kind = random() % 8 == 0;
      const auto pick = [&](const std::vector<std::string>& from) {
        size_t at = random() % from.size();
        while (!any_kind && std::isalnum(static_cast<unsigned char>(from[at][0])) == 0) at = random() % from.size();
        return at;
      };
      const size_t target = pick(pieces);
      pieces[target] = donor[pick(donor)];
    }
    Sources sources;
    sources.add("damaged.k", std::accumulate(pieces.begin(), pieces.end(), std::string()));
    INFO(sources.file(0).text);
    Diagnostics diagnostics;
    std::optional<Graph> graph;
    REQUIRE_NOTHROW(graph = build_kernel(sources, {}, diagnostics));
    CHECK((graph ? verify(*graph).empty() : diagnostics.has_errors()));
  }
}

}  // namespace
}  // namespace kc::test
