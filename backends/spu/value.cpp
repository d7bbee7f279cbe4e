#include "backends/spu/value.h"

#include <algorithm>

namespace kc::spu {
namespace {

using Chunk = std::array<Byte, 16>;

std::span<const Byte> chunk_of(const Value& value, size_t first) {
  return std::span(value.bytes).subspan(first, std::min<size_t>(16, value.bytes.size() - first));
}

std::vector<Reg> sources_of(std::span<const Byte> bytes) {
  std::vector<Reg> sources;
  for (const Byte& byte : bytes) {
    if (byte.reg >= 0 && std::find(sources.begin(), sources.end(), byte.reg) == sources.end()) {
      sources.push_back(byte.reg);
    }
  }
  return sources;
}

/// The known bytes, repeated with the shortest period that they allow, since such constants need no load.
Reg known_bytes(Builder& builder, const Chunk& chunk) {
  for (int period = 1;; period *= 2) {
    Quadword value{};
    for (int i = 0; i < 16; ++i) {
      for (int j = i % period; j < 16 && chunk[i].reg == Byte::known; j += period) value[j] = chunk[i].index;
    }
    bool right = true;
    for (int i = 0; i < 16; ++i) right &= chunk[i].reg != Byte::known || value[i] == chunk[i].index;
    if (right) return builder.constant(value);
  }
}

/// The code in a `shufb` pattern that makes this byte, or 0.
uint8_t code_of(uint8_t value) { return value == 0 ? 0x80 : value == 0xff ? 0xc0 : value == 0x80 ? 0xe0 : 0; }

/// By how much to rotate a register, if that gives the chunk.
std::optional<int> rotation_of(const Chunk& chunk) {
  std::optional<int> rotation;
  for (int i = 0; i < 16; ++i) {
    if (chunk[i].reg == Byte::any) continue;
    const int here = (chunk[i].index - i) & 15;
    if (chunk[i].reg == Byte::known || rotation.value_or(here) != here) return std::nullopt;
    rotation = here;
  }
  return rotation;
}

/// Merges the bytes of two registers, and the known ones, into one, and notes in the chunk that they are there.
Reg merge(Builder& builder, Chunk& chunk, Reg a, Reg b) {
  Chunk pattern;
  for (int i = 0; i < 16; ++i) {
    const Byte byte = chunk[i];
    if (byte.reg == Byte::known) pattern[i] = Byte::of(code_of(byte.index));
    if (byte.reg == a || byte.reg == b) pattern[i] = Byte::of(byte.index + (byte.reg == a ? 0 : 16));
  }
  const Reg merged = builder.pure(Opcode::Shufb, a, b, known_bytes(builder, pattern));
  for (uint8_t i = 0; i < 16; ++i) {
    if (pattern[i].reg == Byte::known) chunk[i] = {merged, i};
  }
  return merged;
}

}  // namespace

bool Value::is_constant() const { return sources_of(bytes).empty(); }

Value constant_value(int width, std::span<const int64_t> lanes) {
  Value value{width};
  for (const int64_t bits : lanes) {
    for (int i = width - 1; i >= 0; --i) value.bytes.push_back(Byte::of(bits >> (8 * i)));
  }
  return value;
}

Value uniform(int width, int lanes, int64_t bits) { return constant_value(width, std::vector<int64_t>(lanes, bits)); }

Value in_registers(std::span<const Reg> registers, int width, int lanes) {
  Value value{width};
  for (int i = 0; i < width * lanes; ++i) value.bytes.push_back({registers[i / 16], static_cast<uint8_t>(i % 16)});
  return value;
}

Value resize(const Value& value, int width, Byte fill) {
  Value result{width};
  for (int i = 0; i < value.lanes(); ++i) {
    result.bytes.insert(result.bytes.end(), std::max(width - value.width, 0), fill);
    result.append(value.lane(i).last(std::min(width, value.width)));
  }
  return result;
}

Value resize_mask(const Value& mask, int width) {
  if (width == mask.width) return mask;
  Value result{width};
  for (int i = 0; i < mask.lanes(); ++i) {
    for (int j = 0; j < width; ++j) result.bytes.push_back(mask.lane(i)[j % mask.width]);
  }
  return result;
}

Value join(const Value& high, const Value& low) {
  Value result{high.width + low.width};
  for (int i = 0; i < low.lanes(); ++i) {
    result.append(high.lane(i));
    result.append(low.lane(i));
  }
  return result;
}

Value reinterpret(const Value& value, int width) {
  Value result{width, std::vector<Byte>(round_up(std::ssize(value.bytes), width))};
  for (size_t i = 0; i < value.bytes.size(); ++i) result.bytes[i ^ (width - 1)] = value.bytes[i ^ (value.width - 1)];
  return result;
}

bool is_scattered(const Value& value) {
  for (size_t first = 0; first < value.bytes.size(); first += 16) {
    if (sources_of(chunk_of(value, first)).size() > 2) return true;
  }
  return false;
}

Reg materialize(Builder& builder, std::span<const Byte> bytes) {
  Chunk chunk;
  std::copy(bytes.begin(), bytes.end(), chunk.begin());
  if (sources_of(chunk).empty()) return known_bytes(builder, chunk);
  if (std::any_of(chunk.begin(), chunk.end(), [](Byte b) { return b.reg == Byte::known && code_of(b.index) == 0; })) {
    const Reg constants = known_bytes(builder, chunk);
    for (uint8_t i = 0; i < 16; ++i) chunk[i] = chunk[i].reg == Byte::known ? Byte{constants, i} : chunk[i];
  }
  // As a tree, for a short path.
  std::vector<Reg> sources = sources_of(chunk);
  for (size_t next = 0; next + 1 < sources.size(); next += 2) {
    sources.push_back(merge(builder, chunk, sources[next], sources[next + 1]));
  }
  const Reg source = sources.back();
  const std::optional<int> rotation = rotation_of(chunk);
  if (!rotation) return merge(builder, chunk, source, source);
  return *rotation == 0 ? source : builder.immediate(Opcode::Rotqbyi, source, *rotation);
}

std::vector<Reg> materialize(Builder& builder, const Value& value) {
  std::vector<Reg> registers;
  for (size_t first = 0; first < value.bytes.size(); first += 16) {
    registers.push_back(materialize(builder, chunk_of(value, first)));
  }
  return registers;
}

Value packed(Builder& builder, const Value& value) {
  return in_registers(materialize(builder, value), value.width, value.lanes());
}

}  // namespace kc::spu
