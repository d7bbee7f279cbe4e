#include <stdint.h>

void plain(const uint32_t* restrict starts, const uint32_t* restrict columns, const float* restrict values,
           const float* restrict x, float* restrict y) {
  for (long row = 0; row < N; ++row) {
    float sum = 0;
    for (long k = starts[row]; k < starts[row + 1]; ++k) sum += values[k] * x[columns[k]];
    y[row] = sum;
  }
}
