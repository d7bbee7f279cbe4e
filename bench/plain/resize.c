#include <stdint.h>

static int place(long i, long old, long new) {
  const long at = (2 * i + 1) * old * 128 / new - 128;
  return at < 0 ? 0 : at > (old - 1) * 256 ? (old - 1) * 256 : at;
}

void plain(const uint8_t src[restrict H][W], uint8_t dst[restrict NEW_H][NEW_W]) {
  int px[NEW_W];
  for (int x = 0; x < NEW_W; ++x) px[x] = place(x, W, NEW_W);
  for (int y = 0; y < NEW_H; ++y) {
    const int py = place(y, H, NEW_H), down = py & 255;
    const uint8_t *above = src[py >> 8], *below = src[(py + 255) >> 8];
    uint32_t tall[W];
    for (int x = 0; x < W; ++x) tall[x] = above[x] * (256 - down) + below[x] * down;
    for (int x = 0; x < NEW_W; ++x) {
      const int right = px[x] & 255;
      dst[y][x] = (tall[px[x] >> 8] * (256 - right) + tall[(px[x] + 255) >> 8] * right + 32768) >> 16;
    }
  }
}
