#include "tests/support/kernels.h"

#include <deque>

#include "backends/c_interface.h"
#include "backends/cpu/processor.h"
#include "driver/build.h"
#include "driver/commands.h"
#include "driver/data/values.h"
#include "ir/compare.h"
#include "ir/interpret.h"
#include "runtime/host/runtime.h"
#include "tests/support/foreign.h"
#include "tests/support/guarded.h"

namespace kc::test {
namespace {

class Capture {
 public:
  Capture() : file(open_memstream(&text_, &size_)) {}
  Capture(const Capture&) = delete;
  ~Capture() {
    std::fclose(file);
    std::free(text_);
  }
  std::string text() {
    std::fflush(file);
    return {text_, size_};
  }

 private:
  char* text_ = nullptr;
  size_t size_ = 0;

 public:
  std::FILE* file;
};

Request request_of(const std::vector<std::string>& words) {
  Request request{.command = Command::Run};
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const std::string value = i + 1 < words.size() && !words[i + 1].starts_with('-') ? words[++i] : "";
    if (word == "-D") {
      request.defines.push_back({value.substr(0, value.find('=')), value.substr(value.find('=') + 1)});
    } else if (word == "--target" || word == "--kernel") {
      (word == "--target" ? request.target : request.kernel) = value;
    } else if (word == "--threads") {
      request.threads = std::stoi(value);
    } else if (auto& values = request.options[word.substr(2)]; !value.empty()) {
      values.push_back(value);
    }
  }
  return request;
}

std::vector<Array> random_inputs(const Graph& kernel) {
  std::vector<Array> inputs;
  inputs.reserve(kernel.inputs.size());
  for (const TensorRef& input : kernel.inputs) inputs.push_back(random_array(*input));
  return inputs;
}

std::string judge(const Graph& kernel, const std::vector<Array>& inputs, const std::vector<Array>& outputs,
                  const std::vector<Array>& expected) {
  const std::vector<Comparison> comparisons = check_outputs(kernel, inputs, outputs, expected);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!comparisons[i].agrees) return kernel.outputs[i]->name + ": " + comparisons[i].message;
  }
  return "";
}

std::string run_guarded(const Graph& kernel, const Runner& run, const std::vector<Array>& inputs,
                        const std::vector<Array>& expected, bool at_start) {
  std::deque<Guarded> memory;
  std::vector<void*> arguments;
  arguments.reserve(inputs.size() + expected.size());
  for (const Array& input : inputs) arguments.push_back(memory.emplace_back(input, at_start).data());
  for (const TensorRef& output : kernel.outputs)
    arguments.push_back(memory.emplace_back(random_array(*output), at_start).data());
  run(arguments);
  std::vector<Array> outputs = expected;
  for (size_t i = 0; i < outputs.size(); ++i) memory[inputs.size() + i].copy_to(outputs[i]);
  return judge(kernel, inputs, outputs, expected);
}

/// Through the library that -o would write.
std::string run_emulated(const Built& built) {
  const Graph& kernel = built.kernel;
  const std::vector<Array> inputs = random_inputs(kernel);
  const std::vector<Array> expected = interpret(kernel, inputs);
  const TemporaryFolder folder;
  for (const OutputFile& file : built.program->files()) write_file(folder / file.name, file.bytes);
  std::vector<Array> arrays = inputs;
  for (const TensorRef& output : kernel.outputs) arrays.push_back(random_array(*output));
  std::string call = kernel.name;
  for (size_t i = 0; i < arrays.size(); ++i) {
    call += i == 0 ? "(" : ", ";
    if (i < inputs.size() && is_scalar(*kernel.inputs[i]))
      call += "*(" + c_type(inputs[i].element) + (inputs[i].complex ? " _Complex*)" : "*)");
    call += "a[" + std::to_string(i) + "]";
  }
  run_on_aarch64(folder / ("lib" + kernel.name + ".a"), read_file(folder / (kernel.name + ".h")), call + ")", arrays);
  return judge(kernel, inputs, {arrays.begin() + inputs.size(), arrays.end()}, expected);
}

std::string compile_and_compare(Compilation& compilation) {
  check_options(compilation.request);
  const bool foreign = cpu::find_processor(compilation.request.text("cpu").value_or("")).foreign;
  if (foreign) {
    compilation.request.command = Command::Compile;
    compilation.request.output_folder = ".";
  }
  const Built built = build_program(compilation, kernel_options(compilation.request));
  if (compilation.diagnostics.has_errors()) return render(compilation.diagnostics.all().front(), compilation.sources);
  if (foreign) return run_emulated(built);
  const auto run = [&](const std::vector<void*>& arguments) { built.program->run(arguments); };
  return disagreement(built.kernel, run, built.program->native_code() != nullptr);
}

}  // namespace

std::string disagreement(const Graph& kernel, const Runner& run, bool guard_both_ends) {
  const std::vector<Array> inputs = random_inputs(kernel);
  const std::vector<Array> expected = interpret(kernel, inputs);
  const std::string fault = run_guarded(kernel, run, inputs, expected, false);
  return fault.empty() && guard_both_ends ? run_guarded(kernel, run, inputs, expected, true) : fault;
}

ProcessResult kc(const std::vector<std::string>& arguments) {
  Capture out;
  Capture err;
  const int status = run_command_line(arguments, {out.file, err.file});
  return {status, out.text(), err.text()};
}

ProcessResult kc_on(const std::string& command, const std::string& source, const std::vector<std::string>& options,
                    const std::string& name) {
  const TemporaryFolder folder;
  write_file(folder / name, source);
  std::vector<std::string> arguments = {command, folder / name};
  arguments.insert(arguments.end(), options.begin(), options.end());
  return kc(arguments);
}

std::string kc_program() { return support_file("../../bin/kc"); }

std::string narrower_processor() { return cpu::host_processor().has("avx2") ? "haswell" : cpu::host_processor().name; }

std::string disagreement(const std::string& source, const std::vector<std::string>& options) {
  Compilation compilation{request_of(options)};
  compilation.sources.add("test.k", source);
  kc_set_threads(compilation.request.threads);
  try {
    return compile_and_compare(compilation);
  } catch (const Error& error) {
    return render(error.diagnostic, compilation.sources);
  } catch (const std::exception& fault) {
    return fault.what();
  }
}

}  // namespace kc::test
