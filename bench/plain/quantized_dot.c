#include <stdint.h>

enum { GROUP = 32 };

void plain(const int8_t w[restrict M][N], const float scale[restrict M][N / GROUP], const int8_t* restrict x,
           float* restrict y) {
  for (long r = 0; r < M; ++r) {
    float sum = 0;
    for (long g = 0; g < N / GROUP; ++g) {
      int dot = 0;
      for (long k = g * GROUP; k < (g + 1) * GROUP; ++k) dot += w[r][k] * x[k];
      sum += scale[r][g] * dot;
    }
    y[r] = sum;
  }
}
