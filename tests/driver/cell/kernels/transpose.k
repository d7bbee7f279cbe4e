// Rows of odd lengths and small elements, so that no row starts or ends on a quadword.
// run: --spes 6
// run: --spes 8 -D H=3 -D W=5
// run: --spes 3 -D H=512 -D W=768
const H = 701;
const W = 903;
kernel transpose(a: u8[H, W], b: i16[H, W]) -> (t: u8[W, H], flipped: i16[H, W]) {
  t[x, y] = a[y, x];
  flipped[y, x] = b[H - 1 - y, W - 1 - x];
}
