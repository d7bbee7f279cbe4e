#include "driver/request.h"

namespace kc {

std::optional<std::string> Request::text(const std::string& option) const {
  const auto found = options.find(option);
  if (found == options.end() || found->second.empty()) return std::nullopt;
  return found->second.back();
}

std::optional<int64_t> Request::number(const std::string& option) const {
  const std::optional<std::string> given = text(option);
  return given ? std::optional<int64_t>(std::stoll(*given)) : std::nullopt;
}

}  // namespace kc
