#pragma once

#include <string>

namespace kc {

/// Throws an Error with both figures if `what` needs more bytes than the machine, the container or `ulimit -v` allows.
/// Asking first is the only way to know, since Linux grants memory that it does not have.
void require_memory(double bytes, const std::string& what);

}  // namespace kc
