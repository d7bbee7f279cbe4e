#pragma once

#include <string>

#include "driver/data/files.h"
#include "driver/request.h"

namespace kc::imax {

/// Defines each macro that stands alone as an extent of an array of two or more dimensions, as the data has it. Only a
/// macro that the source guards with #ifndef is open to that, and only if the request does not define it already.
void define_extents(const std::string& source, const std::string& array, const InputData& data, Request& request);

}  // namespace kc::imax
