#pragma once

#include "examples/facedetect/cascade.h"
#include "ir/array.h"

namespace facedetect {

/// Red, green and blue bytes. Faults of files are thrown as kc::Error.
class Picture {
 public:
  explicit Picture(const std::string& path);

  [[nodiscard]] int height() const { return static_cast<int>(pixels_.shape[0]); }
  [[nodiscard]] int width() const { return static_cast<int>(pixels_.shape[1]); }
  /// With the weights of ITU-R BT.601.
  [[nodiscard]] std::vector<uint8_t> grey() const;
  void outline(const Box& box);
  void write(const std::string& path) const;

 private:
  kc::Array pixels_;
};

}  // namespace facedetect
