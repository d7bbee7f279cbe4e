// Reductions to one value are dealt out among the SPEs, and combined in a second phase.
// run: --spes 6 => phase 2
// run: --spes 3 -D N=1
// run: --spes 8 -D N=131
const N = 300007;
kernel reductions(x: f32[N], k: i32[N]) -> (total: f32, least: i32, place: i64, positive: bool) {
  total = sum[i < N](x[i] * x[i]);
  least = min[i < N](k[i]);
  place = argmax[i < N](k[i] >> 20);
  positive = all[i < N](abs(x[i]) < 100);
}
