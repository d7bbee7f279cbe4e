void plain(const float* restrict start, float* restrict a, float* restrict b, float* restrict c) {
  for (int i = 0; i < H * W; ++i) {
    a[i] = *start + i;
    b[i] = a[i] + a[i];
    c[i] = a[i] + b[i];
  }
}
