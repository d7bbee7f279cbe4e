#include <stdint.h>

void plain(const uint32_t* restrict src, const uint8_t curve[restrict 3][256], uint32_t* restrict dst) {
  for (long i = 0; i < (long)H * W; ++i) {
    const uint32_t p = src[i];
    dst[i] = (uint32_t)curve[0][p >> 24] << 24 | (uint32_t)curve[1][p >> 16 & 255] << 16 | (uint32_t)curve[2][p >> 8 & 255] << 8;
  }
}
