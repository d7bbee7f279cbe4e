#include "tests/support/kernels.h"

#include "backends/cpu/processor.h"
#include "driver/commands.h"
#include "frontend/kernel/build_kernel.h"
#include "tests/support/runners.h"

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

}  // namespace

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

std::string disagreement(const std::string& source, const std::vector<std::string>& words) try {
  CompileOptions options = compile_options(words);
  const Trial trial(build_kernel(source, {options.constants, options.kernel}));
  const bool foreign = cpu::find_processor(options.options["cpu"]).foreign;
  const Runner runner = foreign ? through_library(source, trial.kernel, words) : through_interface(source, words);
  std::vector<Layout> layouts = {Layout::AtEnd};
  if (options.target == "cpu") layouts.push_back(Layout::AtStart);
  return trial.judge(trial.run(runner, layouts), options.options["engine"] == "spu").fault;
} catch (const std::exception& fault) {
  return fault.what();
}

}  // namespace kc::test
