#pragma once

#include <string>
#include <vector>

#include "ir/loops.h"

namespace kc {

/// The ways in which a graph breaks the rules of ir/graph.h, one line each. Empty if it keeps them.
[[nodiscard]] std::vector<std::string> verify(const Graph& graph);

/// The same for a function and the rules of ir/loops.h, before or after vectorising.
[[nodiscard]] std::vector<std::string> verify(const Function& function);

}  // namespace kc
