#include "driver/cpu/planned_sizes.h"

#include <fmt/core.h>

#include <algorithm>

#include "backends/report/work.h"
#include "ir/rebuild.h"
#include "ir/sizes.h"
#include "ir/text.h"

namespace kc::cpu {
namespace {

// In operations, and words of the arguments.
constexpr double least_trusted_work = 4e5;
constexpr double planned_work = 2e7;
/// Beside a larger size, so small a one counts channels or taps.
constexpr int64_t most_channels = 16;
constexpr int most_doublings = 20;

double work_at(const Graph& kernel, const std::vector<int64_t>& sizes) {
  const Work work = count_work(with_sizes(kernel, sizes));
  return (work.is_known ? work.operations : 0) + work.argument_bytes / sizeof(float);
}

}  // namespace

Graph with_planned_sizes(const Graph& kernel, Remarks& remarks) {
  if (kernel.sizes.empty()) return kernel;
  std::vector<int64_t> sizes(kernel.sizes.size());
  std::ranges::transform(kernel.sizes, sizes.begin(), &Size::usual);
  double work = work_at(kernel, sizes);
  if (work >= least_trusted_work) return kernel;
  const int64_t least_growing = std::min(std::ranges::max(sizes), most_channels + 1);
  const Sizing sizing(kernel);
  int doublings = 0;
  for (; work < planned_work && doublings < most_doublings; ++doublings) {
    std::vector<int64_t> larger = sizes;
    std::vector<std::optional<int64_t>> given(sizing.variables().size());
    for (size_t s = 0; s < sizes.size(); ++s) given[s] = larger[s] *= kernel.sizes[s].usual >= least_growing ? 2 : 1;
    if (sizing.refusal(sizing.completed(given))) break;
    work = work_at(kernel, sizes = larger);
  }
  if (doublings == 0) return kernel;
  Graph planned = with_usual_sizes(kernel, sizes);
  const auto text_of = [](const Size& size) { return fmt::format("{} = {}", size.variable->name, size.usual); };
  remarks.push_back({kernel.location, "the usual sizes are tiny, so the plan and its figures are for " +
                                          join(planned.sizes, ", ", text_of)});
  return planned;
}

}  // namespace kc::cpu
