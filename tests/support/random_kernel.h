#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace kc::test {

/// What a random kernel may use, so that each target gets kernels that it can take.
struct KernelFeatures {
  std::vector<std::string> types = {"bool", "u8",  "u16", "u32", "u64", "i8",  "i16",
                                    "i32",  "i64", "f32", "f64", "c64", "c128"};
  bool math = true;              ///< exp, sin and the like.
  bool non_finite = true;        ///< Infinities, NaN and subnormal numbers as constants.
  bool division = true;          ///< Of values; indices are divided in any case.
  int64_t most_elements = 6000;  ///< In one array. Above 10,000, most kernels are chains of stencils and products.
};

/// The text of a kernel that is well typed and reads in range. It depends only on the arguments.
[[nodiscard]] std::string random_kernel(uint64_t seed, const KernelFeatures& features = {});

/// The same of a kernel with partial updates, `inout`s, loops that stop, conditions and calls.
[[nodiscard]] std::string random_algorithm(uint64_t seed, const KernelFeatures& features = {});

/// The seeds to try: `count` from 0, or those from FIRST up to END if KC_SEEDS is set to FIRST:END.
[[nodiscard]] std::vector<uint64_t> random_kernel_seeds(uint64_t count);
/// Checks those seeds or, if KC_MINUTES is set, goes on from the first for its share of that time.
void for_each_seed(uint64_t count, const std::function<void(uint64_t)>& check);

}  // namespace kc::test
