#include "bench/race.h"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <ctime>
#include <sstream>

#include "backends/report/units.h"
#include "bench/peers.h"
#include "driver/data/values.h"
#include "driver/kernel.h"
#include "driver/system.h"
#include "frontend/kernel/build_kernel.h"
#include "ir/compare.h"
#include "ir/half.h"
#include "ir/op.h"

namespace kc::bench {
namespace {

constexpr double turn_seconds = 0.002;
constexpr int least_turns = 3;
/// A longer run is rarely left alone by the system, so it is timed by the processor time that it takes.
constexpr double longest_undisturbed_seconds = 0.001;
/// A longer one still is not run again after its check.
constexpr double longest_repeated_seconds = 0.5;
/// Two orders of the same roundings give largest errors within this factor. A mistake gives one that is far larger.
constexpr double most_error_ratio = 2;
/// No rounding of doubles grows to this in the steps that a case takes, so the referee itself would be at fault.
constexpr double most_grown_error = 1e-11;
constexpr const char* library_name = "library";
constexpr const char* dynamic_name = "dynamic";
constexpr const char* checked_name = "checked";
/// A call on more takes too long for its checks to show.
constexpr int64_t most_bytes_to_time_checks = 4096;
constexpr const char* threads_name = "2 threads";

Tensor tensor_of(const Parameter& parameter) {
  const bool complex = parameter.type[0] == 'c';
  Tensor tensor{parameter.name, complex ? Scalar::F32 : Scalar::Bool, parameter.shape, Role::Input, complex};
  tensor.half = half_named(parameter.type).value_or(Half::None);
  if (tensor.half != Half::None) tensor.element = Scalar::U16;
  while (element_name(tensor) != parameter.type) {
    tensor.element = static_cast<Scalar>(static_cast<int>(tensor.element) + 1);
  }
  if (tensor.complex) tensor.shape.push_back(2);
  return tensor;
}

/// The options with each of their constants dynamic that can be. Those keep their declared values as their usual ones.
CompileOptions with_dynamic_constants(const std::string& source, CompileOptions options) {
  for (const auto& [name, value] : std::map(options.constants)) {
    CompileOptions more = options;
    more.constants.erase(name);
    more.dynamic.push_back(name);
    Sources sources;
    sources.add(options.path, source);
    Diagnostics faults;
    if (build_kernel(sources, {.defines = more.constants, .kernel = more.kernel, .dynamic = more.dynamic}, faults)) {
      options = more;
    }
  }
  return options;
}

class Race {
 public:
  Race(const Family& family, const std::string& size, const Settings& settings) : family_(family), settings_(settings) {
    CompileOptions options{
        .kernel = family.kernel, .options = {{"cpu", settings.cpu}}, .path = family.file, .cache = false};
    std::istringstream extents(size);
    for (const std::string& constant : family.constants) {
      std::string& value = options.constants[constant];
      if (!std::getline(extents, value, 'x')) value = std::to_string(trial_.size.back());
      trial_.size.push_back(std::stoll(value));
      trial_.defines.push_back(fmt::format("-D{}={}", constant, value));
    }
    const std::string source = read_file(family.file);
    outcome_.compile_seconds = seconds_of([&] { kernel_.emplace(source, options); });
    for (const auto* list : {&kernel_->inputs(), &kernel_->outputs()}) {
      for (const Parameter& parameter : *list) {
        pointers_.push_back(trial_.arrays.emplace_back(tensor_of(parameter)).data());
      }
    }
    trial_.plan_seconds = settings.plan_seconds;
    const CompileOptions sized = settings.dynamic ? with_dynamic_constants(source, options) : options;
    if (sized.dynamic.empty()) return;
    outcome_.dynamic.emplace().compile_ratio =
        seconds_of([&] { dynamic_.emplace(source, sized); }) / outcome_.compile_seconds;
    for (const std::string& name : dynamic_->size_names()) sizes_.push_back(std::stoll(options.constants.at(name)));
  }

  Outcome run() && {
    add_kc();
    family_.add_peers(trial_);
    for (size_t i = 0; i < inputs(); ++i) {
      const Array values = random_array(tensor_of(kernel_->inputs()[i]));
      std::memcpy(pointers_[i], values.data(), values.bytes());
    }
    if (trial_.adjust_inputs) trial_.adjust_inputs();
    for (size_t i = 0; i < pointers_.size(); ++i) {
      if (i >= inputs() || kernel_->inputs()[i].inout) results_.push_back(i);
      if (i < inputs() && kernel_->inputs()[i].inout) first_values_.emplace_back(i, trial_.arrays[i]);
    }
    if (settings_.library && first_values_.empty()) add_library();
    if (dynamic_) add_dynamic();
    check_results();
    describe(time_by_turns());
    return outcome_;
  }

 private:
  [[nodiscard]] size_t inputs() const { return kernel_->inputs().size(); }

  [[nodiscard]] int64_t argument_bytes() const {
    int64_t bytes = 0;
    for (const Array& array : trial_.arrays) bytes += static_cast<int64_t>(array.bytes());
    return bytes;
  }

  void add_kc() {
    const auto add = [&](const auto& call) {
      trial_.add("kc", call).is_rival = false;
      if (settings_.scaling) trial_.add(threads_name, call).is_rival = false;
    };
    if (const Kernel::Entry entry = kernel_->entry()) {
      add([entry, arguments = pointers_.data()] { entry(arguments, nullptr); });
    } else {
      add([this] { kernel_->run(pointers_); });
    }
  }

  void add_dynamic() {
    const auto checked = [this] { dynamic_->run(pointers_, sizes_); };
    const Kernel::Entry entry = dynamic_->entry();
    const auto unchecked = [entry, arguments = pointers_.data(), sizes = sizes_.data()] { entry(arguments, sizes); };
    Contender& contender = entry ? trial_.add(dynamic_name, unchecked) : trial_.add(dynamic_name, checked);
    contender.is_rival = false;
    if (entry && argument_bytes() <= most_bytes_to_time_checks) trial_.add(checked_name, checked).is_rival = false;
    checked();  // It throws if the kernel does not admit the sizes.
  }

  double processor_seconds(const Contender& contender) {
    restore_inouts();
    const std::clock_t start = std::clock();
    contender.run();
    return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  }

  void restore_inouts() {
    for (const auto& [i, value] : first_values_) std::memcpy(pointers_[i], value.data(), value.bytes());
  }

  /// Integers and floats go in registers of their own, so one signature calls any kernel with few enough of each.
  void add_library() {
    const TemporaryFolder folder;
    std::vector<std::string> command = {"compile", family_.file, "--cpu", settings_.cpu, "-o", folder.path()};
    if (!family_.kernel.empty()) command.insert(command.end(), {"--kernel", family_.kernel});
    command.insert(command.end(), trial_.defines.begin(), trial_.defines.end());
    command.insert(command.begin(), support_file("../../bin/kc"));
    const std::string report = run_tool(command);
    const std::string name = report.substr(0, report.find(' '));
    auto* function = Library({folder / ("lib" + name + ".so")})
                         .function<int(Bits, Bits, Bits, Bits, Bits, Bits, double, double)>(name);
    std::array<Bits, 6> w{};
    std::array<double, 2> f{};
    for (size_t i = 0, words = 0, floats = 0; i < pointers_.size(); ++i) {
      const Array& array = trial_.arrays[i];
      const bool by_value = i < inputs() && array.shape.empty();
      const Bits bits = by_value ? load_bits(array.element, array.data(), 0) : reinterpret_cast<Bits>(pointers_[i]);
      if (by_value && is_float(array.element)) {
        f.at(floats++) = std::bit_cast<double>(bits);
      } else {
        w.at(words++) = bits;
      }
    }
    trial_.add(library_name, [=] { function(w[0], w[1], w[2], w[3], w[4], w[5], f[0], f[1]); }).is_rival = false;
  }

  static void prepare(const Contender& contender) { set_threads(contender.name == threads_name ? 2 : 1); }

  [[nodiscard]] double error_against(const std::vector<long double>& exact) const {
    const Array& output = trial_.arrays[inputs()];
    long double error = 0, norm = 0;
    for (int64_t i = 0; i < static_cast<int64_t>(exact.size()); ++i) {
      const long double difference = to_double(output.element, load_bits(output.element, output.data(), i)) - exact[i];
      error += difference * difference;
      norm += exact[i] * exact[i];
    }
    return static_cast<double>(std::sqrt(error / norm));
  }

  [[nodiscard]] std::vector<Array> results() const {
    std::vector<Array> copies;
    copies.reserve(results_.size());
    for (const size_t i : results_) copies.push_back(trial_.arrays[i]);
    return copies;
  }

  /// Whether kc's and a peer's values of one result are about equally far from the referee's.
  bool are_as_accurate(const Array& by_kc, const Array& by_peer, size_t result, const std::string& peer) {
    if (by_referee_.empty()) {
      restore_inouts();
      trial_.referee();
      by_referee_ = results();
    }
    const double own = compare(by_kc, by_referee_[result]).error;
    const double other = compare(by_peer, by_referee_[result]).error;
    remarks_ += fmt::format("\n  error beside long double: kc {:.1e}, {} {:.1e}", own, peer, other);
    return own <= most_grown_error && std::max(own, other) <= most_error_ratio * std::min(own, other);
  }

  void check_results() {
    const std::vector<long double> exact =
        settings_.accuracy && trial_.exact ? trial_.exact() : std::vector<long double>();
    std::vector<Array> by_kc;
    double error_of_kc = 0;
    for (const Contender& contender : trial_.contenders) {
      for (size_t i = inputs(); i < pointers_.size(); ++i) std::memset(pointers_[i], 0x5a, trial_.arrays[i].bytes());
      prepare(contender);
      first_seconds_.push_back(processor_seconds(contender));
      if (contender.collect) contender.collect();
      if (by_kc.empty()) {
        by_kc = results();
        error_of_kc = exact.empty() ? 0 : error_against(exact);
        continue;
      }
      if (!exact.empty() && contender.name == "FFTW") {
        remarks_ += fmt::format("  error {:.1e}, {:.2f}x FFTW's", error_of_kc, error_of_kc / error_against(exact));
      }
      const std::vector<Array> by_peer = results();
      for (size_t i = 0; i < by_kc.size(); ++i) {
        const Comparison comparison = compare(by_kc[i], by_peer[i]);
        if (static_cast<double>(comparison.mismatches) <=
            contender.wrong_share * static_cast<double>(by_kc[i].elements())) {
          continue;
        }
        if (trial_.referee && are_as_accurate(by_kc[i], by_peer[i], i, contender.name)) continue;
        outcome_.agrees = false;
        remarks_ += fmt::format("\n  WRONG beside {}: {}", contender.name, comparison.message);
      }
    }
  }

  double time(size_t position) {
    const Contender& contender = trial_.contenders[position];
    const double first = first_seconds_[position];
    if (first > longest_undisturbed_seconds && contender.name != threads_name) {
      return first > longest_repeated_seconds ? first : processor_seconds(contender);
    }
    if (first_values_.empty()) return contender.time(turn_seconds);
    return best_seconds(contender.run, [&] { restore_inouts(); }, turn_seconds);
  }

  std::vector<double> time_by_turns() {
    std::vector<double> best(trial_.contenders.size(), INFINITY);
    double spent = 0;
    for (int turn = 0; turn < least_turns || spent < settings_.seconds; ++turn) {
      for (size_t c = 0; c < best.size(); ++c) {
        prepare(trial_.contenders[c]);
        spent += seconds_of([&] { best[c] = std::min(best[c], time(c)); });
      }
    }
    return best;
  }

  void describe(const std::vector<double>& best) {
    double rival = INFINITY;
    set_threads(1);
    const double buffers = static_cast<double>(kernel_->working_bytes()) / static_cast<double>(argument_bytes());
    for (size_t c = 0; c < best.size(); ++c) rival = trial_.contenders[c].is_rival ? std::min(rival, best[c]) : rival;
    outcome_.ratio = rival / best[0];
    std::string rivals, others;
    for (size_t c = 1; c < best.size(); ++c) {
      const Contender& contender = trial_.contenders[c];
      std::string& text = contender.is_rival ? rivals : others;
      text += fmt::format("  {} {:>7}", contender.name, seconds_text(best[c]));
      if (contender.name == library_name) {
        outcome_.library_ratio = rival / best[c];
      } else if (contender.name == dynamic_name) {
        outcome_.dynamic->ratio = rival / best[c];
        outcome_.dynamic->share_of_fixed = best[0] / best[c];
        text += fmt::format(" ({:.0f}% of fixed, {:.1f}x its compile)", 100 * best[0] / best[c],
                            outcome_.dynamic->compile_ratio);
      } else if (contender.name == checked_name) {
        text += fmt::format(" ({:+.1f} ns)", 1e9 * (best[c] - best[c - 1]));
      } else if (contender.name == threads_name) {
        text += fmt::format(" ({:.2f}x)", best[0] / best[c]);
        if (best[0] >= 1e-3) outcome_.scaling = best[0] / best[c];
      } else if (!contender.is_rival) {
        text += fmt::format(" ({:.2f}x)", best[c] / best[0]);
      }
    }
    outcome_.line =
        fmt::format("{:5.2f}x  kc {:>7}{}{}  compile {:>7}  buffers {:.2f}x{}", outcome_.ratio, seconds_text(best[0]),
                    rivals, others, seconds_text(outcome_.compile_seconds), buffers, remarks_);
  }

  const Family& family_;
  const Settings& settings_;
  std::optional<Kernel> kernel_;
  std::optional<Kernel> dynamic_;
  std::vector<int64_t> sizes_;
  Trial trial_;
  std::vector<void*> pointers_;
  std::vector<size_t> results_;                         ///< The arguments that are written.
  std::vector<std::pair<size_t, Array>> first_values_;  ///< Of those that are inouts.
  std::vector<Array> by_referee_;
  std::vector<double> first_seconds_;
  std::string remarks_;
  Outcome outcome_;
};

}  // namespace

Outcome race(const Family& family, const std::string& size, const Settings& settings) {
  return Race(family, size, settings).run();
}

}  // namespace kc::bench
