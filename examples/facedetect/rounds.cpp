#include "examples/facedetect/rounds.h"

#include <algorithm>

namespace facedetect {
namespace {

constexpr size_t first_round_stumps = 64;
constexpr size_t last_round_stumps = 512;
constexpr float leniency = 1e-5F;  ///< OpenCV lowers each stage's threshold by this.

void add_stump(Round& round, size_t position, const Stump& stump, Layout layout) {
  uint16_t* corner = &round.corners[12 * position];
  for (const Box& box : stump.rectangles) {
    // The two that are added, and then the two that are taken away.
    *corner++ = layout.offset(box.y, box.x);
    *corner++ = layout.offset(box.y + box.height, box.x + box.width);
    *corner++ = layout.offset(box.y, box.x + box.width);
    *corner++ = layout.offset(box.y + box.height, box.x);
  }
  float* numbers = &round.numbers[6 * position];
  std::ranges::copy(stump.weights, numbers);
  std::ranges::copy(std::initializer_list<float>{stump.threshold, stump.below, stump.above}, numbers + 3);
}

}  // namespace

Round::Round(std::span<const Stage> part, Layout layout, size_t capacity)
    : corners(12 * capacity), numbers(6 * capacity), first{0}, stages(part.size()) {
  size_t position = 0;
  for (const Stage& stage : part) {
    for (const bool has_third : {false, true}) {
      for (const Stump& stump : stage.stumps) {
        if ((stump.rectangles.size() == 3) == has_third) add_stump(*this, position++, stump, layout);
      }
      first.push_back(position);
    }
    needed.push_back(stage.needed - leniency);
  }
  first.resize(2 * most_stages + 1);
  needed.resize(most_stages);
}

size_t count_stumps(std::span<const Stage> stages) {
  size_t count = 0;
  for (const Stage& stage : stages) count += stage.stumps.size();
  return count;
}

std::vector<std::span<const Stage>> split_into_rounds(const Cascade& cascade) {
  std::vector<std::span<const Stage>> rounds;
  size_t budget = first_round_stumps;
  for (std::span<const Stage> rest = cascade.stages; !rest.empty(); budget = std::min(3 * budget, last_round_stumps)) {
    size_t taken = 1;
    while (taken < std::min(rest.size(), Round::most_stages) && count_stumps(rest.first(taken + 1)) <= budget) ++taken;
    rounds.push_back(rest.first(taken));
    rest = rest.subspan(taken);
  }
  return rounds;
}

}  // namespace facedetect
