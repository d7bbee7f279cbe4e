// case: [[2, 4, 8], [0, 0, 1]] => [[2, 5, 10.5], [0.5, 0.25, 1.125]]; [1, 1, 2]; [1, 2, 0]
// sweep N: 1 40
const N = 3;
const NEXT: u8[3] = [1, 2, 0];
kernel scans(x: f32[2, N]) -> (smooth: f32[2, N], fibonacci: u32[N], visited: u8[N]) {
  let y[c < 2] = scan[t < N](s = f32(c); s / 2 + x[c, t]);
  smooth = y;
  let f = scan[t < N](a = 0, b = u32(1); b, a + b);
  fibonacci = f;
  let state = scan[t < N](s = 0; NEXT[s]);
  visited = state;
}
