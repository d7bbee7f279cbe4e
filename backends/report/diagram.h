#pragma once

#include "backends/report/report.h"
#include "ir/graph.h"

namespace kc {

/// The arguments, tables and steps of a graph.
[[nodiscard]] Diagram diagram_of(const Graph& graph);
/// The units of placed blocks, and the values that pass between them.
[[nodiscard]] Diagram diagram_of(const std::vector<UnitGrid>& grids);

}  // namespace kc
