#include <math.h>

void plain(const float position[restrict 3][N], const float* restrict mass, float acceleration[restrict 3][N]) {
  for (long i = 0; i < N; ++i) {
    float sum[3] = {0};
    for (long j = 0; j < N; ++j) {
      float apart[3], squared = 0.01F;
      for (int d = 0; d < 3; ++d) apart[d] = position[d][j] - position[d][i], squared += apart[d] * apart[d];
      const float pull = mass[j] / (squared * sqrtf(squared));
      for (int d = 0; d < 3; ++d) sum[d] += apart[d] * pull;
    }
    for (int d = 0; d < 3; ++d) acceleration[d][i] = sum[d];
  }
}
