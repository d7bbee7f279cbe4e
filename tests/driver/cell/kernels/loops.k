// Nested loops, two values that change places, a reduction in each round, and a counter in an index.
// run: --spes 6 => for s from
// run: --spes 2 -D N=5 -D ROUNDS=41
const N = 3001;
const ROUNDS = 40;
kernel loops(x: i32[N], steps: i32[ROUNDS, N]) -> (a: i32[N], b: i32[N]) {
  var p = x;
  var q[i < N] = x[N - 1 - i];
  for s < ROUNDS {
    let top = max[i < N](p[i] >> 8);
    let old = p;
    p = q;
    q[i] = old[(i + 1) % N] + top + steps[s, i];
    for t < 33 {
      q[i] = q[max(i - 1, 0)] * 3 + i32(t);
    }
  }
  a = p;
  b = q;
}
