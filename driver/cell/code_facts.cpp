#include "driver/cell/code_facts.h"

#include <string_view>

#include "driver/cache.h"

namespace kc::cell {
namespace {

// Only the build that wrote an entry finds it, so values are stored as they lie in memory.
struct Writer {
  std::string bytes;

  template <typename T>
  void operator()(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  template <typename T>
  void operator()(const std::vector<T>& values) {
    (*this)(values.size());
    for (const T& value : values) (*this)(value);
  }
};

struct Reader {
  std::string_view bytes;

  template <typename T>
  void operator()(T& value) {
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
  }
  template <typename T>
  void operator()(std::vector<T>& values) {
    size_t count = 0;
    (*this)(count);
    values.resize(count);
    for (T& value : values) (*this)(value);
  }
};

void visit_fields(auto& facts, auto& visit) {
  const auto each = [&](auto&... fields) { (visit(fields), ...); };
  each(facts.room_bytes, facts.image_bytes, facts.overlays, facts.unknown_trips);
  if (!facts.timing) return;
  auto& [cycles, memory_cycles, memory_bytes, spes, routines, spans, messages, abridged] = *facts.timing;
  each(cycles, memory_cycles, memory_bytes, spes, routines, spans, messages, abridged);
}

}  // namespace

std::optional<CodeFacts> find_code_facts(const std::string& key) {
  const std::optional<std::string> entry = find_cached(key);
  if (!entry) return std::nullopt;
  Reader read{*entry};
  bool timed = false;
  read(timed);
  CodeFacts facts;
  if (timed) facts.timing = Timing();
  visit_fields(facts, read);
  return facts;
}

void store_code_facts(const std::string& key, const CodeFacts& facts) {
  Writer write;
  write(facts.timing.has_value());
  visit_fields(facts, write);
  store_cached(key, write.bytes);
}

}  // namespace kc::cell
