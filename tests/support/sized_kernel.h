#pragma once

#include <map>

#include "frontend/kernel/build_kernel.h"
#include "ir/sizes.h"
#include "tests/support/runners.h"

namespace kc::test {

/// A kernel that is compiled once with sizes or strides at the call. The oracle for each call is the interpreter, on
/// the same source built with those sizes fixed.
class SizedKernel {
 public:
  using Constants = std::map<std::string, int64_t>;

  /// Through the driver, for the target and the options in `words`. Throws KernelError if it is refused.
  SizedKernel(std::string source, KernelOptions options, const Words& words = {});
  /// Through the host's passes for this machine.
  SizedKernel(std::string source, KernelOptions options, const Machine& machine);

  [[nodiscard]] bool admits(const Constants& sizes) const;
  /// What goes wrong in calls behind guard pages, or nothing. A strided array has gaps, which must stay as they are.
  [[nodiscard]] std::string disagreement(const Constants& sizes) const;

 private:
  using Code = std::function<void(const Call&, std::span<const int64_t> values)>;

  /// A strided array gets gaps along every axis, or else, as a crop does, none between the pixels of a row.
  [[nodiscard]] std::vector<int64_t> values_for(const Constants& sizes, bool parts_pixels = true) const;
  void call_with_gaps(const Call& dense, std::span<const int64_t> values, Place place) const;

  std::string source_;
  KernelOptions options_;
  Graph graph_;
  Sizing sizing_;
  Code code_;
};

/// A kernel's text with its extents as constants, and options that make as many of them dynamic as can be.
[[nodiscard]] std::pair<std::string, KernelOptions> with_dynamic_extents(const std::string& source);

}  // namespace kc::test
