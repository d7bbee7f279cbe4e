// The row and the column that a loop's counter names get windows of their own.
// run: --spes 6 -D N=260 => get list
const N = 260;
kernel paths(a: i32[N, N]) -> (y: i32[N, N]) {
  var m = a >> 8;
  for s < N / 4 {
    m[i, j] = min(m[i, j], m[i, 4 * s] + m[4 * s, j]);
  }
  y = m;
}
