#pragma once

#include <optional>
#include <string>

// Compiled code on disk, in KC_CACHE_DIR, or else in kc/ under the user's cache folder. An entry is found only by the
// same build of kc. Any number of processes may share the folder, and one that cannot be used costs only time.
namespace kc {

struct Compilation;
struct Graph;

/// The part of a key that tells one kernel from another, whatever the target.
[[nodiscard]] std::string kernel_key(const Graph& kernel, const Compilation& compilation);

[[nodiscard]] std::optional<std::string> find_cached(const std::string& key);
/// Drops the entries that were used longest ago, once the folder has grown large.
void store_cached(const std::string& key, const std::string& value);

}  // namespace kc
