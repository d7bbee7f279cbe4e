const M = 256;
const N = 256;
const K = 256;

kernel product_nt(a: f32[M, K], b: f32[N, K]) -> (c: f32[M, N]) {
  c[i, j] = sum[k < K](a[i, k] * b[j, k]);
}

kernel product_tn(a: f32[K, M], b: f32[K, N]) -> (c: f32[M, N]) {
  c[i, j] = sum[k < K](a[k, i] * b[k, j]);
}

kernel product_tt(a: f32[K, M], b: f32[N, K]) -> (c: f32[M, N]) {
  c[i, j] = sum[k < K](a[k, i] * b[j, k]);
}

kernel matvec(a: f32[M, N], x: f32[N]) -> (y: f32[M]) {
  y[i] = sum[j < N](a[i, j] * x[j]);
}

kernel vecmat(a: f32[M, N], x: f32[M]) -> (y: f32[N]) {
  y[j] = sum[i < M](x[i] * a[i, j]);
}

// F filters of 3 x 3 over C channels.
const F = 64;
const C = 64;
const H = 56;
const W = 56;

kernel layer(src: f32[C, H + 2, W + 2], weights: f32[F, C, 3, 3]) -> (dst: f32[F, H, W]) {
  dst[f, y, x] = sum[c < C, u < 3, v < 3](weights[f, c, u, v] * src[c, y + u, x + v]);
}
