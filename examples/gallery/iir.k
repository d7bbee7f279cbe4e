// A second-order recursive filter on each of C channels, in direct form I.
//
// case C=1 N=4: [[1, 0, 0, 0]]; [1, 1, 0]; [-0.5, 0.25] => [[1, 1.5, 0.5, -0.125]]
// sweep N: 9
const C = 32;
const N = 4096;

kernel iir(x: f32[C, N], b: f32[3], a: f32[2]) -> (y: f32[C, N]) {
  let fed[c < C, t < N] = sum[k < 3](t >= k ? b[k] * x[c, t - k] : 0);
  let filtered[c < C] = scan[t < N](y1 = 0, y2 = 0; fed[c, t] - a[1] * y2 - a[0] * y1, y1);
  y = filtered;
}
