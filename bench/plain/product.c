void plain(const float a[restrict M][K], const float b[restrict K][N], float c[restrict M][N]) {
  for (long i = 0; i < M; ++i) {
    for (long j = 0; j < N; ++j) c[i][j] = 0;
    for (long k = 0; k < K; ++k) {
      for (long j = 0; j < N; ++j) c[i][j] += a[i][k] * b[k][j];
    }
  }
}
