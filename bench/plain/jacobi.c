#include <string.h>

static void sweep(const float from[restrict H][W], float to[restrict H][W]) {
  memcpy(to[0], from[0], sizeof to[0]);
  memcpy(to[H - 1], from[H - 1], sizeof to[0]);
  for (int y = 1; y < H - 1; ++y) {
    to[y][0] = from[y][0];
    for (int x = 1; x < W - 1; ++x) to[y][x] = 0.25f * (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]);
    to[y][W - 1] = from[y][W - 1];
  }
}

void plain(const float start[H][W], float finish[H][W]) {
  static _Alignas(64) float spare[H][W];
  for (int left = STEPS; left > 0; --left) sweep(left == STEPS ? start : left % 2 ? spare : finish, left % 2 ? finish : spare);
}
