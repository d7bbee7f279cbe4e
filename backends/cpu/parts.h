#pragma once

#include <unordered_map>

#include "ir/loops.h"

namespace kc::cpu {

/// Callers' threads may have small stacks, so buffers beyond this go into scratch memory.
constexpr int64_t stack_limit = 48 << 10;

/// For the first statement of each part, the number of statements in it.
using Parts = std::unordered_map<const Stmt*, size_t>;

/// LLVM's time grows faster than a function's size, so a long body is compiled in parts: runs of statements that share
/// none of the registers which they set with the code around them. A body of usual size has no parts.
[[nodiscard]] Parts find_parts(const Block& body);

}  // namespace kc::cpu
