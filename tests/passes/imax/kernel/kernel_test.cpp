#include <catch2/catch.hpp>

#include "tests/support/kernels.h"
#include "tests/support/random_kernel.h"

namespace kc::test {
namespace {

TEST_CASE("Random kernels agree with the interpreter on IMAX", "[imax][imax-kernel]") {
  const KernelFeatures features{.types = {"bool", "u8", "u16", "u32", "i8", "i16", "i32", "f32", "c64"},
                                .math = false, .division = false, .most_elements = 1500};
  for (const uint64_t seed : random_kernel_seeds(6)) {
    const std::string source = random_kernel(seed, features);
    CAPTURE(seed);
    const std::string rows = seed % 2 == 0 ? "64" : "16", chips = seed % 4 < 2 ? "1" : "4";
    if (getenv("KC_DUMP")) { write_file(std::string(getenv("KC_DUMP")) + "/" + std::to_string(seed) + ".k", source); continue; }
    CHECK(disagreement(source, {"--target", "imax", "--rows", rows, "--chips", chips}) == "");
  }
}

}  // namespace
}  // namespace kc::test
