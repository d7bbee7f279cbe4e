// Added one at a time in f32, this would be off by more than a hundred.
// case: 0.1 => 100000
// sweep N: 1001
const N = 1000000;
kernel long_sum(x: f32) -> (total: f32) {
  total = sum[k < N](k >= 0 ? x : 0);
}
