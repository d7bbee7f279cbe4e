#pragma once

#include <string>
#include <vector>

#include "frontend/imax/preprocessed.h"

// The files that a program with blocks includes.
namespace kc::imax {

/// The text for compiling in another folder: each #include that was found beside the file says where.
[[nodiscard]] std::string with_includes_from(const SourceFile& file, const std::string& folder);

/// File 0 with each included file that has a marker, or leads to one, in place of its #include. Those files are added
/// to the sources. Throws Error for one that no #include brought in.
[[nodiscard]] std::string with_blocks_included(const std::vector<Inclusion>& inclusions, Sources& sources);

}  // namespace kc::imax
