#pragma once

#include <string>
#include <string_view>

namespace kc::cpu {

/// A static library of one object and all the members of `base`, which is another such library or empty.
[[nodiscard]] std::string make_archive(const std::string& object_name, std::string_view object, std::string_view base);

}  // namespace kc::cpu
