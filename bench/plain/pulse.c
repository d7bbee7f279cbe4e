#include <complex.h>
#include <math.h>

// Radix 2, in place. The roots and the order of the samples are computed on the first call.
void plain(const int* width, float complex* restrict spectrum) {
  static float complex roots[N / 2];
  static int reversed[N];
  if (roots[0] == 0) {
    for (int k = 0; k < N / 2; ++k) roots[k] = cexp(-2 * M_PI * I * k / N);
    for (int t = 1; t < N; ++t) reversed[t] = reversed[t / 2] / 2 + t % 2 * (N / 2);
  }
  for (int t = 0; t < N; ++t) spectrum[t] = reversed[t] < *width;
  for (int half = 1; half < N; half *= 2) {
    for (int start = 0; start < N; start += 2 * half) {
      for (int k = 0; k < half; ++k) {
        const float complex w = roots[k * (N / 2 / half)], z = spectrum[start + half + k];
        const float complex odd =
            CMPLXF(crealf(w) * crealf(z) - cimagf(w) * cimagf(z), crealf(w) * cimagf(z) + cimagf(w) * crealf(z));
        spectrum[start + half + k] = spectrum[start + k] - odd;
        spectrum[start + k] += odd;
      }
    }
  }
}
