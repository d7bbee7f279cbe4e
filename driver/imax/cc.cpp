// `kc cc`: the C compiler, with each block replaced by a call of the machine model.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "driver/build.h"
#include "driver/imax/blocks.h"
#include "driver/process.h"
#include "driver/system.h"
#include "frontend/imax/preprocessed.h"

namespace kc {
namespace imax {
namespace {

using Words = std::vector<std::string>;

constexpr const char* usage = R"(usage: kc cc [OPTIONS] CC-ARGUMENTS...

Builds a C program whose //EMAX5A blocks run on the IMAX model, as in: make CC="kc cc"
Its own options are --rows, --lmm-kb, --chips, --arch, --repack and --allow, as for kc compile. All else goes to the
C compiler, which is KC_CC or cc. With KC_REPORT=1 the program prints its modelled cycles when it ends.
)";

/// The C compiler's options whose value is the next word.
constexpr std::string_view with_value[] = {
    "-o",       "-I",       "-D",       "-U",         "-L",        "-l",       "-x",          "-u",
    "-z",       "-T",       "-e",       "-B",         "-MF",       "-MT",      "-MQ",         "-include",
    "-imacros", "-isystem", "-iquote",  "-idirafter", "-isysroot", "-Xlinker", "-Xassembler", "-Xpreprocessor",
    "--param",  "-target",  "--sysroot"};

struct CommandLine {
  /// An input file, or an option with its value.
  struct Argument {
    Words words;
    bool is_input = false;
  };
  std::vector<Argument> arguments;
  Request request{.target = "imax"};
  std::string output;

  [[nodiscard]] bool has(std::string_view option) const {
    return std::ranges::any_of(arguments, [&](const Argument& one) { return one.words[0] == option; });
  }

  /// The options that shape one translation unit, without those of dependency files unless they are asked for.
  [[nodiscard]] Words flags(bool with_dependencies) const {
    Words result;
    for (const auto& [words, is_input] : arguments) {
      const std::string& option = words[0];
      const bool is_dependency = option.starts_with("-M") || option.starts_with("-Wp,-M");
      if (is_input || option == "-c" || option.starts_with("-l") || option.starts_with("-x") ||
          (is_dependency && !with_dependencies)) {
        continue;
      }
      result.insert(result.end(), words.begin(), words.end());
    }
    return result;
  }
};

CommandLine parse(const Words& words) {
  CommandLine line;
  const std::vector<TargetOption> own = target_options();
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const auto next = [&] {
      if (++i == words.size()) throw UsageError(word + " needs a value");
      return words[i];
    };
    const size_t equals = word.find('=');
    const auto option =
        word.starts_with("--") ? std::ranges::find(own, word.substr(2, equals - 2), &TargetOption::name) : own.end();
    if (option != own.end()) {
      line.request.options[option->name].push_back(option->kind == TargetOption::Kind::Flag ? ""
                                                   : equals == std::string::npos            ? next()
                                                                                            : word.substr(equals + 1));
    } else if (word.starts_with("-o")) {
      line.output = word == "-o" ? next() : word.substr(2);
    } else {
      line.arguments.push_back({{word}, !word.starts_with('-') || word == "-"});
      if (std::ranges::count(with_value, word) > 0) line.arguments.back().words.push_back(next());
      const std::string macro = !word.starts_with("-D") ? "" : word == "-D" ? words[i] : word.substr(2);
      if (!macro.empty()) line.request.defines.push_back({macro.substr(0, macro.find('='))});
    }
  }
  check_options(line.request);
  return line;
}

int run_compiler(const std::vector<Words>& parts) {
  Words command{c_compiler(), stand_in_headers()};
  for (const Words& part : parts) command.insert(command.end(), part.begin(), part.end());
  return run_attached(command);
}

class Build {
 public:
  explicit Build(CommandLine line) : line_(std::move(line)), options_(options_of(line_.request)) {}

  int run() {
    const bool only_preprocesses = line_.has("-E") || line_.has("-M") || line_.has("-MM");
    Words rest;
    int inputs = 0;
    for (const auto& [words, is_input] : line_.arguments) {
      std::optional<std::string> object;
      if (is_input && words[0].ends_with(".c") && !only_preprocesses) object = compile(words[0]);
      if (object && object->empty()) return 1;
      if (object && line_.has("-c")) continue;
      inputs += is_input;
      std::ranges::copy(object ? Words{*object} : words, std::back_inserter(rest));
    }
    if (inputs == 0 && compiled_ > 0) return 0;
    const bool links = inputs > 0 && !only_preprocesses && !line_.has("-c") && !line_.has("-S") &&
                       !line_.has("-fsyntax-only") && !line_.has("-r");
    return run_compiler({rest, line_.output.empty() ? Words() : Words{"-o", line_.output},
                         links ? Words{"-x", "none"} : Words(), links ? model_libraries() : Words()});
  }

 private:
  /// Gives nothing for a file without blocks, its object file, or an empty path after an error.
  std::optional<std::string> compile(const std::string& path) {
    Compilation compilation;
    std::optional<ModelBuild> build;
    try {
      const std::string& text = compilation.sources.file(compilation.sources.add(path, read_file(path))).text;
      if (text.find("EMAX5") == std::string::npos && !includes_blocks(path)) return std::nullopt;
      if (line_.has("-S")) throw UsageError("kc cc cannot stop at assembly for a file with blocks; use -c");
      const HostProgram program = read_blocks(compilation, options_, line_.flags(false));
      PlacedProgram placed = place_blocks(program, compilation, options_);
      if (!compilation.diagnostics.has_errors()) {
        build = build_for_model(program, std::move(placed.blocks), compilation.sources, options_);
      }
    } catch (const Error& error) {
      compilation.diagnostics.add(error.diagnostic);
    }
    for (const Diagnostic& diagnostic : compilation.diagnostics.all()) {
      std::fputs(render(diagnostic, compilation.sources).c_str(), stderr);
    }
    return build ? assemble(path, *build) : "";
  }

  /// Whether a header of the program's own has a marker.
  bool includes_blocks(const std::string& path) const {
    Words command = line_.flags(false);
    command.insert(command.begin(), {c_compiler(), stand_in_headers(), "-E", "-C", "-w", path});
    return has_marker(run_process(command).out);
  }

  std::string assemble(const std::string& path, const ModelBuild& build) {
    const std::string stem = folder_ / std::to_string(compiled_++);
    const std::string named = !line_.output.empty() ? line_.output : std::filesystem::path(path).stem().string() + ".o";
    const std::string object = line_.has("-c") ? named : stem + ".o";
    write_file(stem + ".i", build.source);
    write_file(stem + "-blocks.o", build.object);
    // A block's variables have no other use, and its host values no other type.
    const Words quiet{"-Wno-unused-variable", "-Wno-unused-but-set-variable", "-Wno-unused-parameter", "-Wno-shadow",
                      "-Wno-long-long"};
    if (run_compiler({line_.flags(false), quiet, {"-c", stem + ".i", "-o", stem + "-host.o"}}) != 0) return "";
    if (line_.has("-fsyntax-only")) return stem + "-blocks.o";
    if (line_.flags(true) != line_.flags(false)) {
      const Words file =
          line_.has("-MF") ? Words() : Words{"-MF", std::filesystem::path(named).replace_extension(".d")};
      const Words target = line_.has("-MT") || line_.has("-MQ") ? Words() : Words{"-MQ", named};
      if (run_compiler({line_.flags(true), file, target, {"-E", "-w", path, "-o", stem + ".unused"}}) != 0) return "";
    }
    return run_compiler({{"-r", "-nostdlib", stem + "-host.o", stem + "-blocks.o", "-o", object}}) == 0 ? object : "";
  }

  CommandLine line_;
  Options options_;
  TemporaryFolder folder_;
  int compiled_ = 0;
};

}  // namespace
}  // namespace imax

int run_cc(const std::vector<std::string>& arguments) {
  if (arguments.empty()) throw UsageError(std::string(imax::usage));
  if (arguments == imax::Words{"--help"}) return std::fputs(imax::usage, stdout) < 0;
  return imax::Build(imax::parse(arguments)).run();
}

}  // namespace kc
