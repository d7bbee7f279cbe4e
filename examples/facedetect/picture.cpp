#include "examples/facedetect/picture.h"

#include <algorithm>

#include "driver/data/files.h"

namespace facedetect {
namespace {

kc::Tensor described(std::vector<int64_t> shape) { return {"picture", kc::Scalar::U8, std::move(shape)}; }

}  // namespace

Picture::Picture(const std::string& path) {
  kc::InputData data(path);
  const auto extents = data.extents({"picture", kc::Scalar::U8, false, 3});
  if (!extents) throw kc::Error({"unknown-format", {}, "'" + path + "' is no picture"});
  kc::Notes notes;
  pixels_ = std::move(data).into(described({(*extents)[0], (*extents)[1], 3}), notes);
}

std::vector<uint8_t> Picture::grey() const {
  std::vector<uint8_t> result(pixels_.elements() / 3);
  const auto* rgb = pixels_.as<uint8_t>();
  for (uint8_t& pixel : result) {
    pixel = (9798 * rgb[0] + 19235 * rgb[1] + 3735 * rgb[2] + 16384) >> 15;
    rgb += 3;
  }
  return result;
}

void Picture::outline(const Box& box) {
  constexpr int thickness = 2;
  constexpr uint8_t green[] = {0, 255, 0};
  for (int y = 0; y < box.height; ++y) {
    for (int x = 0; x < box.width; ++x) {
      if (std::min({x, y, box.width - 1 - x, box.height - 1 - y}) >= thickness) continue;
      std::ranges::copy(green, pixels_.as<uint8_t>() + 3 * (static_cast<int64_t>(box.y + y) * width() + box.x + x));
    }
  }
}

void Picture::write(const std::string& path) const {
  const kc::Tensor tensor = described(pixels_.shape);
  kc::check_output_file(path, tensor);
  kc::PendingFiles files;
  kc::Notes notes;
  kc::add_output_file(path, tensor, pixels_, files, notes);
  files.commit();
}

}  // namespace facedetect
