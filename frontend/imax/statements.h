#pragma once

#include <span>

#include "frontend/imax/names.h"

namespace kc::imax {

/// The variables that a statement assigns.
[[nodiscard]] std::vector<std::string> destinations(const Item& statement);

/// Adds the operations of the innermost loop's statements to the block.
void add_statements(Reader& reader, Names& names, HostBlock& block, std::span<const Item> statements);

}  // namespace kc::imax
