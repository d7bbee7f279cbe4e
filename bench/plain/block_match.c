#include <limits.h>
#include <stdint.h>
#include <stdlib.h>

enum { BLOCK = 16, REACH = 8, SIDE = 2 * REACH + 1 };

void plain(const uint8_t now[restrict H][W], const uint8_t before[restrict H + 2 * REACH][W + 2 * REACH],
           int32_t motion[restrict H / BLOCK][W / BLOCK]) {
  for (long top = 0; top + BLOCK <= H; top += BLOCK) {
    for (long left = 0; left + BLOCK <= W; left += BLOCK) {
      int least = INT_MAX;
      for (int d = 0; d < SIDE * SIDE; ++d) {
        int cost = 0;
        for (long y = top; y < top + BLOCK; ++y) {
          for (long x = 0; x < BLOCK; ++x) cost += abs(now[y][left + x] - before[y + d / SIDE][left + x + d % SIDE]);
        }
        if (cost < least) least = cost, motion[top / BLOCK][left / BLOCK] = d;
      }
    }
  }
}
