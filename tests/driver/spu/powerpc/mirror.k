// A scalar, a temporary that the SPEs share, and a length that is no multiple of a quadword.
const N = 30001;

kernel mirror(x: i32[N], gain: i32) -> (y: i32[N], total: i32) {
  total = sum[k < N](x[k]);
  y[i] = x[N - 1 - i] * gain + total;
}
