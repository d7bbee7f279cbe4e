// Long searches, whose two passes round the last terms differently. The largest is among those.
// run: --spes 6
// run: --spes 1 -D N=1 -D K=4099
const N = 7;
const K = 50003;
kernel searches(x: f32[N, K], y: f32[K], n: i16[K]) -> (largest: i64[N], least: i64, first: i64) {
  largest[i] = argmax[k < K](exp(x[i, k]) * y[k] + (k > K - 3 ? 9.0 : 0.0) * sin(y[k] * y[k] + 0.3));
  least = argmin[2 <= k < K](f64(y[k]) * 1e-200);
  first = argmin[k < K](n[k] >> 12);
}
