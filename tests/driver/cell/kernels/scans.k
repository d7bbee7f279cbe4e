// Carries are handed from tile to tile along an axis that is too long for one.
// run: --spes 2 => .carry
// run: --spes 6 -D C=37 -D N=3001 --buffers 1
const C = 3;
const N = 50021;
kernel scans(x: f32[C, N], first: f32[C], k: u32[N]) -> (y: f32[C, N], running: u32[N]) {
  let smooth[c < C] = scan[t < N](s = first[c]; 0.5 * s + x[c, t]);
  y = 2 * smooth;
  running = cumsum(k);
}
