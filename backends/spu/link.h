#pragma once

#include "backends/spu/code.h"
#include "backends/spu/data.h"
#include "ir/spu/image.h"

namespace kc::spu {

/// Lays out allocated code, the main program first and then its routines, with the data that it names. The image may be
/// larger than a local store, and then has only an `end`.
[[nodiscard]] Image link(const std::vector<Code>& functions, const Data& data);

}  // namespace kc::spu
