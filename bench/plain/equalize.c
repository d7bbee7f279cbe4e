#include <stdint.h>

void plain(const uint8_t* restrict src, uint8_t* restrict dst) {
  uint32_t counts[256] = {0};
  for (long i = 0; i < H * W; ++i) ++counts[src[i]];
  uint8_t curve[256];
  uint64_t total = 0;
  for (int v = 0; v < 256; ++v) curve[v] = (total += counts[v]) * 255 / (H * W);
  for (long i = 0; i < H * W; ++i) dst[i] = curve[src[i]];
}
