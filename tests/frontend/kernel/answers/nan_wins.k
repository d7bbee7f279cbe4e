// case: [1, 9, 0.0 / 0, -5, 0.0 / 0] => 2; 2; 0.0 / 0; 0.0 / 0
// case: [1, 9, 9, -5, -5] => 3; 1; -5; 9
// sweep N: 1 100 1027
const N = 5;
kernel nan_wins(x: f32[N]) -> (first_low: i64, first_high: i64, low: f32, high: f32) {
  first_low = argmin[k < N](x[k]);
  first_high = argmax[k < N](x[k]);
  low = min[k < N](x[k]);
  high = max[k < N](x[k]);
}
