#pragma once

#include "ir/array.h"
#include "ir/cell/schedule.h"
#include "ir/spu/image.h"

namespace kc::spu {

/// NAME.h and NAME.c, for the PPE.
[[nodiscard]] std::string ppe_header(const cell::Schedule& schedule, Host host);
[[nodiscard]] std::string ppe_source(const cell::Schedule& schedule, const Image& image);

/// Arrays for the kernel's inputs and then its outputs, with the inputs that the self-test makes for itself.
[[nodiscard]] std::vector<Array> self_test_arguments(const cell::Schedule& schedule);
/// A `main` to append to NAME.c, which compares a sample of each output with what `arguments` now holds.
/// `uses_singles` lets a few integers differ, since the SPU rounds differently on the way to them.
[[nodiscard]] std::string self_test_source(const cell::Schedule& schedule, const std::vector<Array>& arguments,
                                           std::optional<int64_t> modelled_cycles, bool uses_singles);

[[nodiscard]] std::vector<TensorRef> with_role(const cell::Schedule& schedule, Role role);

}  // namespace kc::spu
