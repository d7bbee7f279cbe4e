void plain(const float x[restrict C][N], const float* restrict b, const float* restrict a, float y[restrict C][N]) {
  for (long c = 0; c < C; ++c) {
    float x1 = 0, x2 = 0, y1 = 0, y2 = 0;
    for (long t = 0; t < N; ++t) {
      y[c][t] = b[0] * x[c][t] + b[1] * x1 + b[2] * x2 - a[1] * y2 - a[0] * y1;
      x2 = x1, x1 = x[c][t], y2 = y1, y1 = y[c][t];
    }
  }
}
