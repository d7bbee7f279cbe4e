// A product whose sum is cut into turns, with a transposed operand and an epilogue in the same tile.
// run: --spes 6 => turns of
// run: --spes 3 -D K=130 --buffers 3
const M = 45;
const N = 37;
const K = 3001;
kernel layer(a: f32[M, K], b: f32[N, K], bias: f32[N]) -> (c: f32[M, N]) {
  c[i, j] = max(bias[j] + sum[k < K](a[i, k] * b[j, k]), 0);
}
