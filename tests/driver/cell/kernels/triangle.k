// Bounds that depend on the outer index, and a sliding window.
// run: --spes 3
const N = 1500;
kernel triangle(a: i32[N], h: i32[N]) -> (y: i32[N], z: i32[N - 200]) {
  y[i] = sum[k < i + 1](a[i - k] * h[k]);
  z[i] = max[i <= k < i + 200](a[k]);
}
