// Bounds that depend on an outer index.
// case: [1, 2, 3]; [1, 10, 100] => [1, 12, 123]; [5, 3, 0]
// sweep N: 1 18 70
const N = 3;
kernel triangle(a: i32[N], b: i32[N]) -> (causal: i32[N], later: i32[N]) {
  causal[i] = sum[k < i + 1](a[i - k] * b[k]);
  later[i] = sum[i + 1 <= k < N](a[k]);
}
