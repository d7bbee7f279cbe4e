#pragma once

#include <span>

#include "backends/spu/builder.h"
#include "ir/type.h"

namespace kc::spu {

/// One byte of a register, a known byte, or any byte.
struct Byte {
  static constexpr Reg known = -1;
  static constexpr Reg any = -2;

  Reg reg = any;
  uint8_t index = 0;  ///< The value of a known byte.

  static Byte of(uint8_t value) { return {known, value}; }
  bool operator==(const Byte&) const = default;
};

/// A scalar or vector of any length, as where each of its bytes is, in the SPU's order. Shuffles, casts and unaligned
/// loads only rearrange this list, so they merge into one `shufb`, or none, when an instruction needs the value.
/// A bool is a mask of any width.
struct Value {
  int width = 4;  ///< Bytes in a lane.
  std::vector<Byte> bytes;

  [[nodiscard]] int lanes() const { return static_cast<int>(bytes.size()) / width; }
  [[nodiscard]] std::span<const Byte> lane(int i) const {
    return std::span(bytes).subspan(size_t{1} * i * width, width);
  }
  void append(std::span<const Byte> more) { bytes.insert(bytes.end(), more.begin(), more.end()); }
  [[nodiscard]] bool is_constant() const;
};

[[nodiscard]] Value constant_value(int width, std::span<const int64_t> lanes);
[[nodiscard]] Value uniform(int width, int lanes, int64_t bits);
/// The lanes that lie one after another in these registers.
[[nodiscard]] Value in_registers(std::span<const Reg> registers, int width, int lanes);
[[nodiscard]] inline Value in_register(Reg r, int width, int lanes) { return in_registers({&r, 1}, width, lanes); }

/// Keeps the low bytes of each lane, or extends it with `fill`.
[[nodiscard]] Value resize(const Value& value, int width, Byte fill = Byte::of(0));
/// A mask at another width.
[[nodiscard]] Value resize_mask(const Value& mask, int width);
/// Puts the lanes of `high` above those of `low`.
[[nodiscard]] Value join(const Value& high, const Value& low);
/// The same bits in lanes of another width, with lane 0 the least significant.
[[nodiscard]] Value reinterpret(const Value& value, int width);
/// Whether some 16 bytes of it lie in more than two registers.
[[nodiscard]] bool is_scattered(const Value& value);

/// Up to 16 bytes in one register.
Reg materialize(Builder& builder, std::span<const Byte> bytes);
std::vector<Reg> materialize(Builder& builder, const Value& value);
/// The same value in registers of its own.
Value packed(Builder& builder, const Value& value);

}  // namespace kc::spu
