// Fills one matrix with a count and another with twice that, and adds them: stores, and next to no arithmetic.
//
// case H=2 W=2: 0 => [[0, 1], [2, 3]]; [[0, 2], [4, 6]]; [[0, 3], [6, 9]]
// sweep W: 33
const H = 1024;
const W = 512;

kernel fill_add(start: f32) -> (a: f32[H, W], b: f32[H, W], c: f32[H, W]) {
  a[y, x] = start + f32(y * W + x);
  b = a + a;
  c = a + b;
}
